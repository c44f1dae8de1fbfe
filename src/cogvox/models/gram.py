"""The inner products of all rows, for features that no fold changes: one matrix for every fold."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeVar

import numpy as np
from scipy.linalg import blas

from cogvox.models.linear import tiles

T = TypeVar("T")
Columns = Callable[[], Iterable[np.ndarray]]
"""Yields (rows, any) blocks in column order, anew on each call."""
_BAND = 512


@dataclass(frozen=True, eq=False)
class Gram:
    """X Xᵀ of some rows, about an origin that no model with an intercept can tell from another."""

    whole: Callable[[], np.ndarray]
    """That of all rows, which is made when first asked for."""
    rows: np.ndarray
    work: dict[bytes, dict[Hashable, Any]] = field(default_factory=dict)
    """What was worked out for the rows that were last used, and no others: it is large."""

    @classmethod
    def of(cls, columns: Columns, rows: int) -> Self:
        return cls(cache(lambda: _inner_products(columns, rows)), np.arange(rows))

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.whole, self.rows[rows], self.work)

    @property
    def values(self) -> np.ndarray:
        """(rows, rows), not to be written to."""
        return self.remembered("values", lambda: among(self.whole(), self.rows))

    def remembered(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, for every fold, unit and target that has these rows."""
        if (rows := self.rows.tobytes()) not in self.work:
            self.work.clear()
        made = self.work.setdefault(rows, {})
        if key not in made:
            made[key] = make()
        return made[key]


def among(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix[rows][:, rows]`, which is not copied if that is all of it."""
    return matrix if np.array_equal(rows, np.arange(len(matrix))) else matrix[np.ix_(rows, rows)]


def _inner_products(columns: Columns, rows: int) -> np.ndarray:
    """In double precision, so that not even rounding carries one row's values to another's fit."""
    products = np.zeros((rows, rows), order="F")
    for block in columns():
        for part in tiles(block):
            tile = block[:, part].astype(np.float64, order="C")
            tile -= tile.mean(axis=0)
            products = blas.dsyrk(1, tile.T, beta=1, c=products, trans=True, overwrite_c=True)
    for start in range(0, rows, _BAND):  # mirrored in place: it may take most of the memory
        band, below = slice(start, start + _BAND), slice(start + _BAND, None)
        products[band, band] += np.triu(products[band, band], 1).T
        products[below, band] = products[band, below].T
    return products.T
