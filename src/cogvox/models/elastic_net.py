"""The elastic net of Moradi et al. (2017), tuned by inner cross-validation."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from cogvox.models.folds import inner_folds, person_numbers, split_weights
from cogvox.models.linear import centre, reciprocal
from cogvox.models.path.design import Design
from cogvox.models.path.solver import TunedFit, tune_elastic_net
from cogvox.models.regressor import LinearRegressor


class ElasticNetRegressor(LinearRegressor):
    """The elastic net on standardised features, with the penalty that has the least inner MAE.

    It minimises what glmnet does. With weights w that sum to 1 and standardised features z,

        sum(w * (y - b - z @ beta)**2) / 2
            + lambda * (l1_ratio * |beta|_1 + (1 - l1_ratio) * |beta|_2**2 / (2 * sd(y))).

    The 100 penalties run from the smallest that zeroes all weights down to 0.01 of it, or to
    0.0001 of it when there are no more features than rows.

    Parameters
    ----------
    l1_ratio : float
        The mixing, above 0 and at most 1; glmnet's `alpha`.
    cv : int or splitter or list of splits
        The inner folds, as in scikit-learn. A number of folds is stratified on the score.
    early_stop : bool
        On wide data, leave the path once the inner error is clearly past its minimum.
    random_state : int or None
        Seeds the folds when `cv` is a number.

    Attributes
    ----------
    coef_ : array of shape (features,)
        The weights, in the units of the data.
    intercept_ : float
        A prediction is `X @ coef_ + intercept_`.
    lambda_ : float
        The chosen penalty, on glmnet's scale.
    lambdas_ : array of shape (penalties,)
        All penalties, largest first.
    errors_ : array of shape (tried,)
        The inner MAE of the penalties that were tried.

    Examples
    --------
    >>> from cogvox.models import ElasticNetRegressor
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(80, 20, noise=10, random_state=0)
    >>> ElasticNetRegressor().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    def __init__(
        self,
        l1_ratio: float = 0.5,
        cv: Any = 10,
        *,
        early_stop: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.early_stop = early_stop
        self.random_state = random_state

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        if not 0 < self.l1_ratio <= 1:
            raise ValueError(f"l1_ratio must be above 0 and at most 1, not {self.l1_ratio}.")
        training, scoring = inner_splits(self.cv, X, y, weights, groups, self.random_state)
        fit = tune_elastic_net(
            Design.of(X),
            y,
            np.vstack([weights, training]),
            scoring,
            l1_ratio=self.l1_ratio,
            early_stop=self.early_stop,
        )
        self.errors_ = fit.errors
        self.lambdas_, coef, intercept = polished(fit, X, y, weights, self.l1_ratio)
        self.lambda_ = float(self.lambdas_[fit.best])
        return coef, intercept


def inner_splits(
    cv: Any,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The training and the held-out row weights, (splits, n), that a `cv` parameter means."""
    if isinstance(cv, Integral):
        if cv < 2:
            raise ValueError(f"cv must be at least 2, not {cv}.")
        person, rng = person_numbers(groups, len(y)), np.random.default_rng(seed)
        training, scoring = split_weights(weights, inner_folds(y, person, weights, int(cv), rng))
    else:
        rows = np.arange(len(y))
        splits = list(check_cv(cv).split(X, y, groups))
        training, scoring = (
            weights * np.array([np.bincount(rows[part], minlength=len(y)) for part in side])
            for side in zip(*splits, strict=True)
        )
    if not (training.any(axis=1).all() and scoring.any()):
        raise ValueError(
            f"Cannot tune on n_samples={np.count_nonzero(weights)}: every inner split needs "
            "someone with weight to train on, and some split someone to hold out."
        )
    return training, scoring


def polished(
    fit: TunedFit, X: np.ndarray, y: np.ndarray, weights: np.ndarray, l1_ratio: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Penalties, coefficients and intercept, taken from float32 to full precision."""
    share = weights / weights.sum()
    coef = np.zeros(X.shape[1])
    if fit.penalties[0] == 0:
        return fit.penalties, coef, fit.intercept
    # Narrow data reach penalties so small that float32 can misjudge which weights are zero.
    narrow = X.shape[1] <= np.count_nonzero(weights) and fit.best > 0
    candidates = np.arange(X.shape[1]) if narrow else fit.selected
    centred, mean, scale = centre(np.column_stack([y, X[:, fit.leader], X[:, candidates]]), weights)
    z = centred[:, 1:] * reciprocal(scale[1:])
    covariance = share * centred[:, 0] @ z
    penalties = fit.penalties / fit.penalties[0] * abs(covariance[0]) / l1_ratio
    l1, z = penalties[fit.best] * l1_ratio, z[:, 1:]
    hessian = z.T * share @ z + (penalties[fit.best] - l1) / scale[0] * np.eye(len(candidates))
    coef[fit.selected] = fit.standardised
    beta = _newton(hessian, covariance[1:], l1, coef[candidates])
    coef[candidates] = beta * reciprocal(scale[2:])
    return penalties, coef, float(mean[0] - coef[candidates] @ mean[2:])


def _newton(hessian: np.ndarray, covariance: np.ndarray, l1: float, near: np.ndarray) -> np.ndarray:
    """With the right signs one step lands on the optimum; a few borderline ones may be wrong."""
    signs = np.sign(near)
    for _ in range(10):
        on = signs != 0
        beta = near * on
        slope = covariance - hessian @ beta - l1 * signs
        # The lasso's Hessian is singular for duplicate voxels.
        beta[on] += np.linalg.solve(hessian[on][:, on] + 1e-12 * np.eye(on.sum()), slope[on])
        gradient = covariance - hessian @ beta
        if (flipped := beta * signs < 0).any():
            signs[flipped] = 0
        elif (entering := ~on & (np.abs(gradient) > l1 * (1 + 1e-9))).any():
            signs[entering] = np.sign(gradient[entering])
        else:
            return beta
    return near
