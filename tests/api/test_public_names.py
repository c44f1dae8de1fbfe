"""The public names: where they live, and that their examples run."""

import doctest
import inspect
import pkgutil

import pytest

import cogvox
import cogvox.models
from cogvox.report.accessor import ResultTables
from cogvox.storage.models import Model
from tests.api.studies import cohort, run, write_study

CALLED = (
    "flows.run_study",
    "fluency.scorer.FluencyScorer",
    *(f"models.{name}" for name in cogvox.models.__all__),
    "report.tables.child_table",
    "storage.open_results",
    "storage.models.load_model",
    "storage.synthetic.write_synthetic_study",
    "storage.word_lists.prepare_word_lists",
    "storage.word_lists.read_word_lists",
    "storage.word_lists.score_fluency",
    "study.fluency.FluencyFeatures",
    "synthetic.cohort.synthetic_features",
    "tasks.adaptation.adapt",
    "tasks.external_validation.validate",
    "tasks.prediction.predict",
)
IN_THE_MANUAL_OF_0_2_0 = (
    *CALLED,
    "flows.deployments.permutations_flow",
    "flows.deployments.study_flow",
    "models.clark_ensemble.ClarkEnsemble",
    "prediction.schema.Card",
)
PUBLIC = [
    *(getattr(cogvox, name) for name in cogvox.__all__),
    *(pkgutil.resolve_name(f"cogvox.{name}") for name in CALLED),
    *(getattr(ResultTables, name) for name in vars(ResultTables) if name[0] != "_"),
    *(Model, Model.predict),
]


@pytest.mark.parametrize("name", IN_THE_MANUAL_OF_0_2_0)
def test_a_released_name_is_defined_where_it_is_named(name):
    found = pkgutil.resolve_name(f"cogvox.{name}")
    home = getattr(found, "fn", found).__module__
    assert f"{home}.".startswith(f"cogvox.{name.rpartition('.')[0]}.")


@pytest.fixture(scope="module")
def folder(client, tmp_path_factory):
    """What the examples speak of: a run of MMSE on regions, another cohort, and word lists."""
    folder = tmp_path_factory.mktemp("examples")
    for seed, own in enumerate((folder, folder / "clinic")):
        people, X = cohort(30, seed)
        people["MMSE"] = (people["Memory"] / 2).clip(upper=30).round()
        study = write_study(own, people, X, targets=["MMSE"], permutations=0, bootstraps=2)
        study.write_text(study.read_text().replace("features.X", "features.regions"))
        X.to_csv(own / "regions.csv")
    run(client, folder / "study.toml", folder / "out")
    (folder / "lists.csv").write_text("id,task,item\nP1,animals,dog\nP1,animals,cat\n")
    return folder


@pytest.mark.parametrize(
    "public", dict.fromkeys(PUBLIC), ids=lambda own: getattr(own, "fget", own).__name__
)
def test_each_has_an_example_that_runs(public, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {"cogvox": cogvox, "results": cogvox.open_results("out/results.zarr")}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(public), names, "", None, 0)
    assert examples.examples and "Examples\n--------" in inspect.getdoc(public)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0
