"""Synthetic heads made from the template, and ways to spoil a real one."""

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from cogvox.imaging.grid import Grid, Volume
from cogvox.segmentation.template import BRAIN_CENTRE, MNI, load_template, resample
from cogvox.segmentation.warp import Warp

STILL = Warp(*np.zeros((2, 3, *MNI.shape), np.float32))


def movement(*, degrees=(0, 0, 0), shift=(0, 0, 0), scale=1.0, centre=BRAIN_CENTRE):
    turn = scale * Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return from_matvec(turn, centre - turn @ centre + shift)


def true_labels():
    """0 for fluid and all outside the brain, 1 for grey matter, 2 for white."""
    template = load_template()
    return np.argmax([1 - template.grey - template.white, template.grey, template.white], axis=0)


def aligned_head(labels=None, *, intensities=(0.2, 0.6, 1.0)):
    """Three noisy tissues inside a dark skull and a bright scalp, on the MNI grid."""
    depth = load_template().depth
    values = np.take(intensities, true_labels() if labels is None else labels)
    values = np.select([depth > -2, depth > -7, depth > -13], [values, 0.05, 1.1])
    noise = np.random.default_rng(0).normal(0, 0.04, MNI.shape)
    return np.abs(values + noise).astype(np.float32)


def scanned_head(to_scanner):
    """That head in a scanner with 2 mm voxels, on a long bright neck."""
    corner = to_scanner[:3] @ [*BRAIN_CENTRE, 1] - [110, 120, 190]
    grid = Grid((110, 120, 150), from_matvec(np.eye(3) * 2, corner))
    values = resample(Volume(aligned_head(), Grid(MNI.shape, to_scanner @ MNI.affine)), grid)
    values[25:85, 30:90, :52] = 0.9
    return Volume(values, grid)


def shading(shape):
    """A bias field that more than doubles from one side of the head to the other."""
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij", sparse=True)
    return np.exp(0.5 * x - 0.4 * y**2 + 0.3 * z).astype(np.float32)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def save(path, volume):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(volume.values, volume.grid.affine), path)
    return str(path)
