"""One fault at a time in a clean synthetic study, and clean studies that must pass."""

import re

import numpy as np
import pandas as pd
import pytest

from cogvox.errors import InputError
from cogvox.storage.cohort.leaks import leaks
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from simulations import dirty_tables
from simulations.dirty_tables import clean_study, cost, r_of, with_fault, write_study
from tests.storage.lab import reasons

CAUSES = {
    "wild cell": "never refused",
    "code in a feature": r"roi\d+ is -?\d+ for 'P.*missing = ",
    "code in the target": r"Memory is -?\d+ for 'P.*missing = ",
    "failed row": "never refused",
    "repeated people": "repeat visits",
}


@pytest.fixture
def read(tmp_path):
    return lambda *tables, **text: read_cohort(read_study(write_study(tmp_path, *tables, **text)))


@pytest.fixture
def refusal(read):
    def refusal(*tables, **text):
        with pytest.raises(InputError) as caught:
            read(*tables, **text)
        return str(caught.value)

    return refusal


def advice(message, key):
    return re.search(rf"{key} = (\{{.*?\}}|\[.*?\]|\".*?\"|'.*?')", message)[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_fault_is_refused_with_its_cause_or_does_no_harm(tmp_path, seed):
    clean = clean_study(seed)
    before = r_of(write_study(tmp_path, *clean))
    for fault, cause in CAUSES.items():
        try:
            after = r_of(write_study(tmp_path, *with_fault(fault, *clean, seed)))
        except InputError as error:
            assert re.search(cause, str(error))
        else:
            assert abs(after - before) < 0.05 and fault != "repeated people"


@pytest.mark.parametrize("markers", dirty_tables.MARKERS)
def test_clean_markers_raise_no_alarm(tmp_path, markers):
    shapes = enumerate([(60, 20), (150, 3), (150, 20)])
    files = (write_study(tmp_path, *clean_study(seed, markers, *shape)) for seed, shape in shapes)
    found = pd.DataFrame(cost(read_study(file)) for file in files).mean()
    assert found["refused"] == found["failed rows"] == 0
    assert found["change in Q²"] > -0.01


@pytest.mark.parametrize("name", dirty_tables.REAL)
def test_real_tables_raise_no_alarm(real_data, name):
    cohort = read_cohort(dirty_tables.real_study(name, real_data))
    assert not cohort.excluded["reason"].str.contains("failed").any()
    assert not any("are alike" in note for note in cohort.notes)


def test_a_wild_cell_is_named_and_left_for_the_folds_to_judge(read):
    people, features = clean_study(0)
    features.loc["P007", "roi3"] = 2688
    cohort = read(people, features)
    assert cohort.far_cells.to_numpy().tolist() == [["regions", "P007", "roi3", 2688, "missing"]]
    assert "roi3 of 'P007' is 2688" in cohort.notes[0]
    assert cohort.tables["regions"].loc["P007", "roi3"] == 2688
    for where in ("participants", "table"):
        assert read(people, features, **{where: "real = { ROI3 = 2688 }"}).far_cells.empty


@pytest.mark.parametrize("markers", ["normal", "log-normal"])
@pytest.mark.parametrize("value", [0, -9])
def test_failed_rows_are_left_out_even_if_there_are_many(read, markers, value):
    people, features = clean_study(0, markers)
    features.iloc[:20] = value
    why = f"failed measures in regions: 20 of 20 values are {value}"
    assert reasons(read(people, features)) == dict.fromkeys(people.index[:20], why)


def test_a_row_in_other_units_is_left_out(read):
    people, features = clean_study(0)
    features.iloc[4] *= 1000
    assert list(reasons(read(people, features))) == ["P004"]


def test_a_table_that_has_mostly_or_wholly_failed_is_refused(read, refusal):
    people, features = clean_study(0)
    assert "every row has the same values" in refusal(people, features * 0)
    features.iloc[:90] = 0
    message = refusal(people, features)
    assert len(read(people, features, table=advice(message, "missing")).table) == 60
    vouched = f"person = 'ID'\n{advice(message, 'real')}"
    assert len(read(people, features, participants=vouched).table) == 150


@pytest.mark.parametrize(
    ("values", "odd"),
    [
        (np.geomspace(33, 300, 150).round(), [999] * 9),
        (np.geomspace(33, 300, 150).round(), [-9]),
        (np.geomspace(33, 300, 150).round(), [2040]),
        (np.resize(np.arange(35.0, 60), 150), [555] * 12),
        (np.resize(np.arange(35.0, 60), 150), [-9, -8, 470]),
        (np.resize(np.arange(63.0, 90), 150), [99]),
        (np.resize(np.arange(63.0, 90), 150), [999]),
        (np.resize(np.arange(63.0, 90), 150), [96, 99]),
        (np.resize(np.arange(63.0, 90), 150), [98] * 3),
        (np.resize(np.arange(0.0, 71), 150), [96]),
        (np.resize([0.0, 1], 150), [9] * 20),
        (np.resize([0.0, 1], 150), [-1] * 5),
        (np.resize([0.0, 1], 150), [11]),
    ],
)
def test_a_code_or_slip_in_a_target_is_refused_with_lines_that_work(read, refusal, values, odd):
    people, features = clean_study(0, columns=2)
    people["Memory"] = np.r_[odd, values[len(odd) :]]
    message = refusal(people, features)
    assert "'P000'" in message
    cohort = read(people, features, participants=advice(message, "missing"))
    assert list(cohort.table.index) == list(people.index[len(odd) :])
    assert bool(cohort.classes) == (values.max() == 1)
    assert len(read(people, features, participants=advice(message, "real")).table) == 150


@pytest.mark.parametrize("use", ['baseline = ["ICV"]', '[corrections.size]\nconfounds = ["ICV"]'])
def test_a_covariate_is_checked_too_even_from_a_join(tmp_path, read, refusal, use):
    people, features = clean_study(0, columns=2)
    sizes = np.r_[14500, np.random.default_rng(0).normal(1450, 120, 149).round()]
    pd.DataFrame({"ICV": sizes}, people.index).to_csv(tmp_path / "sizes.csv")
    join = '[[participants.join]]\ntable = "sizes.csv"\n'
    message = refusal(people, features, participants=join, analysis=use)
    assert "ICV is 14500 for 'P000'" in message
    cohort = read(people, features, participants=join + advice(message, "real"), analysis=use)
    assert cohort.table["ICV"].iloc[0] == 14500


def test_what_looks_like_a_code_among_its_neighbours_is_a_value(read):
    people, features = clean_study(0, columns=2)
    people["Memory"] = np.resize(np.arange(-9, 12), 150)
    features["percentile"] = np.resize(np.arange(99, 40, -2), 150)
    features["correct"] = np.resize([50, 63, 75, 88, 75], 150)
    features["effect"] = np.resize([-1, 0, 1, 1], 150)
    assert len(read(people, features).table) == 150


@pytest.mark.parametrize(("youngest", "oldest", "age"), [(63, 89, 96), (55, 80, 88), (84, 104, 77)])
def test_one_age_a_little_beyond_the_others_is_no_code(read, youngest, oldest, age):
    people, features = clean_study(0, columns=2)
    people["Age"] = np.r_[age, np.resize(np.arange(youngest, oldest + 1), 149)]
    assert read(people, features, participants='age = "Age"').table["Age"].iloc[0] == age


def test_a_code_in_many_columns_is_one_problem(read, refusal):
    people, features = clean_study(0)
    features = features.mask(np.random.default_rng(0).random(features.shape) < 0.05, -9)
    message = refusal(people, features)
    assert "20 columns" in message
    assert (
        read(people, features, table=advice(message, "missing")).tables["regions"].min().min() > 0
    )


def rescanned(name, *, noise=0.05, count=40):
    """Two rows for each person, whose IDs are `name(person, visit)`."""
    people, features = clean_study(0, rows=count)
    ids = pd.Index([name(person, visit) for visit in (0, 1) for person in range(count)], name="ID")
    again = features + np.random.default_rng(1).normal(0, noise, features.shape).round(3)
    return pd.concat([people] * 2).set_axis(ids), pd.concat([features, again]).set_axis(ids)


@pytest.mark.parametrize(
    "name",
    [
        lambda person, visit: f"sub-{person:03}_ses-{('pre', 'post')[visit]}",
        lambda person, visit: f"A_{person}_{visit + 1}",
        lambda person, visit: f"S{person}{'ab'[visit]}",
        lambda person, visit: f"S{person}/{'ab'[visit]}",
        lambda person, visit: f"002_S_{person:04}_201{visit}-03-{person % 28 + 1:02}",
        lambda person, visit: f"{('pre', 'post')[visit]}_{person}",
    ],
)
def test_repeat_scans_are_found_by_their_ids_whatever_the_ending(read, refusal, name):
    pattern = advice(refusal(*rescanned(name)), "person_pattern")
    cohort = read(*rescanned(name), participants=f"person = 'Person'\n{pattern}")
    assert list(cohort.table["Person"].value_counts()) == [2] * 40


def test_repeat_scans_are_found_by_any_column_or_by_none(read, refusal):
    numbers = np.random.default_rng(0).permutation(9000)
    people, features = rescanned(lambda person, visit: f"I{numbers[2 * person + visit]}")
    assert "pairs of rows are far more alike" in refusal(people, features)
    people["NACCID"] = np.resize(numbers[-40:], 80)
    for columns in (2, 20):
        message = refusal(people, features.iloc[:, :columns])
        assert advice(message, "person") == 'person = "NACCID"'
    assert len(read(people, features, participants=advice(message, "family")).table) == 80


def test_small_sites_are_only_suspected(read):
    people, features = clean_study(0, "20 sites", rows=120, columns=60)
    people["Centre"] = np.arange(120) // 6
    (note,) = read(people, features).notes
    assert 'site = "Centre"' in note
    assert not read(people, features, participants='site = "Centre"').notes


def test_people_of_one_age_are_no_repeats(read):
    people, features = clean_study(0)
    people["Years"] = np.random.default_rng(1).integers(20, 90, 150)
    assert not read(people, features.add(people["Years"] / 20, axis=0)).notes


def test_a_near_copy_of_the_target_must_be_listed(read, refusal):
    people, features = clean_study(0)
    features["scaled"] = (10 - (people["Memory"] - 45) / 3).round()
    message = refusal(people, features, table='columns = ["*"]')
    assert "scaled" not in read(people, features, table=advice(message, "drop")).tables["regions"]
    assert (
        "scaled" in read(people, features, table='columns = ["roi*", "scaled"]').tables["regions"]
    )


def test_adas11_under_adnis_name_gives_adas13_away():
    noise = np.random.default_rng(0).uniform(0, 40, (30, 3))
    features = pd.DataFrame(noise[:, :2], columns=["TOTSCORE", "volume"])
    [problem] = leaks("cog", features, pd.Series(noise[:, 2], name="TOTAL13"))
    assert "'TOTSCORE': the target TOTAL13" in problem


@pytest.mark.parametrize("factor", [1000, 10, 0.001])
def test_many_rows_in_other_units_do_not_vouch_for_each_other(read, refusal, factor):
    people, features = clean_study(0)
    features.iloc[:12] *= factor
    assert set(read(people, features).left_out["id"]) == set(features.index[:12])
    features.iloc[12:50] *= factor
    assert "If their units differ" in refusal(people, features)


def test_a_wild_cell_does_not_hide_a_near_copy(refusal):
    people, features = (table[:100].copy() for table in clean_study(0))
    features["copy"] = 100 + 2 * people["Memory"] + np.random.default_rng(0).normal(0, 0.5, 100)
    features.loc[people["Memory"].idxmin(), "copy"] *= 100
    assert "as a rescaled copy would" in refusal(people, features)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1] * 12 + [9], '"Sex" = [9]'),
        (["F", "M"] * 12 + ["-9"], '"Sex" = [-9]'),
        (["F", "M", "1", "2"], "coded in two ways"),
        ([0, 1, 1, 2], "coded in two ways"),
    ],
)
def test_a_code_among_labels_is_no_group(refusal, values, expected):
    people, features = clean_study(0)
    people["Sex"] = np.resize(values, len(people))
    assert expected in refusal(people, features, participants='sex = "Sex"')


def test_one_slip_does_not_turn_two_classes_into_a_score(read, refusal):
    people, features = clean_study(0)
    people["Memory"] = np.r_[2, np.arange(len(people) - 1) % 2]
    message = refusal(people, features)
    assert read(people, features, participants=advice(message, "missing")).classes
    assert not read(people, features, participants=advice(message, "real")).classes
