import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage
from upath import UPath

from cogvox.errors import CogvoxError, InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.images import resampled
from cogvox.storage.images.maps import read_features
from cogvox.storage.run.cube import open_cube
from cogvox.storage.study.file import read_study
from cogvox.study.cohort import Cohort, Scan
from cogvox.study.settings import Study
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.quality import assess_images
from tests.imaging.maps import AFFINE, RADIUS, grey_matter, save, shifted, white_matter


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=2) as client:
        yield client


class Lab:
    """A folder of maps, and a store."""

    def __init__(self, client, folder, people=12):
        self.client, self.folder, self.store = client, folder, UPath(folder / "store")
        self.scans = {}
        for number in range(people):
            self.add(f"p{number:02d}", grey_matter(number))

    def add(self, name, values, *arguments, suffix=".nii", **options):
        path = save(self.folder / f"{name}{suffix}", values, *arguments, **options)
        self.scans[name] = Scan(str(path))
        return path

    def build(self, *, person=None, tables=None, progress=None, **settings):
        """Returns the cube, and leaves in `read` how many scans it opened."""
        study = Study(
            participants={"table": "people.csv", "id": "ID", "person": person and "who"},
            features={"gm": {"images": "{id}.nii", "voxel_size": 6, **settings}},
            analysis={"targets": ["score"]},
        )
        table = pd.DataFrame({"who": person}, index=list(self.scans))
        cohort = Cohort(table, None, scans={"gm": list(self.scans.values())}, tables=tables or {})
        self.stages = {}
        progress = progress or (lambda stage, done, total: self.stages.update({stage: done}))
        return build_cube(self.client, study, cohort, self.store, progress=progress)

    def problems(self):
        with pytest.raises(InputError) as caught:
            self.build()
        assert not list(self.store.glob("cubes/*/zarr.json"))
        return caught.value.problems


@pytest.fixture
def lab(client, tmp_path):
    return Lab(client, tmp_path)


def test_rows_are_what_a_new_image_would_get_and_plain_xarray_reads_them(lab):
    lab.add("las", grey_matter(50), shifted(0.001), axes="LAS")
    cube = pickle.loads(pickle.dumps(lab.build()))
    stored = cube.sets["gm"]
    expected = np.array([read_features(scan, stored.space()) for scan in lab.scans.values()])
    np.testing.assert_array_equal(stored.read(), expected)
    rows = np.array([7, 2, 2])
    np.testing.assert_array_equal(stored.read(rows, slice(5, 50)), expected[rows, 5:50])
    plain = xr.open_datatree(cube.path.path, engine="zarr", consolidated=False)["gm"]
    np.testing.assert_array_equal(plain["features"], expected)
    assert plain["subject"].values.tolist() == list(lab.scans)
    assert stored.names() is None and len(set(stored.row_digests)) == 13


def test_the_mask_is_the_cohort_mean_or_the_users(lab):
    maps = np.array([grey_matter(number) for number in range(12)])
    whole = lab.build(smoothing_fwhm=0, voxel_size=None).sets["gm"]
    np.testing.assert_array_equal(whole.read(), maps[:, maps.mean(axis=0) >= 0.1])
    path = save(lab.folder / "voi.nii", np.where(RADIUS < 0.2, 1, np.nan))
    part = lab.build(smoothing_fwhm=0, voxel_size=None, mask=str(path)).sets["gm"]
    np.testing.assert_array_equal(part.read(), maps[:, RADIUS < 0.2])
    assert part.columns_digest != whole.columns_digest


def test_a_wide_cube_spans_chunks(lab):
    stored = lab.build(voxel_size=2).sets["gm"]
    assert stored.shape[1] > 2 * 8192
    expected = read_features(lab.scans["p11"], stored.space())
    np.testing.assert_array_equal(stored.read(columns=slice(8000, 17000))[-1], expected[8000:17000])
    (stored.path / "features/c/0/1").unlink()
    with pytest.raises(CogvoxError, match="lost files"):
        stored.read()


def test_tables_keep_their_values_names_and_gaps(lab):
    values = np.random.default_rng(0).normal(1000, 1, (300, 2)).astype(np.float32)
    values[3, 0] = values[256:] = np.nan
    table = pd.DataFrame(values, [f"p{row}" for row in range(300)], ["lh/ä", "rh"])
    stored = lab.build(tables={"thickness": table}).sets["thickness"]
    np.testing.assert_array_equal(stored.read(), values)
    assert stored.names() == ["lh/ä", "rh"] and stored.space() is None


