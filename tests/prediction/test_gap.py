import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from cogvox.clinical.gap import gap_differences
from cogvox.crossval.analyses import predictors_of
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.patients import OTHERS, repeats_with_others
from cogvox.errors import InputError
from cogvox.preprocessing.predictors import FeatureSet
from cogvox.report.files import csv_tables
from cogvox.report.gap import gap_blocks
from cogvox.report.run import Run
from cogvox.report.summary import plain_answers
from cogvox.results.tree import results_tree
from cogvox.storage.models import load_model
from cogvox.storage.run.results import read_results, write_results
from cogvox.tasks.adaptation import adapt
from cogvox.tasks.external_validation import validate
from simulations import clinics as simulated
from tests.prediction.clinic import train, write_study, write_tables

ON_CONTROLS = 'train_on = "controls"\n'


def repeats(people, analysis=None):
    analysis = analysis or simulated.analysis_of(people, "Age", train_on="controls")
    return repeats_with_others([analysis], lambda _, rows: FeatureSet(people.X[rows]), [0, 1])[0]


def test_nothing_is_learned_from_the_patients():
    people = simulated.synthetic(80, np.random.default_rng(0))
    analysis, found = simulated.analysis_of(people, "Age", train_on="controls"), repeats(people)
    predictors = predictors_of([analysis], lambda _, rows: FeatureSet(people.X[rows]))
    [alone] = cross_validate(
        analysis.rows.resampler, predictors, [analysis.learner], "repeat", [0, 1]
    )
    np.testing.assert_allclose(found["predicted"], alone["predicted"], atol=1e-3)
    assert np.array_equal(found["folds"], alone["folds"])
    assert found[OTHERS].shape == (2, (people.table["DX"] == "AD").sum())


def test_a_control_who_falls_ill_is_predicted_by_the_model_without_them():
    controls = simulated.synthetic(40, np.random.default_rng(1), patients=0)
    people = controls[np.r_[:40, :10]]
    people.table["DX"], people.table["Who"] = (
        ["CN"] * 40 + ["AD"] * 10,
        [*map(str, np.r_[:40, :10])],
    )
    analysis = simulated.analysis_of(people, "Age", train_on="controls")
    study = analysis.rows.study
    study = study.model_copy(
        update={"participants": study.participants.model_copy(update={"person": "Who"})}
    )
    found = repeats(people, replace(analysis, rows=replace(analysis.rows, study=study)))
    np.testing.assert_allclose(found[OTHERS], found["predicted"][:, :10], atol=1e-3)


def test_older_patients_without_disease_seldom_differ():
    cohorts = (
        simulated.synthetic(80, np.random.default_rng(n), older=10, ill=0) for n in range(60)
    )
    assert np.mean([simulated.gap_p(own) <= 0.05 for own in cohorts]) <= 0.07


def test_a_group_with_a_site_of_its_own_is_not_compared():
    groups, rows = np.repeat(["CN", "AD"], 20), np.arange(40)
    site = 1.0 * (groups == "AD")[:, None]
    table = gap_differences(np.sin(rows) + site[:, 0], groups, ["CN", "AD"], site, rows, rows)
    assert table["p_value"].isna().all() and table["mean_gap"].notna().all()


def test_a_study_of_brain_age(tmp_path):
    people = simulated.synthetic(200, np.random.default_rng(2), ill=3)
    people.table.loc[0, "DX"] = None
    write_tables(tmp_path, people.table[:100], people.X[:100])
    more = f'{ON_CONTROLS}[corrections.sex]\nconfounds = ["Sex"]\nvariant = "paper"\n'
    run = train(write_study(tmp_path, ["regions"], targets=("Age",), more=more), tmp_path / "out")
    analyses = run.workload.analyses
    rows = analyses[0].rows
    tree = results_tree(
        analyses,
        run.summaries,
        {},
        lambda *_: (),
        study=rows.study,
        cohort=rows.cohort,
        departures=[],
    )
    write_results(UPath(tmp_path / "results.zarr"), tree)
    results = read_results(UPath(tmp_path / "results.zarr"))
    tables = csv_tables(Run(results))
    lead = "model == 'gaussian_process' and correction == 'none'"
    predictions, gap = (tables[n].query(lead) for n in ("predictions", "gap"))
    assert len(predictions) == 100 and gap["n"].sum() == 99
    means = (
        predictions.eval("predicted - observed").groupby(predictions["diagnosis"]).mean().drop("")
    )
    assert gap.set_index("diagnosis")["mean_gap"].to_dict() == pytest.approx(means.to_dict())
    assert gap["ci_low"].iloc[1] > 0 and "in AD (p " in plain_answers(results)[0]
    assert len(list(gap_blocks(Run(results)))) == 2

    model = load_model(run.file("regions", target="Age"))
    assert model.card.people == gap["n"].iloc[0]
    write_tables(tmp_path / "clinic", people.table[100:], people.X[100:])
    clinic = write_study(tmp_path / "clinic", ["regions"], targets=("Age",))
    found = validate(model, clinic, tmp_path / "validation").attrs
    assert "in the controls" in found["verdict"] and not found["shift"]
    assert found["judged"] == "DX=CN"
    assert "MAE in the controls" in (tmp_path / "validation/report.html").read_text("utf-8")
    model.predict(clinic, pages=tmp_path / "pages")
    pages = (page.read_text(encoding="utf-8") for page in sorted(tmp_path.glob("pages/*.html")))
    centiles = [
        int(re.search(r"same Age and Sex, this prediction is at centile \D*(\d+)", own)[1])
        for own in pages
    ]
    by_group = pd.Series(centiles).groupby(people.table["DX"][100:].to_numpy()).mean()
    assert 35 < by_group["CN"] < by_group["AD"]
    controls = (people.table["DX"][100:] == "CN").sum()
    assert f"From {controls} local" in adapt(model, clinic, tmp_path / "new.npz").attrs["notes"][0]

    renamed = people.table[100:].replace("CN", "healthy")
    write_tables(tmp_path / "clinic", renamed, people.X[100:])
    table = model.predict(clinic.parent / "regions.csv", participants=clinic.parent / "people.csv")
    assert "would go unnoticed" in table.attrs["notes"][0]
    clinic.write_text(re.sub(r"controls = .*", "", clinic.read_text()))
    with pytest.raises(InputError, match="patients would teach it their gap"):
        adapt(model, clinic, tmp_path / "all.npz")


@pytest.mark.parametrize(
    ("target", "more", "message"),
    [
        ("DX", "", "needs a score"),
        ("MMSE", 'subsets = { ill = ["AD"] }', "both say who is trained"),
    ],
)
def test_what_has_no_gap_is_refused(clinic, tmp_path, target, more, message):
    with pytest.raises(InputError, match=message):
        train(
            write_study(clinic, ["volumes"], targets=(target,), more=ON_CONTROLS + more), tmp_path
        )
