"""Harrell's concordance: of two people, did the one at higher risk convert first?

`time` (n,) runs to the event, or to censoring where `event` is false. A risk is (n,), or
(repeats, n) for the mean concordance over repeats. Tied risks count half; two events at one time
are not compared; someone censored at the time of an event outlasted it. The variance is the
infinitesimal jackknife's. All this is as in R's `survival::concordance`.
"""

import numpy as np
from numpy.typing import ArrayLike

from cogvox.inference.wald import Estimate, wald_estimate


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
    time, event, risks = np.asarray(time), np.asarray(event, bool), np.atleast_2d(risk)
    onset = time[event, None]
    comparable = (onset < time) | ((onset == time) & ~event)
    if not comparable.any():
        return np.nan, np.full(len(time), np.nan)
    risks = risks.astype(float)
    agreement = 0.5 + sum(np.sign(row[event, None] - row) for row in risks) / (2 * len(risks))
    value = np.mean(agreement, where=comparable)
    excess = comparable * (agreement - value) / comparable.sum()
    influence = excess.sum(axis=0)
    influence[event] += excess.sum(axis=1)
    return float(value), influence
