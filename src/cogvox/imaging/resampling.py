"""Smoothing and resampling as three small matrices, one for each axis of a volume.

Both are linear and act on each axis alone, provided that the new grid keeps the axes of the old.
So an oblique image stays oblique, and costs no more than any other.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import ndimage

from cogvox.imaging.grid import Grid, Volume

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


def smooth_and_resample(
    volume: Volume, *, smoothing_fwhm: float, voxel_size: float | None
) -> np.ndarray:
    """Gaussian smoothing in mm, then cubic-spline sampling on `resampled_grid`."""
    source, target = volume.grid, resampled_grid(volume.grid, voxel_size)
    steps = _steps(source, voxel_size)
    if not smoothing_fwhm and (steps == 1).all():
        return volume.values
    sigmas = smoothing_fwhm / FWHM_PER_SIGMA / source.voxel_sizes
    return along_axes(
        volume.values, list(map(_axis_matrix, source.shape, target.shape, steps, sigmas))
    )


def resampled_grid(source: Grid, voxel_size: float | None) -> Grid:
    """Voxels of the given size along the source's axes, starting from its first voxel."""
    steps = _steps(source, voxel_size)
    lengths = (np.array(source.shape) - 1) / steps + 0.03  # rounding must not lose the last plane
    return Grid(tuple(int(length) + 1 for length in lengths), source.affine * [*steps, 1])


def along_axes(volume: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each axis of a volume by its matrix, of shape (new length, old length)."""
    if volume.flags.f_contiguous and not volume.flags.c_contiguous:
        return along_axes(volume.T, matrices[::-1]).T
    first, second, third = matrices
    planes = (first @ volume.reshape(len(volume), -1)).reshape(-1, *volume.shape[1:])
    return (second @ planes) @ third.T


def _steps(source: Grid, voxel_size: float | None) -> np.ndarray:
    return np.ones(3) if voxel_size is None else voxel_size / source.voxel_sizes


@lru_cache(maxsize=32)
def _axis_matrix(old: int, new: int, step: float, sigma: float) -> np.ndarray:
    """What SciPy's filter and interpolation do to each unit impulse."""
    impulses = np.eye(old)
    if sigma > 0:
        impulses = ndimage.gaussian_filter1d(impulses, sigma, axis=1)
    positions = np.minimum(step * np.arange(new), old - 1)[None]
    matrix = np.column_stack([ndimage.map_coordinates(row, positions) for row in impulses])
    matrix[np.abs(matrix) < 1e-8] = 0  # denormal numbers make matrix products slow
    return matrix.astype(np.float32)
