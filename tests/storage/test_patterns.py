from pathlib import PureWindowsPath
from types import SimpleNamespace
from unicodedata import normalize
from uuid import uuid4

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.files import path_text
from cogvox.storage.images.patterns import match_files, read_volume_ids
from cogvox.storage.input_log import InputLog
from cogvox.storage.models import load_model
from cogvox.storage.prediction.person_files import files_by_id
from cogvox.storage.study import file as study_file
from cogvox.storage.word_lists import read_word_lists
from cogvox.study.fluency import FluencyFeatures
from tests.storage.lab import cohort, people, reasons, refusal, touch


def match(folder, pattern, ids, **columns):
    rows = pd.DataFrame(columns, index=pd.Index(ids, name="id"))
    found = match_files(f"{folder}/{pattern}", rows, InputLog())
    return {id_: path.removeprefix(f"{folder}/") for id_, path in found.items()}


@pytest.mark.parametrize("pattern", ["sub{id}_T1.nii", "*{id}*", "*{id}_T1.nii", "**/sub{id}*.nii"])
def test_id_12_does_not_take_the_file_of_112_or_123(tmp_path, pattern):
    touch(tmp_path, ["sub112_T1.nii", "sub123_T1.nii", "sub5_T1.nii"])
    assert match(tmp_path, pattern, ["12", "5"]) == {"5": "sub5_T1.nii"}


def test_columns_links_and_odd_folder_names(tmp_path):
    folder = tmp_path / "maps [old]"
    touch(tmp_path, ["elsewhere/mwp1S1.nii", "maps [old]/B/mwp1S1.nii", "maps [old]/B/mwp1s2.nii"])
    (folder / "A").symlink_to(tmp_path / "elsewhere")
    found = match(folder, "{site}/mwp1{id}.nii", ["S1", "S2", "S3"], Site=["A", "B", None])
    assert found == {"S1": "A/mwp1S1.nii", "S2": "B/mwp1s2.nii"}


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{id}_*.nii", "ID 'S1' has 'S1_a.nii', 'S1_b.nii'"),
        ("{group}_a.nii", "S1_a.nii fits IDs 'S1', 'S2'"),
        ("{id}.nii.gz", "No file matches .* holds 'S1_a.nii'"),
        ("gm/{id}.nii", "There is no folder"),
        ("S1_{id}.nii", "No participant is found"),
        ("{grup}_a.nii", "Did you mean 'group'"),
        ("*.nii", "cannot tell whose file is whose"),
    ],
)
def test_bad_patterns_are_refused(tmp_path, pattern, message):
    touch(tmp_path, ["S1_a.nii", "S1_b.nii"])
    with pytest.raises(InputError, match=message):
        match(tmp_path, pattern, ["S1", "S2"], group="S1")


@given(st.sets(st.text("ab12.+(", min_size=1, max_size=4), min_size=1, max_size=8))
def test_each_id_finds_its_own_file_in_an_object_store(ids):
    folder = UPath(f"memory://{uuid4().hex}")
    files = {id_: f"x{id_}/mwp1{id_}.nii" for id_ in ids}
    touch(folder, files.values())
    assert match(str(folder), "x{id}/mwp1{id}.nii", sorted(ids)) == files


@pytest.mark.parametrize("key", ["images", "t1"])
def test_rows_and_files_left_over_are_both_listed(tmp_path, key):
    touch(tmp_path, [f"gm/{id_}.nii" for id_ in people()["ID"].replace("S07", "S7")])
    read = cohort(tmp_path, features=f'{key} = "gm/{{id}}.nii"')
    assert [scan.path for scan in read.scans["set"]] == [
        f"{tmp_path}/gm/{id_}.nii" for id_ in read.table.index
    ]
    assert reasons(read) == {
        "S07": "no file {id}.nii (is it 'S7'?)",
        "S7": "the file S7.nii belongs to no participant",
    }


def test_a_4d_file_follows_its_list_and_never_the_table(tmp_path):
    nib.Nifti1Image(np.ones((2, 2, 2, 24), "f4"), np.eye(4)).to_filename(tmp_path / "all.nii.gz")
    assert "volume_ids" in refusal(tmp_path, features='images = "all.nii.gz"')
    settings = 'images = "all.nii.gz"\nvolume_ids = "order.txt"'
    lines = [f"{id_}_struc_GM.nii.gz\n" for id_ in people()["ID"][::-1]]
    (tmp_path / "order.txt").write_text("".join(lines))
    read = cohort(tmp_path, features=settings)
    assert [scan.volume for scan in read.scans["set"]] == list(range(23, -1, -1))
    (tmp_path / "order.txt").write_text("".join(lines[1:]))
    assert "23 lines" in refusal(tmp_path, features=settings)


def test_a_column_may_hold_whole_paths(tmp_path):
    touch(tmp_path, ["a/b/x.nii", "y.nii"])
    paths = ["a\\b\\x.nii", f"{tmp_path}/y.nii", "gone.nii", None]
    found = match(tmp_path, "{file}", ["S1", "S2", "S3", "S4"], file=paths)
    assert found == {"S1": "a/b/x.nii", "S2": "y.nii"}


@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accent_matches_however_it_is_stored(tmp_path, typed, stored):
    name = normalize(stored, "été/Zoë_größe.nii")
    touch(tmp_path, [name])
    pattern = normalize(typed, "*é/{id}_größe.nii")
    assert match(tmp_path, pattern, [normalize(typed, "Zoë")]) == {normalize(typed, "Zoë"): name}
    assert list(files_by_id([UPath(tmp_path)], pattern, ["id"], InputLog())) == ["Zoë"]


def test_what_macos_leaves_beside_a_map_is_no_map(tmp_path):
    for folder in (UPath(tmp_path), UPath(f"memory://{uuid4().hex}")):
        touch(folder, ["S1.nii", "._S1.nii"])
        assert match(str(folder), "*{id}.nii", ["S1"]) == {"S1": "S1.nii"}


def test_a_windows_path_becomes_text_with_forward_slashes():
    class Local(PureWindowsPath):
        protocol = ""

    assert path_text(Local(r"C:\gm\{id}.nii")) == "C:/gm/{id}.nii"
    assert path_text(Local(r"\\lab\share\gm")) == "//lab/share/gm"


def test_backslashes_that_users_type(tmp_path):
    assert "forward slashes" in refusal(tmp_path, features=r'table = "data\thickness.csv"')
    (tmp_path / "order.txt").write_text("D:\\struc\\S1_struc.nii.gz\n")
    assert read_volume_ids(UPath(tmp_path / "order.txt")) == ["S1"]


def test_windows_can_make_no_folder_for_a_feature_set_called_con(tmp_path, monkeypatch):
    more = '[features.con]\ntable = "measures.csv"'
    assert "con" in cohort(tmp_path, more=more).tables
    monkeypatch.setattr(study_file, "sys", SimpleNamespace(platform="win32"))
    assert "'con' is reserved on Windows" in refusal(tmp_path, more=more)


def test_what_macos_leaves_beside_a_model_or_word_lists_is_neither(tmp_path):
    touch(tmp_path, ["._model.npz", "._lists.csv"])
    with pytest.raises(InputError, match="folder with 0 models"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="No file matches"):
        read_word_lists(FluencyFeatures(fluency=f"{tmp_path}/*.csv"))
