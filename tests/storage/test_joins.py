import pandas as pd
import pytest

from tests.storage.lab import cohort, measures, people, reasons, refusal

JOIN = '[[participants.join]]\ntable = "tests.csv"\n'


def test_ids_are_text_and_near_ones_are_only_suggested(tmp_path):
    table = people().assign(ID=[f"{i:03}" for i in range(24)])
    message = refusal(tmp_path, table, measures=measures(range(24)))
    assert "'000' looks like '0'" in message
    read = cohort(tmp_path, table, measures=measures(table["ID"].replace("007", "7")))
    assert reasons(read) == {
        "007": "no row in measures.csv (is it '7'?)",
        "7": "in measures.csv, but not a participant",
    }


def test_row_numbers_are_never_taken_for_ids(tmp_path):
    table = people().assign(ID=range(1, 25))
    features = measures(range(1, 25), id_column="n")
    assert "only counts the rows" in refusal(tmp_path, table, measures=features)


def test_a_repeated_id_is_refused_unless_the_rows_are_identical(tmp_path):
    features = measures([*people()["ID"], "s03"])
    assert "several rows for 's03' (rows 5, 26)" in refusal(tmp_path, measures=features)
    assert len(cohort(tmp_path, measures=features.iloc[[*range(24), 3]]).table) == 24


@pytest.mark.parametrize("form", ["{0}_T1.nii.gz", "/data/{0}/{0}_T1.nii", "sub-{0}"])
def test_ids_are_found_in_longer_text(tmp_path, form):
    ids = ["112", "12", *map(str, range(30, 52))]
    features = measures([form.format(id_) for id_ in ids], id_column="File")
    read = cohort(tmp_path, people().assign(ID=ids), measures=features[::-1])
    assert list(read.tables["set"].loc[ids, "left"]) == list(features["left"])


def test_an_id_that_could_stand_in_two_places_needs_a_pattern(tmp_path):
    table = people().assign(ID=range(24))
    features = measures([f"sub-{i}_run-1" for i in range(24)], id_column="File")
    assert "id_pattern" in refusal(tmp_path, table, measures=features)
    settings = "table = 'measures.csv'\nid_pattern = 'sub-(\\d+)'"
    read = cohort(tmp_path, table, features=settings, measures=features)
    assert read.tables["set"].loc["5", "left"] == features.loc[5, "left"]


def test_tables_join_by_person_and_visit(tmp_path):
    table = people().assign(ID=[f"P{i // 2}" for i in range(24)], Visit=[1, 2] * 12)
    tests = table[["ID", "Visit", "MMSE", "Age"]].rename(columns={"ID": "Who"})[::-1]
    read = cohort(
        tmp_path,
        table.drop(columns="MMSE"),
        ids='["ID", "Visit"]',
        participants=f'person = "ID"\n{JOIN}on = {{ ID = "Who", Visit = "Visit" }}',
        tests=tests,
        measures=measures(table["ID"]).assign(visit=[1.0, 2.0] * 12),
    )
    assert read.table.loc["P3_2", "MMSE"] == table.loc[7, "MMSE"]
    assert "tests.Age" in read.table
    assert read.tables["set"].shape == (24, 2)


def test_the_nearest_score_within_the_window_is_taken(tmp_path):
    scans = pd.DataFrame({"ID": list("ABCDE"), "Scanned": "2020-06-15"})
    tests = pd.DataFrame(
        [
            ("A", "20/06/2020", 21),
            ("A", "01/06/2020", 22),
            ("B", "25/06/2020", 23),
            ("B", "05/06/2020", 24),  # as near, and earlier
            ("C", "15/06/2020", None),  # another test was given that day
            ("C", "13/09/2020", 25),  # 90 days
            ("D", "14/09/2020", 26),  # 91 days
        ],
        columns=["ID", "Tested", "MMSE"],
    )
    settings = f'date = "Scanned"\n{JOIN}date = "Tested"'
    for rows in (tests, tests[::-1]):
        read = cohort(tmp_path, scans, participants=settings, tests=rows)
        assert read.table["MMSE"].to_dict() == {"A": 21, "B": 24, "C": 25}
    assert reasons(read) == {"D": "no MMSE", "E": "no MMSE"}
    assert "no row in tests.csv within 90 days: 'D', 'E'" in read.notes[0]


def test_several_files_make_one_feature_set(tmp_path):
    ids = people()["ID"]
    read = cohort(
        tmp_path,
        features='table = ["lh.csv", "rh.csv"]\ncolumns = ["cun*"]',
        lh=measures(ids, ["cuneus", "insula"]),
        rh=measures(ids[1:], ["cuneus", "insula"], seed=2),
    )
    assert list(read.tables["set"]) == ["cuneus", "cuneus (2)"]
    assert reasons(read) == {"S00": "no row in rh.csv"}
