"""Stores what dcurves and R's rms make of synthetic risks: `python tests/reference/usefulness.py`.

It needs dcurves 1.1, and R with rms and riskRegression.
"""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from dcurves import dca

HERE, HORIZON, THRESHOLDS = Path(__file__).parent, 4, np.arange(5, 70, 5) / 100

rng = np.random.default_rng(0)
score = rng.normal(size=200)
times = rng.exponential([8 * np.exp(-score), np.full(200, 14), np.full(200, 12)]).round(3)
people = pd.DataFrame(
    {
        "risk": (1 / (1 + np.exp(0.4 - 1.5 * score - rng.normal(0, 0.5, 200)))).round(4),
        "case": (times[0] < HORIZON).astype(int),
        "time": times.min(axis=0),
        "status": np.array([1, 2, 0])[times.argmin(axis=0)],
    }
)
people.to_csv(HERE / "usefulness_people.csv", index=False)

people["event"] = (people["status"] == 1).astype(int)
designs = {
    "classes": ("case", {}),
    "censored": ("event", dict(time=HORIZON, time_to_outcome_col="time")),
}
rows = [
    (design, "net_benefit" if row.model == "risk" else "treat_all", row.threshold, row.net_benefit)
    for design, (outcome, more) in designs.items()
    for row in dca(people, outcome, ["risk"], THRESHOLDS, **more).itertuples()
    if row.model != "none"
]
results = pd.DataFrame(rows, columns=["design", "name", "threshold", "value"])
from_r = subprocess.check_output(["Rscript", "usefulness.R"], cwd=HERE, text=True)
(HERE / "usefulness_results.csv").write_text(results.to_csv(index=False) + from_r)
