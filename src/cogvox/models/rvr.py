"""Relevance vector regression on the voxels themselves, as in Moradi et al. (2017)."""

from dataclasses import replace

import numpy as np

from cogvox.models.kernels import NARROW_BLOCK
from cogvox.models.linear import Linear, centre, reciprocal, tiles
from cogvox.models.person_groups import PersonGroups
from cogvox.models.regressor import LinearRegressor
from cogvox.models.relevance import Relevance, find_relevance

TOLERANCE = 2e-4
"""Past this, the updates only go on fitting the last of the noise."""
SKETCH = 2000
"""Copies of a scan are recognised from about this many of its features."""


def solve_rvr(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None
) -> Linear:
    """Fit X (n, p) to y (n,) on the rows with weight. `groups` (n,) names each row's person.

    The features are chosen with each person counted once, and fitted with the weights.
    """
    train = np.flatnonzero(weights > 0)
    precision = np.result_type(X, np.float32) if X.shape[1] >= NARROW_BLOCK else np.float64
    features = np.empty((X.shape[1], len(train)), precision)
    mean, scale = np.empty((2, X.shape[1]))
    for columns in tiles(X):
        tile = X[train, columns].astype(precision, copy=False)
        centred, mean[columns], scale[columns] = centre(tile, weights[train])
        centred *= reciprocal(scale[columns]).astype(precision)
        features[columns] = centred.T

    varying = np.flatnonzero(scale)
    sketch = features[varying[:: len(varying) // SKETCH + 1]]
    persons = None if groups is None else groups[train]
    people = PersonGroups(sketch.T @ sketch, len(varying), weights[train], persons)
    centred_y, intercept = people.centred(y[train])
    basis = features
    if not people.are_rows:
        basis = people.average(features.T).T
        basis = basis - basis.mean(axis=1, keepdims=True)

    relevance = find_relevance(basis, people.average(centred_y), tolerance=TOLERANCE)
    relevance = replace(relevance, noise=_noise_after_search(relevance, people.count, len(varying)))
    standardised = np.zeros(X.shape[1])
    design = features[relevance.kept].T
    standardised[relevance.kept] = relevance.posterior_mean(design, centred_y, people.weights)
    return Linear.of(standardised, intercept, mean, scale)


def _noise_after_search(relevance: Relevance, people: int, candidates: int) -> float:
    """The noise variance, allowing for the kept features being the best k of many.

    Tipping's estimate charges each one degree of freedom. Picked from p, each has fitted about
    1 + 2 log(p / k) degrees' worth of noise; ignoring that, the model interpolates pure noise.
    """
    if not len(relevance.kept):
        return relevance.noise
    free = people - 1 - relevance.determined
    left = free - 2 * relevance.determined * np.log(candidates / len(relevance.kept))
    return 1 if left <= max(relevance.noise * free, 0) else relevance.noise * free / left


class RVR(LinearRegressor):
    """Sparse Bayesian regression with one prior variance per standardised feature.

    With many more features than people it overfits; `GaussianProcess` predicts better.

    Attributes
    ----------
    coef_ : array of shape (features,)
        The weights, in the units of the data. Most are zero.
    intercept_ : float
        A prediction is `X @ coef_ + intercept_`.

    Examples
    --------
    >>> from cogvox.models import RVR
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(80, 20, noise=10, random_state=0)
    >>> RVR().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        model = solve_rvr(X, y, weights, groups)
        return model.coef, model.intercept
