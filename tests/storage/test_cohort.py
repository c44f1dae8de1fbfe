import re

import numpy as np
import pandas as pd
import pytest

from cogvox.storage.cohort.participants import read_participants, with_covariates
from cogvox.storage.features.kind import Participation
from cogvox.storage.features.sets import read_feature_sets
from cogvox.storage.input_log import InputLog
from cogvox.storage.study.file import read_study
from tests.storage.lab import cohort, measures, people, reasons, refusal

ROLES = 'age = "Age"\nsex = "Sex"\ndiagnosis = "DX"\ncontrols = "cn"'


def test_the_order_of_rows_and_columns_never_matters(tmp_path):
    table, features = people(), measures(people()["ID"])
    table.loc[:5, "DX"] = table.loc[:5, "DX"].str.lower()
    first = cohort(tmp_path, table, participants=ROLES, measures=features[2:])
    shuffled = features[2:].sample(frac=1, random_state=1).iloc[:, ::-1]
    second = cohort(tmp_path, table[::-1], participants=ROLES, measures=shuffled)
    pd.testing.assert_frame_equal(first.table, second.table)
    pd.testing.assert_frame_equal(first.tables["set"], second.tables["set"])
    pd.testing.assert_frame_equal(first.excluded, second.excluded)
    assert first.tables["set"].loc["S07", "left"] == features.loc[7, "left"]
    assert set(first.table["DX"]) == {"CN", "MCI", "AD"}


def test_columns_are_spelled_as_the_study_spells_them(tmp_path):
    read = cohort(tmp_path, people().rename(columns=str.lower), participants=ROLES)
    assert list(read.table) == ["MMSE", "Age", "Sex", "DX"]
    assert "Use one spelling" in refusal(tmp_path, participants='age = "age"', targets='"Age"')


def test_all_problems_come_at_once(tmp_path):
    table = people()
    table.loc[3, "Age"], table.loc[5, "ID"] = "old", "s04"
    message = refusal(
        tmp_path,
        table,
        participants=ROLES + '\nsite = "Centre"',
        features='images = "gm/{id}.nii"',
        more='subsets = { ill = ["MIC"] }\npositive = "yes"\npermute_within = "Batch"',
    )
    for part in ("7 problems", "'old' (id S03)", "'Centre'", "No file matches", "'MIC'", "'s04'"):
        assert part in message


def test_scores_out_of_range_are_never_values(tmp_path):
    table = people()
    table.loc[:2, "MMSE"] = [999, -4, "n/a"]
    read = cohort(tmp_path, table)
    assert len(read.table) == 21
    assert reasons(read) == {
        "S00": "MMSE is 999, outside its range of 0 to 30",
        "S01": "MMSE is -4, outside its range of 0 to 30",
        "S02": "no MMSE",
    }


def test_a_row_that_lacks_one_target_stays_for_the_other(tmp_path):
    table = people()
    table.loc[0, "MMSE"], table.loc[1, "Age"] = 31, 999
    read = cohort(tmp_path, table, participants=ROLES, targets='"MMSE", "Age"')
    assert len(read.table) == 24
    assert np.isnan(read.table.loc["S00", "MMSE"]) and np.isnan(read.table.loc["S01", "Age"])
    assert read.excluded[["id", "target"]].to_numpy().tolist() == [["S00", "MMSE"], ["S01", "Age"]]


def test_another_scale_under_a_known_name_is_refused(tmp_path):
    assert "z-score" in refusal(tmp_path, people().assign(MMSE=np.linspace(-2, 2, 24)))


def test_a_constant_target_is_refused_by_name(tmp_path):
    assert "MMSE is 30 for everyone" in refusal(tmp_path, people().assign(MMSE=30))


def test_missing_covariates_and_features_stay_missing(tmp_path):
    table, features = people(), measures(people()["ID"])
    table.loc[0, ["Age", "Sex"]] = [-9, "n/a"]
    features.loc[1, "left"], features.loc[2, ["left", "right"]] = 99, None
    settings = 'table = "measures.csv"\nmissing = { left = 99 }'
    read = cohort(tmp_path, table, participants=ROLES, features=settings, measures=features)
    assert read.table.loc["S00", ["Age", "Sex"]].isna().all()
    assert read.tables["set"].isna().sum().to_dict() == {"left": 1, "right": 0}
    assert reasons(read) == {"S02": "no values in measures.csv"}


