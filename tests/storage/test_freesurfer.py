import nibabel as nib
import numpy as np
import pytest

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
