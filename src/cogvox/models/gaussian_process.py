"""Gaussian process regression with a linear kernel: ridge regression that tunes itself.

The model is y = C γ + f + e, with f ~ N(0, s² K), e ~ N(0, s² ρ / weight) and a flat prior on γ. C
holds the intercept and any covariates. The noise ratio ρ, and the mixture of feature sets in K,
maximise the restricted evidence of the distinct people, each counted once. One eigendecomposition
serves every ρ and every target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, eigh

from cogvox.models.cohort_kernels import kernels_of_matrix
from cogvox.models.cohort_process import fit_processes
from cogvox.models.fixed_effects import FixedEffects
from cogvox.models.kernels import KernelFit, KernelRegressor, Kernels
from cogvox.models.leaving_out import Solution, inner_predictions
from cogvox.models.linear import combined
from cogvox.models.precision import decomposed

LOG_STEP = 0.25
RATIOS = np.exp(np.arange(-14, 10, LOG_STEP))
RATIO_PENALTY = np.log1p(1 / RATIOS)
"""A weak prior against zero noise, which wide data often cannot tell from a little noise."""
SET_WEIGHTS = (0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1)
"""What a feature set may weigh beside the heaviest. A grid lets targets share decompositions."""

Mixture = tuple[float, ...]


@dataclass(frozen=True)
class Spectrum:
    """W½ K W½ on the complement of W½ C, the fixed effects, for n rows with weights W."""

    values: np.ndarray
    """(k,) eigenvalues. If there are fewer than `freedom`, the rest are 0."""
    vectors: np.ndarray
    """(n, k) eigenvectors, times W½."""
    weights: np.ndarray
    fixed: FixedEffects

    @classmethod
    def of_factor(
        cls, factor: np.ndarray, weights: np.ndarray, terms: np.ndarray | None = None
    ) -> "Spectrum":
        """For K = F Fᵀ with few columns, at a cost that is linear in n."""
        fixed = FixedEffects.of(terms, weights)
        free = factor - fixed.fitted(factor)
        weighted = free * weights[:, None]
        values, axes = eigh(weighted.T @ free, check_finite=False, driver="evd")
        kept = values > 1e-11 * max(values[-1], 1)
        return cls(values[kept], weighted @ (axes[:, kept] / np.sqrt(values[kept])), weights, fixed)

    @classmethod
    def of_kernel(
        cls, kernel: np.ndarray, weights: np.ndarray, terms: np.ndarray | None = None
    ) -> "Spectrum":
        """Overwrites `kernel`: with thousands of people, each copy is hundreds of megabytes."""
        fixed, root = FixedEffects.of(terms, weights), np.sqrt(weights)
        kernel *= root[:, None]
        kernel *= root
        # Projected out, the fixed effects would have eigenvalue 0, like any other null direction.
        # They are given -1 in the same update, and so come first.
        axes = fixed.basis * np.sqrt(fixed.shares)[:, None]
        along = kernel @ axes
        along -= axes @ (axes.T @ along - np.eye(fixed.rank)) / 2
        by_column = kernel if kernel.flags.f_contiguous else kernel.T
        lower = blas.dsyr2k(-1, axes, along, beta=1, c=by_column, lower=True, overwrite_c=True)
        values, vectors = decomposed(lower)
        vectors *= root[:, None]
        return cls(np.maximum(values[fixed.rank :], 0), vectors[:, fixed.rank :], weights, fixed)

    @property
    def freedom(self) -> int:
        return len(self.weights) - self.fixed.rank

    def beyond(self, y: np.ndarray) -> np.ndarray:
        """W times what neither the fixed effects nor the vectors can fit of y (n,)."""
        if self._is_complete:
            return np.zeros(len(y))
        free = y - self.fixed.fitted(y)
        return self.weights * free - self.vectors @ (free @ self.vectors)

    def dual(self, y: np.ndarray, ratio: float) -> np.ndarray:
        """The coefficients of the kernel's columns in the fit to y (n,)."""
        return self.vectors @ (y @ self.vectors / (self.values + ratio))

    def precision(self, rows: np.ndarray, ratio: float) -> np.ndarray:
        """The block of the inverse covariance of y that belongs to some rows."""
        vectors, weights = self.vectors[rows], self.weights[rows]
        block = vectors / (self.values + ratio) @ vectors.T
        if self._is_complete:
            return block
        fixed = self.fixed.basis[rows] * weights[:, None]
        projection = np.diag(weights) - fixed @ fixed.T / self.weights.sum()
        return block + (projection - vectors @ vectors.T) / ratio

    @property
    def _is_complete(self) -> bool:
        return len(self.values) >= self.freedom


