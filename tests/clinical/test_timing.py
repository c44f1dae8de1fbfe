"""Only a score known at the baseline scan may be judged as a predictor of conversion."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cogvox.crossval.analyses import list_analyses
from cogvox.crossval.rows import AnalysisRows
from cogvox.results.conversion import conversion_of
from cogvox.storage.study.file import read_study
from cogvox.synthetic.cohort import synthetic_cohort
from tests.storage.lab import cohort

CONVERSION = '[conversion]\nvisits = "visits.csv"\nmonths = "months"\ndiagnosis = "DX"\n'
SYNTHETIC = synthetic_cohort(people=120)
PEOPLE, VISITS = SYNTHETIC.table, SYNTHETIC.visits
DIAGNOSES = VISITS[["ID", "months", "DX"]]
MMSE = VISITS.pivot(index="ID", columns="months", values="MMSE").reset_index(drop=True)
LAST = MMSE.ffill(axis=1)[60]
FOLLOW_UP = VISITS.groupby("ID")["months"].max().to_numpy()
NOISE = np.random.default_rng(0).normal(size=len(PEOPLE))
SLOPE = [np.polyfit(row.dropna().index, row.dropna(), 1)[0] for _, row in MMSE.iterrows()]


def read(folder, scores, visits=VISITS, **settings):
    targets = str(list(scores))[1:-1]
    table = PEOPLE.assign(**scores)
    return cohort(folder, table, targets=targets, more=CONVERSION, visits=visits, **settings)


@pytest.mark.parametrize("name", ["MMSE", "outcome_bl"])
@pytest.mark.parametrize(
    ("values", "why"),
    [
        (MMSE[6], "those of MMSE in visits.csv at later visits"),
        (MMSE[24], "those of MMSE in visits.csv at later visits"),
        (LAST, "those of MMSE in visits.csv at later visits"),
        (MMSE[0].mask(MMSE.index % 3 == 0, LAST), "those of MMSE in visits.csv at later visits"),
        ((MMSE[24] + MMSE[36]) / 2, "more like|follow from|short"),
        (MMSE.drop(columns=0).mean(axis=1), "follow from MMSE"),
    ],
)
def test_a_later_score_is_withheld_whatever_its_name(tmp_path, name, values, why):
    found = read(tmp_path, {name: values, "ADAS13": PEOPLE["ADAS13"]})
    assert found.baseline_targets == ("ADAS13",)
    assert pd.Series(found.notes).str.contains(f"Neither {name} nor its estimate.*(?:{why})").any()


@pytest.mark.parametrize(
    "values",
    [
        LAST - MMSE[0],
        MMSE[0] - MMSE[12],
        ((LAST - MMSE[0]) / FOLLOW_UP * 12).round(2),
        (100 * (MMSE[12] - MMSE[0]) / MMSE[0]).round(1),
        (MMSE[12] - 25) / 3.7,
        SLOPE,
    ],
)
def test_what_is_derived_from_later_scores_is_withheld(tmp_path, values):
    found = read(tmp_path, {"outcome_bl": values})
    assert found.baseline_targets == () and "MMSE in visits.csv" in found.notes[0]


def test_baseline_scores_are_kept(tmp_path):
    scores = {
        "MMSE": MMSE[0].mask(MMSE.index < 4, 19),  # a few slips
        "recall": PEOPLE["RAVLT_immediate"],
        "severity": (PEOPLE["ADAS13"] - 18) / 7,
        "MoCA": (MMSE[0] - 4 + NOISE).round(),  # not in the history
        "Age": PEOPLE["Age"],
    }
    previous = VISITS.assign(before=VISITS.groupby("ID")["MMSE"].shift())
    found = read(tmp_path, scores, previous, participants='age = "Age"')
    assert found.baseline_targets == tuple(scores) and not found.notes


def test_a_score_recorded_only_at_baseline_is_kept(tmp_path):
    visits = DIAGNOSES.assign(memory=VISITS["RAVLT_immediate"].where(VISITS["months"] == 0))
    found = read(tmp_path, {"memory": PEOPLE["RAVLT_immediate"]}, visits)
    assert found.baseline_targets == ("memory",)


def test_with_diagnoses_alone_only_baseline_names_are_trusted(tmp_path):
    kept = ("MMSE", "RAVLT_immediate", "MMSE_z", "memory_bl", "Baseline memory")
    withheld = ("MMSE_next", "MMSE_m24", "outcome", "change_from_baseline", "MMSE_m12_z")
    found = read(tmp_path, dict.fromkeys(kept + withheld, MMSE[0]), DIAGNOSES)
    assert found.baseline_targets == kept and len(found.notes) == len(withheld)
    assert "rename it outcome_bl" in found.notes[2]


def test_a_score_that_only_the_followed_have_is_withheld(tmp_path):
    found = read(tmp_path, {"MMSE": MMSE[36]}, DIAGNOSES)
    assert found.baseline_targets == () and "follow-up was short" in found.notes[0]
    at_random = read(tmp_path, {"MMSE": MMSE[0].mask(NOISE > 0.5)}, DIAGNOSES)
    assert at_random.baseline_targets == ("MMSE",)


@pytest.mark.parametrize("history", ["people.csv", "visits.csv"])
@pytest.mark.parametrize("where", ["", "where = { months = 0 }"])
def test_a_table_of_visits_does_not_vouch_for_its_own_later_columns(tmp_path, history, where):
    by_person = VISITS.groupby("ID")
    table = VISITS.assign(
        memory=VISITS["RAVLT_immediate"] + 0.5,
        MMSE_next=by_person["MMSE"].shift(-1),
        ahead=by_person["ADAS13"].shift(-1),
        final=by_person["ADAS13"].transform("last"),
        once=by_person["ADAS13"].transform("last").where(VISITS["months"] == 0),
    ).drop(columns=["RAVLT_immediate", "ADAS13"])
    table.insert(0, "Scan", table["ID"] + "_" + table["months"].astype(str))
    found = cohort(
        tmp_path,
        table,
        ids='"Scan"',
        participants=f'person = "ID"\n{where}',
        targets='"MMSE_next", "MMSE", "memory", "ahead", "final", "once"',
        more=CONVERSION.replace("visits.csv", history),
        visits=DIAGNOSES,
    )
    assert found.baseline_targets == ("MMSE", "memory")


def test_a_later_score_is_not_the_second_observed_score(tmp_path):
    found = read(tmp_path, {"MMSE": MMSE[0], "MMSE_next": LAST, "ADAS13": PEOPLE["ADAS13"]})
    population = AnalysisRows(read_study(tmp_path / "study.toml"), found, "MMSE", "all")
    estimate = population.resampler.y + NOISE
    repeats = {
        "folds": np.arange(len(NOISE))[None] % 2,
        "predicted": estimate[None],
        "inner": np.tile(estimate, (1, 2, 1)),
    }
    results = conversion_of(SimpleNamespace(rows=population), repeats)
    assert results.attrs["other_score"] == "ADAS13"


def test_no_estimate_of_a_later_score_is_judged(tmp_path):
    found = read(tmp_path, {"MMSE": MMSE[0], "MMSE_next": LAST})
    analyses = list_analyses(read_study(tmp_path / "study.toml"), found)
    assert {a.rows.target for a in analyses if a.learner.keeps_inner} == {"MMSE"}
