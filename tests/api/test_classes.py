"""Three classes, from the files to a saved model in another cohort."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

import cogvox
from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.external_validation import validate
from tests.api.studies import cohort, run, write_study

CLASSES = ["CN", "MCI", "AD"]
PROBABILITIES = [f"probability_{label}" for label in CLASSES]
ROLES = 'diagnosis = "DX"\ncontrols = "CN"\nage = "Age"'


@pytest.fixture(scope="module")
def out(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subsets = '{ impaired = ["MCI", "AD"] }'
    study = write_study(
        folder, *cohort(), participants=ROLES, targets=["DX"], repeats=1, subsets=subsets
    )
    run(client, study, folder / "out")
    return folder / "out"


def table(out, name, subset="all", model="gaussian_process"):
    rows = pd.read_csv(out / f"{name}.csv")
    return rows[(rows["subset"] == subset) & (rows["model"] == model)]


def test_the_metrics_are_scikit_learns_of_the_written_predictions(out):
    predictions, found = table(out, "predictions"), table(out, "metrics").set_index("metric")
    y, called = predictions["observed_class"], predictions["called"]
    area = reference.roc_auc_score(
        predictions["observed"], predictions[PROBABILITIES], multi_class="ovo"
    )
    assert found["value"]["auc"] == pytest.approx(area) and area > 0.75
    assert found["value"]["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(y, called)
    )
    assert found["p_value"]["auc"] == 0.05
    confusion = table(out, "confusion")["people"].to_numpy().reshape(3, 3)
    np.testing.assert_array_equal(confusion, reference.confusion_matrix(y, called, labels=CLASSES))


def test_each_class_has_its_own_weights_and_the_report_says_what_ran(out):
    weights = table(out, "importances").groupby("response")["weight"].mean()
    assert weights["CN"] > 0 > weights["AD"]
    page = (out / "report.html").read_text()
    for text in (
        "Balanced accuracy",
        "Confusion matrices",
        "Hand and Till 2001. A simple",
        "against the rest",
    ):
        assert text in page


def test_a_subset_is_classified_among_the_classes_that_it_has(out):
    assert set(table(out, "predictions", "impaired")["observed"]) == {0, 1}
    model = cogvox.load_model(out / "models/DX__impaired__X__none__gaussian_process.npz")
    assert model.card.outcome.classes == ("MCI", "AD")


@pytest.mark.parametrize("name", ["gaussian_process", "gaussian_process+demographics"])
def test_a_saved_model_serves_files_frames_and_another_cohort(out, tmp_path, name):
    model = cogvox.load_model(out / f"models/DX__all__X__none__{name}.npz")
    people, X = cohort(60, seed=1)
    study = write_study(
        tmp_path, people, X, participants=ROLES.replace('"CN"', '"AD"'), targets=["DX"]
    )
    found = model.predict(study)
    np.testing.assert_allclose(found[PROBABILITIES].sum(axis=1), 1)
    for same in (
        model.predict(X[X.columns[::-1]].join(people)),
        model.predict(X, participants=people[::-1]),
        model.predict(tmp_path / "X.csv", participants=people),
        model.predict(X.reset_index(), participants=people[::-1].reset_index()),
        model.predict(X, participants=tmp_path / "people.csv"),
    ):
        pd.testing.assert_frame_equal(same, found)
    area = validate(model, study, tmp_path / "out").query("group == 'all' and metric == 'auc'")
    y = people["DX"].map(CLASSES.index)
    expected = reference.roc_auc_score(y, found[PROBABILITIES], multi_class="ovo")
    assert area["value"].item() == pytest.approx(expected) and expected > 0.75


def test_columns_are_taken_by_name_only(out):
    model = cogvox.load_model(out / "models/DX__all__X__none__gaussian_process.npz")
    X = cohort(20, seed=1)[1][model.card.sets[0].columns]
    assert model.predict(X.iloc[0]).equals(model.predict(X)[:1])
    with pytest.raises(InputError, match="which column is which"):
        model.predict(X.to_numpy())
    with pytest.raises(InputError, match="lacks the model's columns 'roi3'"):
        model.predict(X.drop(columns="roi3"))


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("Unknown", "seems to stand for no value"),
        ("Dementia", "'AD' and 'Dementia', which seem to mean the same"),
        ("NL", "'CN' and 'NL', which seem to mean the same"),
    ],
)
def test_a_second_spelling_or_no_value_is_not_a_class(tmp_path, label, message):
    people, X = cohort()
    people.iloc[:8, people.columns.get_loc("DX")] = label
    with pytest.raises(InputError, match=message):
        read_cohort(read_study(write_study(tmp_path, people, X, targets=["DX"])))


def test_validation_takes_a_cohort_without_one_class_and_compares_within_sites(out, tmp_path):
    people, X = cohort(90, seed=1)
    people = people.query("DX != 'MCI'")
    people = people.assign(Site=np.resize(["a", "b"], len(people)))
    study = write_study(tmp_path, people, X, participants='site = "Site"', targets=["DX"])
    model = out / "models/DX__all__X__none__gaussian_process.npz"
    found = validate(model, study, tmp_path / "out").query("metric == 'auc'").set_index("group")
    assert found["value"][["all", "within Site"]].min() > 0.9
    assert "AUC within Site" in (tmp_path / "out/report.html").read_text()


def test_other_codes_for_the_classes_are_no_feature():
    people, X = cohort()
    with pytest.raises(InputError, match="'code' gives away DX"):
        cogvox.evaluate(X.assign(code=pd.Categorical(people["DX"]).codes), people["DX"])
