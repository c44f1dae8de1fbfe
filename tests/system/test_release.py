"""What the released code stored, opened by today's. The release is run from the git history."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cogvox.storage import open_results
from cogvox.tasks.prediction import predict
from tests.prediction.clinic import train

pytestmark = pytest.mark.system
RELEASE = "38cfec4"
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
for model in (folder / "out/models").iterdir():
    inputs = write_study(folder / "new", ["regions", "words"])
    predict(model, inputs).to_csv(folder / f"{model.stem}.csv", index=False)
'''


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("stored")
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[2])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(code, filter="data")
    shutil.move(code / "src/cogvox", code)
    for layer in ("cli", "flows", "tasks", "storage"):
        shutil.move(code / layer, code / "cogvox")
    environment = os.environ | {"PYTHONPATH": str(code), "PREFECT_HOME": str(code / "prefect")}
    subprocess.run([sys.executable, "-c", STORE, folder], cwd=code, env=environment, check=True)
    return folder


def test_its_models_predict_as_they_did(stored):
    models = sorted((stored / "out/models").iterdir())
    assert len(models) > 20
    for model in models:
        now = predict(model, stored / "new/regions-words-MMSE.toml")
        then = pd.read_csv(stored / f"{model.stem}.csv")
        for column in ("predicted", "low", "high"):
            np.testing.assert_allclose(now[column], then[column], rtol=1e-9, err_msg=model.name)


def test_its_results_open(stored):
    r = open_results(stored / "out")["value"].sel(group="all", metric="r")
    table = pd.read_csv(stored / "out/metrics.csv").query("group == 'all' and metric == 'r'")
    np.testing.assert_allclose(r.dropna("analysis"), table["value"])


def test_none_of_its_units_is_reused(stored):
    store = stored / "out/.cogvox"
    before = {folder.name for folder in (store / "units").iterdir()}
    run = train(stored / "clinic/regions-words-MMSE-DX.toml", store)
    assert before and before.isdisjoint(run.workload.folders)
