"""What the linear models share: weighted standardisation, and their coefficients.

Throughout, `weights` covers all rows and is zero for those that are not trained on.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

TILE_VALUES = 2**20
"""A tile of this many values stays in the processor's cache over several passes."""


def tiles(X: np.ndarray, *, narrowest: int = 0) -> Iterator[slice]:
    """Column ranges that cut X into cache-sized pieces."""
    rows, columns = X.shape
    width = max(TILE_VALUES // rows, 256, narrowest)
    return (slice(start, min(start + width, columns)) for start in range(0, columns, width))


def tiled(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The same columns, in cache-sized pieces."""
    return (block[:, columns] for block in blocks for columns in tiles(block))


def placed(blocks: Iterable[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """Each block of columns, after its place among all the columns."""
    start = 0
    for block in blocks:
        yield slice(start, start + block.shape[1]), block
        start += block.shape[1]


def centre(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A copy of X (n, p) less its weighted mean, with that mean and the population SD (p,)."""
    # Measured from a training row, a constant is exactly zero and a large offset costs no digits.
    origin = X[np.argmax(weights > 0)]
    centred = np.subtract(X, origin, dtype=np.result_type(X, np.float32))
    shares = (weights / weights.sum()).astype(centred.dtype)
    shift = shares @ centred
    centred -= shift
    variance = shares @ np.square(centred)
    return centred, origin + shift.astype(np.float64), np.sqrt(variance, dtype=np.float64)


def moments(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and population SD, which is exactly 0 for a constant."""
    mean, scale = np.empty((2, X.shape[1]))
    for columns in tiles(X):
        _, mean[columns], scale[columns] = centre(X[:, columns], weights)
    return mean, scale


def combined(
    blocks: Iterable[np.ndarray], coefficients: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(3, p): the centred rows, summed with `coefficients` (n,); each column's mean; its SD."""
    parts = []
    for tile in tiled(blocks):
        centred, mean, scale = centre(tile, weights)
        parts.append([coefficients.astype(centred.dtype) @ centred, mean, scale])
    return np.hstack(parts)


def reciprocal(scale: np.ndarray) -> np.ndarray:
    """1 / scale, and 0 for a constant feature, which thereby drops out."""
    return np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)


@dataclass(frozen=True)
class Linear:
    """The model `features @ coef + intercept`, and its weights per SD of each feature."""

    standardised: np.ndarray
    coef: np.ndarray
    intercept: float

    @classmethod
    def of(
        cls, standardised: np.ndarray, intercept: float, mean: np.ndarray, scale: np.ndarray
    ) -> Self:
        coef = standardised * reciprocal(scale)
        return cls(standardised, coef, float(intercept - mean @ coef))

    def blend(self, other: Self, share: float) -> Self:
        """The model that predicts `share` of the way from this one to the other."""
        return type(self)(
            (1 - share) * self.standardised + share * other.standardised,
            (1 - share) * self.coef + share * other.coef,
            (1 - share) * self.intercept + share * other.intercept,
        )
