"""Small brain-like maps, and ways to store them."""

import nibabel as nib
import numpy as np
from nibabel.orientations import axcodes2ornt
from scipy import ndimage

SHAPE = (20, 24, 18)
AFFINE = nib.affines.from_matvec(np.diag([4.0, 4.0, 4.0]), [-38, -50, -30])
RADIUS = np.linalg.norm((np.indices(SHAPE).T - np.array(SHAPE) / 2 + 0.5) / SHAPE, axis=-1).T


def grey_matter(seed):
    """A shell of cortex around white matter, in steps of 1/256 so that every format holds it."""
    own = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 1)
    values = np.exp(-(((RADIUS - 0.3) / 0.08) ** 2)) * (0.7 + 0.4 * own) * (RADIUS < 0.42)
    return (np.round(values * 256) / 256).astype(np.float32)


def white_matter():
    return np.exp(-((RADIUS / 0.22) ** 4)).astype(np.float32)


def save(path, values, affine=AFFINE, *, axes="RAS"):
    nib.Nifti1Image(values, affine).as_reoriented(
        nib.orientations.ornt_transform(nib.io_orientation(affine), axcodes2ornt(axes))
    ).to_filename(path)
    return path


def shifted(mm):
    return nib.affines.from_matvec(AFFINE[:3, :3], AFFINE[:3, 3] + [mm, 0, 0])
