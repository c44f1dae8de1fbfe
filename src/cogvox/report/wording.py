"""Numbers as text. What is unknown is blank."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cogvox.study.analysis import Cut, Sensitivity


def number(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{round(value, 2) + 0.0:.2f}" if abs(value) < 100 else f"{value:.0f}"


def measure(value: float) -> str:
    """For what has the user's units, and so may be far below 1."""
    if 0 < abs(value) < 0.1:
        exponent = int(f"{value:.1e}".partition("e")[2])
        return f"{value:.{1 - exponent}f}"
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


def percent(row: Mapping[str, Any]) -> str:
    limits = "" if np.isnan(row["ci_low"]) else f" [{row['ci_low']:.0%}, {row['ci_high']:.0%}]"
    return f"{row['value']:.0%}{limits}"


def listed(items: Sequence[str], *, comma: str = ", ") -> str:
    *first, last = items or [""]
    return f"{comma.join(first)} and {last}" if first else last


def cut_rule(rule: Cut) -> str:
    """What a cut is, to follow "the cut"."""
    if isinstance(rule, Sensitivity):
        return f"was the highest with a sensitivity of {100 * rule.sensitivity:g}% in training"
    if isinstance(rule, str):
        best = "Youden's index (sensitivity + specificity − 1)" if rule == "youden" else "F"
        return f"had the largest {best} in training"
    return f"was fixed at {rule:g}"


def counted(count: float, one: str, many: str = "") -> str:
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"
