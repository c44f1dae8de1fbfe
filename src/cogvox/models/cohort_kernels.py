"""Kernels that are the same in every fold, with the decompositions that all folds share."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Self

import numpy as np

from cogvox.models.expansion import gaussian
from cogvox.models.gram import Gram, among, total_variance
from cogvox.models.once import once
from cogvox.models.person_groups import PersonGroups
from cogvox.models.precision import MANY_ROWS, Decomposition, Precision

LINEAR = np.inf
"""The width of the linear kernel. A Gaussian kernel is exp(-squared distance / width)."""
_FACTORED_BYTES = 2**27


class CohortKernels:
    """`gram` (n, n) is over `features` features. Rows without weight are never trained on.

    Of a resample, only a few fits will be asked.
    """

    def __init__(
        self,
        gram: np.ndarray,
        features: int,
        weights: np.ndarray,
        person: np.ndarray | None,
        *,
        is_resample: bool = False,
    ) -> None:
        self.gram, self.features, self.person = gram, features, person
        self.rows = rows = np.flatnonzero(weights > 0)
        groups = None if person is None else person[rows]
        self.people = people = PersonGroups(among(gram, rows), features, weights[rows], groups)
        # The functions below do not refer to `self`, so that it is freed as soon as it is dropped.
        self.kernel: Callable[[float], np.ndarray] = cache(partial(_kernel, gram))
        kernel = self.kernel

        @cache
        def of_people(width: float) -> Decomposition:
            """Each counts once, with their mean scan."""
            averaged = people.average(people.average(among(kernel(width), rows)).T)
            # There it only chooses among noise ratios that are a factor of two apart.
            is_rough = is_resample and not people.are_rows and people.count >= MANY_ROWS
            dtype = np.float32 if is_rough else np.float64
            return Decomposition.of(averaged, np.ones(people.count), dtype)

        @cache
        def weighted(width: float) -> Decomposition:
            return Decomposition.of(among(kernel(width), rows), people.weights)

        @lru_cache(maxsize=max(2, _FACTORED_BYTES // (8 * len(rows) ** 2)))
        def factored(width: float, ratio: float) -> Decomposition:
            return Decomposition.at(among(kernel(width), rows), people.weights, ratio)

        def of_rows(width: float, ratio: float) -> Decomposition:
            if people.are_rows:
                return of_people(width)
            return factored(width, ratio) if is_resample else weighted(width)

        self.of_people, self.of_rows = of_people, of_rows


class FoldKernels:
    """Those of a cohort, without the rows that have no weight here."""

    def __init__(self, cohort: CohortKernels, weights: np.ndarray) -> None:
        self.cohort, self.weights = cohort, weights
        self._is_held = weights[cohort.rows] == 0
        self.is_trained = np.ones(cohort.people.count, bool)
        """By person."""
        self.is_trained[cohort.people.person[self._is_held]] = False
        self._precisions: dict[Decomposition, Precision] = {}
        self._variances: dict[float, float] = {}

    @classmethod
    def of(cls, cohort: CohortKernels, weights: np.ndarray) -> Self:
        """A copy of a held-out scan cannot be taken out of the cohort's people, who start anew."""
        fold = cls(cohort, weights)
        if fold.is_trained[cohort.people.person[~fold._is_held]].all():
            return fold
        return cls(CohortKernels(cohort.gram, cohort.features, weights, cohort.person), weights)

    def variance(self, width: float) -> float:
        """The mean of the diagonal, were the kernel centred on the training people."""

        def make() -> float:
            cohort, shares = self.cohort, np.zeros(len(self.weights))
            shares[cohort.rows] = cohort.people.spread(self.is_trained / self.is_trained.sum())
            kernel = cohort.kernel(width)
            return total_variance(kernel, shares, shares @ kernel)

        return once(self._variances, width, make)

    def of_people(self, width: float) -> Precision:
        return self._precision(self.cohort.of_people(width), ~self.is_trained)

    def of_rows(self, width: float, ratio: float) -> Precision:
        return self._precision(self.cohort.of_rows(width, ratio), self._is_held)

    def _precision(self, decomposition: Decomposition, is_held: np.ndarray) -> Precision:
        def make() -> Precision:
            return Precision(decomposition, np.flatnonzero(is_held))

        return once(self._precisions, decomposition, make)


def kernels_of_matrix(X: np.ndarray, weights: np.ndarray, person: np.ndarray | None) -> FoldKernels:
    """For one plain fit, to the rows with weight."""
    gram = Gram.of(lambda: [X], len(X)).values
    return FoldKernels(CohortKernels(gram, X.shape[1], weights, person, is_resample=True), weights)


def _kernel(gram: np.ndarray, width: float) -> np.ndarray:
    if width == LINEAR:
        return gram
    norms = gram.diagonal()
    return gaussian(norms + norms[:, None] - 2 * gram, width)
