"""Relevance vector regression on the linear kernel, as in Stonnington et al. (2010).

Each training person offers one basis function, the kernel between their scan and any other.
"""

import numpy as np

from cogvox.models.kernels import KernelFit, KernelRegressor, Kernels
from cogvox.models.relevance import find_relevance

TOLERANCE = 2e-6


def solve_kernel_rvr(kernels: Kernels, y: np.ndarray) -> KernelFit:
    """Fit y (n,) on the sum of the feature sets' kernels.

    The relevance vectors are chosen with each person counted once, and fitted with the weights.
    """
    people = kernels.people
    centred, mean = people.centred(y[kernels.train])
    at_rows, at_people = kernels.shared(_basis)
    relevance = find_relevance(at_people, people.average(centred), tolerance=TOLERANCE)
    dual = np.zeros(people.count)
    design = at_rows[relevance.kept].T
    dual[relevance.kept] = relevance.posterior_mean(design, centred, people.weights)
    share = len(relevance.kept) / people.count
    return kernels.fit_from(people.spread(dual), mean, kernels.equal_mixture, relevance_share=share)


def _basis(kernels: Kernels) -> tuple[np.ndarray, np.ndarray]:
    """Each person's basis function at the training rows, and at the people, centred over them."""
    at_rows = kernels.people.average(kernels.training_kernel(kernels.equal_mixture))
    at_people = kernels.people.average(at_rows.T).T
    return at_rows, at_people - at_people.mean(axis=1, keepdims=True)


class KernelRVR(KernelRegressor):
    """Relevance vector regression with a linear kernel.

    Parameters
    ----------
    standardise : bool
        Whether each feature is divided by its SD. A study does not do that to voxels.

    Attributes
    ----------
    coef_ : array of shape (features,)
        The weights, in the units of the data.
    intercept_ : float
        A prediction is `X @ coef_ + intercept_`.
    relevance_share_ : float
        The share of the training people kept as relevance vectors.

    Examples
    --------
    >>> from cogvox.models import KernelRVR
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(80, 20, noise=10, random_state=0)
    >>> KernelRVR().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    def _solve(self, kernels: Kernels, y: np.ndarray) -> KernelFit:
        fit = solve_kernel_rvr(kernels, y)
        self.relevance_share_ = fit.details["relevance_share"]
        return fit
