"""The linear kernels of one training fold, computed once for all models and targets."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from scipy.linalg import get_blas_funcs

from cogvox.models.gram import Columns, Gram, total_variance
from cogvox.models.linear import Linear, centre, combined, reciprocal, tiles
from cogvox.models.person_groups import PersonGroups
from cogvox.models.regressor import LinearRegressor

Blocks = Callable[[], Iterable[tuple[int, np.ndarray]]]
"""Yields (feature set, n × c block) in column order, anew on each call."""
T = TypeVar("T")

NARROW_BLOCK = 256
"""A narrower block is worked in double precision: it is cheap, and its kernel has low rank."""
KEPT_DECOMPOSITIONS = 48
FEW_FEATURES = 0.6
"""Up to this many for each training row, the features are cheaper to decompose than the kernel."""


class Unscaled(NamedTuple):
    """A feature set whose features share one unit."""

    gram: np.ndarray
    columns: Columns
    width: int


@dataclass(frozen=True)
class KernelFit:
    """A model `predicted = kernel @ dual + intercept`, plus any unpenalised terms, over n rows."""

    predicted: np.ndarray
    intercept: float
    dual: np.ndarray
    """Zero outside the training rows."""
    mixture: tuple[float, ...]
    """Each feature set's weight in the kernel."""
    details: dict[str, float]

    @property
    def constant(self) -> bool:
        """Whether the model found no signal in the features."""
        return not self.dual.any()


