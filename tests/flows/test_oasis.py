import pandas as pd
import pytest

from tests.system.rig import metrics


@pytest.mark.system
def test_mmse_from_real_brains(real_data, machine, tmp_path):
    machine.run(real_data / "oasis1" / "study.toml", "out", "--quick").finish()
    found = metrics(tmp_path / "out").query("model == 'elastic_net' and group == 'all'")
    r = found.set_index("metric").loc["r"]
    assert 0.28 < r["value"] < 0.42 and r["n"] == 170
    assert r["p_value"] <= 0.02 and r["ci_low"] < r["value"] < r["ci_high"]
    assert len(pd.read_csv(tmp_path / "out" / "excluded.csv")) == 266
