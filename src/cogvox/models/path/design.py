"""The feature matrix as the solver wants it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from cogvox.models.linear import placed
from cogvox.models.path.coarse import coarsen
from cogvox.models.path.compiling import LANES, aligned, compiled

_STRIP = 208


@dataclass(frozen=True)
class Design:
    """`(X - centre) / unit`, transposed, in float32, with rows padded to whole SIMD vectors.

    Every fit standardises with its own training rows, so centre and unit change no result. They
    only keep float32 exact enough for features with large offsets or odd units.
    """

    voxels: np.ndarray
    coarse: np.ndarray
    """The same about each voxel's mean, in 16 bits. It only tells which voxels to read."""
    is_constant: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    rows: int

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        return cls.joining([X], *X.shape)

    @classmethod
    def joining(cls, blocks: Iterable[np.ndarray], rows: int, features: int) -> Self:
        """From (rows, any) blocks in column order, of which only one is held at a time."""
        voxels, coarse = aligned(features, rows, np.float32), aligned(features, rows, np.int16)
        centre, unit, steps = np.empty((3, features))
        for part, block in placed(blocks):
            centre[part] = np.sort(block[np.linspace(0, rows - 1, 7).astype(int)], axis=0)[3]
            frozen = np.ascontiguousarray(block).view()
            frozen.flags.writeable = False  # one compiled version, whoever owns the array
            _transpose(frozen, centre[part], unit[part], voxels[part], coarse[part], steps[part])
        return cls(voxels, coarse, steps == 0, centre, unit, rows)

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Per-row values, (k, rows), extended with zeros to the padded length."""
        padded = aligned(len(values), self.rows, np.float32)
        padded[:, : self.rows] = values
        return padded


@compiled
def _transpose(
    X: np.ndarray,
    centre: np.ndarray,
    unit: np.ndarray,
    voxels: np.ndarray,
    coarse: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Fills the last four."""
    rows, features = X.shape
    strip, centred = np.zeros((LANES, _STRIP), np.float32), np.zeros(rows, np.float32)
    for start in range(0, features, _STRIP):
        stop = min(start + _STRIP, features)
        middle = centre[start:stop]
        for top in range(0, rows, LANES):
            for i in range(LANES):
                row = X[min(top + i, rows - 1), start:stop]
                for j in range(len(row)):
                    strip[i, j] = row[j] - middle[j] if top + i < rows else 0
            for j in range(stop - start):
                line = voxels[start + j, top : top + LANES]
                for i in range(LANES):
                    line[i] = strip[i, j]
        for j in range(start, stop):
            voxel = voxels[j]
            size = total = np.float32(0)
            for i in range(rows):
                size += abs(voxel[i])
                total += voxel[i]
            unit[j] = 1
            if size > 1e9 or 0 < size < 1e-9:  # its squares might leave float32's range
                unit[j], total = size, total / size
                for i in range(rows):
                    voxel[i] /= size
            mean = total / np.float32(rows)
            for i in range(rows):
                centred[i] = voxel[i] - mean
            steps[j] = coarsen(centred, coarse[j])
