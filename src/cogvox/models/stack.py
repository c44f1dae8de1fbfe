"""A blend of the Gaussian process, for diffuse signal, and the elastic net, for sparse signal."""

from typing import Any

import numpy as np

from cogvox.models.elastic_net import inner_splits, polished
from cogvox.models.gaussian_process import held_out_gaussian_process, solve_gaussian_process
from cogvox.models.kernels import Kernels
from cogvox.models.path.design import Design
from cogvox.models.path.solver import tune_elastic_net
from cogvox.models.regressor import LinearRegressor


def elastic_net_share(
    y: np.ndarray, process: np.ndarray, net: np.ndarray, weights: np.ndarray
) -> float:
    """The elastic net's part in the blend, from both models' out-of-fold predictions.

    Least squares less one standard error, between 0 and 1. Tuning flatters the net's inner
    predictions, and where they say little the Gaussian process is the better bet.
    """
    error, difference = y - process, net - process
    noise, precision = weights @ error**2 / weights.sum(), weights @ difference**2
    gain = weights @ (difference * error) - np.sqrt(noise * precision)
    share = gain / precision if precision else 0.0
    return round(float(np.clip(share, 0, 1)), 2)  # further digits are the solver's tolerance


class Stack(LinearRegressor):
    """`GaussianProcess` and `ElasticNetRegressor`, blended on inner out-of-fold predictions.

    Parameters
    ----------
    cv : int or splitter or list of splits
        The inner folds, as for `ElasticNetRegressor`. No row may be held out twice.
    random_state : int or None
        Seeds the folds when `cv` is a number.

    Attributes
    ----------
    coef_ : array of shape (features,)
        The weights of the blend, which is linear, in the units of the data.
    intercept_ : float
        A prediction is `X @ coef_ + intercept_`.
    elastic_net_share_ : float
        Between 0 and 1; the Gaussian process has the rest.

    Examples
    --------
    >>> from cogvox.models import Stack
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(80, 20, noise=10, random_state=0)
    >>> Stack().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    def __init__(self, cv: Any = 10, *, random_state: int | None = 0) -> None:
        self.cv = cv
        self.random_state = random_state

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        training, scoring = inner_splits(self.cv, X, y, weights, groups, self.random_state)
        if np.count_nonzero(scoring, axis=0).max() > 1:
            raise ValueError("Stack needs a cv that holds each row out at most once.")
        folds = np.where(scoring.any(axis=0), scoring.argmax(axis=0), -1)
        held = np.flatnonzero(folds >= 0)

        net = tune_elastic_net(Design.of(X), y, np.vstack([weights, training]), scoring)
        kernels = Kernels(lambda: [(0, X)], weights, groups)
        process = solve_gaussian_process(kernels, y)
        self.elastic_net_share_ = share = elastic_net_share(
            y[held],
            held_out_gaussian_process(kernels, y, process, folds)[held],
            net.held_out[folds[held], held],
            weights[held],
        )

        dense = kernels.linear(process)
        _, coef, intercept = polished(net, X, y, weights, l1_ratio=0.5)
        return (
            dense.coef + share * (coef - dense.coef),
            dense.intercept + share * (intercept - dense.intercept),
        )
