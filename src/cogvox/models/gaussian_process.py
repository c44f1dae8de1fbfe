"""Gaussian process regression with a linear kernel: ridge regression that tunes itself.

The model is y = b + f + e, with f ~ N(0, s² K), e ~ N(0, s² ρ / weight) and a flat prior on b. The
noise ratio ρ, and the mixture of feature sets in K, maximise the evidence of the distinct people,
each counted once. One eigendecomposition serves every ρ and every target.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import eigh

from cogvox.models.kernels import KernelFit, KernelRegressor, Kernels

LOG_STEP = 0.25
RATIOS = np.exp(np.arange(-14, 10, LOG_STEP))
RATIO_PENALTY = np.log1p(1 / RATIOS)
"""A weak prior against zero noise, which wide data often cannot tell from a little noise."""
SET_WEIGHTS = (0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1)
"""What a feature set may weigh beside the heaviest. A grid lets targets share decompositions."""
MANY_ROWS = 4000
"""From here on, a slightly slower eigensolver is worth the copy of the kernel that it saves."""

Mixture = tuple[float, ...]


@dataclass(frozen=True)
class Spectrum:
    """W½ K W½ on the complement of W½ 1, the intercept's direction, for n rows with weights W."""

    values: np.ndarray
    """(k,) eigenvalues. If k < n - 1, the rest are 0."""
    vectors: np.ndarray
    """(n, k) eigenvectors, times W½."""
    weights: np.ndarray

    @classmethod
    def of_factor(cls, factor: np.ndarray, weights: np.ndarray) -> "Spectrum":
        """For K = F Fᵀ with few columns, at a cost that is linear in n."""
        centred = factor - weights @ factor / weights.sum()
        weighted = centred * weights[:, None]
        values, axes = eigh(weighted.T @ centred, check_finite=False, driver="evd")
        kept = values > 1e-11 * values[-1]
        return cls(values[kept], weighted @ (axes[:, kept] / np.sqrt(values[kept])), weights)

    @classmethod
    def of_kernel(cls, kernel: np.ndarray, weights: np.ndarray) -> "Spectrum":
        """Overwrites `kernel`: with thousands of people, each copy is hundreds of megabytes."""
        shares = weights / weights.sum()
        means = kernel @ shares
        root = np.sqrt(weights)
        # Centring leaves the intercept's direction with eigenvalue 0, like any other null
        # direction. Taking 1 off every entry makes it the one negative eigenvalue, hence the first.
        kernel -= means[:, None]
        kernel -= means - (means @ shares - 1)
        kernel *= root[:, None]
        kernel *= root
        by_column = kernel if kernel.flags.f_contiguous else kernel.T
        driver: Literal["evd", "evr"] = "evr" if len(kernel) >= MANY_ROWS else "evd"
        values, vectors = eigh(by_column, overwrite_a=True, check_finite=False, driver=driver)
        vectors *= root[:, None]
        return cls(np.maximum(values[1:], 0), vectors[:, 1:], weights)

    def beyond(self, y: np.ndarray) -> np.ndarray:
        """W times what neither the intercept nor the vectors can fit of y (n,)."""
        if self._is_complete:
            return np.zeros(len(y))
        centred = y - self.weights @ y / self.weights.sum()
        return self.weights * centred - self.vectors @ (centred @ self.vectors)

    def precision(self, rows: np.ndarray, ratio: float) -> np.ndarray:
        """The block of the inverse covariance of y that belongs to some rows."""
        vectors, weights = self.vectors[rows], self.weights[rows]
        block = vectors / (self.values + ratio) @ vectors.T
        if self._is_complete:
            return block
        centring = np.diag(weights) - np.outer(weights, weights) / self.weights.sum()
        return block + (centring - vectors @ vectors.T) / ratio

    @property
    def _is_complete(self) -> bool:
        return len(self.values) >= len(self.weights) - 1


class Evidence:
    """The restricted likelihood of the people's scores under one kernel, at every noise ratio."""

    def __init__(self, kernels: Kernels, mixture: Mixture) -> None:
        people = kernels.people
        if (factor := kernels.training_factor(mixture)) is not None:
            self.spectrum = Spectrum.of_factor(people.average(factor), np.ones(people.count))
        else:
            kernel = people.average(people.average(kernels.training_kernel(mixture)).T)
            self.spectrum = Spectrum.of_kernel(kernel, np.ones(people.count))
        variances = 1 + self.spectrum.values / RATIOS[:, None]
        self._precisions = 1 / variances
        self._complexity = np.log(variances).sum(axis=1) + RATIO_PENALTY

    def best(self, scores: np.ndarray) -> tuple[float, float]:
        """The best noise ratio's deviance, relative to that of no signal, and the ratio itself."""
        energy = np.square(scores @ self.spectrum.vectors)
        noise = np.square(self.spectrum.beyond(scores)).sum()
        unexplained = (self._precisions @ energy + noise) / (energy.sum() + noise)
        misfit = (len(scores) - 1) * np.log(unexplained)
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
    mixture, ratio = (0.0,) * len(kernels.grams), np.inf
    if scores.min() < scores.max():
        mixture, ratio = _maximise_evidence(kernels, scores)
    dual = np.zeros(len(centred))
    if ratio < np.inf:
        spectrum = _row_spectrum(kernels, mixture)
        dual = spectrum.vectors @ (centred @ spectrum.vectors / (spectrum.values + ratio))
    return kernels.fit_from(dual, mean, mixture, noise_ratio=ratio)


def held_out_gaussian_process(
    kernels: Kernels, y: np.ndarray, fit: KernelFit, folds: np.ndarray
) -> np.ndarray:
    """Each training row's prediction without its inner fold, at the fit's kernel and noise ratio.

    `folds` (n,) is -1 outside the training rows, where the fit's own predictions are returned.
    """
    predicted = fit.predicted.copy()
    if fit.constant:
        for fold in np.unique(folds[kernels.train]):
            inside = folds == fold
            predicted[inside] = np.average(y, weights=kernels.weights * ~inside)
        return predicted
    spectrum = _row_spectrum(kernels, fit.mixture)
    ratio = fit.details["noise_ratio"]
    dual = fit.dual[kernels.train] + spectrum.beyond(y[kernels.train]) / ratio
    for fold in np.unique(folds[kernels.train]):
        inside = folds[kernels.train] == fold
        rows = kernels.train[inside]
        predicted[rows] = y[rows] - np.linalg.solve(spectrum.precision(inside, ratio), dual[inside])
    return predicted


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
    if (factor := kernels.training_factor(mixture)) is not None:
        return Spectrum.of_factor(factor, kernels.people.weights)
    return Spectrum.of_kernel(kernels.training_kernel(mixture), kernels.people.weights)


class GaussianProcess(KernelRegressor):
    """Gaussian process regression with a linear kernel on standardised features.

    Attributes
    ----------
    coef_, intercept_ : the linear model, in the units of the data.
    noise_ratio_ : noise variance over signal variance, for the kernel Z Zᵀ / p. It is infinite
        when the evidence prefers no signal, and the model then predicts the training mean.
    """

    def _solve(self, kernels: Kernels, y: np.ndarray) -> KernelFit:
        fit = solve_gaussian_process(kernels, y)
        self.noise_ratio_ = fit.details["noise_ratio"]
        return fit
