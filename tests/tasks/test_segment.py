"""What happens around segmentation, on scans whose results are already stored."""

import shutil
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner
from upath import UPath

from cogvox.cli.app import app
from cogvox.errors import CogvoxError, InputError
from cogvox.segmentation.maps import MAP_KINDS
from cogvox.storage.images.segmentations import Place, Record, cached, scan_key, write_tissue_maps
from cogvox.storage.own_files import RECEIPTS
from cogvox.study.cohort import Cohort, Scan
from cogvox.study.inputs import T1Features
from cogvox.study.settings import Study
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.segment import segment_cohort, segment_scans
from cogvox.tasks.segment_scan import t1_to_map

IDS = pd.Index(["a", "b", "c", "d"], name="id")


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=1) as client:
        yield client


def store_result(place, source, status, value=1):
    if status == "ok":
        write_tissue_maps(place, dict.fromkeys(MAP_KINDS, np.full((2, 2, 2), value)), np.eye(4))
    problem = "" if status == "ok" else "not a brain."
    place.picture.write_bytes(b"picture")
    record = Record(source, scan_key(Scan(source)), status, problem, measures={"grey_ml": 600})
    place.fill(record, {file: file.read_bytes() for file in place.files(record)})


@pytest.fixture
def scans(tmp_path):
    """a and d have maps, b was flagged, and c is an empty file."""
    scans = [Scan(str(tmp_path / f"{id_}.nii")) for id_ in IDS]
    for value, scan in enumerate(scans):
        nib.save(nib.Nifti1Image(np.full((2, 2, 2), value, np.float32), np.eye(4)), scan.path)
        place = cached(UPath(tmp_path), scan_key(scan))
        store_result(place, scan.path, "flagged" if value == 1 else "ok", value)
    (tmp_path / "c.nii").write_bytes(b"")
    return scans


def study_of(**features):
    people, analysis = {"table": "t.csv", "id": "id"}, {"targets": ["score"]}
    return Study(participants=people, features=features, analysis=analysis)


def cohort_of(scans):
    table = pd.DataFrame({"score": [1.0, 2, 3, 4]}, index=IDS)
    return Cohort(
        table=table,
        excluded=pd.DataFrame({"id": ["z"], "target": "all", "reason": "no scan"}),
        scans={"white": scans, "other": [Scan(id_) for id_ in IDS]},
        tables={"thickness": table * 10},
        word_lists={"words": list(IDS)},
        scan_months=table["score"] * 6,
    )


def test_rows_without_maps_leave_every_part_of_the_cohort(client, scans, tmp_path):
    study = study_of(white=T1Features(t1="{id}.nii", tissue="white", maps="affine"))
    cohort = segment_cohort(client, study, cohort_of(scans), UPath(tmp_path))
    assert list(cohort.table.index) == cohort.word_lists["words"] == ["a", "d"]
    assert cohort.scans["other"] == [Scan("a"), Scan("d")]
    assert list(cohort.tables["thickness"]["score"]) == [10, 40]
    assert cohort.scan_months.to_dict() == {"a": 6, "d": 24}
    maps = [nib.load(scan.path) for scan in cohort.scans["white"]]
    assert [image.get_fdata().mean() for image in maps] == [0, 3]
    assert maps[0].header["descrip"] == b"cogvox white affine"
    reasons = cohort.excluded.set_index("id")["reason"]
    assert list(reasons.index) == ["z", "b", "c"]
    assert reasons["b"].endswith("b.nii: not a brain.")
    assert "c.nii: the file is empty" in reasons["c"]


def test_a_cohort_with_no_usable_scan_is_an_error(client, scans, tmp_path):
    study = study_of(white=T1Features(t1="{id}.nii"))
    with pytest.raises(InputError, match="not a brain"):
        segment_cohort(client, study, cohort_of(scans[1:3] * 2), UPath(tmp_path))


def test_a_study_without_t1_scans_is_untouched(scans, tmp_path):
    cohort, study = cohort_of(scans), study_of(white={"images": "{id}.nii"})
    assert segment_cohort(None, study, cohort, UPath(tmp_path)) is cohort


def test_one_scan_gives_its_map_or_the_reason_why_not(scans, tmp_path):
    settings = T1Features(t1="{id}.nii")
    image = nib.load(t1_to_map(scans[3], settings, UPath(tmp_path)).path)
    assert (image.header["descrip"], image.get_fdata().mean()) == (b"cogvox grey modulated", 3)
    with pytest.raises(InputError, match=r"b\.nii: not a brain"):
        t1_to_map(scans[1], settings, UPath(tmp_path))


def test_maps_go_when_their_scan_is_spoilt_but_not_when_it_is_absent(client, scans, tmp_path):
    out = UPath(tmp_path / "out")
    a, b, _, d = (scan.path for scan in scans)
    for name, source in {"a": a, "b": b, "d": d}.items():
        store_result(Place(out, name), source, "ok")
    UPath(a).write_bytes(b"spoilt")
    UPath(b).unlink()
    records = segment_scans(client, [a, b], out)
    assert [record.status for record in records] == ["failed", "failed"]
    assert {file.name[0] for file in out.glob("*.nii.gz")} == {"b", "d"}
    table = pd.read_csv(out / "volumes.csv", index_col="scan")
    assert table["status"].to_dict() == {"a": "failed", "b": "failed", "d": "ok"}
    assert table["grey_ml"].dropna().to_dict() == {"d": 600}


def test_a_corrected_map_or_an_edited_table_is_never_replaced(client, scans, tmp_path):
    out, source = UPath(tmp_path / "out"), scans[0].path
    store_result(place := Place(out, "a"), source, "ok")
    (corrected := place.map(MAP_KINDS[0])).write_bytes(b"corrected by hand")
    (out / "._a_segmentation.json").write_bytes(b"\x00\x05\x16\x07\xff")
    assert [record.status for record in segment_scans(client, [source], out)] == ["ok"]
    shutil.rmtree(out / RECEIPTS)  # as version 0.2.0 left it
    UPath(source).write_bytes(UPath(scans[3].path).read_bytes())
    with pytest.raises(InputError, match=f"already holds '{corrected.name}', which"):
        segment_scans(client, [source], out)
    assert corrected.read_bytes() == b"corrected by hand"
    (out / "volumes.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already holds 'volumes\.csv'"):
        segment_scans(client, [source], out)


def test_without_the_extra_the_command_gives_the_install_line(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ants", None)
    with pytest.raises(CogvoxError, match=r'pip install "\.\[t1\]"'):
        CliRunner().invoke(app, ["segment", "a.nii", "--out", tmp_path], catch_exceptions=False)
