"""The parts of a feature set that a page names: its measures, or regions of its voxels."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from nibabel.affines import apply_affine

from cogvox.imaging.space import VoxelSpace

OUTSIDE = -1
_SECTORS = [
    f"{side} {depth}, {height}"
    for side, depth, height in product(
        ("Left", "Right"), ("back", "middle", "front"), ("lower", "upper")
    )
]


@dataclass(frozen=True)
class Parts:
    names: np.ndarray
    numbers: np.ndarray
    """Each feature's place among the names, or `OUTSIDE`."""

    @classmethod
    def of_labels(cls, labels: np.ndarray, names: dict[int, str]) -> Self:
        """Names without features are dropped."""
        present = np.intersect1d(labels, list(names))
        numbers = np.where(np.isin(labels, present), np.searchsorted(present, labels), OUTSIDE)
        return cls(np.array([names[own] for own in present], str), numbers.astype(np.int32))

    @classmethod
    def whole(cls, width: int) -> Self:
        """For vertices, and other features without a name or a place."""
        return cls(np.array(["All together"]), np.zeros(width, np.int32))

    @classmethod
    def sectors(cls, space: VoxelSpace) -> Self:
        """Without an atlas: each side, in thirds from back to front and halves from below."""
        x, y, z = space.coordinates().T
        shape, affine = np.array(space.source.shape), space.source.affine
        middle = apply_affine(affine, (shape - 1) / 2)[0]
        is_centred = abs(middle) < shape[0] * space.source.voxel_sizes[0] / 4
        is_right = x > (0 if is_centred else middle)
        depth = np.digitize(y, y.min() + np.ptp(y) * np.array([1, 2]) / 3)
        labels = 6 * is_right + 2 * depth + (z > np.median(z))
        return cls.of_labels(labels, dict(enumerate(_SECTORS)))

    def sums(self, values: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """(rows, 1 + parts) of (rows, `columns`). First comes what is outside every part."""
        bins, count = self.numbers[columns] + 1, len(self.names) + 1
        return np.array([np.bincount(bins, row, count) for row in values])

    def means(self, values: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """(rows, parts) what these columns add to each part's mean."""
        return (self.sums(values, columns) / self.sizes)[:, 1:]

    @property
    def are_sectors(self) -> bool:
        return bool(len(self.names)) and set(self.names) <= set(_SECTORS)

    @property
    def sizes(self) -> np.ndarray:
        return np.maximum(np.bincount(self.numbers + 1, minlength=len(self.names) + 1), 1)
