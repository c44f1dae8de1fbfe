"""The MNI152 template (ICBM 2009a, as nilearn ships it) and the grid that all maps share."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from nilearn import datasets
from scipy import ndimage

from cogvox.imaging.grid import Grid, Volume

VOXEL_MM = 1.5
BRAIN_CENTRE = np.array([0.0, -18.0, 10.0])
MNI = Grid((109, 137, 113), from_matvec(np.eye(3) * VOXEL_MM, [-81, -120, -75]))
COARSE = Grid((55, 69, 57), MNI.affine * [2, 2, 2, 1])
"""Every other voxel of `MNI`. Registration needs no more."""


@dataclass(frozen=True)
class Template:
    """Arrays on the `MNI` grid. The T1 image has no skull."""

    t1: np.ndarray
    grey: np.ndarray
    white: np.ndarray
    depth: np.ndarray
    """Millimetres below the surface of the brain; negative outside."""
    far_from_ventricles: np.ndarray
    """Where to match a brain affinely. In dementia the ventricles can be ten times the template's,
    and would decide the brain's size and position."""


@cache
def load_template() -> Template:
    t1, grey, white = (
        resample(Volume.from_stored(image.get_fdata(dtype=np.float32), image.affine), MNI)
        for image in (
            datasets.load_mni152_template(),
            datasets.load_mni152_gm_template(),
            datasets.load_mni152_wm_template(),
        )
    )
    brain = ndimage.binary_fill_holes(t1 > 0.2)
    depth = ndimage.distance_transform_edt(brain) - ndimage.distance_transform_edt(~brain)
    depth = (depth * VOXEL_MM).astype(np.float32)
    ventricles = (grey + white < 0.3) & (depth > 25)
    return Template(
        t1, grey, white, depth, ndimage.distance_transform_edt(~ventricles) * VOXEL_MM > 15
    )


def resample(volume: Volume, grid: Grid) -> np.ndarray:
    """Values on any other grid, blurred first where it is coarser so that they do not alias."""
    ratio = grid.voxel_sizes.min() / volume.grid.voxel_sizes
    blurred = ndimage.gaussian_filter(volume.values, np.maximum(ratio - 1, 0) / 2)
    to_voxels = np.linalg.solve(volume.grid.affine, grid.affine)
    return ndimage.affine_transform(blurred, to_voxels, output_shape=grid.shape, order=1)


def coarsen(values: np.ndarray) -> np.ndarray:
    """From `MNI` to `COARSE`."""
    return ndimage.gaussian_filter(values.astype(np.float32), 0.6)[::2, ::2, ::2]


def refine(values: np.ndarray) -> np.ndarray:
    """From `COARSE` to `MNI`."""
    return ndimage.affine_transform(values, np.eye(3) / 2, output_shape=MNI.shape, order=1)


def local_contrast(values: np.ndarray, sigma: float) -> np.ndarray:
    """How much brighter each voxel is than those within `sigma` voxels, in their own SDs.

    This is what scans are matched on. It ignores shading and the scanner's units, and gives the
    folds and ventricles as much say as the far stronger edge between scalp and air.
    """
    detail = values - ndimage.gaussian_filter(values, sigma)
    noise = 0.03 * np.percentile(values, 99) + 1e-6
    return detail / np.sqrt(ndimage.gaussian_filter(detail**2, sigma) + noise**2)
