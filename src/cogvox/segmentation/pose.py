"""Finding the brain in a scan, wherever the head lies and however it is tilted.

Registration only climbs to the nearest optimum. Started from the centre of mass, which a long
neck drags down by centimetres, it can settle with the template on the scalp or the face.
"""

from itertools import product

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from cogvox.imaging.grid import Grid, Volume
from cogvox.segmentation.template import BRAIN_CENTRE, MNI, load_template, local_contrast, resample

SEARCH_MM = 6.0
SEARCH_VOXELS = 54
PITCHES = (-45, -30, -15, 0, 15, 30, 45, 60)
ROLLS = YAWS = (-30, -15, 0, 15, 30)
HEAD_SCALE = 0.9  # the template is larger than most brains


def find_pose(t1: Volume) -> np.ndarray:
    """A rough 4 × 4 transform from MNI to scanner millimetres.

    For each tilt, every position is tried at once by Fourier transform. The score is the
    correlation of local contrast over the brain alone, so the scan needs no skull.
    """
    middle = apply_affine(t1.grid.affine, ndimage.center_of_mass(t1.values))
    grid = _cube(middle, SEARCH_VOXELS)
    head = local_contrast(resample(t1, grid), 1.5)
    spectra = fft.rfftn(head), fft.rfftn(head**2)

    template, small = load_template(), _cube(BRAIN_CENTRE, 36)
    brain = local_contrast(resample(Volume(template.t1, MNI), small), 1.5)
    region = (template.depth > -3) & template.far_from_ventricles
    interior = resample(Volume(region.astype(np.float32), MNI), small)

    candidates = []
    for angles in product(PITCHES, ROLLS, YAWS):
        turn = HEAD_SCALE * Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        pose = from_matvec(turn, middle - turn @ BRAIN_CENTRE)
        posed = Grid(small.shape, pose @ small.affine)
        pattern, weights = (resample(Volume(x, posed), grid) for x in (brain, interior))
        scores = fft.fftshift(_correlate(spectra, pattern, weights))
        best = np.unravel_index(scores.argmax(), scores.shape)
        pose[:3, 3] += apply_affine(grid.affine, best) - middle
        candidates.append((scores[best], pose))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _cube(centre: np.ndarray, voxels: int) -> Grid:
    corner = centre - SEARCH_MM * (voxels // 2)
    return Grid((voxels,) * 3, from_matvec(np.eye(3) * SEARCH_MM, corner))


def _correlate(
    spectra: tuple[np.ndarray, np.ndarray], pattern: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weighted correlation at every shift, given the spectra of an image and of its square."""
    weights = weights / weights.sum()
    pattern = pattern - (weights * pattern).sum()
    window = fft.rfftn(weights).conj()
    mean, square = (fft.irfftn(spectrum * window) for spectrum in spectra)
    covariance = fft.irfftn(spectra[0] * fft.rfftn(weights * pattern).conj())
    variance = np.maximum(square - mean**2, 0.1)  # empty air correlates with nothing
    return covariance / np.sqrt(variance * (weights * pattern**2).sum())
