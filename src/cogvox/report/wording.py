"""Numbers as text. What is unknown is blank."""

from collections.abc import Mapping
from typing import Any

import numpy as np

METRIC_NAMES = {
    "r": "r",
    "q2": "Q²",
    "mae": "MAE",
    "rmse": "RMSE",
    "auc": "AUC",
    "brier": "Brier",
    "f": "F",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "npv": "NPV",
    "ppv": "PPV",
    "accuracy": "Accuracy",
}


def number(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{round(value, 2) + 0.0:.2f}" if abs(value) < 100 else f"{value:.0f}"


def measure(value: float) -> str:
    """For what has the user's units, and so may be far below 1."""
    if 0 < abs(value) < 0.1:
        return np.format_float_positional(value, 2, unique=False, fractional=False)
    return number(value)


def estimate(row: Mapping[str, Any], *, value: str = "value", in_units: bool = False) -> str:
    """A value with its interval, from a row that has `ci_low` and `ci_high`."""
    text = measure if in_units else number
    limits = "" if np.isnan(row["ci_low"]) else f" [{text(row['ci_low'])}, {text(row['ci_high'])}]"
    return text(row[value]) + limits


def p_text(p: float) -> str:
    if np.isnan(p):
        return ""
    return f"{p:.2f}" if p >= 0.0995 else f"{p:.3f}" if p >= 0.001 else "< 0.001"


def p_phrase(p: float) -> str:
    return f"p {p_text(p)}" if p < 0.001 else f"p = {p_text(p)}"


def counted(count: float, one: str, many: str = "") -> str:
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"