@pytest.mark.parametrize(
    ("values", "setting", "classes"),
    [
        (["0", "1.0", "0.0", "1"], "", ("0", "1")),
        (["10", "2"], "", ("2", "10")),
        (["stable", "progressive"], "", ("stable", "progressive")),
        (["AD", "CN"], "", ("CN", "AD")),
        (["AD", "MCI"], "", ("MCI", "AD")),
        (["b", "A"], "", ("A", "b")),
        (["AD", "CN"], 'positive = "cn"', ("AD", "CN")),
        (["0.0", "1.0"], "positive = 0", ("1", "0")),
    ],
)
def test_two_values_are_coded_0_and_1(tmp_path, values, setting, classes):
    read = cohort(tmp_path, people().assign(Y=np.resize(values, 24)), targets='"Y"', more=setting)
    assert read.classes == {"Y": classes}
    assert read.table["Y"].sum() == 12
    assert read.table["Y"].iloc[0] == (values[0].removesuffix(".0") == classes[1])
    assert any("positive class" in note for note in read.notes) == (not setting)


def test_a_diagnosis_can_be_the_target(tmp_path):
    assert len(cohort(tmp_path, targets='"DX"').classes["DX"]) == 3
    read = cohort(tmp_path, participants=ROLES + '\nwhere = { DX = ["CN", "ad"] }', targets='"DX"')
    assert list(read.table["DX"][:2]) == [0, 1]
    assert list(read.labels("DX")[:2]) == ["cn", "ad"]


def test_where_gives_counts_by_column_but_nothing_beside_an_id(tmp_path):
    read = cohort(tmp_path, participants='where = { Sex = "F", DX = "!= AD" }')
    assert set(read.excluded["reason"]) == {"does not meet `where`"}
    counts = re.search(r"(\d+) by DX, (\d+) by Sex", " ".join(read.notes)).groups()
    assert sum(map(int, counts)) == len(read.left_out)


def test_where_takes_labels_and_comparisons(tmp_path):
    table = people()
    read = cohort(tmp_path, participants='where = { Age = [">= 70", "< 85"], DX = "!= AD" }')
    wanted = table[table["Age"].between(70, 84.99) & (table["DX"] != "AD")]
    assert list(read.table.index) == list(wanted["ID"])
    assert len(read.excluded) == 24 - len(wanted)
    assert "names 'Q'" in refusal(tmp_path, participants='where = { Sex = ["F", "Q"] }')


@pytest.mark.parametrize(
    ("participants", "more"),
    [
        ('person = "G"', ""),
        ('site = "G"', 'cv = "site"'),
        ("", 'fold_column = "G"'),
        ("", '[corrections.site]\nharmonise = "G"'),
    ],
)
def test_a_row_that_cannot_be_placed_is_excluded(tmp_path, participants, more):
    table = people().assign(G=[None, *np.resize(["1", "2", "3"], 23)])
    read = cohort(tmp_path, table, participants=participants, more=more)
    assert reasons(read) == {"S00": "no G"}
    assert set(read.table["G"]) == {"1", "2", "3"}


def test_confounds_are_numbers_or_labels(tmp_path):
    read = cohort(tmp_path, more='[corrections.both]\nconfounds = ["Age", "Sex"]')
    assert read.table["Age"].dtype == float
    assert set(read.table["Sex"]) == {"F", "M"}


def test_repeat_visits_need_a_person(tmp_path):
    named = people().assign(Subject=np.repeat(range(12), 2))
    assert 'person = "Subject"' in refusal(tmp_path, named)
    split = refusal(tmp_path, named, participants='person = "Subject"', more='fold_column = "Sex"')
    assert "trained on and tested" in split
    suffixed = people().assign(ID=[f"sub-{i // 2}_ses-{i % 2}" for i in range(24)])
    assert "person_pattern" in refusal(tmp_path, suffixed)
    read = cohort(tmp_path, suffixed, participants="person = 'P'\nperson_pattern = '(.*)_ses'")
    assert read.table["P"].nunique() == 12


def test_a_flag_or_a_site_in_the_id_is_no_repeat_visit(tmp_path):
    table = people().assign(ID=[f"site{i % 2}_m{i}" for i in range(24)], patient=[0, 1] * 12)
    assert len(cohort(tmp_path, table).table) == 24


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("MMSE_recall", lambda y, noise: noise),
        ("errors", lambda y, noise: np.log(31 - y)),
        ("copy", lambda y, noise: y.mask(y.index < 5)),
        ("rest", lambda y, noise: y - noise),
    ],
)
def test_a_target_among_the_features_is_refused(tmp_path, name, make):
    features = measures(people()["ID"])
    features[name] = make(people()["MMSE"].astype(float), features["left"].astype(float))
    message = refusal(tmp_path, measures=features)
    assert f"'{name}'" in message and "circular" in message
    dropped = f'table = "measures.csv"\ndrop = "{name}"'
    assert cohort(tmp_path, features=dropped, measures=features).tables["set"].shape == (24, 2)


def test_an_earlier_score_is_a_fair_feature(tmp_path):
    features = measures(people()["ID"]).assign(MMSE_bl=people()["MMSE"] + np.resize([0, 2, -1], 24))
    assert "MMSE_bl" in cohort(tmp_path, measures=features).tables["set"]


