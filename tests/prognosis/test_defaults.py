"""What a study of the future gets right without being told."""

import numpy as np
import pandas as pd
import pytest

import cogvox
from cogvox.clinical.progression import current_value
from cogvox.errors import InputError
from cogvox.report.summary import plain_answers
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.study.targets import COMPETING, status_column
from cogvox.tasks.external_validation import validate
from tests.api.studies import cohort, run, write_study
from tests.prognosis.test_targets import COLUMNS, timed_study

CONVERTS = np.arange(60) % 2 == 0
SECTIONS = """
[conversion]
visits = "visits.csv"
months = "months"
diagnosis = "DX"
[targets.later]
value_of = "Memory"
at = 24
"""


def followed_study(folder, targets, *, features=(), seed=0, settings=None, **columns):
    """All start as MCI, and every other person has dementia from month 24."""
    people, X = cohort(60, seed)
    rng = np.random.default_rng(seed + 100)
    visits = pd.concat(
        pd.DataFrame(
            {
                "months": month,
                "DX": np.where(CONVERTS & (month >= 24), "AD", "MCI"),
                "Memory": people["Memory"] + rng.normal(size=60) * (month > 0),
            }
        )
        for month in (0, 12, 24, 36, 48)
    )
    X = X.assign(**{name: rng.integers(15, 30, 60) for name in features})
    people = people[["Age"]].assign(**{"DX": "MCI"} | columns)
    roles = 'age = "Age"\ndiagnosis = "DX"'
    study = write_study(folder, people, X, participants=roles, targets=targets, **settings or {})
    visits.to_csv(folder / "visits.csv")
    study.write_text(study.read_text() + SECTIONS)
    return study


def followed(*args, **kwargs):
    return read_cohort(read_study(followed_study(*args, **kwargs)))


def added_features(found):
    return {name for name in found.tables["X"] if not name.startswith("roi")}


@pytest.mark.parametrize("target", ["conversion", "time_to_conversion", "later"])
def test_a_column_of_a_later_visit_is_no_feature(tmp_path, target):
    later = ["MMSE_m24", "FAQ_m6", "MoCA_y2", "hippocampus_month_12", "tau_m06", "DRS_12m"]
    fair = ["MMSE_bl", "L_M1", "falls_6mo", "module_M12", "module_M13"]
    found = followed(tmp_path, [target], features=later + fair)
    assert added_features(found) == set(fair)
    assert any("goes without 'DRS_12m', 'FAQ_m6'" in note for note in found.notes)


def test_a_column_of_the_scans_own_visit_or_a_listed_one_stays(tmp_path):
    found = followed(tmp_path, ["later"], features=["MMSE_m12", "MMSE_m24"], months=11.5)
    assert added_features(found) == {"MMSE_m12"}
    listed = {"features": 'table = "X.csv"\ncolumns = ["roi*", "MMSE_m24"]'}
    found = followed(tmp_path, ["conversion"], features=["MMSE_m24"], settings=listed)
    assert added_features(found) == {"MMSE_m24"}


@pytest.mark.parametrize(
    ("target", "given", "kept"),
    [
        ("MMSE_m12", {"MMSE_m06", "MMSE_m24"}, {"MMSE_m06"}),
        ("MMSE", {"FAQ", "MMSE_m24"}, {"FAQ"}),
        ("MMSE", {"MMSE_bl", "MMSE_m06"}, {"MMSE_bl", "MMSE_m06"}),
    ],
)
def test_a_score_is_not_predicted_from_a_later_one(tmp_path, target, given, kept):
    found = followed(tmp_path, [target], features=sorted(given), **{target: np.arange(60) % 9 + 20})
    assert added_features(found) == kept


def test_a_set_of_nothing_but_later_scores_is_refused(tmp_path):
    only = {"features": 'table = "X.csv"\ncolumns = ["MMSE*"]'}
    with pytest.raises(InputError, match="goes without 'MMSE_m24'"):
        followed(tmp_path, ["conversion"], features=["MMSE_m24"], settings=only)


def test_a_column_of_a_later_visit_is_no_covariate(tmp_path):
    with pytest.raises(InputError, match="'MMSE_m24' is from after the scan"):
        settings = {"baseline": ["MMSE_m24"]}
        followed(tmp_path, ["conversion"], settings=settings, MMSE_m24=np.arange(60) % 9 + 20)


def test_an_undated_scan_with_dementia_is_not_from_before_it(tmp_path):
    is_late = CONVERTS & (np.arange(60) < 20)
    found = followed(
        tmp_path, ["conversion", "time_to_conversion"], DX=np.where(is_late, "AD", "MCI")
    )
    assert set(found.left_out["id"]) == {f"P{n}" for n in np.flatnonzero(is_late)}
    assert found.left_out["reason"].str.contains("had the event already").all()


def test_a_diagnosis_that_may_be_the_final_one_needs_the_scans_times(tmp_path):
    final = np.where(CONVERTS, "AD", "MCI")
    with pytest.raises(InputError, match="Give the participants the column 'months'"):
        followed(tmp_path, ["time_to_conversion"], DX=final)
    assert len(followed(tmp_path, ["time_to_conversion"], DX=final, months=0).table) == 60
    found = followed(tmp_path, ["conversion"], DX=final)
    assert len(found.table) == 60 and any("The first is assumed" in n for n in found.notes)


def test_a_label_that_the_study_lists_outranks_its_usual_meaning(tmp_path):
    study = followed_study(tmp_path, ["conversion"])
    visits = pd.read_csv(tmp_path / "visits.csv")
    visits.loc[visits["ID"] == "P1", "DX"] = "EMCI"
    visits.to_csv(tmp_path / "visits.csv", index=False)
    study.write_text(study.read_text().replace("[conversion]", '[conversion]\nnormal = ["EMCI"]'))
    assert list(read_cohort(read_study(study)).left_out["id"]) == ["P1"]


@pytest.mark.parametrize(("line", "competes"), [("", True), ("competing = []", False)])
def test_death_competes_unless_the_study_says_otherwise(tmp_path, line, competes):
    target = COLUMNS.replace('competing = "dead"', line)
    found = read_cohort(read_study(timed_study(tmp_path, target=target)))
    is_competing = found.table[status_column("dementia")] == COMPETING
    assert is_competing.equals((found.table["fate"] == "dead") & competes)
    assert found.follow_ups["dementia"].competing == ("fate = dead" if competes else None)


def test_features_that_tell_todays_score_do_not_add_to_a_later_one(client, tmp_path):
    study = followed_study(tmp_path, ["later"], settings={"bootstraps": 10, "permutations": 0})
    _, results = run(client, study, tmp_path / "out")
    [answer] = plain_answers(results)
    assert "not shown to add to the baseline (Age and Memory at the scan)" in answer
    assert {"demographics", "gaussian_process+demographics"} < set(results.cogvox.metrics["model"])

    name = "later__all__X__none__gaussian_process+demographics+today"
    model = cogvox.load_model(tmp_path / f"out/models/{name}.npz")
    metrics = validate(model, followed_study(tmp_path / "new", ["later"], seed=1), tmp_path / "v")
    assert metrics.query("metric == 'r' and group == 'all'")["value"].item() > 0.9


def test_the_current_score_is_never_the_later_one():
    months, scores = np.array([-24.0, -1, 2.5]), np.array([30.0, 28, 26])
    assert current_value(months, scores, None) == 28
    assert np.isnan(current_value(months[::2], scores[::2], at=3))