class Evidence:
    """The restricted likelihood of the people's scores under one kernel, at every noise ratio."""

    def __init__(self, kernels: Kernels, mixture: Mixture) -> None:
        people = kernels.people
        ones, terms = np.ones(people.count), people.average(kernels.terms[kernels.train])
        if (factor := kernels.training_factor(mixture)) is not None:
            self.spectrum = Spectrum.of_factor(people.average(factor), ones, terms)
        else:
            kernel = people.average(people.average(kernels.training_kernel(mixture)).T)
            self.spectrum = Spectrum.of_kernel(kernel, ones, terms)
        variances = 1 + self.spectrum.values / RATIOS[:, None]
        self._precisions = 1 / variances
        self._complexity = np.log(variances).sum(axis=1) + RATIO_PENALTY

    def best(self, scores: np.ndarray) -> tuple[float, float]:
        """The best noise ratio's deviance, relative to that of no signal, and the ratio itself."""
        energy = np.square(scores @ self.spectrum.vectors)
        noise = np.square(self.spectrum.beyond(scores)).sum()
        unexplained = (self._precisions @ energy + noise) / (energy.sum() + noise)
        misfit = self.spectrum.freedom * np.log(unexplained)
        deviance = misfit + self._complexity
        at = int(deviance.argmin())
        if at == len(RATIOS) - 1 or deviance[at] >= 0:
            return 0.0, np.inf
        if at == 0:
            return float(deviance[0]), float(RATIOS[0])
        before, lowest, after = deviance[at - 1 : at + 2].tolist()
        vertex = (before - after) / (2 * (before - 2 * lowest + after))
        return lowest - (before - after) * vertex / 4, float(RATIOS[at] * np.exp(vertex * LOG_STEP))


def solve_gaussian_process(kernels: Kernels, y: np.ndarray) -> KernelFit:
    """Fit y (n,). Where the evidence prefers no signal, `noise_ratio` is infinite."""
    centred, mean = kernels.people.centred(y[kernels.train])
    scores = kernels.people.average(centred)
    has_terms = bool(kernels.terms.size)
    if has_terms:
        scores = kernels.shared(_effects_on_people).residuals(scores)
    mixture, ratio = (0.0,) * len(kernels.grams), np.inf
    if scores.min() < scores.max():
        mixture, ratio = _maximise_evidence(kernels, scores)
    dual = np.zeros(len(centred))
    if ratio < np.inf:
        dual = _row_spectrum(kernels, mixture).dual(centred, ratio)
    fit = kernels.fit_from(dual, mean, mixture, noise_ratio=ratio)
    if not has_terms:
        return fit
    effects = kernels.shared(_effects_on_rows).fitted(y - fit.predicted)
    return replace(fit, predicted=fit.predicted + effects)


def held_out_gaussian_process(
    kernels: Kernels,
    y: np.ndarray,
    fit: KernelFit,
    folds: np.ndarray,
    inner: Sequence[FixedEffects] | None = None,
) -> np.ndarray:
    """The `inner_predictions` of a fit."""
    if fit.constant:
        return inner_predictions(y, fit.predicted, kernels.weights, folds, inner, None)
    spectrum, train = _row_spectrum(kernels, fit.mixture), kernels.train
    ratio, residuals = fit.details["noise_ratio"], fit.dual.copy()
    residuals[train] += spectrum.beyond(y[train]) / ratio

    def precision(rows: np.ndarray) -> np.ndarray:
        return spectrum.precision(np.searchsorted(train, rows), ratio)

    def features_without(errors: np.ndarray) -> np.ndarray:
        dual = fit.dual[train] - spectrum.dual(errors[train], ratio)
        return kernels.fit_from(dual, 0.0, fit.mixture).predicted

    solution = Solution(residuals, precision, spectrum.fixed.rank, features_without)
    return inner_predictions(y, fit.predicted, kernels.weights, folds, inner, solution)