def test_one_scan_under_two_people_is_refused(tmp_path):
    features = measures(people()["ID"], [f"region{i}" for i in range(12)])
    features.iloc[9, 1:] = features.iloc[4, 1:]
    assert "'S04', 'S09' have the same values" in refusal(tmp_path, measures=features)


def test_hostile_text_stays_text(tmp_path):
    ids = ["=1+1", "<script>", "../../x", "a.*", "$(x)", "{id}", *people()["ID"][6:]]
    assert set(cohort(tmp_path, people().assign(ID=ids)).table.index) == set(ids)


def test_features_and_covariates_are_read_without_targets(tmp_path):
    cohort(tmp_path, participants=ROLES)
    people()[["ID", "Age"]][:1].to_csv(tmp_path / "people.csv", index=False)
    study, log = read_study(tmp_path / "study.toml"), InputLog()
    rows = read_participants(study.participants, log)
    data = read_feature_sets(study.features, Participation(rows, study.participants), log)
    assert data.tables["set"].shape == (1, 2)
    assert with_covariates(rows, study.participants, log)["Age"].dtype == float
    assert not log.problems


def test_word_lists_follow_the_rows(tmp_path):
    lists = pd.DataFrame({"id": ["s02", "S01", "S99"], "task": "f", "item": ["fig", "fog", "fun"]})
    read = cohort(tmp_path, features='fluency = "lists.csv"\nscores = "raw"', lists=lists)
    assert list(read.table.index) == ["S01", "S02"]
    assert ["fog" in repr(person) for person in read.word_lists["set"]] == [True, False]
    assert "word lists" in reasons(read)["S99"]


def test_an_impossible_score_is_no_feature_or_confound_either(tmp_path):
    adas = [99, *range(23)]
    read = cohort(
        tmp_path,
        people().assign(ADAS11=adas),
        more='[corrections.severity]\nconfounds = "ADAS11"',
        measures=measures(people()["ID"]).assign(ADAS13=adas),
    )
    assert np.isnan(read.table.loc["S00", "ADAS11"])
    assert np.isnan(read.tables["set"].loc["S00", "ADAS13"])


def test_a_mistake_is_named_once_and_stops_no_other_check(tmp_path):
    message = refusal(
        tmp_path,
        people().assign(MMSE="refused", Years=None),
        participants='person = "Who"\neducation = "Years"',
        more='[conversion]\nvisits = "people.csv"',
    )
    for part in ("3 problems", "no column 'Who'", "holds 'refused'", "'Years' has no value"):
        assert part in message


@pytest.mark.parametrize(
    ("participants", "more", "setting"),
    [
        ('diagnosis = "G"', "", "`diagnosis`"),
        ('site = "G"', "", "`site`"),
        ('sex = "G"', "", "`sex`"),
        ("", 'fold_column = "G"', "`fold_column`"),
        ("", 'permute_within = "G"', "`permute_within`"),
    ],
)
def test_groups_coded_as_numbers_are_no_score(tmp_path, participants, more, setting):
    table = people().assign(G=np.resize([0, 1, 2, 4], 24))
    read = cohort(tmp_path, table, participants=participants, more=more, targets='"G"')
    assert read.classes == {"G": ("0", "1", "2", "4")}
    assert any(f"declared as {setting}" in note for note in read.notes)
    undeclared = cohort(tmp_path, table, targets='"G"')
    assert not undeclared.classes and set(undeclared.table["G"]) == {0, 1, 2, 4}


def test_an_id_is_no_score(tmp_path):
    table = people().assign(ID=range(100, 124), P=np.repeat(range(12), 2))
    for target in ('"ID"', '"P"'):
        message = refusal(tmp_path, table, participants='person = "P"', targets=target)
        assert "identifies people or rows" in message


def test_the_historys_diagnosis_is_a_score_only_if_it_is_a_scale(tmp_path):
    def study(mci):
        table = people().assign(G=np.resize([0, mci, 3], 24), months=0)
        more = '[conversion]\nvisits = "people.csv"\nmonths = "months"\ndiagnosis = "G"\n'
        more += f"normal = 0\nmci = {mci}\ndementia = 3"
        return {"table": table, "targets": '"G"', "more": more}

    assert cohort(tmp_path, **study(2)).classes == {"G": ("0", "2", "3")}
    assert set(cohort(tmp_path, **study(0.5)).table["G"]) == {0, 0.5, 3}


def test_a_score_that_only_recodes_the_diagnosis_is_noted(tmp_path):
    table = people().assign(Code=np.resize([1, 2, 3], 24))
    (note,) = cohort(tmp_path, table, participants=ROLES, targets='"Code", "MMSE"').notes
    assert note.startswith("Code has one value for each group of DX")
