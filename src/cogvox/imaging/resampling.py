"""Smoothing and resampling as three small matrices, one for each axis of a volume."""

from collections.abc import Sequence

import numpy as np

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


def along_axes(volume: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each axis of a volume by its matrix, of shape (new length, old length)."""
    if volume.flags.f_contiguous and not volume.flags.c_contiguous:
        return along_axes(volume.T, matrices[::-1]).T
    first, second, third = matrices
    planes = (first @ volume.reshape(len(volume), -1)).reshape(-1, *volume.shape[1:])
    return (second @ planes) @ third.T
