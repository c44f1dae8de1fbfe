import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import cogvox
from cogvox.errors import InputError
from cogvox.flows import stages
from cogvox.flows.request import Request
from cogvox.storage.study.file import read_study, study_of_dict
from tests.api.studies import COUNTS, cohort, run, write_study
from tests.flows.in_process import without_prefect

NO_TESTS = dict(folds=3, repeats=1, permutations=0, bootstraps=0)
ALONE = """
import sys, cogvox
assert not {"numpy", "pandas", "xarray"} & set(sys.modules)
import numpy as np
X = np.random.default_rng(0).normal(size=(30, 5))
found = cogvox.evaluate(X, X[:, 0] + X[::-1, 1], folds=3, repeats=1, permutations=2, bootstraps=2)
assert len(found.cogvox.predictions) == 60
assert not {"prefect", "distributed", "zarr", "matplotlib"} & set(sys.modules)
"""


def test_it_gives_the_tables_of_a_run_on_the_same_data(client, tmp_path):
    people, X = cohort()
    people["person"], people.loc["P3", "Memory"] = [f"Q{n // 2}" for n in range(72)], np.nan
    people["site"], X.iloc[5, 2], X.iloc[7, 4] = np.repeat(["a", "b"], 36), np.nan, 25
    people["Sex"] = np.resize(["F", "F", "M", "M"], 72)
    roles = 'person = "person"\nsite = "site"'
    study = write_study(
        tmp_path, people, X, participants=roles, targets=["Memory"], baseline=["Age", "Sex"]
    )
    run(client, study, tmp_path / "out")
    shuffled = people.sample(frac=1, random_state=0)
    results = cogvox.evaluate(
        X[X.columns[::-1]],
        shuffled["Memory"],
        groups=shuffled["person"],
        baseline=shuffled[["Age", "Sex"]],
        site=people["site"].to_numpy(),
        **COUNTS,
    )
    for name in ("metrics", "predictions", "comparisons", "importances"):
        written = pd.read_csv(tmp_path / "out" / f"{name}.csv")
        found = getattr(results.cogvox, name).astype(written.dtypes.to_dict())
        pd.testing.assert_frame_equal(found, written, rtol=1e-6, atol=1e-9, obj=name)
    assert list(results.cogvox.table("excluded")["id"]) == ["P3"]


def test_it_needs_no_server_and_writes_no_file(tmp_path):
    subprocess.run([sys.executable, "-c", ALONE], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_arrays_keep_their_order_and_estimators_stand_alone():
    people, X = cohort()
    results = cogvox.evaluate(X.to_numpy(), list(people["Memory"]), models=[Ridge(0.1)], **NO_TESTS)
    table = results.cogvox.predictions
    assert list(table["model"].unique()) == ["Ridge", "mean"]
    assert list(table["observed"][:72]) == list(people["Memory"])


@pytest.mark.parametrize(
    ("as_target", "metric", "note"),
    [
        (lambda codes: codes, "r", "predicted as a quantity"),
        (pd.Categorical, "balanced_accuracy", "3 classes: '0', '1', '2'"),
        (lambda codes: codes > 0, "sensitivity", "'True' is the positive class"),
    ],
)
def test_the_type_of_y_decides_the_outcome(as_target, metric, note):
    people, X = cohort()
    y = as_target(people["DX"].map({"CN": 0, "MCI": 1, "AD": 2}).to_numpy())
    results = cogvox.evaluate(X, y, **NO_TESTS)
    assert metric in set(results.cogvox.metrics["metric"])
    assert note in " ".join(results.cogvox.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: dict(X=X, y=y.to_numpy()[1:]), "y has 71 rows, but the features have 72"),
        (
            lambda X, y: dict(X=X, y=y.reset_index(drop=True)),
            "matched to the features by its index",
        ),
        (lambda X, y: dict(X=X.to_numpy(), y=y, baseline=X["roi0"][::-1]), "different orders"),
        (
            lambda X, y: dict(X=X.reset_index(drop=True), y=y.reset_index(drop=True)[::-1]),
            "the features are only numbered",
        ),
        (
            lambda X, y: dict(X=X.set_index([np.arange(72) // 2, [0, 12] * 36]), y=y.to_numpy()),
            r"groups=X.index.get_level_values\(0\)",
        ),
        (lambda X, y: dict(X=X["roi0"], y=y), "expected rows by features"),
        (lambda X, y: dict(X=X.assign(note="fine"), y=y), "'note' do not"),
        (lambda X, y: dict(X=X.assign(roi1=np.inf), y=y), "infinite values in 'roi1'"),
        (lambda X, y: dict(X=X.assign(z=y / 10), y=y), "circular"),
        (lambda X, y: dict(X=X, y=y.mask(y.index == "P4", 999)), "999"),
        (lambda X, y: dict(X=X, y=y, baseline=y), "baseline has the column 'Memory'"),
        (lambda X, y: dict(X=X, y=y, models="elastic-net"), "Did you mean 'elastic_net'"),
        (lambda X, y: dict(X=X, y=y, repeats=0), "repeats is 0"),
        (lambda X, y: dict(X=np.vstack([X, X]), y=np.r_[y, y]), "the same values as another"),
        (lambda X, y: dict(X=X, y=y.mask(y.index == "P4", -9)), "In `evaluate`, a study"),
    ],
)
def test_bad_input_is_refused_by_its_cause(change, message):
    people, X = cohort()
    with pytest.raises(InputError, match=message):
        cogvox.evaluate(**NO_TESTS | change(X, people["Memory"]))


def test_names_that_differ_only_in_case_are_refused():
    people, X = cohort()
    with pytest.raises(InputError, match="'ridge' and 'Ridge' would share their files"):
        cogvox.evaluate(X, people["Memory"], models={"ridge": Ridge(), "Ridge": Ridge(2)})


def test_a_study_as_a_dict_equals_its_file(tmp_path, monkeypatch):
    file = write_study(tmp_path, *cohort(), targets=["Memory"])
    sections = tomllib.loads(file.read_text())
    sections["participants"]["table"] = Path("people.csv")
    monkeypatch.chdir(tmp_path)
    with without_prefect():
        stages.run_stages(Request(sections, "out"), artifacts=False)
    assert study_of_dict(sections) == read_study(file)
    assert len(cogvox.open_results("out").cogvox.predictions) == 2 * 72


def test_ids_and_totals_are_no_features_and_ordered_classes_keep_their_order():
    people, X = cohort()
    X = X.assign(**{"Unnamed: 0": range(72), "RID": range(72), "scan_id": range(72), "eTIV": 1.5})
    y = pd.qcut(people["Memory"], 3, ["poor", "fair", "best"]).rename("MMSE")
    results = cogvox.evaluate(X, y, **NO_TESTS).cogvox
    assert set(results.importances["feature_name"]) == {f"roi{n}" for n in range(12)}
    rows = results.predictions.query("model == 'mean'").set_index("id")
    assert rows["observed"][y.index].tolist() == y.cat.codes.tolist()


def test_it_warns_of_rows_that_it_leaves_out_and_not_of_clean_data():
    people, X = cohort(30)
    settings = dict(baseline=people[["Age"]], repeats=1, permutations=0, bootstraps=0, folds=3)
    with warnings.catch_warnings(action="error", category=UserWarning):
        cogvox.evaluate(X, people["Memory"], **settings)
    with pytest.warns(UserWarning, match="29 rows are in the study, and 1 is left out"):
        cogvox.evaluate(X, people["Memory"].mask(people.index == "P3"), **settings)
