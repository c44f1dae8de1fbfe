import json
import zipfile

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.final_model import fit_on_everyone
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.storage.models import load_model
from cogvox.tasks import workload
from cogvox.tasks.final_model import summarise_and_save
from cogvox.tasks.prediction import predict
from tests.api.studies import client_in_this_process
from tests.prediction.clinic import FEATURES, Trained, train, write_clinic, write_study

INPUTS = {
    "gm": "gm",
    "regions": "regions.csv",
    "volumes": "fs",
    "cortex": "fs",
    "words": "lists.csv",
}
ADJUSTED = (
    'baseline = ["Age", "Site"]\n'
    '[corrections.age]\nconfounds = ["Age"]\nfit_on = "controls"\n'
    '[corrections.sites]\nharmonise = "Site"\npreserve = ["Age"]\n'
    '[corrections.moradi]\nconfounds = ["Age", "Sex"]\nharmonise = "Site"\nvariant = "paper"\n'
)


class FirstColumn(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.offset_ = np.mean(y - X[:, 0])
        return self

    def predict(self, X):
        return X[:, 0] + self.offset_


def assert_predicts_as_the_engine(trained, inputs, *, skip=()):
    for analysis in trained.workload.analyses:
        if analysis.model.partition("+")[0] in skip or analysis.is_negative_control:
            continue
        people = analysis.rows
        fold = TrainingFold(trained.workload.predictors(analysis), people.resampler.weights)
        expected = fit_on_everyone(analysis, fold).predicted
        found = predict(trained.out / "models" / analysis.name, inputs(analysis)).set_index("id")
        found = analysis.outcome.from_columns(found.loc[people.table.index])
        np.testing.assert_allclose(found, expected, atol=2e-4, err_msg=analysis.name)


def loose(folder):
    return lambda analysis: [
        folder / name for name in dict.fromkeys([*map(INPUTS.get, analysis.sets), "people.csv"])
    ]


def test_every_kind_of_features_is_predicted_as_the_engine_does(trained, clinic):
    assert len(trained.workload.analyses) == 19
    assert_predicts_as_the_engine(trained, loose(clinic))


def test_files_a_study_and_a_cube_give_the_same(trained, clinic):
    model = load_model(trained.file("every", correction="age"))
    expected = predict(model, [clinic / name for name in {*INPUTS.values(), "people.csv"}])
    cube = [trained.workload.cube.path, clinic / "lists.csv", clinic / "people.csv"]
    for inputs in (write_study(clinic, FEATURES), cube):
        found = predict(model, inputs).sort_values("id", ignore_index=True)
        assert found.equals(expected.sort_values("id", ignore_index=True))


def test_every_model_is_predicted_as_the_engine_does(clinic, tmp_path):
    models = ("elastic_net", "kernel_rvr", "rvr", "stack", "gaussian_process_rbf")
    study = write_study(clinic, ["regions"], targets=("MMSE", "DX"), models=models, more=ADJUSTED)
    assert_predicts_as_the_engine(train(study, tmp_path), loose(clinic))


def test_kernel_models_of_maps_are_predicted_as_the_engine_does_and_own_to_their_rows(
    clinic, tmp_path
):
    models = ("gaussian_process_rbf", "kernel_rvr")
    study = write_study(clinic, ["gm"], models=models, more='baseline = ["Age", "Site"]\n')
    with client_in_this_process() as client:
        trained = train(study, tmp_path, client=client)
    assert_predicts_as_the_engine(trained, loose(clinic))
    cards = [load_model(trained.file("gm", model=name)).card for name in models]
    assert [card.holds_training_rows for card in cards] == [True, False]


def test_streamed_features_give_the_same_model(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(workload, "HELD_BYTES", 0)
    summarise_and_save(
        trained.workload,
        trained.workload.finished(0, {}),
        origins={},
        atlases={},
        run=UPath(tmp_path),
    )
    streamed = Trained(trained.workload, tmp_path, [])
    ours, theirs = (load_model(run.file()).arrays for run in (streamed, trained))
    for name in ("coef", "typical/distances", "signatures"):
        np.testing.assert_allclose(ours[f"sets/0/{name}"], theirs[f"sets/0/{name}"], 1e-3, 1e-5)


@pytest.mark.system
def test_clarks_ensemble_is_saved_and_owns_to_its_training_rows(clinic, tmp_path):
    study = write_study(clinic, ["regions"], targets=("DX",), models=("clark_ensemble",))
    run = train(study, tmp_path)
    assert_predicts_as_the_engine(run, loose(clinic))
    assert load_model(run.file("regions", "clark_ensemble", target="DX")).card.holds_training_rows


def test_users_estimators(clinic, tmp_path):
    estimators = {
        "ridge": make_pipeline(StandardScaler(), Ridge()),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
        "svm": SVC(),
        "own": FirstColumn(),
        "nameless": make_pipeline(FunctionTransformer(lambda X: X), Ridge()),
    }
    more = 'combine = { both = ["regions", "demographics"] }\n' + ADJUSTED
    run = train(write_study(clinic, ["regions"], targets=("DX",), more=more), tmp_path, estimators)
    assert_predicts_as_the_engine(run, loose(clinic), skip=("own", "nameless"))
    files = {name: run.file("regions", name, target="DX") for name in estimators}

    assert not files["nameless"].exists()
    assert any(note.startswith("No model is saved for nameless") for note in run.notes)
    for name, holds in (("svm", True), ("ridge", False)):
        table = predict(files[name], clinic / "regions.csv")
        assert any("holds training rows" in note for note in table.attrs["notes"]) == holds
        assert table["predicted"].between(0, 1).all() and table["low"].isna().all()
    own = f"{FirstColumn.__module__}.FirstColumn"
    with pytest.raises(InputError, match=f"--trust {own}"):
        load_model(files["own"])
    assert isinstance(load_model(files["own"], trusted=[own]).estimators[0], FirstColumn)


def test_a_file_holds_no_id_path_or_pickle(trained, clinic):
    with zipfile.ZipFile(trained.file("every", correction="age")) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy"}
    for secret in ("Zq0", clinic.name):
        assert secret.encode() not in content and secret.encode("utf-32-le") not in content
    assert b"'|O'" not in content
    assert trained.file().stat().st_size < 2 * next((clinic / "gm").iterdir()).stat().st_size


def test_a_damaged_file_is_named(trained, tmp_path):
    whole, file = trained.file().read_bytes(), tmp_path / "model.npz"
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 255]) + whole[middle + 1 :]
    for content in (b"", whole[:100], whole[:middle], whole[:-10], flipped, b"id,MMSE\n"):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.npz is not a whole cogvox model"):
            load_model(file)


