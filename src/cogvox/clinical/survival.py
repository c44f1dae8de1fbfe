"""Harrell's concordance of a given score, with its uncertainty.

`time` (n,) runs to the event, or to censoring where `event` is false. A risk is (n,), or
(repeats, n) for the mean concordance over repeats. The variance is the infinitesimal jackknife's,
as in R's `survival::concordance`.
"""

import numpy as np
from numpy.typing import ArrayLike

from cogvox.inference.wald import Estimate, wald_estimate
from cogvox.models.concordance import concordant_pairs


def concordance(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> Estimate:
    """The concordance, tested against 0.5; NaN if no two people can be compared."""
    value, influence = _influence(time, event, risk)
    return wald_estimate(value, influence @ influence, null=0.5, bounds=(0, 1))


def concordance_difference(
    time: ArrayLike, event: ArrayLike, first: ArrayLike, second: ArrayLike
) -> Estimate:
    """The first risk's concordance minus the second's, on the same people."""
    (a, on_a), (b, on_b) = _influence(time, event, first), _influence(time, event, second)
    return wald_estimate(a - b, np.sum((on_a - on_b) ** 2), null=0, bounds=(-1, 1))


def _influence(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> tuple[float, np.ndarray]:
    """The concordance, and its derivative by each person's weight."""
    time, event, everyone = np.asarray(time), np.asarray(event, bool), np.ones(np.size(time))
    each = [concordant_pairs(time, event, own, everyone) for own in np.atleast_2d(risk)]
    right, pairs = np.mean(each, axis=0)
    if not pairs.any():
        return np.nan, np.full(len(time), np.nan)
    value = right.sum() / pairs.sum()
    return float(value), (right - value * pairs) / (pairs.sum() / 2)
