"""A small seeded run of `make calibration`. Its bounds allow for its own Monte Carlo error."""

import pandas as pd
import pytest

from simulations import confounded
from simulations.calibration import (
    CELLS,
    UNITS,
    confounded_failures,
    confounded_findings,
    failures,
    findings,
)
from simulations.studies import run_study


@pytest.mark.parametrize(
    ("model", "scenario", "count"),
    [
        ("gaussian_process", "no signal, ceiling", 20),
        ("gaussian_process", "signal", 20),
        ("gaussian_process", "no signal, classes", 20),
        ("gaussian_process", "no signal, three classes", 8),
        ("elastic_net", "signal", 6),
    ],
)
def test_tests_and_intervals_keep_their_promises(model, scenario, count):
    cell, units = CELLS[scenario], UNITS | {"repeats": 2, "permutations": 19, "bootstraps": 20}
    studies = pd.DataFrame(run_study(model, cell, seed, **units) for seed in range(count))
    found = findings(studies, cell)
    rates = {name: value for name, value in found.items() if not name.startswith("standard")}
    assert failures(rates, cell, slack=2.5 * (0.05 * 0.95 / count) ** 0.5) == []
    if cell.signal:
        assert found["permutation test rejects, r"] > 0.8
        assert (
            0.05 < studies["r_bootstraps"].map(lambda values: pd.Series(values).std()).mean() < 0.2
        )


@pytest.mark.parametrize(
    ("model", "name", "count"),
    [
        ("gaussian_process", "noise; patients older; score from age", 4),
        ("gaussian_process", "curved ageing", 3),
        ("gaussian_process", "sites; score from site", 2),
        ("gaussian_process", "ageing and disease; patients older", 3),
        ("elastic_net", "ageing; patients older; score from disease", 3),
    ],
)
def test_a_confound_is_not_taken_for_signal(model, name, count):
    design, units = confounded.DESIGNS[name], dict(repeats=2, permutations=19, bootstraps=10)
    studies = pd.DataFrame(confounded.run_study(model, design, s, **units) for s in range(count))
    found = confounded_findings(studies)
    assert confounded_failures(found, design) == []
    for correction in design.corrections:
        r = found[f"mean r or AUC, {correction}"]
        assert r > 0.55 if design.disease else r < 0.15