class Kernels:
    """One kernel Z Zᵀ / p per feature set, with Z its p features standardised by the training rows.

    `weights` (n,) is zero for held-out rows, which are predicted and influence nothing. `groups`
    (n,) names each row's person. Features that are constant in training are left out.
    Memory is n² per feature set plus one block, however many features there are.

    The sets in `unscaled` are not among the `blocks`. Their kernel is X Xᵀ, centred on the training
    rows and divided by their total variance.
    """

    def __init__(
        self,
        blocks: Blocks,
        weights: np.ndarray,
        groups: np.ndarray | None = None,
        unscaled: Mapping[int, Unscaled] = {},
    ) -> None:
        self._blocks, self._unscaled = blocks, unscaled
        self._cache: dict[Hashable, Any] = {}
        self.weights = weights
        self.train = np.flatnonzero(weights > 0)
        self.terms = np.empty((len(weights), 0))
        """(n, k) fixed effects beside the intercept, for the Gaussian process."""

        triangles: dict[int, np.ndarray] = {}
        sizes: dict[int, int] = {}
        means, scales, narrow, width = [], [], [], 0
        for feature_set, tile in self._tiles():
            standardised, mean, scale = centre(tile, weights)
            standardised *= reciprocal(scale).astype(standardised.dtype)
            if feature_set not in sizes:
                triangles[feature_set] = np.zeros((len(weights),) * 2, order="F")
                sizes[feature_set] = 0
            triangles[feature_set] += _upper_gram(standardised)
            sizes[feature_set] += int(np.count_nonzero(scale))
            means.append(mean)
            scales.append(scale)
            width += len(scale)
            if width <= FEW_FEATURES * len(self.train):
                narrow.append((feature_set, standardised[self.train].astype(np.float64)))
        self._narrow = narrow if width <= FEW_FEATURES * len(self.train) and not unscaled else None
        self._width = width + sum(own.width for own in unscaled.values())
        self._moments = list(zip(means, scales, strict=True))

        grams = {i: _mirrored(triangles.pop(i)).take(self.train, axis=1) for i in sizes}
        variances: dict[int, float] = dict(sizes)
        for index, own in unscaled.items():
            grams[index], variances[index] = _centred_gram(own.gram, weights)
            sizes[index] = own.width
        self._variances = {index: variances[index] or 1 for index in sorted(variances)}
        self.grams = [grams.pop(index) / variance for index, variance in self._variances.items()]
        """Per feature set, the kernel (n, t) between all rows and the t training rows."""
        self.equal_mixture = (1 / len(self.grams),) * len(self.grams)
        self.people = PersonGroups(
            self.training_kernel(self.equal_mixture),
            sum(sizes.values()),
            weights[self.train],
            None if groups is None else groups[self.train],
        )

    def given(self, terms: np.ndarray) -> Self:
        """The same kernels, for a joint fit with these terms."""
        joint = copy(self)
        joint.terms, joint._cache = terms, {}
        return joint

    def training_kernel(self, mixture: tuple[float, ...]) -> np.ndarray:
        """The weighted sum of the kernels, between training rows: a new (t, t) array."""
        first, *others = (
            share * gram[self.train] for share, gram in zip(mixture, self.grams, strict=True)
        )
        return sum(others, first)

    def training_factor(self, mixture: tuple[float, ...]) -> np.ndarray | None:
        """The F (t, p) whose F Fᵀ is `training_kernel`, if the features are few."""
        if self._narrow is None:
            return None
        shares = self._shares(mixture)
        return np.hstack([np.sqrt(shares[index]) * tile for index, tile in self._narrow])

    def shared(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(self, *arguments)`, remembered for the next target."""
        key = (compute, arguments)
        found = self._cache.pop(key) if key in self._cache else compute(self, *arguments)
        self._cache[key] = found
        if len(self._cache) > KEPT_DECOMPOSITIONS:
            del self._cache[next(iter(self._cache))]
        return found

    def fit_from(
        self, dual: np.ndarray, intercept: float, mixture: tuple[float, ...], **details: float
    ) -> KernelFit:
        """The model whose training rows have the coefficients `dual` (t,)."""
        predicted = np.full(len(self.weights), intercept)
        for share, gram in zip(mixture, self.grams, strict=True):
            predicted += gram @ (share * dual)
        padded = np.zeros(len(self.weights))
        padded[self.train] = dual
        return KernelFit(predicted, intercept, padded, mixture, details)

    def linear(self, fit: KernelFit) -> Linear:
        """The same model as a weight for each feature."""
        if fit.constant:
            return Linear(np.zeros(self._width), np.zeros(self._width), float(fit.intercept))
        shares = self._shares(fit.mixture)
        # Against coefficients that sum to zero, any origin gives the same product as the mean.
        dual = fit.dual - fit.dual.sum() * self.weights / self.weights.sum()
        parts: dict[int, list] = {index: [] for index in shares}
        for (index, tile), (mean, scale) in zip(self._tiles(), self._moments, strict=True):
            shifted = tile - tile[self.train[0]]
            product = (dual * shares[index]).astype(shifted.dtype) @ shifted
            parts[index].append([product * reciprocal(scale), mean, scale])
        for index, own in self._unscaled.items():
            coef, mean, scale = combined(own.columns(), dual * shares[index], self.weights)
            parts[index].append([coef * scale, mean, scale])
        standardised, mean, scale = np.hstack([part for own in parts.values() for part in own])
        return Linear.of(standardised, fit.intercept, mean, scale)

    def _shares(self, mixture: tuple[float, ...]) -> dict[int, float]:
        """By feature set, the weight of one feature in the kernel."""
        sets = zip(self._variances.items(), mixture, strict=True)
        return {index: share / variance for (index, variance), share in sets}

    def _tiles(self) -> Iterator[tuple[int, np.ndarray]]:
        for feature_set, block in self._blocks():
            if block.shape[1] < NARROW_BLOCK:
                block = block.astype(np.float64, copy=False)
            # With many rows, adding up a narrow tile's product takes as long as computing it.
            for columns in tiles(block, narrowest=len(block) // 4):
                yield feature_set, block[:, columns]


def _centred_gram(gram: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Its training columns about the training mean, and the features' total variance."""
    shares, train = weights / weights.sum(), weights > 0
    means = gram @ shares
    if not (variance := total_variance(gram, shares, means)):
        return np.zeros((len(gram), train.sum())), 0.0
    return gram[:, train] - means[:, None] - (means[train] - shares @ means), variance


def _upper_gram(tile: np.ndarray) -> np.ndarray:
    """The upper triangle of `tile @ tile.T`, without a copy in either memory order."""
    syrk = get_blas_funcs("syrk", (tile,))
    return syrk(1, tile) if tile.flags.f_contiguous else syrk(1, tile.T, trans=True)


def _mirrored(triangle: np.ndarray) -> np.ndarray:
    full = triangle.T + triangle
    np.fill_diagonal(full, triangle.diagonal())
    return full


class KernelRegressor(LinearRegressor):
    """A linear model fitted through its kernel. Subclasses supply `_solve`."""

    standardise = True
    """For an estimator that 0.2.0 saved, which has no such attribute of its own."""

    def __init__(self, *, standardise: bool = True) -> None:
        self.standardise = standardise

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        if self.standardise:
            kernels = Kernels(lambda: [(0, X)], weights, groups)
        else:
            own = Unscaled(Gram.of(lambda: [X], len(X)).values, lambda: [X], X.shape[1])
            kernels = Kernels(list, weights, groups, {0: own})
        model = kernels.linear(self._solve(kernels, y))
        return model.coef, model.intercept

    def _solve(self, kernels: Kernels, y: np.ndarray) -> KernelFit:
        raise NotImplementedError
