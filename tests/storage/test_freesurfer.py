from itertools import permutations

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from cogvox.storage.models import load_model
from tests.api.studies import cohort as frames
from tests.api.studies import write_study
from tests.prediction.clinic import train
from tests.storage.lab import cohort, measures, people, reasons, refusal

STATS = """# hemi lh
# NRows 2
# ColHeaders StructName NumVert GrayVol ThickAvg
cuneus 100 3000 2.{0}
insula 200 7000 3.{0}
"""
IDS = list(people(4)["ID"])


def test_summary_columns_are_not_regions(tmp_path):
    names = ["Left-Hippocampus", "lhCortexVol", "MaskVol-to-eTIV", "EstimatedTotalIntraCranialVol"]
    features = measures(people()["ID"], names, id_column="Measure:volume")
    assert list(cohort(tmp_path, measures=features).tables["set"]) == ["Left-Hippocampus"]


def test_stats_files_and_every_broken_one(tmp_path):
    for i, id_ in enumerate(IDS[:3]):
        (tmp_path / f"{id_}.stats").write_text(STATS.format(i))
    read = cohort(tmp_path, people(4), features='stats = "{id}.stats"')
    assert read.tables["set"].loc["S02"].to_dict() == {"lh_cuneus": 2.2, "lh_insula": 3.2}
    assert reasons(read) == {"S03": "no file {id}.stats"}
    (tmp_path / "S00.stats").write_text(STATS.partition("insula")[0].format(0))
    (tmp_path / "S01.stats").write_text("")
    message = refusal(tmp_path, people(4), features='stats = "{id}.stats"')
    assert "S00.stats is not a whole" in message and "S01.stats is not a whole" in message


def save(path, values):
    values = np.asarray(values, np.float32)
    if ".gii" in path.suffixes:
        nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(values)]).to_filename(path)
    elif path.suffix == ".thickness":
        nib.freesurfer.write_morph_data(path, values)
    else:
        nib.MGHImage(values.reshape(-1, 1, 1), np.eye(4)).to_filename(path)


@pytest.mark.parametrize("suffix", ["mgh", "mgz", "gii", "gii.gz", "thickness"])
def test_thickness_on_a_standard_surface(tmp_path, suffix):
    thickness = np.random.default_rng(0).uniform(1, 4, (4, 2, 20)).astype(np.float32)
    for id_, (left, right) in zip(IDS, thickness, strict=True):
        save(tmp_path / f"{id_}.lh.{suffix}", left)
        save(tmp_path / f"{id_}.rh.{suffix}", right)
    settings = f'surface = ["{{id}}.lh.{suffix}", "{{id}}.rh.{suffix}"]'
    read = cohort(tmp_path, people(4), features=settings)
    np.testing.assert_array_equal(read.tables["set"], thickness.reshape(4, 40))
    save(tmp_path / f"S01.lh.{suffix}", np.ones(21))
    assert "'S01' do not have the 20 vertices" in refusal(tmp_path, people(4), features=settings)
    (tmp_path / f"S02.rh.{suffix}").write_bytes(b"\xff\xff\xff\0\0\0\x14" + bytes(20))
    save(tmp_path / f"S01.lh.{suffix}", np.ones(20))
    assert "S02" in refusal(tmp_path, people(4), features=settings)


def sphere(path, n, radius):
    points = np.random.default_rng(n).normal(size=(n, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    nib.freesurfer.write_geometry(path, radius * points, np.array([[0, 1, 2]]))
    return points


def test_native_thickness_is_interpolated_to_the_standard_sphere(tmp_path):
    standard = sphere(tmp_path / "standard", 50, radius=1)
    for i, id_ in enumerate(IDS):
        (tmp_path / id_).mkdir()
        points = sphere(tmp_path / id_ / "lh.sphere.reg", 5000 + i, radius=100)
        save(tmp_path / id_ / "lh.thickness", 2 + i + points[:, 0])
    settings = 'surface = "{id}/lh.thickness"\nstandard_sphere = "standard"'
    read = cohort(tmp_path, people(4), features=settings)
    expected = 2 + np.arange(4)[:, None] + standard[:, 0]
    np.testing.assert_allclose(read.tables["set"], expected, atol=0.08)


def test_the_totals_of_version_8_and_of_enigma_are_not_regions(tmp_path):
    totals = ["SegmentedTotalIntracranialVol", "sTIV", "LThickness", "RSurfArea", "ICV"]
    features = measures(people()["ID"], ["L_insula_thickavg", *totals])
    assert list(cohort(tmp_path, measures=features).tables["set"]) == ["L_insula_thickavg"]


def test_zero_is_missing_only_where_it_cannot_be_a_measure(tmp_path):
    absent = ["Left-Hippocampus", "R_insula_thickavg", "lh_cuneus_thickness"]
    names = [*absent, "Left-vessel", "plaque_thickness", "rh_insula_thickness", "other"]
    features = measures(people()["ID"], names)
    features["rh_insula_thickness"] -= 3  # a z-score
    features.loc[5, names[:-1]] = 0.0
    row = cohort(tmp_path, measures=features).tables["set"].loc["S05"]
    assert list(row.index[row.isna()]) == absent


def test_stats_files_of_two_versions_give_a_region_one_column(tmp_path):
    for i, id_ in enumerate(IDS):
        text = STATS.format(i).replace(
            "cuneus", "G&S_subcentral" if i % 2 else "G_and_S_subcentral"
        )
        (tmp_path / f"{id_}.stats").write_text(text.replace("3.3", "0.000"))
    table = cohort(tmp_path, people(4), features='stats = "{id}.stats"').tables["set"]
    assert list(table) == ["lh_G_and_S_subcentral", "lh_insula"]
    np.testing.assert_array_equal(table, [[2, 3], [2.1, 3.1], [2.2, 3.2], [2.3, np.nan]])


def test_a_table_of_two_versions_gives_a_region_one_column(tmp_path):
    features = measures(people()["ID"], ["Left-Thalamus", "Left-Thalamus-Proper"])
    expected = [*features.iloc[:12, 2], *features.iloc[12:, 1]]
    features.iloc[:12, 1] = features.iloc[12:, 2] = 0.0
    for listed in ("", 'columns = "Left-Thalamus-Proper"'):
        read = cohort(tmp_path, features=f'table = "measures.csv"\n{listed}', measures=features)
        assert read.tables["set"].to_dict("list") == {"Left-Thalamus": expected}


@pytest.mark.parametrize("names", list(permutations(["Left-Thalamus", "Left-Thalamus-Proper"])))
def test_a_saved_model_takes_a_region_under_either_name(tmp_path, names):
    participants, X = frames(30)
    known, given = (X.rename(columns={"roi0": name}) for name in names)
    study = write_study(tmp_path, participants, known, targets=["Memory"], permutations=0)
    model = load_model(train(study, tmp_path / "out").file("X", target="Memory"))
    given.to_csv(tmp_path / "new.csv")
    for new in (given, tmp_path / "new.csv"):
        pd.testing.assert_frame_equal(model.predict(new), model.predict(known))