def test_only_new_or_changed_files_are_read(lab):
    first = lab.build()
    assert lab.stages["Reading gm"] == 12
    assert lab.build() == first and not lab.stages
    for number in range(10):
        lab.add(f"q{number}", grey_matter(100 + number))
    grown = lab.build().sets["gm"]
    assert lab.stages["Reading gm"] == 10
    lab.add("p03", grey_matter(200))
    changed = lab.build().sets["gm"]
    assert lab.stages["Reading gm"] == 1
    assert np.flatnonzero(changed.source_digests != grown.source_digests).tolist() == [3]


def test_a_cube_is_named_by_content_alone(lab):
    first = lab.build()
    lab.add("p05", grey_matter(5), suffix="_again.nii.gz", axes="LPS")
    assert lab.build() == first
    assert lab.build(smoothing_fwhm=6).path != first.path


def test_a_new_header_beside_the_same_voxels_is_noticed(lab):
    nib.Nifti1Pair(grey_matter(40), AFFINE).to_filename(lab.folder / "pair.img")
    lab.scans["pair"] = Scan(str(lab.folder / "pair.img"))
    lab.build()
    nib.Nifti1Pair(grey_matter(40), shifted(5)).to_filename(lab.folder / "moved.img")
    os.replace(lab.folder / "moved.hdr", lab.folder / "pair.hdr")
    with pytest.raises(InputError, match=r"5\.0 mm"):
        lab.build()


def test_every_bad_map_is_named_at_once(lab):
    lab.add("p00", grey_matter(0), shifted(3))
    lab.add("cropped", grey_matter(20)[2:])
    lab.add("white", white_matter())
    lab.add("native", ndimage.shift(grey_matter(21), (1, 2, 1)))
    lab.add("zero", 0 * grey_matter(0))
    lab.add("nan", np.nan * grey_matter(0))
    lab.add("bytes", 255 * grey_matter(22))
    lab.add("copy", grey_matter(4), suffix=".nii.gz", axes="LAS")
    lab.add("resaved", grey_matter(5).round(3))
    lab.add("empty", grey_matter(23)).write_bytes(b"")
    os.truncate(lab.add("cut", grey_matter(24), suffix=".nii.gz"), 2000)
    lab.add("gone", grey_matter(25)).unlink()
    expected = {
        "p00": "3.0 mm",
        "cropped": "18 × 24 × 18",
        "white": "white matter",
        "native": "native-space",
        "zero": "empty",
        "nan": "empty",
        "bytes": "another scale",
        "copy": "(ID p04) and",
        "resaved": "(ID p05) and",
        "empty": "file is empty",
        "cut": "cut short",
        "gone": "no such file",
    }
    problems = lab.problems()
    assert len(problems) == len(expected)
    for name, reason in expected.items():
        assert any(f"/{name}.nii" in problem and reason in problem for problem in problems), name


def test_one_persons_rows_may_share_a_scan(lab):
    lab.scans["again"] = lab.scans["p00"]
    assert "same image" in lab.problems()[0]
    stored = lab.build(person=[*list(lab.scans)[:-1], "p00"]).sets["gm"]
    assert stored.row_digests[0] == stored.row_digests[-1]


def test_maps_without_common_anatomy_are_not_held_against_each_other(lab):
    for seed, name in enumerate(lab.scans):
        lab.add(name, np.random.default_rng(seed).random((6, 6, 6), np.float32))
    assert lab.build().sets["gm"].shape[0] == 12


def test_volumes_of_a_merged_file_go_to_their_own_rows(lab):
    separate = lab.build().sets["gm"].read()
    order = np.random.default_rng(0).permutation(12).tolist()
    merged = save(lab.folder / "merged.nii.gz", np.stack([grey_matter(n) for n in order], -1))
    lab.scans = {f"m{n:02d}": Scan(str(merged), order.index(n)) for n in range(12)}
    np.testing.assert_array_equal(lab.build().sets["gm"].read(), separate)
    lab.scans["more"] = Scan(str(merged), 12)
    with pytest.raises(InputError, match="holds 12 volumes"):
        lab.build()


@pytest.mark.parametrize("stage", ["Reading gm", "Comparing gm", "Storing gm"])
def test_an_interrupted_build_leaves_no_cube_and_resumes(lab, stage):
    def interrupt(name, done, total):
        if name == stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lab.build(progress=interrupt)
    for path in lab.store.glob("cubes/*"):
        with pytest.raises(InputError, match="not a complete cube"):
            open_cube(path)
    stored = lab.build().sets["gm"]
    assert lab.stages.get("Reading gm", 0) < 12
    np.testing.assert_array_equal(stored.read()[9], read_features(lab.scans["p09"], stored.space()))


