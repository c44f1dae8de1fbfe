"""The inner products of all rows, for features that no fold changes: one matrix for every fold."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from scipy.linalg import blas

from cogvox.models.linear import tiled
from cogvox.models.once import once

T = TypeVar("T")
Columns = Callable[[], Iterable[np.ndarray]]
"""Yields (rows, any) blocks in column order, anew on each call."""
_BAND = 512


@dataclass
class Kept:
    """The whole matrix, and what was worked out for the last rows that were used: it is large."""

    whole: np.ndarray | None = None
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    work: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Gram:
    """X Xᵀ of some rows, about an origin that no model with an intercept can tell from another."""

    make: Callable[[], np.ndarray]
    """Makes that of all rows."""
    rows: np.ndarray
    kept: Kept = field(default_factory=Kept)

    @classmethod
    def of(cls, columns: Columns, rows: int, kept: Kept | None = None) -> Self:
        """`kept` may be that of an earlier one, of the same features."""
        return cls(partial(_inner_products, columns, rows), np.arange(rows), kept or Kept())

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    @property
    def values(self) -> np.ndarray:
        """(rows, rows), not to be written to."""
        if self.kept.whole is None:
            self.kept.whole = self.make()
        return self.remembered("values", partial(among, self.kept.whole, self.rows))

    def forget(self) -> None:
        """All but the whole matrix."""
        self.kept.work = {}

    def remembered(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, for every fold, unit and target that has these rows."""
        if not np.array_equal(self.rows, self.kept.rows):
            self.kept.rows, self.kept.work = self.rows, {}
        return once(self.kept.work, key, make)


def among(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix[rows][:, rows]`, which is not copied if that is all of it."""
    return matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix[np.ix_(rows, rows)]


def total_variance(gram: np.ndarray, shares: np.ndarray, means: np.ndarray) -> float:
    """Of the features behind `gram`, or 0 if it is only rounding. `means` is `gram @ shares`."""
    square = shares @ gram.diagonal()
    variance = square - shares @ means
    return variance if variance > 1e-12 * square else 0.0


def _inner_products(columns: Columns, rows: int) -> np.ndarray:
    """In double precision, so that not even rounding carries one row's values to another's fit."""
    products = np.zeros((rows, rows), order="F")
    for tile in tiled(columns()):
        centred = tile.astype(np.float64, order="C")
        centred -= centred.mean(axis=0)
        products = blas.dsyrk(1, centred.T, beta=1, c=products, trans=True, overwrite_c=True)
    mirror(products)
    return products.T


def mirror(matrix: np.ndarray) -> None:
    """Copy the upper triangle to the lower, in place: the matrix may take most of the memory."""
    for start in range(0, len(matrix), _BAND):
        band, below = slice(start, start + _BAND), slice(start + _BAND, None)
        matrix[band, band] = np.triu(matrix[band, band]) + np.triu(matrix[band, band], 1).T
        matrix[below, band] = matrix[band, below].T
