"""The whole pipeline. Real scans: AOMIC PIOP2 (Snoek et al., CC0) and IXI (CC BY-SA 3.0)."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage
from upath import UPath

from cogvox.imaging.grid import Grid, Volume
from cogvox.segmentation.maps import MapKind
from cogvox.segmentation.pipeline import VOXEL_ML, align, normalise_intensity, segment, tissue_maps
from cogvox.segmentation.template import MNI, load_template, resample
from cogvox.storage.images.maps import read_map
from cogvox.storage.images.segmentations import Place, read_records
from cogvox.study.cohort import Scan
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.segment import segment_scans
from tests.segmentation.heads import dice, movement, save, shading

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(not find_spec("ants"), reason='needs antspyx: pip install ".[t1]"'),
]

FREESURFER_GREY = [3, 42, 8, 47, 10, 49, 11, 50, 12, 51, 13, 52, 17, 53, 18, 54, 26, 58]
"""Cerebral and cerebellar cortex, thalamus, basal ganglia, hippocampus and amygdala."""
MODULATED = MapKind("grey", "modulated")


def read(path):
    return read_map(Scan(str(path))).volume


def freesurfer(real_data, subject, name):
    return real_data / "aomic" / "freesurfer" / subject / "mri" / f"{name}.mgz"


def run_command(sources, out):
    cogvox = Path(sys.executable).with_name("cogvox")
    command = [cogvox, "segment", *sources, "--out", out, "--workers", "1"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def batch(real_data, tmp_path_factory):
    """The sources, the output folder, and how the command ended."""
    folder = tmp_path_factory.mktemp("scans")
    ixi = real_data / "ixi" / "IXI013-HH-1212-T1_ds.nii.gz"
    scan = read(ixi)
    middle = apply_affine(scan.grid.affine, np.array(scan.grid.shape) / 2)
    turned = movement(degrees=(15, 0, 15), centre=middle) @ scan.grid.affine
    rotated = resample(scan, Grid(scan.grid.shape, turned)) * shading(scan.grid.shape)
    (folder / "truncated.nii.gz").write_bytes(ixi.read_bytes()[:100_000])
    sources = [
        folder / "truncated.nii.gz",
        save(folder / "blank.nii", Volume(scan.values * 0, scan.grid)),
        save(folder / "backwards.nii", Volume(scan.values[::-1, ::-1], scan.grid)),
        *(freesurfer(real_data, subject, "orig") for subject in ("sub-0001", "sub-0002")),
        ixi,
        save(folder / "reordered.nii", scan),
        save(folder / "rotated.nii", Volume(rotated, scan.grid)),
    ]
    return sources, UPath(folder / "out"), run_command(sources, folder / "out")


def test_bad_scans_stop_nothing_get_no_maps_and_are_reported(batch):
    _, out, ended = batch
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    table = pd.read_csv(out / "volumes.csv")
    good, bad = table[table["status"] == "ok"], table[table["status"] != "ok"]
    statuses = {Path(row.source).name.split(".")[0]: row.status for row in bad.itertuples()}
    assert statuses == {"truncated": "failed", "blank": "failed", "backwards": "flagged"}
    assert all(f"{row.source}: {row.problem}" in ended.stderr for row in bad.itertuples())
    assert bad["grey_ml"].isna().all()
    assert {file.name.split("_space")[0] for file in out.glob("*.nii.gz")} == set(good["scan"])
    assert len(list(out.glob("*_label-GM_desc-modulated_probseg.nii.gz"))) == 5
    assert len(list(out.glob("*.png"))) == 6


@pytest.mark.parametrize("subject", ["sub-0001", "sub-0002"])
def test_grey_matter_overlaps_freesurfers_and_modulation_keeps_it(batch, real_data, subject):
    place = Place(batch[1], f"{subject}_orig")
    record, labels = place.read(), read(freesurfer(real_data, subject, "aseg"))
    grey = read(place.map(MapKind("grey", "affine"))).values
    native = resample(Volume(grey, Grid(MNI.shape, record.to_scanner @ MNI.affine)), labels.grid)
    overlap = dice(native > 0.5, np.isin(labels.values, FREESURFER_GREY))
    error = read(place.map(MODULATED)).values.sum() * VOXEL_ML / (native.sum() / 1000) - 1
    print(f"{subject}: Dice {overlap:.3f}, volume error {error:.2%}")
    assert overlap > 0.84
    assert abs(error) < 0.005


def test_the_same_scan_gives_the_same_bytes_whatever_its_axis_order(batch):
    first, second = (Place(batch[1], name) for name in ("IXI013-HH-1212-T1_ds", "reordered"))
    assert first.map(MODULATED).read_bytes() == second.map(MODULATED).read_bytes()


def test_a_rotated_and_shaded_copy_gives_nearly_the_same_map(batch):
    def smoothed(name):
        values = read(Place(batch[1], name).map(MODULATED)).values
        return ndimage.gaussian_filter(values, 2.3)[load_template().depth > 0]  # 8 mm

    original, rotated, stranger = map(smoothed, ("reordered", "rotated", "sub-0002_orig"))
    print(np.corrcoef([original, rotated, stranger])[0], rotated.sum() / original.sum())
    assert rotated.sum() == pytest.approx(original.sum(), rel=0.03)
    assert np.std(rotated - original) < np.std(stranger - original) / 2.5


def test_the_same_command_redoes_nothing(batch):
    sources, out, _ = batch
    files = [*out.glob("*.nii.gz"), *out.glob("*.png")]
    before = [file.stat().st_mtime_ns for file in files]
    assert run_command(sources[3:], out).returncode == 0
    assert [file.stat().st_mtime_ns for file in files] == before


@pytest.mark.parametrize(
    "error", [{"shift": (0, 0, 12)}, {"degrees": (15, 0, 0)}, {"scale": 1.2}], ids=str
)
def test_a_failed_affine_is_flagged_though_its_map_resembles_the_template(batch, error):
    from cogvox.segmentation.registration import register_warp

    record = read_records(batch[1])["sub-0001_orig"]
    wrong = record.to_scanner @ movement(**error)
    t1 = align(normalise_intensity(read(record.source)), wrong)
    result = tissue_maps(t1, wrong, register_warp(t1))
    template = load_template()
    brain = template.depth > 0
    grey = result.maps[MapKind("grey", "unmodulated")]
    print(result.checks, np.corrcoef(grey[brain], template.grey[brain])[0, 1])
    assert np.corrcoef(grey[brain], template.grey[brain])[0, 1] > 0.65
    assert result.checks.problem()


def test_severe_atrophy_is_measured_and_not_flagged(batch, real_data):
    """Synthetic: a young brain with 130 ml of ventricles, and its gyri worn down by 1 mm."""
    scan, labels = (read(freesurfer(real_data, "sub-0002", name)) for name in ("orig", "aseg"))
    distance = ndimage.distance_transform_edt(~np.isin(labels.values, [4, 43])).astype(np.float32)
    outwards = np.array(np.gradient(ndimage.gaussian_filter(distance, 2)))
    push = np.minimum(distance, 12 * np.clip(1 - (distance - 12) / 35, 0, 1))
    origins = np.indices(scan.grid.shape, np.float32) - outwards * push
    values = ndimage.map_coordinates(scan.values, origins, order=1)
    values[distance < 11] = np.median(scan.values[distance == 0])
    worn = ndimage.grey_erosion(values, footprint=ndimage.generate_binary_structure(3, 1))
    values = np.where(ndimage.binary_dilation(labels.values > 0, iterations=2), worn, values)

    result, young = segment(Volume(values, scan.grid)), read_records(batch[1])["sub-0002_orig"]
    print(result.checks, result.volumes_ml)
    assert result.checks.problem() == ""
    assert result.volumes_ml["fluid"] > young.measures["fluid_ml"] + 100


def test_a_crash_fails_one_scan_only_and_is_tried_again(tmp_path):
    blank = Volume(np.zeros((4, 4, 4), np.float32), Grid((4, 4, 4), np.eye(4)))
    sources = [save(tmp_path / name, blank) for name in ("first.nii", "second.nii")]
    out = UPath(tmp_path / "out")
    with dask_client(workers=1) as client, ThreadPoolExecutor() as pool:
        (worker,) = client.run(lambda: psutil.Process().pid).values()
        running = pool.submit(segment_scans, client, sources, out)
        while not (children := segmenting(worker)):
            assert not running.done()
            time.sleep(0.01)
        children[0].send_signal(signal.SIGSEGV)
        crashed, spared = running.result()
        (retried,) = segment_scans(client, sources[:1], out)
    assert "crashed (signal 11)" in crashed.problem
    assert "same value" in spared.problem  # the pipeline's own verdict, so it did run
    assert "same value" in retried.problem


def segmenting(worker):
    children = psutil.Process(worker).children()
    return [child for child in children if "cogvox.tasks.segment_scan" in child.cmdline()]
