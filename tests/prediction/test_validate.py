import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cogvox.cli.app import app
from cogvox.errors import InputError
from cogvox.tasks.external_validation import validate
from cogvox.tasks.prediction import predict
from tests.prediction.clinic import train, write_clinic, write_study


def test_metrics_are_those_of_the_predictions(trained, visitors, tmp_path):
    model, study = trained.file(correction="age"), write_study(visitors, ["gm"])
    result = CliRunner().invoke(app, ["validate", str(model), str(study), "--out", str(tmp_path)])
    assert result.exit_code == 0, result.exception
    rows = predict(model, study).merge(
        pd.read_csv(visitors / "people.csv"), left_on="id", right_on="ID"
    )
    error = rows["predicted"] - rows["MMSE"]
    expected = {
        "r": rows["predicted"].corr(rows["MMSE"]),
        "bias": error.mean(),
        "slope": np.polyfit(rows["predicted"], rows["MMSE"], 1)[0],
        "mae": error.abs().mean(),
        "q2": 1 - (error**2).mean() / rows["MMSE"].var(ddof=0),
        "coverage": rows["MMSE"].between(rows["low"], rows["high"]).mean(),
    }
    metrics = pd.read_csv(tmp_path / "metrics.csv").set_index(["group", "metric"])
    found = metrics.loc["all"].loc[list(expected)]
    assert found["value"].to_dict() == pytest.approx(expected)
    assert found["ci_low"].drop("coverage").notna().all()
    assert not metrics.eval("ci_low > value or ci_high < value").any()
    assert metrics.loc["DX=CN", "n"].iloc[0] == (rows["DX"] == "CN").sum()
    page = (tmp_path / "report.html").read_text()
    assert f"{expected['mae']:.2f} [" in page and "<svg" in page and "research use" in page
    assert f"<b>Study:</b> {study.name}" in page and "1,000 resamples of people" in page
    figures = {file.stem for file in tmp_path.glob("figures/*.svg")}
    assert figures == {"scatter", "calibration", "flow"}


def test_two_classes(clinic, visitors, tmp_path):
    run = train(write_study(clinic, ["regions"], targets=("DX",)), tmp_path / "run")
    study = write_study(visitors, ["regions"], targets=("DX",))
    metrics = validate(run.file("regions", target="DX"), study, tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/predictions.csv")
    ill, well = (rows.loc[rows["observed"] == value, "predicted"].to_numpy() for value in (1, 0))
    auc = metrics.query("group == 'all' and metric == 'auc'")["value"].item()
    assert auc == pytest.approx((ill[:, None] > well).mean())
    assert len(ill) == (pd.read_csv(visitors / "people.csv")["DX"] == "AD").sum() != len(well)


def test_training_images_are_refused_under_any_name_or_format(trained, clinic, tmp_path):
    write_clinic(tmp_path, 8, seed=2, prefix="New")
    shutil.copy(clinic / "gm/mwp1Zq010x.nii", tmp_path / "gm/mwp1New001x.nii")
    image = nib.load(clinic / "gm/mwp1Zq011x.nii")
    image.to_filename(tmp_path / "gm/mwp1New004x.nii", dtype=np.int16)
    with pytest.raises(InputError, match=r"2 of 8 rows.*'New001x', 'New004x'"):
        validate(trained.file(), write_study(tmp_path, ["gm"]), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_training_tables_are_refused(trained, clinic, tmp_path):
    with pytest.raises(InputError, match="48 of 48 rows"):
        validate(trained.file("regions"), write_study(clinic, ["regions"]), tmp_path)


def test_a_study_without_the_features_is_refused(trained, visitors, tmp_path):
    with pytest.raises(InputError, match="needs the feature set 'gm'"):
        validate(trained.file(), write_study(visitors, ["regions"]), tmp_path)
