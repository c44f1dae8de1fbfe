"""Synthetic cohorts, and what R makes of them; conversion.R wrote both."""

from pathlib import Path

import pandas as pd

COHORTS = ("small", "tied", "larger")


def reference(name):
    cohorts, results = (
        pd.read_csv(Path(__file__).with_name(f"conversion_{part}.csv"), index_col="cohort")
        for part in ("cohorts", "results")
    )
    return cohorts.loc[name], results.loc[name]
