"""Gaussian processes on kernels that every fold shares, for many responses at once.

The model is that of `gaussian_process`. Each fold chooses its own noise ratio, from its own scores,
among powers of two in the kernel's own units: folds and permutations can then share the work for
each ratio, and no held-out row has a say in what the candidates are.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import softmax

from cogvox.models.cohort_kernels import LINEAR, FoldKernels
from cogvox.models.fixed_effects import FixedEffects
from cogvox.models.leaving_out import Solution, inner_predictions
from cogvox.models.precision import Precision, times_large

REACH = 14
"""Ratios are within this many factors of two of the kernel's variance in the training people."""
_SCANNED = 8
WIDTHS = (1, 4, 16)
"""Of a Gaussian kernel, times the power of four that is nearest to the features' total variance."""


@dataclass(frozen=True)
class ProcessFit:
    """At one width: `kernel @ dual` is `features`, to which `predicted` adds the fixed effects."""

    fold: FoldKernels
    fixed: FixedEffects
    width: float
    y: np.ndarray
    ratio: float
    """Infinite if the evidence prefers no signal."""
    deviance: float
    """Relative to no signal."""
    dual: np.ndarray
    features: np.ndarray
    predicted: np.ndarray

    @property
    def noise_ratio(self) -> float:
        """Noise variance over signal variance."""
        return self.ratio if self.ratio == np.inf else self.ratio / self.fold.variance(self.width)

    def slopes(self) -> np.ndarray:
        """(n,) times the features, this gives the fit's mean slope over the training rows."""
        if self.width == LINEAR:
            return self.dual
        shares, kernel = self.fixed.shares, self.fold.cohort.kernel(self.width)
        return 2 / self.width * (self.dual * (kernel @ shares) - shares * self.features)

    def inner_predictions(
        self, folds: np.ndarray, inner: Sequence[FixedEffects] | None
    ) -> np.ndarray:
        solution = None if self.ratio == np.inf else self._solution()
        return inner_predictions(self.y, self.predicted, self.fold.weights, folds, inner, solution)

    def _solution(self) -> Solution:
        fold, ratio, own = self.fold, self.ratio, self.fold.cohort.rows
        precision, basis = fold.of_rows(self.width, ratio), self.fixed.basis[own].T
        basis = basis * (fold.weights[own] > 0)
        on_basis = precision.expanded(precision.times(precision.coordinates(basis), ratio))
        explained = np.linalg.solve(basis @ on_basis.T, on_basis)

        def block(rows: np.ndarray) -> np.ndarray:
            places = np.searchsorted(own, rows)
            return precision.among(places, ratio) - on_basis[:, places].T @ explained[:, places]

        def features_without(errors: np.ndarray) -> np.ndarray:
            vectors = _vectors(self.fixed, (self.y - errors)[:, None])[:, own]
            coordinates = precision.coordinates(vectors)
            [dual] = _duals(fold, self.width, np.array([ratio]), lambda _: coordinates)
            return fold.cohort.kernel(self.width) @ dual

        return Solution(self.dual * ratio, block, self.fixed.rank, features_without)


@dataclass(frozen=True)
class Process:
    """The fits at each width, with their shares by the evidence."""

    parts: list[tuple[float, ProcessFit]]

    @classmethod
    def of(cls, fits: Sequence[ProcessFit]) -> "Process":
        """Widths without signal have no share, unless that is all of them."""
        found = np.array([fit.ratio < np.inf for fit in fits])
        if len(fits) == 1 or not found.any():
            return cls([(1 / len(fits), fit) for fit in fits])
        shares = softmax(np.where(found, [-fit.deviance / 2 for fit in fits], -np.inf))
        return cls(list(zip(shares, fits, strict=True)))

    @property
    def constant(self) -> bool:
        return self.likeliest.ratio == np.inf

    @property
    def likeliest(self) -> ProcessFit:
        return max(self.parts, key=lambda part: part[0])[1]

    @property
    def widths(self) -> np.ndarray:
        return np.array([fit.width for _, fit in self.parts])

    def duals(self) -> np.ndarray:
        """(widths, n)"""
        return np.array([share * fit.dual for share, fit in self.parts])

    def mean(self, of: Callable[[ProcessFit], np.ndarray]) -> np.ndarray:
        first, *others = (share * of(fit) for share, fit in self.parts if share)
        return sum(others, first)


