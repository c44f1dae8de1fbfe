"""Gaussian process regression with Gaussian kernels, as an estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from cogvox.models.cohort_kernels import kernels_of_matrix
from cogvox.models.cohort_process import fit_processes
from cogvox.models.expansion import KernelExpansion, unit_variance_metric
from cogvox.models.linear import moments
from cogvox.models.regressor import FLOATS, Regressor


class GaussianProcessRBF(Regressor):
    """Gaussian process regression with Gaussian kernels of three widths, weighed by the evidence.

    Parameters
    ----------
    standardise : bool
        Whether each feature is divided by its SD. A study does not do that to voxels.

    Attributes
    ----------
    expansion_ : KernelExpansion
        The model. It holds the training rows.
    intercept_ : float
        Added to the expansion's scores.
    noise_ratio_ : float
        Noise variance over signal variance, at the likeliest width. It is infinite when the
        evidence prefers no signal, and the model then predicts the training mean.

    Examples
    --------
    >>> from cogvox.models import GaussianProcessRBF
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 5, noise=0.5, random_state=0)
    >>> GaussianProcessRBF().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9
    True
    """

    def __init__(self, *, standardise: bool = True) -> None:
        self.standardise = standardise

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model, and return the estimator.

        Parameters
        ----------
        X : array of shape (rows, features)
            No value may be missing.
        y : array of shape (rows,)
            The scores.
        sample_weight : array of shape (rows,), optional
            Each row's weight; 0 leaves it out.
        groups : array of shape (rows,), optional
            Each row's person, if some have several.
        """
        features, target, weights, persons = self._validate(X, y, sample_weight, groups)
        metric = np.ones(features.shape[1])
        if self.standardise:
            metric = unit_variance_metric(moments(features, weights)[1], standardise=True)
        kernels = kernels_of_matrix(features * metric, weights, persons)
        [process] = fit_processes(kernels, None, target[:, None], is_linear=False)
        duals = process.duals()[None, :, weights > 0]
        self.expansion_ = KernelExpansion(features[weights > 0], metric, process.widths, duals)
        self.intercept_ = np.average(
            target - process.mean(lambda fit: fit.features), weights=weights
        )
        self.noise_ratio_ = process.likeliest.noise_ratio
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted scores (rows,), for `X` (rows, features)."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=FLOATS)
        return self.expansion_.scores(rows)[:, 0] + self.intercept_
