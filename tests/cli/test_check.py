import pandas as pd
import pytest
from typer.testing import CliRunner

from cogvox.cli.app import app
from cogvox.errors import InputError
from cogvox.storage.synthetic import write_synthetic_study


@pytest.fixture
def study(tmp_path):
    return write_synthetic_study(tmp_path, people=30, voxel_size=12, targets=["MMSE"])


def check(study):
    return CliRunner().invoke(app, ["check", str(study), "--workers", "1"])


def test_a_sound_study_is_counted_and_costed_and_nothing_is_left_behind(study):
    (study.parent / "gm" / "mwp1S0003.nii.gz").unlink()
    before = set(study.parent.rglob("*"))
    result = check(study)
    assert result.exit_code == 0
    for expected in ("29 rows are in", "'S0003'", "at the ceiling", "fits)", "GB", "No problems"):
        assert expected in result.output
    assert set(study.parent.rglob("*")) == before


def test_problems_of_table_atlas_and_images_come_together(study):
    table = study.parent / "participants.csv"
    pd.read_csv(table).rename(columns={"Education": "Educ"}).to_csv(table, index=False)
    study.write_text(
        study.read_text().replace("[analysis]", '[analysis]\natlas = {image = "a.nii"}')
    )
    (study.parent / "gm" / "mwp1S0002.nii.gz").write_bytes(b"")
    error = check(study).exception
    assert isinstance(error, InputError)
    assert all(name in str(error) for name in ("Education", "a.nii", "mwp1S0002"))


def test_rows_without_a_target_and_stray_files_are_told_from_those_left_out(study):
    table = study.parent / "participants.csv"
    pd.read_csv(table).assign(Age=lambda t: t["Age"].mask(t.index < 3)).to_csv(table, index=False)
    study.write_text(study.read_text().replace('["MMSE"]', '["MMSE", "Age"]'))
    (study.parent / "gm" / "mwp1template.nii.gz").touch()
    said = " ".join(check(study).output.split())
    assert "30 rows are in the study, and 0 are left out" in said
    assert "not in the analyses of Age: 3 no Age" in said
    assert "not counted above: 1 the file mwp1template.nii.gz" in said


def test_strata_that_leave_nobody_to_shuffle_come_with_the_other_problems(study):
    settings = '[analysis]\natlas = {image = "a.nii"}\npermute_within = "ID"'
    study.write_text(study.read_text().replace("[analysis]", settings))
    error = str(check(study).exception)
    assert "a.nii" in error and "almost nobody" in error
