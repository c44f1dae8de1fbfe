"""Gaussian process regression with a linear kernel: ridge regression that tunes itself.

The model is y = b + f + e, with f ~ N(0, s² K), e ~ N(0, s² ρ / weight) and a flat prior on b. The
noise ratio ρ, and the mixture of feature sets in K, maximise the evidence of the distinct people,
each counted once. One eigendecomposition serves every ρ and every target.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from cogvox.models.kernels import KernelFit, KernelRegressor, Kernels

LOG_STEP = 0.25
RATIOS = np.exp(np.arange(-14, 10, LOG_STEP))
RATIO_PENALTY = np.log1p(1 / RATIOS)
"""A weak prior against zero noise, which wide data often cannot tell from a little noise."""
SET_WEIGHTS = (0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1)
"""What a feature set may weigh beside the heaviest. A grid lets targets share decompositions."""

Mixture = tuple[float, ...]


@dataclass(frozen=True)
class Spectrum:
    """A kernel's eigenvalues (k,) and eigenvectors (k + 1, k), less the intercept's direction."""

    values: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, kernel: np.ndarray, weights: np.ndarray) -> "Spectrum":
        """Decompose W½ K W½ on the complement of W½ 1. The vectors are returned times W½."""
        shares = weights / weights.sum()
        means = kernel @ shares
        root = np.sqrt(weights)
        # Centring leaves the intercept's direction with eigenvalue 0, like any other null
        # direction. Taking 1 off every entry makes it the one negative eigenvalue, hence the first.
        centred = kernel - means[:, None]
        centred -= means - (means @ shares - 1)
        centred *= np.outer(root, root)
        values, vectors = eigh(centred.T, overwrite_a=True, check_finite=False, driver="evd")
        return cls(np.maximum(values[1:], 0), vectors[:, 1:] * root[:, None])


class Evidence:
    """The restricted likelihood of the people's scores under one kernel, at every noise ratio."""

    def __init__(self, kernels: Kernels, mixture: Mixture) -> None:
        people = kernels.people
        kernel = people.average(people.average(kernels.training_kernel(mixture)).T)
        self.spectrum = Spectrum.of(kernel, np.ones(people.count))
        variances = 1 + self.spectrum.values / RATIOS[:, None]
        self._precisions = 1 / variances
        self._complexity = np.log(variances).sum(axis=1) + RATIO_PENALTY

    def best(self, scores: np.ndarray) -> tuple[float, float]:
        """The best noise ratio's deviance, relative to that of no signal, and the ratio itself."""
        energy = np.square(scores @ self.spectrum.vectors)
        misfit = len(energy) * np.log(self._precisions @ energy / energy.sum())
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
    precision_root = spectrum.vectors / np.sqrt(spectrum.values + fit.details["noise_ratio"])
    for fold in np.unique(folds[kernels.train]):
        inside = folds[kernels.train] == fold
        root, rows = precision_root[inside], kernels.train[inside]
        predicted[rows] = y[rows] - np.linalg.solve(root @ root.T, fit.dual[rows])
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
    return Spectrum.of(kernels.training_kernel(mixture), kernels.people.weights)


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
