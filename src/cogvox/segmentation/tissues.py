"""Fluid, grey matter and white matter, from intensity and the template's priors.

A Gaussian mixture whose proportions vary by voxel, fitted together with the scanner's bias field,
as in SPM's unified segmentation. Fitted on its own (N4), the field keeps some of the bright
centre that head coils give, and the grey matter there is taken for white.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cogvox.imaging.grid import Volume
from cogvox.imaging.resampling import smooth_and_resample
from cogvox.segmentation.template import MNI, load_template
from cogvox.segmentation.warp import Warp

ITERATIONS = 12
BIAS_FWHM_MM = 60
BIAS_WEIGHTS = np.array([0, 0.3, 1], np.float32)
"""Each tissue's say in the bias field. White matter is the most even."""
DOUBT = np.array([0.05, 0, 0.05], np.float32)
"""Added to the priors, so that ventricles may be far wider than the template's. Grey matter gets
none: their rims and lesions in white matter have its intensity."""


@dataclass(frozen=True)
class Tissues:
    probabilities: np.ndarray
    """Of fluid, grey and white matter, of shape (3, x, y, z). All 0 outside the brain."""
    corrected: np.ndarray
    """The scan without its bias field."""
    means: np.ndarray
    sd: float

    @property
    def contrast(self) -> float:
        """How far white matter lies above grey, in SDs within a tissue."""
        return float(self.means[2] - self.means[1]) / self.sd


def warped_priors(warp: Warp) -> np.ndarray:
    """The chance of each tissue at each voxel of the scan, before its intensity is seen."""
    template = load_template()
    grey, white, depth = map(warp.to_scan, (template.grey, template.white, template.depth))
    priors = np.stack([np.maximum(1 - grey - white, 0), grey, white])
    priors += np.multiply.outer(DOUBT, np.clip(depth / 3, 0, 1))
    return priors / priors.sum(axis=0) * (depth > -1.5)


def classify(t1: np.ndarray, priors: np.ndarray) -> Tissues:
    """Expectation-maximisation over the voxels that have a prior.

    The tissues share one variance. That puts a voxel of half grey and half white matter on the
    boundary; with their own, grey matter spreads to claim all mixed voxels.
    """
    brain = priors.sum(axis=0) > 0
    priors, corrected = priors[:, brain], t1.copy()
    posterior = priors**4  # start from the voxels that the template is sure of
    for _ in range(ITERATIONS):
        means = posterior @ corrected[brain] / posterior.sum(axis=1)
        corrected /= _bias_field(corrected[brain], posterior, means, brain)
        squares = (corrected[brain] - means[:, None]) ** 2
        variance = (posterior * squares).sum() / posterior.sum()
        posterior = priors * (np.exp(-squares / (2 * variance)) + 1e-20)
        posterior /= posterior.sum(axis=0)
    probabilities = np.zeros((3, *t1.shape), np.float32)
    probabilities[:, brain] = posterior
    probabilities[1:] *= _attached_to_brain(probabilities[1:].sum(axis=0) > 0.5)
    return Tissues(probabilities, corrected, means, float(np.sqrt(variance)))


def _attached_to_brain(tissue: np.ndarray) -> np.ndarray:
    """Marrow and dura can have the intensity of cortex, but hang on it by threads at most."""
    pieces, _ = ndimage.label(ndimage.binary_erosion(tissue))
    core = pieces == np.bincount(pieces[pieces > 0], minlength=1).argmax()
    regrown = ndimage.binary_dilation(core, iterations=3, mask=tissue)
    return ndimage.binary_dilation(regrown)  # voxels at the surface are partly cortex


def _bias_field(
    values: np.ndarray, posterior: np.ndarray, means: np.ndarray, brain: np.ndarray
) -> np.ndarray:
    """The local ratio of the intensities found to those expected, tending to 1 far outside."""

    def smoothed(inside: np.ndarray) -> np.ndarray:
        volume = Volume(np.zeros(brain.shape, np.float32), MNI)
        volume.values[brain] = inside
        return smooth_and_resample(volume, smoothing_fwhm=BIAS_FWHM_MM, voxel_size=None) + 1e-4

    return smoothed(values * ((BIAS_WEIGHTS / means) @ posterior)) / smoothed(
        BIAS_WEIGHTS @ posterior
    )
