"""The feature matrix as the solver wants it, and the one product that it takes with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

# Reordered sums let loops vectorise; infinities keep their meaning.
compiled = njit(
    cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy"
)

_LANES = 16
_TILE, _STRIP = 64, 208


@dataclass(frozen=True)
class Design:
    """`(X - centre) / unit`, transposed, in float32, with rows padded to whole SIMD vectors.

    Every fit standardises with its own training rows, so centre and unit change no result. They
    only keep float32 exact enough for features with large offsets or odd units.
    """

    voxels: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    rows: int

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        return cls.joining([X], *X.shape)

    @classmethod
    def joining(cls, blocks: Iterable[np.ndarray], rows: int, features: int) -> Self:
        """From (rows, any) blocks in column order, of which only one is held at a time."""
        # Uncompiled, because NumPy asks the system for huge pages and numba does not.
        voxels = aligned.py_func(features, rows)
        centre, unit = np.empty((2, features))
        start = 0
        for block in blocks:
            part = slice(start, start := start + block.shape[1])
            centre[part] = np.sort(block[np.linspace(0, rows - 1, 7).astype(int)], axis=0)[3]
            frozen = np.ascontiguousarray(block).view()
            frozen.flags.writeable = False  # one compiled version, whoever owns the array
            unit[part] = _transpose(frozen, centre[part], voxels[part])
        return cls(voxels, centre, unit, rows)

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Per-row values, (k, rows), extended with zeros to the padded length."""
        padded = aligned(*values.shape)
        padded[:, : self.rows] = values
        return padded


@compiled
def aligned(rows: int, columns: int) -> np.ndarray:
    """Zeros, with rows that start on a cache line and are padded to whole SIMD vectors."""
    columns = -(-columns // _LANES) * _LANES
    room = np.zeros(rows * columns + _LANES, np.float32)
    start = -np.int64(room.ctypes.data) // 4 % _LANES
    return room[start : start + rows * columns].reshape(rows, columns)


@compiled
def _transpose(X: np.ndarray, centre: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    rows, features = X.shape
    unit = np.ones(features)
    strip = np.empty((_LANES, _STRIP), np.float32)
    for start in range(0, features, _STRIP):
        stop = min(start + _STRIP, features)
        middle = centre[start:stop]
        for top in range(0, rows, _LANES):
            for i in range(_LANES):
                row = X[min(top + i, rows - 1), start:stop]
                for j in range(len(row)):
                    strip[i, j] = row[j] - middle[j] if top + i < rows else 0
            for j in range(stop - start):
                line = voxels[start + j, top : top + _LANES]
                for i in range(_LANES):
                    line[i] = strip[i, j]
        for j in range(start, stop):
            voxel = voxels[j]
            size = np.float32(0)
            for i in range(rows):
                size += abs(voxel[i])
            if size > 1e9 or 0 < size < 1e-9:  # its squares might leave float32's range
                unit[j] = size
                for i in range(rows):
                    voxel[i] /= size
    return unit


@compiled
def products(voxels: np.ndarray, chosen: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """`out[v, c] = vectors[v] @ voxels[chosen[c]]`.

    BLAS would first copy the chosen voxels and then pack them, which with a dozen vectors costs
    more than the product. This works in place on tiles of four voxels by three vectors; a tile
    that overhangs an edge repeats its last row.
    """
    last, final = len(chosen) - 1, len(vectors) - 1
    for c0 in range(0, last + 1, 4):
        c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
        a, b = voxels[chosen[c0]], voxels[chosen[c1]]
        c, d = voxels[chosen[c2]], voxels[chosen[c3]]
        for v0 in range(0, final + 1, 3):
            v1, v2 = min(v0 + 1, final), min(v0 + 2, final)
            x, y, z = vectors[v0], vectors[v1], vectors[v2]
            ax = bx = cx = dx = ay = by = cy = dy = az = bz = cz = dz = np.float32(0)
            for i in range(len(x)):
                ax, bx = ax + a[i] * x[i], bx + b[i] * x[i]
                cx, dx = cx + c[i] * x[i], dx + d[i] * x[i]
                ay, by = ay + a[i] * y[i], by + b[i] * y[i]
                cy, dy = cy + c[i] * y[i], dy + d[i] * y[i]
                az, bz = az + a[i] * z[i], bz + b[i] * z[i]
                cz, dz = cz + c[i] * z[i], dz + d[i] * z[i]
            out[v0, c0], out[v0, c1], out[v0, c2], out[v0, c3] = ax, bx, cx, dx
            out[v1, c0], out[v1, c1], out[v1, c2], out[v1, c3] = ay, by, cy, dy
            out[v2, c0], out[v2, c1], out[v2, c2], out[v2, c3] = az, bz, cz, dz


@compiled
def standardise(
    voxels: np.ndarray, weights: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fit's voxel means, inverse SDs and correlations with its target, all (fits, voxels).

    Weights sum to 1 and targets are standardised. A constant voxel gets an inverse SD of 0.
    """
    fits, features = len(weights), len(voxels)
    mean = np.empty((fits, features), np.float32)
    inverse_sd, correlation = np.empty_like(mean), np.empty_like(mean)
    vectors, squares = aligned(2 * fits, voxels.shape[1]), aligned(_TILE, voxels.shape[1])
    for f in range(fits):
        for i in range(voxels.shape[1]):
            vectors[f, i], vectors[fits + f, i] = weights[f, i], weights[f, i] * targets[f, i]
    sums = np.empty((3 * fits, _TILE), np.float32)
    for start in range(0, features, _TILE):
        tile = voxels[start : start + _TILE]
        everyone = np.arange(len(tile))
        for j in range(len(tile)):
            for i in range(tile.shape[1]):
                squares[j, i] = tile[j, i] * tile[j, i]
        products(tile, everyone, vectors, sums)
        products(squares, everyone, weights, sums[2 * fits :])
        for f in range(fits):
            for j in range(len(tile)):
                square = sums[2 * fits + f, j]
                variance = square - sums[f, j] * sums[f, j]
                varies = variance > np.float32(1e-5) * square
                inverse = np.float32(1) / np.sqrt(variance) if varies else np.float32(0)
                mean[f, start + j] = sums[f, j]
                inverse_sd[f, start + j] = inverse
                correlation[f, start + j] = sums[fits + f, j] * inverse
    return mean, inverse_sd, correlation