def fit_processes(
    fold: FoldKernels, terms: np.ndarray | None, y: np.ndarray, *, is_linear: bool
) -> list[Process]:
    """One for each column of y (n, responses), jointly with the unpenalised `terms` (n, any)."""
    cohort, people = fold.cohort, fold.cohort.people
    fixed = FixedEffects.of(terms, fold.weights)
    by_row = by_person = _vectors(fixed, y)[:, cohort.rows]
    if not people.are_rows:
        averaged = None if terms is None else people.average(terms[cohort.rows])
        on_people = FixedEffects.of(averaged, fold.is_trained.astype(float))
        by_person = _vectors(on_people, people.average(y[cohort.rows]))

    @cache
    def coordinates(precision: Precision) -> np.ndarray:
        return precision.coordinates(by_row)

    widths = [LINEAR]
    if not is_linear and (variance := fold.variance(LINEAR)):
        widths = [times * 4.0 ** round(np.log2(variance) / 2) for times in WIDTHS]
    fits = []
    for width in widths:
        ratios, deviances = np.full(y.shape[1], np.inf), np.zeros(y.shape[1])
        if fold.variance(width) and by_person[-y.shape[1] :].any():
            precision = fold.of_people(width)
            own = coordinates(precision) if people.are_rows else precision.coordinates(by_person)
            total = np.square(by_person[-y.shape[1] :]).sum(axis=1)
            ratios, deviances = _likeliest_ratios(fold, width, own, total)
        duals = _duals(fold, width, ratios, coordinates)
        features = times_large(duals, cohort.kernel(width)) if duals.any() else duals
        predicted = features + fixed.fitted(y - features.T).T
        each = zip(y.T, ratios, deviances, duals, features, predicted, strict=True)
        fits.append([ProcessFit(fold, fixed, width, *own) for own in each])
    return [Process.of(own) for own in zip(*fits, strict=True)]


def _vectors(fixed: FixedEffects, y: np.ndarray) -> np.ndarray:
    """(rank + responses, n) a basis of the fixed effects, then what they leave of each response."""
    trained = fixed.shares > 0
    return np.vstack([fixed.basis.T / np.sqrt(trained.sum()), fixed.residuals(y).T]) * trained


def _likeliest_ratios(
    fold: FoldKernels, width: float, coordinates: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each response's noise ratio, and its deviance: by a coarse scan, then halving the step.

    `coordinates` are of the people's `_vectors`, whose responses have these sums of squares.
    """
    precision, variance = fold.of_people(width), fold.variance(width)
    rank, responses = len(coordinates) - len(total), np.arange(len(total))
    freedom, middle = fold.is_trained.sum() - rank, round(np.log2(variance))
    powers = middle + np.arange(-REACH, REACH + 1)
    deviances, is_known = np.full((len(powers), len(total)), np.inf), np.zeros(len(powers), bool)

    def best_of(places: np.ndarray) -> np.ndarray:
        """From places among the powers, (candidates, responses)."""
        places = np.minimum(np.maximum(places, 0), len(powers) - 1)
        if new := sorted(set(places[~is_known[places]].tolist())):
            ratios = 2.0 ** powers[new]
            crossed, squares, log_determinant = precision.products(
                coordinates, rank, ratios.tolist()
            )
            fixed, along = crossed[:, :rank], crossed[:, rank:].swapaxes(1, 2)
            left = squares[:, rank:] - (along * np.linalg.solve(fixed, along)).sum(axis=1)
            share = np.divide(left, total, out=np.ones_like(left), where=left > 0)
            complexity = log_determinant + np.linalg.slogdet(fixed)[1] + np.log1p(variance / ratios)
            # Rounded, since the last digits depend on which ratios other responses asked for.
            deviances[new] = (freedom * np.log(share) + complexity[:, None]).round(6)
            is_known[new] = True
        return places[deviances[places, responses].argmin(axis=0), responses]

    # The scan is of the same powers whatever the middle is, so that all folds share it.
    scan = np.flatnonzero((powers % 4 == 0) & (np.abs(powers - middle - 2) <= _SCANNED))
    best = best_of(scan[:, None].repeat(len(total), axis=1))
    for step in (4, 4, 2, 1):
        best = best_of(best + np.array([[0], [-step], [step]]))
    deviance = deviances[best, responses]
    has_signal = (best < len(powers) - 1) & (deviance < 0)
    return np.where(has_signal, 2.0 ** powers[best], np.inf), deviance * has_signal


def _duals(
    fold: FoldKernels,
    width: float,
    ratios: np.ndarray,
    coordinates: Callable[[Precision], np.ndarray],
) -> np.ndarray:
    """(responses, n) by generalised least squares, each at its own ratio.

    Every product has all responses, so that none's last digits depend on another's ratio.
    """
    rows, duals = fold.cohort.rows, np.zeros((len(ratios), len(fold.weights)))
    solved: defaultdict[Precision, Any] = defaultdict(float)
    for ratio in np.unique(ratios[ratios < np.inf]).tolist():
        precision = fold.of_rows(width, ratio)
        own = coordinates(precision)
        rank = len(own) - len(ratios)
        times = precision.times(own, ratio)
        crossed = own[:rank] @ times.T
        effects = np.linalg.solve(crossed[:, :rank], crossed[:, rank:])
        solved[precision] += (times[rank:] - effects.T @ times[:rank]) * (
            (ratios == ratio)[:, None] / ratio
        )
    for precision, own in solved.items():
        duals[:, rows] += precision.expanded(own)
    return duals * (fold.weights > 0)
