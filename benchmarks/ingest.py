"""Reading a map, smoothing it by 8 mm and resampling it to 4 mm, beside nilearn."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.image import resample_img, smooth_img
from scipy.spatial.transform import Rotation

from benchmarks.measure import Row, cpu_seconds
from cogvox.imaging.resampling import resampled_grid, smooth_and_resample
from cogvox.storage.images.maps import read_map
from cogvox.study.cohort import Scan
from cogvox.synthetic.brains import Brains
from cogvox.synthetic.cohort import synthetic_cohort

SPM_SHAPE = (121, 145, 121)


def rows() -> Iterator[Row]:
    upright = _synthetic_map()
    tilt = nib.affines.from_matvec(Rotation.from_euler("xz", (10, 5), degrees=True).as_matrix())
    right_to_left = upright.as_reoriented([[0, -1], [1, 1], [2, 1]])
    cases = [
        ("RAS", ".nii", upright, 8),
        ("LAS", ".nii", right_to_left, 8),
        ("RAS", ".nii.gz", upright, 4),
        ("LAS", ".nii.gz", right_to_left, 4),
        ("oblique", ".nii", nib.Nifti1Image(upright.dataobj, tilt @ upright.affine), 1),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for axes, suffix, image, target in cases:
            path = str(Path(folder, axes + suffix))
            image.to_filename(path)
            yield _compare(
                f"read, smooth and resample a 1.5 mm map: {axes}, {suffix}", path, target
            )


def _compare(work: str, path: str, target: float) -> Row:
    grid = resampled_grid(read_map(Scan(path)).volume.grid, 4)

    def ours() -> np.ndarray:
        return smooth_and_resample(read_map(Scan(path)).volume, smoothing_fwhm=8, voxel_size=4)

    def peer() -> np.ndarray:
        return np.asarray(resample_img(smooth_img(path, 8), grid.affine, grid.shape).dataobj)

    remark = f"largest difference {np.abs(ours() - peer()).max():.0e}"
    return Row(
        work, "nilearn", cpu_seconds(peer, runs=15), cpu_seconds(ours, runs=15), target, remark
    )


def _synthetic_map() -> nib.Nifti1Image:
    brains = Brains(voxel_size=1.5)
    brain = brains.template > 0.001
    volume = np.zeros(brain.shape, np.float32)
    volume[brain] = next(synthetic_cohort(people=1).grey_matter(brains, brain))
    margins = [((want - have) // 2,) * 2 for want, have in zip(SPM_SHAPE, brain.shape, strict=True)]
    return nib.Nifti1Image(np.pad(volume, margins), brains.affine)
