"""Targets that are made of two columns or of the visits."""

import numpy as np
import pandas as pd
import pytest

import cogvox
from cogvox.clinical.progression import ALREADY, later_value, time_to_stage, yearly_slope
from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.external_validation import validate
from simulations.studies import followed_up
from tests.api.studies import cohort, run, write_study

COLUMNS = 'time = "years"\nstatus = "fate"\nevent = "AD"\ncompeting = "dead"\nhorizons = [2, 4]'


def timed_study(folder, change=lambda people: None, *, seed=0, target=COLUMNS, **analysis):
    people, X = cohort(120, seed)
    time, status = followed_up(
        (42 - people["Memory"].to_numpy()) / 6, np.random.default_rng(seed)
    ).T
    people = people.assign(years=time, fate=np.take(["alive", "AD", "dead"], status.astype(int)))
    change(people)
    analysis = {"targets": ["dementia"], "baseline": ["Age", "Sex"], "bootstraps": 10} | analysis
    study = write_study(folder, people, X, **analysis)
    study.write_text(f"{study.read_text()}[targets.dementia]\n{target}\n")
    return study


@pytest.fixture(scope="module")
def out(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    run(client, timed_study(folder), folder / "out")
    return folder / "out"


def test_a_run_gives_risks_with_intervals_and_says_what_the_features_add(out):
    rows = pd.read_csv(out / "predictions.csv").query("model == 'gaussian_process+baseline'")
    assert (rows["risk_at_2"] <= rows["risk_at_4"]).all()
    assert rows.eval("0 < risk_at_4_low < risk_at_4 < risk_at_4_high < 1").all()
    metrics = set(pd.read_csv(out / "metrics.csv")["metric"])
    assert {"concordance", "auc_at_2", "brier_at_4"} <= metrics
    page = (out / "report.html").read_text()
    for text in ("the baseline (Age and Sex): Concordance goes", "not a penalised Cox", "Sex: M"):
        assert text in page
    for figure in ("incidence", "calibration", "over_time"):
        assert (out / "figures" / f"{figure}__dementia.svg").exists()


@pytest.mark.parametrize("name", ["X__none__gaussian_process+baseline", "baseline__none__baseline"])
def test_a_saved_model_predicts_and_is_validated(out, tmp_path, name):
    model = cogvox.load_model(out / f"models/dementia__all__{name}.npz")
    study = timed_study(tmp_path, seed=1, target=COLUMNS.replace("[2, 4]", "[3]"))
    found, (people, X) = model.predict(study), cohort(120, 1)
    assert found.eval("risk_at_4_low < risk_at_4 < risk_at_4_high").all()
    alone = model.predict(X.join(people)[5:6])
    pd.testing.assert_frame_equal(alone, found[5:6].reset_index(drop=True))
    metrics = validate(model, study, tmp_path / "out").set_index("metric")["value"]
    assert metrics["concordance"] > (0.7 if "X" in name else 0.5)
    assert abs(metrics["bias_at_4"]) < 0.12


def set_cells(people, **cells):
    for column, value in cells.items():
        people.loc["P7", column] = value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(change=lambda p: set_cells(p, years=-2, fate="alive")), "years is negative for 'P7'"),
        (dict(change=lambda p: set_cells(p, years=999)), "years is.*999"),
        (
            dict(target=COLUMNS.replace('"AD"', '"demented"')),
            "no events for dementia.*'AD', 'alive'",
        ),
        (dict(target=COLUMNS.replace("4]", "36]")), "horizon 36 is beyond the follow-up"),
        (dict(target=COLUMNS.replace("[2,", "[0.1,")), "only 0 events come by the horizon 0.1"),
        (dict(target=COLUMNS.replace('"dead"', '"died"')), "'died', which nobody has"),
        (dict(change=lambda p: set_cells(p, years=-9, fate="AD")), "looks like a code"),
        (
            dict(change=lambda p: p.insert(0, "years", p.pop("years")[p["fate"] == "AD"])),
            "Everyone needs a time",
        ),
        (
            dict(change=lambda p: p.insert(0, "end", p["Age"] + p["years"]), baseline=["end"]),
            "end gives away the time",
        ),
        (dict(baseline=["years"]), "years is part of the target dementia"),
        (dict(target='time = "years"'), "needs `event`"),
        (dict(target='slope_of = "MMSE"'), r"Name them under \[conversion\]"),
    ],
)
def test_what_cannot_be_analysed_gets_a_plain_message(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read_cohort(read_study(timed_study(tmp_path, **settings)))


@pytest.mark.parametrize(
    "column", ["Age + years", "(fate == 'AD') * 1", "(Age + years)[fate == 'AD']"]
)
def test_the_follow_up_is_no_feature(tmp_path, column):
    study = timed_study(tmp_path)
    people, X = (pd.read_csv(tmp_path / f"{name}.csv", index_col="ID") for name in ("people", "X"))
    X.assign(later=eval(column, dict(people))).to_csv(tmp_path / "X.csv")
    with pytest.raises(InputError, match="'later' gives away"):
        read_cohort(read_study(study))


def test_an_unused_age_at_onset_does_not_put_the_blame_on_age(tmp_path):
    study = timed_study(tmp_path, lambda p: p.insert(0, "age_at_onset", p["Age"] + p["years"]))
    assert len(read_cohort(read_study(study)).table) == 120


def test_validation_refuses_another_unit(out, tmp_path):
    study = timed_study(tmp_path, seed=1, target=f'{COLUMNS}\nunit = "months"')
    with pytest.raises(InputError, match="in months, but the model's are in years"):
        validate(out / "models/dementia__all__X__none__gaussian_process.npz", study, tmp_path / "v")


def test_an_event_before_the_scan_is_left_out_and_counted(tmp_path):
    found = read_cohort(
        read_study(timed_study(tmp_path, lambda p: set_cells(p, years=-1, fate="AD")))
    )
    assert found.excluded[["id", "reason"]].values.tolist() == [["P7", f"no dementia: {ALREADY}"]]
    assert any(note.startswith("1 of 120 rows had the event") for note in found.notes)


@pytest.mark.parametrize(
    ("history", "death", "expected"),
    [
        ({0: "MCI", 12: "MCI", 24: "dementia"}, np.nan, (24, 1)),
        ({0: "MCI", 12: "dementia", 36: "MCI"}, np.nan, (36, 0)),
        ({-6: "CN", -1: "MCI", 11: "MCI"}, 20, (20, 2)),
        ({0: "MCI", 12: "dementia"}, 20, (12, 1)),
        ({0: "MCI"}, 5, (5, 2)),
        ({0: "MCI", 12: "MCI"}, 120, (12, 0)),
        ({0: "MCI"}, np.nan, "no follow-up after the scan"),
        ({0: "MCI", 2: "dementia"}, np.nan, ALREADY),
        ({0: "CN", 12: "dementia"}, np.nan, "not MCI at the scan"),
        ({-30: "MCI", 12: "dementia"}, np.nan, "no diagnosis at the time of the scan"),
    ],
)
def test_time_from_mci_to_dementia(history, death, expected):
    months, diagnosis = np.array(list(history), float), np.array(list(history.values()))
    found = time_to_stage(months, diagnosis, ["MCI"], "dementia", death)
    assert (found.why_not or found[:2]) == expected


def test_decline_counts_from_the_scan():
    months, scores = np.array([-12.0, 0, 12, 26]), np.array([10, 29, 27, 29 - 26 / 6])
    assert yearly_slope(months, scores, 6).value == pytest.approx(-2)
    assert yearly_slope(months[:2], scores[:2], 6).why_not
    assert later_value(months, scores, 24, 6).value == scores[3]
    assert later_value(months, scores, 4, 6).why_not


def test_one_long_table_gives_each_persons_baseline_row(tmp_path):
    people, X = cohort(40)
    pace = pd.Series(np.random.default_rng(0).uniform(0, 2, 40), people.index)
    visits = pd.concat(
        people.assign(
            year=year,
            Memory=people["Memory"] - pace * year,
            DX=np.where(pace * year > 2, "MCI", "CN"),
        )
        for year in (3, 0, 1, 2)
    )
    study = write_study(
        tmp_path, visits, X, targets=["decline", "later", "onset"], participants='person = "ID"'
    )
    text = (
        study.read_text()
        .replace('id = "ID"', 'id = ["ID", "year"]')
        .replace('"X.csv"', '"X.csv"\non = "ID"')
    )
    study.write_text(
        f'{text}[conversion]\nvisits = "people.csv"\nyears = "year"\ndiagnosis = "DX"\n'
        '[targets.decline]\nslope_of = "Memory"\n[targets.later]\nvalue_of = "Memory"\nat = 24\n'
        '[targets.onset]\nstart = "normal"\nend = "MCI"\n'
    )
    found = read_cohort(read_study(study))
    table = found.table.set_index("ID").loc[people.index]
    assert set(table["year"]) == {"0"} and not found.baseline_targets
    np.testing.assert_allclose(table["decline"], -pace)
    np.testing.assert_allclose(table["later"], people["Memory"] - 2 * pace)
    assert list(table["onset"]) == list(np.where(pace > 1, 24, 36))
    assert found.follow_ups["onset"].horizons == (24,)
