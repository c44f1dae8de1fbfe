"""PAQUID through a whole study, beside R's survival and riskRegression on the same predictions."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.api.studies import run, write_study
from tests.system.rig import tool

TARGET = """[targets.dementia]
time = "time"
status = "status"
event = 1
competing = 2
horizons = [3, 10]
"""


@pytest.mark.system
@pytest.mark.parametrize("digits", [9, 0], ids=["as measured", "whole years"])
def test_every_figure_agrees_with_r(client, real_data, tmp_path, digits):
    people = pd.read_csv(real_data / "paquid/events.csv").rename_axis("ID")
    people["time"] = people["time"].round(digits).clip(lower=0.01)
    counts = dict(repeats=1, permutations=0, bootstraps=0)
    study = write_study(
        tmp_path, people, people[["DSST"]], targets=["dementia"], baseline=["MMSE"], **counts
    )
    study.write_text(study.read_text() + TARGET)
    _, results = run(client, study, tmp_path / "out")

    def joint(table):
        return table[table["model"] == "gaussian_process+baseline"]

    # Calibration has a reference of its own, in tests/inference/test_usefulness.py.
    metrics = results.cogvox.metrics.query("not metric.str.match('slope|intercept')")
    ours = joint(metrics).set_index("metric")["value"].to_dict()
    for row in joint(results.cogvox.table("incidence")).query("time in [3, 10]").itertuples():
        ours[f"{row.third}_{row.time:g}"] = row.incidence
    [ratio] = joint(results.cogvox.table("hazard_ratios")).itertuples()
    ours |= {"MMSE": ratio.hazard_ratio, "MMSE_low": ratio.ci_low, "MMSE_high": ratio.ci_high}

    rows = joint(results.cogvox.predictions).rename(columns={"observed": "time"})
    rows["MMSE"] = people["MMSE"][rows["id"].astype(int)].to_numpy()
    rows["third"] = pd.qcut(rows["risk_at_10"], 3, ["lowest", "middle", "highest"])
    rows.to_csv(tmp_path / "predictions.csv")
    script = Path(__file__).parents[1] / "reference/prognosis.R"
    printed = subprocess.check_output([tool("Rscript"), script, "3,10", "MMSE"], cwd=tmp_path)
    theirs = pd.read_csv(io.BytesIO(printed), index_col="name")["value"]
    assert set(theirs.index) == set(ours)
    np.testing.assert_allclose(pd.Series(ours)[theirs.index], theirs, atol=1e-4)
