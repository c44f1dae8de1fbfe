"""A Gaussian process's inner out-of-fold predictions, in closed form."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cogvox.models.fixed_effects import FixedEffects


class Solution(NamedTuple):
    """With P the inverse covariance of the training scores, given the fixed effects."""

    residuals: np.ndarray
    """(n,) P y."""
    precision: Callable[[np.ndarray], np.ndarray]
    """The block of P for some rows."""
    rank: int
    """Of the fixed effects."""
    features_without: Callable[[np.ndarray], np.ndarray]
    """The features' part of the fit to y less some errors (n,)."""


def inner_predictions(
    y: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    inner: Sequence[FixedEffects] | None,
    solution: Solution | None,
) -> np.ndarray:
    """Each training row's prediction without its inner fold, at the fit's kernel and noise ratio.

    `folds` (n,) is -1 outside the training rows, which keep the fit's own `predicted`. `inner` has
    each inner fit's fixed effects, and is needed if there are terms. A fit without signal has no
    `solution`.
    """
    predicted, folds = predicted.copy(), np.where(weights > 0, folds, -1)
    for fold in np.unique(folds[folds >= 0]):
        rows = np.flatnonzero(folds == fold)
        if solution is None:
            fixed = inner[fold] if inner else FixedEffects.of(None, weights * (folds != fold))
            predicted[rows] = fixed.fitted(y)[rows]
            continue
        precision, residuals = solution.precision(rows), solution.residuals[rows]
        if not inner or inner[fold].rank == solution.rank:
            predicted[rows] = y[rows] - np.linalg.solve(precision, residuals)
            continue
        # A label that only this fold has makes the block singular, and would give its scores away.
        errors = np.zeros(len(y))
        errors[rows] = np.linalg.lstsq(precision, residuals, rcond=1e-10)[0]
        features = solution.features_without(errors)
        predicted[rows] = (features + inner[fold].fitted(y - features))[rows]
    return predicted