def test_builds_at_the_same_time_agree(lab):
    with ThreadPoolExecutor(3) as pool:
        builds = [pool.submit(lambda: lab.build().sets["gm"].read()) for _ in range(3)]
    shutil.rmtree(lab.store)
    for build in builds:
        np.testing.assert_array_equal(build.result(), lab.build().sets["gm"].read())


def test_a_damaged_cache_heals(lab):
    lab.build()
    shutil.rmtree(lab.store / "cubes")
    os.truncate(next(p for p in lab.store.glob("resampled/*/*") if not p.suffix), 100)
    with pytest.raises(CogvoxError, match="Run the same command again"):
        lab.build()
    assert lab.build().sets["gm"].shape[0] == 12


def test_pruning_leaves_each_needed_map_once_and_no_other(lab):
    def cached_bytes():
        return sum(p.stat().st_size for p in lab.store.glob("resampled/*/*") if not p.suffix)

    lab.build(smoothing_fwhm=6)
    lab.build()
    os.utime(lab.scans["p01"].path)
    del lab.scans["p02"]
    new = lab.build().sets["gm"].read()
    cache = resampled.ResampledMaps.under(lab.store, 8, 6)
    resampled.prune_resampled(lab.store, {cache: list(lab.scans.values())})
    assert len(cache.entries()) == 11
    assert cached_bytes() == sum(entry.length for entry in cache.entries())
    shutil.rmtree(lab.store / "cubes")
    np.testing.assert_array_equal(lab.build().sets["gm"].read(), new)
    assert "Reading gm" not in lab.stages


@pytest.mark.parametrize("has_change_time", [True, False])
def test_swapped_maps_of_equal_size_and_time_are_read_again(lab, monkeypatch, has_change_time):
    monkeypatch.setattr(resampled, "HAS_CHANGE_TIME", has_change_time)
    files = [UPath(lab.scans[name].path) for name in ("p00", "p01")]
    contents, rows = [file.read_bytes() for file in files], []
    for order in (contents, contents[::-1]):
        for file, content in zip(files, order, strict=True):
            file.write_bytes(content)
            os.utime(file.path, ns=(0, 0))
        rows.append(lab.build().sets["gm"].read()[:2])
    np.testing.assert_array_equal(rows[1], rows[0][::-1])


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 10)])
def test_a_damaged_cube_is_never_read_and_is_rebuilt(lab, damage):
    tables = {"volumes": pd.DataFrame({"a": np.arange(12.0), "b": np.nan}, list(lab.scans))}
    cube = lab.build(tables=tables)
    for name, stored in cube.sets.items():
        values = stored.read()
        damage((stored.path / "features/c/0/0").path)
        with pytest.raises(CogvoxError, match="lost files"):
            stored.read()
        np.testing.assert_array_equal(lab.build(tables=tables).sets[name].read(), values)
    damage((cube.path / "gm/subject/c/0").path)
    assert lab.build(tables=tables).sets["gm"].variable("subject").tolist() == list(lab.scans)


def test_quality_control_flags_the_odd_maps_by_id(client, tmp_path):
    lab = Lab(client, tmp_path, people=30)
    holed, lesioned = grey_matter(40), grey_matter(41)
    holed[3, 11:13, 9] = np.nan
    lesioned[:6, 8:16] = 0
    lab.add("holed", holed)
    lab.add("lesioned", lesioned)
    stored = lab.build().sets["gm"]
    quality = assess_images(client, stored)
    flags = quality["flag"].to_series()
    assert flags[flags != ""].index.tolist() == ["holed", "lesioned"]
    assert flags["holed"].startswith("2 NaN voxels inside the brain")
    assert "agreement" in flags["lesioned"] and "outlier" in flags["lesioned"]
    assert quality["shown"].values[0] == "lesioned" and quality["axial"].shape == (24, 16, 13)
    values = stored.read()
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    first = np.abs(left[:, 0] * singular[0])
    np.testing.assert_allclose(np.abs(quality["components"][:, 0]), first, atol=0.01)
    xr.testing.assert_identical(assess_images(None, stored), quality)


def test_every_oasis_map_is_used_and_the_worst_is_flagged(client, real_data, tmp_path):
    study = read_study(real_data / "oasis1/study.toml")
    stored = build_cube(client, study, read_cohort(study), UPath(tmp_path)).sets["grey_matter"]
    quality = assess_images(client, stored)
    flagged = quality["flag"].values != ""
    assert stored.shape[0] == 170 and flagged.sum() < 10
    assert flagged[quality["agreement"].values.argmin()]
