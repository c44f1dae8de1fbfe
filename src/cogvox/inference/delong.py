"""The uncertainty of an AUC, and of the difference of two (DeLong et al. 1988).

`y` (n,) is 1 for positives, and a higher score speaks for a positive. A score is (n,), or
(repeats, n) for the mean AUC over repeats of a cross-validation. Scores are taken as given: the
variation from training the model behind them is not counted.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from cogvox.errors import InputError
from cogvox.inference.wald import Estimate, wald_estimate


def delong_auc(y: ArrayLike, score: ArrayLike) -> Estimate:
    """The AUC with its standard error, 95% interval and test against 0.5."""
    return _estimate(*_placements(y, score), null=0.5, bounds=(0, 1))


def delong_difference(y: ArrayLike, first: ArrayLike, second: ArrayLike) -> Estimate:
    """The first AUC minus the second, on the same people, with a paired two-sided test."""
    positives, negatives = (
        a - b for a, b in zip(_placements(y, first), _placements(y, second), strict=True)
    )
    return _estimate(positives, negatives, null=0, bounds=(-1, 1))


def _placements(y: ArrayLike, score: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """For each positive and each negative, the share of their pairs that are ordered rightly."""
    positive = np.asarray(y) == 1
    positives, negatives = positive.sum(), (~positive).sum()
    if min(positives, negatives) < 2:
        raise InputError(
            f"DeLong's method needs two people in each class; found {positives} and {negatives}."
        )
    score = np.atleast_2d(score)
    # A rank among everyone, less the rank within one's class, counts the other class below.
    rank = rankdata(score, axis=1)
    negatives_below = rank[:, positive] - rankdata(score[:, positive], axis=1)
    positives_below = rank[:, ~positive] - rankdata(score[:, ~positive], axis=1)
    return negatives_below.mean(axis=0) / negatives, 1 - positives_below.mean(axis=0) / positives


def _estimate(
    positives: np.ndarray, negatives: np.ndarray, *, null: float, bounds: tuple[float, float]
) -> Estimate:
    variance = sum(part.var(ddof=1) / len(part) for part in (positives, negatives))
    return wald_estimate(positives.mean(), variance, null=null, bounds=bounds)
