"""What the released code stored, opened by today's. The release is run from the git history."""

import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cogvox
from benchmarks.release import unpack_release
from cogvox.errors import InputError
from cogvox.storage import open_results
from cogvox.storage.run.output import Output
from tests.flows.in_process import run, without_prefect
from tests.prediction.clinic import write_study

pytestmark = pytest.mark.system
STORE = '''
import sys
from pathlib import Path
from sklearn.linear_model import LogisticRegression
from cogvox.flows import run_study
from cogvox.prediction.schema import FORMAT
from cogvox.tasks.prediction import predict
from tests.prediction.clinic import write_clinic, write_study

assert FORMAT == 1
folder = Path(sys.argv[1])
write_clinic(folder / "clinic", 48)
write_clinic(folder / "new", 12, seed=1)
more = """combine = { both = ["regions", "demographics"] }
[corrections.age]
confounds = ["Age", "Sex"]
fit_on = "controls"
harmonise = "Site"
"""
study = write_study(folder / "clinic", ["regions", "words"], targets=("MMSE", "DX"), more=more)
run_study(study, folder / "out", workers=1, estimators={"logistic": LogisticRegression()})
models = ("elastic_net", "clark_ensemble")
study = write_study(folder / "clinic", ["gm", "words"], targets=("DX",), models=models)
run_study(study, folder / "clark", workers=1)
inputs = write_study(folder / "new", ["gm", "regions", "words"])
for model in folder.glob("*/models/*"):
    predict(model, inputs).to_csv(folder / f"{model.stem}.csv", index=False)
'''


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("stored")
    unpack_release(code)
    environment = os.environ | {"PYTHONPATH": str(code), "PREFECT_HOME": str(code / "prefect")}
    subprocess.run([sys.executable, "-c", STORE, folder], cwd=code, env=environment, check=True)
    return folder


def test_its_models_predict_as_they_did(stored):
    models = sorted(stored.glob("*/models/*"))
    assert len(models) > 20
    assert {"DX__all__gm__none__elastic_net", "DX__all__words__none__clark_ensemble"} < {
        model.stem for model in models
    }
    for model in models:
        now = cogvox.load_model(model).predict(stored / "new/gm-regions-words-MMSE.toml")
        then = pd.read_csv(stored / f"{model.stem}.csv")
        for column in ("predicted", "low", "high"):
            np.testing.assert_allclose(now[column], then[column], rtol=1e-9, err_msg=model.name)


@pytest.mark.parametrize("name", ["gm__none__elastic_net", "words__none__clark_ensemble"])
def test_its_models_say_what_they_lack_for_a_page(stored, tmp_path, name):
    model = cogvox.load_model(stored / f"clark/models/DX__all__{name}.npz")
    model.predict(stored / "new/gm-regions-words-MMSE.toml", pages=tmp_path)
    pages = [page.read_text(encoding="utf-8") for page in tmp_path.glob("*.html")]
    assert len(pages) == 12 and all("without norms" in page for page in pages)


@pytest.mark.parametrize("out", ["out", "clark"])
@pytest.mark.parametrize("name", ["metrics", "predictions", "comparisons", "importances"])
def test_its_results_open_as_the_tables_that_it_wrote(stored, out, name):
    then = pd.read_csv(stored / out / f"{name}.csv")
    now = getattr(open_results(stored / out).cogvox, name)
    now = pd.read_csv(io.StringIO(now.to_csv(index=False)))
    pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)


@pytest.fixture(scope="module")
def one_worker():
    with without_prefect():
        yield


@pytest.mark.parametrize("copy", ["with links", "with links followed", "without its work store"])
def test_its_folder_resumes_as_ordinary_files_and_loses_nothing(stored, tmp_path, one_worker, copy):
    hidden = shutil.ignore_patterns(".cogvox") if "without" in copy else None
    out = shutil.copytree(stored / "out", tmp_path / "out", copy == "with links", hidden)
    clinic = shutil.copytree(stored / "clinic", tmp_path / "clinic")
    then = open_results(stored / "out")
    xr.testing.assert_identical(open_results(out), then)
    units = {folder.name for folder in out.glob(".cogvox/units/*")}
    (out / "metrics.csv").write_text("my edit")
    mine = [out / name for name in ("models/mine.npz", "results.zarr/mine", "cube.zarr/regions/c")]
    for file in mine:
        file.write_text("mine")

    with pytest.raises(InputError, match="another study"):
        run(tmp_path, write_study(clinic, ["regions"], targets=("Age",)))
    study = write_study(clinic, ["regions"])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("cogvox.flows.stages.compute_units", lambda *_, **__: 1 / 0)
        run(tmp_path, study)
    assert not [path for path in out.rglob("*") if path.is_symlink()]
    assert (out / "metrics.csv").read_text() == "my edit"

    assert "results of the earlier version" in run(tmp_path, study, keep=1)
    assert units.isdisjoint(json.loads((out / "manifest.json").read_text())["unit_folders"])
    assert Output(out).is_whole() and open_results(out).sizes["analysis"] < then.sizes["analysis"]
    assert (out / "results-0.2.0/metrics.csv").read_text() == "my edit"
    xr.testing.assert_identical(open_results(out / "results-0.2.0"), then)
    assert [file.read_text() for file in mine] == ["mine"] * 3
    assert list(out.rglob("regions/features")) == [out / "cube.zarr/regions/features"]
    assert len(list(out.glob("models/*"))) < 10 and not (out / "edited").exists()
    assert "Nothing has changed" in run(tmp_path, study)
