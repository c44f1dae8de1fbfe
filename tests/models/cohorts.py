"""Small synthetic regression problems for the kernel and relevance models."""

import numpy as np

from cogvox.models.kernels import Kernels
from cogvox.models.linear import moments, reciprocal


def cohort(*, rows=100, features=300, signal=1.0, seed=0):
    """Features that share five factors, and a score that follows one of them."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(rows, 5))
    X = factors @ rng.normal(size=(5, features)) + 2 * rng.normal(size=(rows, features))
    return X, 25 + 3 * (signal * factors[:, 0] + rng.normal(size=rows))


def kernels_of(X, weights=None, groups=None):
    return Kernels(lambda: [(0, X)], np.ones(len(X)) if weights is None else weights, groups)


def standardised(X, weights):
    mean, scale = moments(X, weights)
    return (X - mean) * reciprocal(scale)
