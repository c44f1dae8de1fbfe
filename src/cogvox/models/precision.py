"""The inverse covariance of any fold's training rows, from one decomposition for the whole cohort.

With A the inverse of I / weight + K / ρ over the cohort, and B the rows that are held out, that of
the training rows is exactly A - A[:, B] A[B, B]⁻¹ A[B, :], and their log-determinant is the
cohort's plus that of A[B, B]. So nothing of the held-out rows is left in either.

Fixed effects are fitted afterwards, on the training rows alone. Projected out of the cohort's
kernel beforehand, a label that only B has would make A[B, B] singular.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import eigh, lapack

from cogvox.models.gram import mirror

MANY_ROWS = 4000
"""From here on, a slightly slower eigensolver is worth the copy of the kernel that it saves."""


def decomposed(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and vectors, from the lower triangle in column order, which is overwritten."""
    # In single precision, that solver cannot part close eigenvalues, and takes six times as long.
    driver: Any = "evr" if len(kernel) >= MANY_ROWS and kernel.dtype == np.float64 else "evd"
    return eigh(kernel, overwrite_a=True, check_finite=False, driver=driver)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A = vectors @ diag(ρ / (values + ρ)) @ vectors.T"""

    values: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, kernel: np.ndarray, weights: np.ndarray, dtype: type = np.float64) -> Self:
        """For every noise ratio."""
        if len(kernel) >= MANY_ROWS and dtype == kernel.dtype and (weights == 1).all():
            return cls._without_a_copy(kernel if kernel.flags.f_contiguous else kernel.T)
        root = np.sqrt(weights)
        weighted = np.multiply(kernel, root, dtype=dtype, order="C")
        weighted *= root[:, None]
        values, vectors = (own.astype(np.float64, copy=False) for own in decomposed(weighted.T))
        vectors *= root[:, None]
        return cls(np.maximum(values, 0), vectors)

    @classmethod
    def _without_a_copy(cls, kernel: np.ndarray) -> Self:
        """That solver leaves the upper triangle alone, so the kernel can be put back."""
        diagonal = kernel.diagonal().copy()
        try:
            values, vectors = decomposed(kernel)
        finally:
            np.fill_diagonal(kernel, diagonal)
            mirror(kernel)
        return cls(np.maximum(values, 0), vectors)

    @classmethod
    def at(cls, kernel: np.ndarray, weights: np.ndarray, ratio: float) -> Self:
        """For fitting at one noise ratio only, in a tenth of the time."""
        covariance = np.divide(kernel, ratio, order="C")
        covariance[np.diag_indices(len(kernel))] += 1 / weights
        root = lapack.dpotrf(covariance.T, overwrite_a=True)[0]
        return cls(np.zeros(len(kernel)), lapack.dtrtri(root, overwrite_c=True)[0])


class _Block(NamedTuple):
    """At one noise ratio, or stacked for several."""

    shrinkage: np.ndarray
    """(n,) the eigenvalues of A."""
    whitening: np.ndarray
    """The inverse of the upper Cholesky factor of A[B, B]."""
    log_determinant: Any
    """Of the training rows' covariance."""


class Precision:
    """That of the training rows. Vectors go in as `coordinates`, which serve for every ratio."""

    def __init__(self, cohort: Decomposition, held_out: np.ndarray) -> None:
        self.cohort, self._held = cohort, np.ascontiguousarray(cohort.vectors[held_out])
        self._block: Callable[[float], _Block] = cache(partial(_block, cohort.values, self._held))

    def coordinates(self, vectors: np.ndarray) -> np.ndarray:
        """Of `vectors` (any, n), which are 0 in the held-out rows."""
        return times_large(vectors, self.cohort.vectors)

    def expanded(self, coordinates: np.ndarray) -> np.ndarray:
        return times_large(coordinates, self.cohort.vectors.T)

    def products(
        self, coordinates: np.ndarray, first: int, ratios: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each ratio: the vectors' products under this precision with the `first` few, and with
        themselves; and the log-determinant of the covariance.
        """
        blocks = _Block(*map(np.array, zip(*map(self._block, ratios), strict=True)))
        shrunk = (blocks.shrinkage[:, None] * coordinates).reshape(-1, coordinates.shape[1])
        each = len(ratios), len(coordinates)
        lost = (shrunk @ self._held.T).reshape(*each, len(self._held)) @ blocks.whitening
        crossed = (shrunk @ coordinates[:first].T).reshape(*each, first)
        crossed -= lost @ lost[:, :first].swapaxes(1, 2)
        squares = blocks.shrinkage @ np.square(coordinates).T - np.square(lost).sum(axis=2)
        return crossed, squares, blocks.log_determinant

    def times(self, coordinates: np.ndarray, ratio: float) -> np.ndarray:
        """This precision times the vectors, yet to be `expanded`."""
        shrinkage, whitening, _ = self._block(ratio)
        lost = times_large(coordinates * shrinkage, self._held.T) @ whitening @ whitening.T
        return (coordinates - times_large(lost, self._held)) * shrinkage

    def among(self, rows: np.ndarray, ratio: float) -> np.ndarray:
        """Its block for some training rows."""
        shrinkage, whitening, _ = self._block(ratio)
        own = self.cohort.vectors[rows] * np.sqrt(shrinkage)
        lost = own * np.sqrt(shrinkage) @ self._held.T @ whitening
        return own @ own.T - lost @ lost.T


def times_large(few: np.ndarray, large: np.ndarray) -> np.ndarray:
    """`few @ large`. BLAS would first copy the large matrix, which does not pay for a few rows."""
    return (few[:, None] @ large)[:, 0] if len(few) <= 4 else few @ large


def _block(values: np.ndarray, held: np.ndarray, ratio: float) -> _Block:
    shrinkage = ratio / (values + ratio)
    scaled = held * np.sqrt(shrinkage)
    root = lapack.dpotrf(scaled @ scaled.T)[0]
    log_determinant = 2 * np.log(root.diagonal()).sum() - np.log(shrinkage).sum()
    return _Block(shrinkage, lapack.dtrtri(root)[0] if len(root) else root, log_determinant)
