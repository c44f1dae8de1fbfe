"""From one T1 scan to tissue maps in MNI space."""

from dataclasses import dataclass

import numpy as np

from cogvox.errors import InputError
from cogvox.imaging.grid import Grid, Volume
from cogvox.segmentation.checks import Checks, missing_share, outer_shift, worst_match
from cogvox.segmentation.maps import MapKind
from cogvox.segmentation.pose import find_pose
from cogvox.segmentation.template import MNI, VOXEL_MM, resample
from cogvox.segmentation.tissues import classify, warped_priors
from cogvox.segmentation.warp import Warp

MAX_VOXEL_MM = 3
VOXEL_ML = VOXEL_MM**3 / 1000


@dataclass(frozen=True)
class Segmentation:
    """Arrays on the `MNI` grid. Use the maps only if `checks` finds no problem."""

    maps: dict[MapKind, np.ndarray]
    volumes_ml: dict[str, float]
    checks: Checks
    t1: np.ndarray
    """Affinely aligned and free of bias, with white matter at 1."""
    to_scanner: np.ndarray
    """The affine, from MNI to scanner millimetres."""


def segment(scan: Volume) -> Segmentation:
    from cogvox.segmentation.registration import register_affine, register_warp  # needs the extra

    scan = normalise_intensity(scan)
    pose = find_pose(scan)
    to_scanner = pose @ register_affine(align(scan, pose))
    t1 = align(scan, to_scanner)
    return tissue_maps(t1, to_scanner, register_warp(t1))


def normalise_intensity(scan: Volume) -> Volume:
    """Intensities from 0 to about 1, whatever the scanner's units and its brightest artefacts."""
    if scan.grid.voxel_sizes.max() > MAX_VOXEL_MM:
        raise InputError(
            f"it has {scan.grid}, too coarse for the cortex. Use a scan with voxels of at most "
            f"{MAX_VOXEL_MM} mm each way"
        )
    values = np.maximum(scan.values - min(np.percentile(scan.values, 1), 0), 0)
    bright = values[values > values.mean()]
    if not 0 < bright.size < values.size:
        raise InputError("every voxel has the same value. Copy or convert the scan again")
    return Volume(np.minimum(values / np.percentile(bright, 99), 1.5, dtype=np.float32), scan.grid)


def align(scan: Volume, to_scanner: np.ndarray) -> np.ndarray:
    return resample(scan, Grid(MNI.shape, to_scanner @ MNI.affine))


def tissue_maps(t1: np.ndarray, to_scanner: np.ndarray, warp: Warp) -> Segmentation:
    tissues = classify(t1, warped_priors(warp))
    # The warp's Jacobian leaves out the affine, which holds the size of the head.
    scale = float(np.linalg.det(to_scanner))
    modulation = np.maximum(warp.jacobian(), 0) * scale
    aligned = dict(zip(("fluid", "grey", "white"), tissues.probabilities, strict=True))
    volumes = {name: float(values.sum()) * scale * VOXEL_ML for name, values in aligned.items()}

    maps = {}
    for tissue in ("grey", "white"):
        warped = warp.to_template(aligned[tissue])
        maps[MapKind(tissue, "modulated")] = warped * modulation
        maps[MapKind(tissue, "unmodulated")] = warped
        maps[MapKind(tissue, "affine")] = aligned[tissue]

    modulated_ml = float(maps[MapKind("grey", "modulated")].sum()) * VOXEL_ML
    checks = Checks(
        match=worst_match(warp.to_template(t1)),
        shift_mm=outer_shift(warp),
        missing=missing_share(t1),
        contrast=tissues.contrast,
        volume_error=modulated_ml / volumes["grey"] - 1,
    )
    return Segmentation(maps, volumes, checks, tissues.corrected / tissues.means[2], to_scanner)
