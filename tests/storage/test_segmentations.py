from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pytest
from upath import UPath

from cogvox.segmentation.maps import MAP_KINDS, MapKind
from cogvox.storage.images.segmentations import (
    Place,
    Record,
    assign_places,
    scan_key,
    write_tissue_maps,
)
from cogvox.study.cohort import Scan


@pytest.fixture(params=["disk", "object store"])
def folder(request, tmp_path):
    return UPath(tmp_path / "out" if request.param == "disk" else f"memory://{tmp_path.name}/out")


def names(folder, *sources):
    places = assign_places(folder, [Record(source, f"key of {source}") for source in sources])
    return [places[source].name for source in sources]


def test_scans_are_named_after_their_files_and_only_the_folders_that_differ(folder):
    sources = ["/bids/sub-01/anat/sub-01_T1w.nii.gz", "/fs/a/mri/orig.mgz", "/fs/b/mri/orig.mgz"]
    assert names(folder, *sources) == ["sub-01", "a_orig", "b_orig"]


def test_no_two_scans_share_a_name_even_on_a_disk_that_ignores_case(folder):
    sources = ["/x/t1.nii", "/x/t1.mgz", "/x/T1.nii", "/a/b/s.nii", "/b/a/s.nii", "/x/t1_T1w.nii"]
    assert len({name.lower() for name in names(folder, *sources)}) == len(sources)


def test_a_later_command_neither_takes_nor_changes_a_name(folder):
    a, b = "/fs/a/mri/orig.mgz", "/fs/b/mri/orig.mgz"
    assert names(folder, a) + names(folder, b) == ["orig", "b_orig"]
    assert names(folder, b, a) == ["b_orig", "orig"]


def test_commands_at_the_same_time_take_different_names(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        taken = pool.map(lambda i: names(UPath(tmp_path), f"/fs/{i}/orig.mgz")[0], range(16))
    assert len(set(taken)) == 16


def test_a_scan_that_moved_keeps_its_name(folder):
    Place(folder, "a_orig").write(Record("/old/a/orig.mgz", "same"))
    places = assign_places(folder, [Record("/new/a/orig.mgz", "same")])
    assert places["/new/a/orig.mgz"].name == "a_orig"


def test_a_scan_is_finished_only_with_its_key_and_all_its_files(folder):
    place, record = Place(folder, "s"), Record("/s.nii", "key", "ok")
    write_tissue_maps(place, dict.fromkeys(MAP_KINDS, np.ones((2, 2, 2))), np.eye(4))
    place.write(record)
    assert place.finished("key") is None
    place.picture.write_bytes(b"picture")
    assert place.finished("key") == record
    assert place.finished("other") is None
    place.reset(Record("/s.nii", "key"))
    assert place.finished("key") is None
    assert [file.name for file in folder.iterdir()] == ["s_segmentation.json"]


def test_a_map_says_what_it_is(tmp_path):
    kind, values = MapKind("grey", "modulated"), np.random.default_rng(0).random((3, 4, 5)) * 3
    write_tissue_maps(Place(UPath(tmp_path), "sub-01"), {kind: values}, np.eye(4))
    name = "sub-01_space-MNI152NLin2009aSym_label-GM_desc-modulated_probseg.nii.gz"
    image = nib.load(tmp_path / name)
    assert image.header["descrip"] == b"cogvox grey modulated"
    np.testing.assert_allclose(image.get_fdata(), values, atol=5e-4)


def test_the_key_follows_the_voxels_and_their_size_but_not_the_format(tmp_path):
    values = np.random.default_rng(0).random((4, 5, 6), np.float32)
    images = {
        "a.nii": nib.Nifti1Image(values, np.eye(4)),
        "same.nii.gz": nib.Nifti2Image(values, np.eye(4)),
        "larger.nii": nib.Nifti1Image(values, np.diag([2, 1, 1, 1])),
        "other.nii": nib.Nifti1Image(values + 1, np.eye(4)),
    }
    for name, image in images.items():
        nib.save(image, tmp_path / name)
    first, same, larger, other = (scan_key(Scan(str(tmp_path / name))) for name in images)
    assert first == same
    assert len({first, larger, other}) == 3
