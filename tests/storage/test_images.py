import gzip
import subprocess
import sys
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from cogvox.errors import InputError
from cogvox.imaging.grid import Grid
from cogvox.imaging.resampling import resampled_grid
from cogvox.imaging.space import VoxelSpace
from cogvox.storage.images.maps import read_features, read_map, read_mask, write_map
from cogvox.storage.images.resampled import stamp_scans
from cogvox.study.cohort import Scan
from tests.imaging.maps import AFFINE, RADIUS, SHAPE, grey_matter, save, shifted

GRID = Grid(SHAPE, AFFINE)
SPACE = VoxelSpace(GRID, np.ones(resampled_grid(GRID, 6).shape, bool), 8, 6)
PLAIN = grey_matter(0)


def features(path):
    return read_features(Scan(str(path)), SPACE)


def scaled_integers():
    image = nib.Nifti1Image((PLAIN * 256 - 64).astype(np.int16), AFFINE)
    image.header.set_slope_inter(1 / 256, 0.25)
    return image


def qform_only():
    image = nib.Nifti1Image(PLAIN, None)
    image.set_qform(AFFINE, 1)
    image.set_sform(None, 0)
    return image


def with_extension():
    image = nib.Nifti1Image(PLAIN, AFFINE)
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"x" * 999))
    return image


def turned(*orientation):
    return nib.Nifti1Image(PLAIN, AFFINE).as_reoriented(orientation)


