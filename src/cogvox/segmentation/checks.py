"""Telling a segmentation that worked from one that only looks as if it did.

The correlation of a grey-matter map with the template's cannot: the priors and the warp pull any
image towards the template, so failures score as well as successes. These checks use the scan's own
intensities, and how hard the warp had to work.
"""

from dataclasses import dataclass

import numpy as np

from cogvox.segmentation.template import (
    BRAIN_CENTRE,
    COARSE,
    coarsen,
    load_template,
    local_contrast,
)
from cogvox.segmentation.warp import Warp

MIN_MATCH = 0.35
MAX_SHIFT_MM = 6.5
MAX_MISSING = 0.02
MIN_CONTRAST = 1.4
MAX_VOLUME_ERROR = 0.02


@dataclass(frozen=True)
class Checks:
    match: float
    """Correlation of local contrast with the template after warping, in the worst octant."""
    shift_mm: float
    """How far the warp moves the outer brain on average. The affine should have left it little to
    do there, however wide the ventricles are."""
    missing: float
    """The share of the outer brain for which the scan has no data."""
    contrast: float
    volume_error: float
    """Modulated grey matter over that in the scan, less 1."""

    def problem(self) -> str:
        """Why the maps must not be used, or nothing. NaN fails every comparison."""
        if not self.match >= MIN_MATCH:
            return (
                f"part or all of it does not match a T1-weighted brain (match {self.match:.2f}, "
                f"expected at least {MIN_MATCH}). Check that it is one, and that its header has "
                "the right orientation and voxel size"
            )
        if not self.missing <= MAX_MISSING:
            return (
                f"{self.missing:.0%} of the outer brain is cut off or masked out (expected at most "
                f"{MAX_MISSING:.0%}). Use a scan of the whole brain"
            )
        if not (self.shift_mm <= MAX_SHIFT_MM and abs(self.volume_error) <= MAX_VOLUME_ERROR):
            return (
                f"registration failed: the warp moved the cortex by {self.shift_mm:.1f} mm and "
                f"changed its volume by {self.volume_error:.1%} (expected at most {MAX_SHIFT_MM} "
                f"mm and {MAX_VOLUME_ERROR:.0%}). Check the header's orientation and voxel size"
            )
        if not self.contrast >= MIN_CONTRAST:
            return (
                f"white matter is not clearly brighter than grey (by {self.contrast:.1f} SD, "
                f"expected at least {MIN_CONTRAST}). Use a T1-weighted scan without contrast agent"
            )
        return ""


def worst_match(warped: np.ndarray) -> float:
    template = load_template()
    ours, theirs = (local_contrast(coarsen(image), 2) for image in (warped, template.t1))
    centre = np.linalg.solve(COARSE.affine, [*BRAIN_CENTRE, 1])[:3]
    octant = (np.moveaxis(np.indices(COARSE.shape), 0, -1) > centre) @ [1, 2, 4]
    inside = coarsen(template.depth) > 3
    parts = (inside & (octant == index) for index in range(8))
    with np.errstate(invalid="ignore"):  # an empty octant
        matches = [np.corrcoef(ours[part], theirs[part])[0, 1] for part in parts]
    return float(np.nan_to_num(matches).min())


def outer_shift(warp: Warp) -> float:
    return float(np.linalg.norm(warp.forward[:, _outer_brain()], axis=0).mean())


def missing_share(t1: np.ndarray) -> float:
    """Judged before the warp, which would stretch what is there over the gap."""
    return float(np.mean(t1[_outer_brain()] <= 0))


def _outer_brain() -> np.ndarray:
    depth = load_template().depth
    return (depth > 5) & (depth < 15)