def test_a_newer_format_asks_for_an_upgrade(trained, tmp_path):
    card = json.loads(zipfile.ZipFile(trained.file()).read("model.json"))
    with zipfile.ZipFile(tmp_path / "model.npz", "w") as archive:
        archive.writestr("model.json", json.dumps(card | {"format": 99, "novelty": 1}))
    with pytest.raises(InputError, match=r"format 99, from a newer cogvox.*Upgrade"):
        load_model(tmp_path / "model.npz")


def test_a_folder_of_models_lists_them(trained):
    with pytest.raises(InputError, match="folder with 19 models") as caught:
        load_model(trained.out)
    assert str(trained.file()) in str(caught.value)


@pytest.mark.parametrize(
    ("role", "labels", "is_target"),
    [
        ("sex", ("1", "0"), True),
        ("sex", ("1", "2"), True),
        ("sex", ("F", "M"), True),
        ("education", ("high", "low"), True),
        ("education", ("high", "low"), False),
    ],
)
def test_a_covariate_of_two_labels_means_what_it_did_in_training(tmp_path, role, labels, is_target):
    table = write_clinic(tmp_path, 24)
    first = table["Sex"] == "F"
    table = table.assign(
        Kind=np.where(first, *labels), MMSE=np.where(first, 28, 18) + table.index % 2
    )
    table.to_csv(tmp_path / "people.csv", index=False)
    positive = f'positive = "{labels[1]}"' * is_target
    study = write_study(
        tmp_path, ["regions"], targets=["MMSE", "Kind"][: 1 + is_target], more=positive
    )
    study.write_text(study.read_text().replace('sex = "Sex"', f'{role} = "Kind"'))
    model = train(study, tmp_path / "out").file("demographics", "demographics")
    np.testing.assert_allclose(predict(model, study)["predicted"], table["MMSE"], atol=1.2)
