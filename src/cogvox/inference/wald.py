"""Intervals and tests for an estimate that is close to normally distributed."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri


class Estimate(NamedTuple):
    value: float
    standard_error: float
    ci_low: float
    ci_high: float
    p_value: float


def wald_estimate(
    value: float, variance: float, *, null: float, bounds: tuple[float, float]
) -> Estimate:
    """A 95% interval clipped to `bounds`, and a two-sided test against `null`.

    A variance of 0 away from the null comes from a sample too small to show any overlap. It is
    no evidence of certainty, so there is then neither an interval nor a p-value.
    """
    error = float(np.sqrt(variance))
    if error < 1e-12:
        at_null = np.isclose(value, null)
        limit = value if at_null else np.nan
        return Estimate(value, 0.0, limit, limit, 1.0 if at_null else np.nan)
    low, high = np.clip(value + error * ndtri([0.025, 0.975]), *bounds)
    return Estimate(value, error, low, high, 2 * ndtr(-abs(value - null) / error))
