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


def csv_tables(run: Run) -> dict[str, pd.DataFrame]:
    """By the stem of each file. An export has none with a row for a person."""
    tables = {
        "metrics": metric_table(run.results),
        "predictions": prediction_table(run.results),
        **{name: run.table(name) for name in _STORED if name in run.results.children},
        "cohort": cohort_rows(run),
        "flow": run_flow(run),
        "tripod": checklist(run),
    }
    if len(importances := importance_table(run.results)):
        tables["importances"] = importances
    return {n: own for n, own in tables.items() if not (run.is_shared and n in OF_INDIVIDUALS)}