TWINS = {
    "zipped.nii.gz": nib.Nifti1Image(PLAIN, AFFINE),
    "CAPITALS.NII.GZ": nib.Nifti1Image(PLAIN, AFFINE),
    "double.nii": nib.Nifti1Image(PLAIN.astype(float), AFFINE),
    "second.nii": nib.Nifti2Image(PLAIN, AFFINE),
    "freesurfer.mgz": nib.MGHImage(PLAIN, AFFINE),
    "freesurfer.mgh": nib.MGHImage(PLAIN, AFFINE),
    "pair.img": nib.Nifti1Pair(PLAIN, AFFINE),
    "pair.hdr": nib.Nifti1Pair(PLAIN, AFFINE),
    "pair.img.gz": nib.Nifti1Pair(PLAIN, AFFINE),
    "analyze.img": nib.Spm2AnalyzeImage(PLAIN, AFFINE),
    "one_volume.nii": nib.Nifti1Image(PLAIN[..., None], AFFINE),
    "scaled.nii": scaled_integers(),
    "las.nii": turned([0, -1], [1, 1], [2, 1]),
    "permuted.nii": turned([2, -1], [0, 1], [1, -1]),
    "big_endian.nii": nib.Nifti1Image(PLAIN, AFFINE, nib.Nifti1Header(endianness=">")),
    "rounded.nii": nib.Nifti1Image(PLAIN, shifted(0.001)),
    "qform.nii": qform_only(),
    "extension.nii": with_extension(),
    "nan_background.nii": nib.Nifti1Image(np.where(RADIUS < 0.42, PLAIN, np.nan), AFFINE),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_twin_gives_the_plain_files_features_and_digest(tmp_path, name):
    plain = save(tmp_path / "plain.nii", PLAIN)
    TWINS[name].to_filename(tmp_path / name)
    np.testing.assert_array_equal(features(tmp_path / name), features(plain))
    twin = read_map(Scan(str(tmp_path / name)))
    assert twin.digest() == read_map(Scan(str(plain))).digest()
    assert twin.oriented and twin.gaps_inside() == 0


def test_analyze_without_a_matrix_is_placed_as_nibabel_places_it(tmp_path):
    nib.AnalyzeImage(PLAIN, AFFINE).to_filename(tmp_path / "old.img")
    image = read_map(Scan(str(tmp_path / "old.hdr")))
    expected = nib.as_closest_canonical(nib.load(tmp_path / "old.img"))
    np.testing.assert_array_equal(image.volume.values, expected.get_fdata())
    np.testing.assert_allclose(image.volume.grid.affine, expected.affine)
    assert not image.oriented


@pytest.mark.parametrize(("hole", "count"), [(np.s_[3:5, 10:13, 8:10], 12), (np.s_[:, :, 9], None)])
def test_nan_inside_the_brain_is_counted_and_does_not_spread(tmp_path, hole, count):
    values = np.where(RADIUS < 0.42, PLAIN, np.nan)
    values[hole] = np.nan
    path = save(tmp_path / "holes.nii", values)
    inside = count or (np.minimum(PLAIN[:, :, 8], PLAIN[:, :, 10]) > 0).sum()
    assert read_map(Scan(str(path))).gaps_inside() == pytest.approx(inside, rel=0 if count else 0.2)
    assert np.isfinite(features(path)).all()


def disagreeing():
    image = nib.Nifti1Image(PLAIN, AFFINE)
    image.set_qform(AFFINE * [-1, 1, 1, 1], 1)
    return image.to_bytes()


def claiming(shape, **fields):
    header = nib.Nifti1Image(PLAIN, AFFINE).header
    header.set_data_shape(shape)
    for name, value in {"vox_offset": 352, **fields}.items():
        header[name] = value
    return header.binaryblock + bytes(1000)


def stored(values, affine=AFFINE):
    return nib.Nifti1Image(values, affine).to_bytes()


WHOLE = stored(PLAIN)
ZIPPED = gzip.compress(WHOLE)
REFUSED = {
    "empty.nii": (b"", "is empty"),
    "empty.nii.gz": (b"", "is empty"),
    "cut.nii": (WHOLE[:-4], "cut short"),
    "cut.nii.gz": (ZIPPED[:-200], "cut short"),
    "cut_then_zipped.nii.gz": (gzip.compress(WHOLE[:-4]), "cut short"),
    "checksum.nii.gz": (ZIPPED[:-8] + bytes(4) + ZIPPED[-4:], "damaged"),
    "text.nii": (b"<html>Please log in</html>" * 40, "not a NIfTI"),
    "text.mgh": (b"<html>Please log in</html>" * 40, "not a NIfTI"),
    "two.nii": (stored(np.stack([PLAIN] * 2, -1)), "2 volumes where one is expected"),
    "complex.nii": (stored(PLAIN.astype(np.complex64)), "plain numbers"),
    "zero.nii": (stored(0 * PLAIN), "every voxel is zero"),
    "moved.nii": (stored(PLAIN, shifted(3)), r"not in the space.* 3\.0 mm"),
    "cropped.nii": (stored(PLAIN[1:]), "19 × 24 × 18 voxels .* not 20 × 24 × 18"),
    "sides.nii": (disagreeing(), "disagree on left and right"),
    "flat.nii": (claiming(SHAPE, srow_x=0), "three independent axes"),
    "huge.nii": (claiming((30_000,) * 3), "beyond the limit"),
    "large.nii.gz": (gzip.compress(claiming((390,) * 3)), "cannot hold"),
    "far.nii.gz": (gzip.compress(claiming(SHAPE, vox_offset=2**31)), "from byte"),
    "bomb.nii.gz": (ZIPPED + gzip.compress(bytes(2**20)) * 4000, "far more than its header"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_by_name_in_little_memory(tmp_path, name):
    content, reason = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{name}: .*{reason}"):
            features(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_half_a_pair_names_the_missing_half(tmp_path):
    TWINS["pair.img"].to_filename(tmp_path / "pair.img")
    (tmp_path / "pair.hdr").unlink()
    with pytest.raises(InputError, match=r"pair\.hdr: no such file"):
        features(tmp_path / "pair.img")


@given(st.dictionaries(st.integers(0, 347), st.integers(0, 255), min_size=1, max_size=40))
def test_any_damage_to_a_header_is_read_or_refused(changes):
    content = bytearray(WHOLE)
    for place, byte in changes.items():
        content[place] = byte
    path = UPath("memory://damaged.nii")
    path.write_bytes(content)
    try:
        assert np.isfinite(read_map(Scan(str(path))).volume.values).all()
    except InputError as error:
        assert "damaged.nii" in str(error)


def test_a_mask_coded_one_and_nan_on_another_grid(tmp_path):
    coded = np.full((40, 48, 36), np.nan, np.float32)
    coded[:10] = 1
    path = save(tmp_path / "mask.nii", coded, AFFINE * [0.5, 0.5, 0.5, 1], axes="LPS")
    mask = read_mask(str(path), GRID)
    assert mask[:5].all() and not mask[5:].any()
    with pytest.raises(InputError, match=r"mask\.nii: the mask covers none"):
        read_mask(str(path), Grid(SHAPE, shifted(500)))


def test_rounding_errors_are_outside_a_mask(tmp_path):
    coded = np.full(SHAPE, 1e-15, np.float32)
    coded[:5], coded[5] = 1, 0.01
    mask = read_mask(str(save(tmp_path / "mask.nii", coded)), GRID)
    assert mask[:6].all() and not mask[6:].any()


@pytest.mark.parametrize("name", ["map.nii", "map.nii.gz"])
def test_a_written_map_puts_each_value_at_its_coordinates(tmp_path, name):
    space = VoxelSpace(GRID, RADIUS < 0.3)
    write_map(UPath(tmp_path / name), space, space.coordinates()[:, 1], outside=np.nan)
    image = nib.load(tmp_path / name)
    inside = np.isfinite(image.get_fdata())
    y = nib.affines.apply_affine(image.affine, np.argwhere(inside))[:, 1]
    np.testing.assert_array_equal(inside, space.mask)
    np.testing.assert_array_equal(image.get_fdata()[inside], y)


def test_a_remote_scans_stamp_changes_with_its_file():
    folder = UPath("memory://stamps")
    scans = [Scan(str(folder / name)) for name in ("same.nii", "changed.nii", "late.nii")]
    for name in ("same.nii", "changed.nii"):
        (folder / name).write_bytes(WHOLE)
    before = stamp_scans(scans)
    for name in ("changed.nii", "late.nii"):
        (folder / name).write_bytes(stored(2 * PLAIN))
    assert np.equal(before, stamp_scans(scans)).tolist() == [True, False, False]


def test_reading_images_imports_nothing_heavy():
    code = (
        "import sys, cogvox.storage.images.maps; print({'nilearn','dask','zarr'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
