"""Everything after registration, given transforms that are known."""

from dataclasses import fields, replace
from io import BytesIO

import numpy as np
import pytest
from matplotlib.image import imread

from cogvox.errors import InputError
from cogvox.imaging.grid import Grid, Volume
from cogvox.segmentation.checks import Checks
from cogvox.segmentation.maps import MAP_KINDS, MapKind
from cogvox.segmentation.picture import quality_picture
from cogvox.segmentation.pipeline import VOXEL_ML, normalise_intensity, tissue_maps
from cogvox.segmentation.template import MNI, VOXEL_MM
from cogvox.segmentation.warp import Warp
from tests.segmentation.heads import STILL, aligned_head, dice, movement, true_labels

SHRINK, HEAD_SCALE = 0.94, 0.9


@pytest.fixture(scope="module")
def shrunken():
    """A brain that is smaller than the template both by the affine and by the warp."""
    from_middle = np.moveaxis(np.moveaxis(np.indices(MNI.shape), 0, -1) - [54, 68, 56], -1, 0)
    millimetres = from_middle.astype(np.float32) * VOXEL_MM
    warp = Warp(millimetres * (SHRINK - 1), millimetres * (1 / SHRINK - 1))
    return tissue_maps(warp.to_scan(aligned_head()), movement(scale=HEAD_SCALE), warp)


@pytest.mark.parametrize(("tissue", "label"), [("grey", 1), ("white", 2)])
def test_modulation_keeps_the_volume_that_both_transforms_took_away(shrunken, tissue, label):
    truth = true_labels() == label
    ml = {kind: values.sum() * VOXEL_ML for kind, values in shrunken.maps.items()}
    expected = truth.sum() * VOXEL_ML * (SHRINK * HEAD_SCALE) ** 3
    assert shrunken.volumes_ml[tissue] == pytest.approx(expected, rel=0.04)
    assert ml[tissue, "modulated"] == pytest.approx(shrunken.volumes_ml[tissue], rel=0.002)
    assert ml[tissue, "affine"] / ml[tissue, "unmodulated"] == pytest.approx(SHRINK**3, rel=0.002)
    assert dice(shrunken.maps[MapKind(tissue, "unmodulated")] > 0.5, truth) > 0.95


def test_a_good_scan_passes_with_every_map_and_a_picture(shrunken):
    assert shrunken.checks.problem() == ""
    assert set(shrunken.maps) == set(MAP_KINDS)
    assert imread(BytesIO(quality_picture(shrunken, "a $strange^$ name")))[..., :3].mean() > 0.1


def cut_off():
    head = aligned_head()
    head[:, :, 92:] = 0
    return head


@pytest.mark.parametrize(
    ("head", "problem"),
    [
        (lambda: np.roll(aligned_head(), 8, axis=2), "does not match"),
        (lambda: aligned_head(intensities=(1, 0.6, 0.4)), "does not match a T1-weighted"),
        (lambda: aligned_head(intensities=(0.1, 0.98, 1)), "not clearly brighter"),
        (cut_off, "cut off"),
    ],
    ids=["misplaced", "T2", "no contrast", "cut off"],
)
def test_a_bad_scan_is_flagged(head, problem):
    assert problem in tissue_maps(head(), np.eye(4), STILL).checks.problem()


def test_a_warp_that_makes_up_for_a_failed_affine_is_flagged():
    shift = np.zeros_like(STILL.forward)
    shift[2] = 9
    warp = Warp(shift, -shift)
    checks = tissue_maps(warp.to_scan(aligned_head()), np.eye(4), warp).checks
    assert "registration failed" in checks.problem()


@pytest.mark.parametrize("field", [field.name for field in fields(Checks)])
def test_a_measure_that_is_not_a_number_fails(shrunken, field):
    assert replace(shrunken.checks, **{field: np.nan}).problem()


def test_units_and_a_few_hot_voxels_do_not_matter():
    head = aligned_head()
    other = head * 3000 - 1000
    other[0, 0, :3] = 1e6
    plain, scaled = (normalise_intensity(Volume(values, MNI)).values for values in (head, other))
    assert np.abs(plain - scaled)[1:].max() < 0.01


@pytest.mark.parametrize(
    ("values", "slices", "problem"),
    [(np.zeros(64), 1, "same value"), (np.full(64, 7), 1, "same value"), (range(64), 5, "coarse")],
)
def test_blank_scans_and_thick_slices_are_refused(values, slices, problem):
    grid = Grid((4, 4, 4), np.diag([1.0, 1, slices, 1]))
    with pytest.raises(InputError, match=problem):
        normalise_intensity(Volume(np.array(values, np.float32).reshape(grid.shape), grid))