def _effects_on_rows(kernels: Kernels) -> FixedEffects:
    return FixedEffects.of(kernels.terms, kernels.weights)


def _effects_on_people(kernels: Kernels) -> FixedEffects:
    people = kernels.people
    return FixedEffects.of(people.average(kernels.terms[kernels.train]), np.ones(people.count))


def _maximise_evidence(kernels: Kernels, scores: np.ndarray) -> tuple[Mixture, float]:
    """Climb the grid of set weights from the best of all sets alike and each set alone."""
    sets, top = range(len(kernels.grams)), len(SET_WEIGHTS) - 1
    tried: dict[Mixture, tuple[float, float]] = {}

    def mixture_at(levels: tuple[int, ...]) -> Mixture:
        total = sum(SET_WEIGHTS[level] for level in levels)
        return tuple(SET_WEIGHTS[level] / total for level in levels)

    def deviance(levels: tuple[int, ...]) -> float:
        mixture = mixture_at(levels)
        if mixture not in tried:
            tried[mixture] = kernels.shared(Evidence, mixture).best(scores)
        return tried[mixture][0]

    def moved(levels: tuple[int, ...], index: int, step: int) -> tuple[int, ...]:
        shifted = [level + step * (i == index) for i, level in enumerate(levels)]
        return tuple(max(level + top - max(shifted), 0) if level > 0 else 0 for level in shifted)

    here = (top,) * len(sets)
    if len(sets) > 1:
        alone = [tuple(top * (i == index) for i in sets) for index in sets]
        here = min([here, *alone], key=deviance)
        while True:
            around = [moved(here, index, step) for index in sets for step in (-1, 1)]
            if (best := min([here, *around], key=deviance)) == here:
                break
            here = best
    deviance(here)
    return mixture_at(here), tried[mixture_at(here)][1]


def _row_spectrum(kernels: Kernels, mixture: Mixture) -> Spectrum:
    if kernels.people.are_rows:
        return kernels.shared(Evidence, mixture).spectrum
    return kernels.shared(_weighted_spectrum, mixture)


def _weighted_spectrum(kernels: Kernels, mixture: Mixture) -> Spectrum:
    weights, terms = kernels.people.weights, kernels.terms[kernels.train]
    if (factor := kernels.training_factor(mixture)) is not None:
        return Spectrum.of_factor(factor, weights, terms)
    return Spectrum.of_kernel(kernels.training_kernel(mixture), weights, terms)


class GaussianProcess(KernelRegressor):
    """Gaussian process regression with a linear kernel.

    Parameters
    ----------
    standardise : bool
        Whether each feature is divided by its SD. A study does not do that to voxels. With `False`,
        as there, the candidate noise ratios are a factor of two apart.

    Attributes
    ----------
    coef_ : array of shape (features,)
        The weights, in the units of the data.
    intercept_ : float
        A prediction is `X @ coef_ + intercept_`.
    noise_ratio_ : float
        Noise variance over signal variance. It is infinite when the evidence prefers no signal, and
        the model then predicts the training mean.

    Examples
    --------
    >>> from cogvox.models import GaussianProcess
    >>> from sklearn.datasets import make_regression
    >>> X, y = make_regression(80, 20, noise=10, random_state=0)
    >>> GaussianProcess().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    True
    """

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        if self.standardise:
            return super()._fit(X, y, weights, groups)
        kernels = kernels_of_matrix(X, weights, groups)
        fit = fit_processes(kernels, None, y[:, None], is_linear=True)[0].likeliest
        self.noise_ratio_ = fit.noise_ratio
        coef, mean, _ = combined([X], fit.dual, weights)
        return coef, float(np.average(y, weights=weights) - mean @ coef)

    def _solve(self, kernels: Kernels, y: np.ndarray) -> KernelFit:
        fit = solve_gaussian_process(kernels, y)
        self.noise_ratio_ = fit.details["noise_ratio"]
        return fit
