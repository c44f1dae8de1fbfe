"""The tables that a run writes as CSV files."""

import pandas as pd

from cogvox.report.cohort_table import cohort_rows
from cogvox.report.people import run_flow
from cogvox.report.run import Run
from cogvox.report.tables import importance_table, metric_table, prediction_table
from cogvox.report.tripod import checklist

_STORED = (
    *("comparisons", "excluded", "regions", "findings", "misses", "intervals", "confusion"),
    *("incidence", "calibration", "over_time", "hazard_ratios", "gap", "net_benefit"),
    *("subgroups", "learning_curve"),
)
OF_INDIVIDUALS = ("predictions", "excluded", "misses")
WORDED = {"cohort": cohort_rows, "flow": run_flow, "tripod": checklist}
"""The tables that the report makes, and the results do not store."""


def csv_tables(run: Run) -> dict[str, pd.DataFrame]:
    """By the stem of each file. An export has none with a row for a person."""
    tables = {
        "metrics": metric_table(run.results),
        **({} if run.is_shared else {"predictions": prediction_table(run.results)}),
        **{name: run.table(name) for name in _STORED if name in run.results.children},
        **{name: make(run) for name, make in WORDED.items()},
    }
    if len(importances := importance_table(run.results)):
        tables["importances"] = importances
    return {n: own for n, own in tables.items() if not (run.is_shared and n in OF_INDIVIDUALS)}
