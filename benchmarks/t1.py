"""Segmenting a T1 scan. Needs the t1 extra, and COGVOX_TEST_DATA for the AOMIC scans (CC0)."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn import datasets
from upath import UPath

from benchmarks.measure import Row, cpu_seconds
from cogvox.storage.images.segmentations import Place, Record
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.segment import segment_scans
from cogvox.tasks.segment_scan import segment_scan


def rows() -> Iterator[Row]:
    subjects = Path(os.environ["COGVOX_TEST_DATA"], "aomic", "freesurfer")
    scans = [str(path) for path in sorted(subjects.glob("*/mri/orig.mgz"))]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Row(
            "segment a 1 mm T1 scan",
            "antspyx: N4, affine, SyN, Atropos",
            _plain_seconds(scans[0], folder),
            _our_seconds(scans[0], folder),
            target=1,
            remark="ours at 1.5 mm, with start-up, six maps and a picture; theirs at 2 mm, without",
        )
        one, two = (_wall_seconds(scans, folder / f"{n}", workers=n) for n in (1, 2))
        yield Row("segment, two workers", "one worker", one, two, target=1.8, remark="wall time")


def _our_seconds(scan: str, folder: Path) -> float:
    """CPU time, which is spent in a child process."""
    before = sum(os.times()[:4])
    record = segment_scan(Record(scan), Place(UPath(folder), "ours"))
    assert record.status == "ok", record.problem
    return sum(os.times()[:4]) - before


def _wall_seconds(scans: list[str], out: Path, *, workers: int) -> float:
    with dask_client(workers=workers) as client:
        start = time.perf_counter()
        records = segment_scans(client, scans, UPath(out))
        assert all(record.status == "ok" for record in records)
        return time.perf_counter() - start


def _plain_seconds(scan: str, folder: Path) -> float:
    """The usual antspyx recipe, with its default iterations."""
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    import ants

    def to_ants(image: nib.spatialimages.SpatialImage) -> ants.ANTsImage:
        values = image.get_fdata(dtype=np.float32)
        nib.save(nib.Nifti1Image(values, image.affine), folder / "image.nii")
        return ants.image_read(str(folder / "image.nii"))

    t1 = to_ants(nib.load(scan))
    template = to_ants(datasets.load_mni152_template(2))
    grey = to_ants(datasets.load_mni152_gm_template(2))
    white = to_ants(datasets.load_mni152_wm_template(2))
    brain = to_ants(datasets.load_mni152_brain_mask(2))

    def recipe() -> ants.ANTsImage:
        moving = ants.n4_bias_field_correction(ants.resample_image(t1, (2, 2, 2)), shrink_factor=4)
        mask, start = ants.iMath(brain, "MD", 3), None
        for kind in ("Rigid", "Similarity", "Affine", "SyNOnly"):
            found = ants.registration(
                template, moving, kind, start, f"{folder}/{kind}", mask, mask_all_stages=True
            )
            start = found["fwdtransforms"]
        inside, *priors = (
            ants.apply_transforms(moving, image, found["invtransforms"])
            for image in (brain, brain.new_image_like((brain - grey - white).abs()), grey, white)
        )
        tissues = ants.atropos(
            moving, ants.threshold_image(inside, 0.5, 2), i=priors, m="[0.2,1x1x1]"
        )
        warp, affine = found["fwdtransforms"]
        warped = ants.apply_transforms(template, tissues["probabilityimages"][1], [warp, affine])
        scale = np.linalg.det(ants.read_transform(affine).parameters[:9].reshape(3, 3))
        return warped * ants.create_jacobian_determinant_image(template, warp) * scale

    return cpu_seconds(recipe, runs=1)
