"""The pairs behind Harrell's concordance: of two people, did the one at higher risk go first?

Tied risks count half; two events at one time are not compared; someone censored at the time of an
event outlasted it. All this is as in R's `survival::concordance`.
"""

import numpy as np
from numba import njit


def concordant_pairs(
    time: np.ndarray,
    event: np.ndarray,
    risk: np.ndarray,
    weights: np.ndarray,
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """(2, n) for each row, the weight of its pairs that are in the right order, and of all.

    Only rows of one stratum are paired. Each pair counts for both of its rows.
    """
    strata = np.zeros(len(time), np.int64) if strata is None else strata.astype(np.int64)
    rows = np.flatnonzero(weights > 0)
    rows = rows[np.lexsort((~event[rows], time[rows], strata[rows]))]
    pairs = np.zeros((2, len(time)))
    time, risk, weights = (values[rows].astype(float) for values in (time, risk, weights))
    pairs[:, rows] = _count(time, risk, weights, event[rows], strata[rows])
    return pairs


@njit(cache=True, fastmath={"reassoc"})
def _count(
    time: np.ndarray, risk: np.ndarray, weights: np.ndarray, event: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """Rows are sorted by stratum and time, with events first."""
    pairs = np.zeros((2, len(time)))
    right, every = pairs[0], pairs[1]
    for first in np.flatnonzero(event):
        start, stop = first + 1, np.searchsorted(strata, strata[first], side="right")
        while start < stop and event[start] and time[start] == time[first]:
            start += 1
        own_right = own_every = 0.0
        for later in range(start, stop):
            weight = weights[first] * weights[later]
            agrees = weight * ((risk[first] > risk[later]) + 0.5 * (risk[first] == risk[later]))
            right[later] += agrees
            every[later] += weight
            own_right += agrees
            own_every += weight
        right[first] += own_right
        every[first] += own_every
    return pairs
