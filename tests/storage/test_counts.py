"""Who is counted as left out, and what is only listed as unused."""

import pytest

from tests.storage.lab import cohort, measures, people, touch

WOMEN = 'where = { Sex = "F" }'


def unused(read):
    return list(read.excluded.query("target == 'unused'")["id"])


def test_files_of_nobody_are_listed_but_not_counted(tmp_path):
    touch(tmp_path, [*(f"gm/{id_}.nii" for id_ in people()["ID"][1:]), "gm/qc.csv", "gm/X1.nii"])
    read = cohort(tmp_path, features='images = "gm/{id}.*"')
    assert read.headcount == "23 rows are in the study, and 1 is left out"
    assert unused(read) == ["X1", "qc"]
    assert read.notes == ("Files or IDs that belong to no participant are unused (2): 'X1', 'qc'.",)


def test_ids_of_nobody_are_listed_but_not_counted(tmp_path):
    read = cohort(tmp_path, measures=measures([*people()["ID"], "X1"]))
    assert read.left_out.empty and unused(read) == ["X1"]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{DX}/{id}.nii", "{DX}/{ID}.nii"),
        ("{id}_*.nii", "{ID}_t1_gm.nii"),
        ("{Scanner}/{id}.nii", "prisma/{ID}.nii"),
    ],
)
def test_the_files_of_those_whom_where_removed_are_no_strays(tmp_path, pattern, name):
    touch(tmp_path, [name.format(**row) for row in people().to_dict("records")])
    read = cohort(
        tmp_path,
        participants=f'{WOMEN}\ndiagnosis = "dx"\n[[participants.join]]\ntable = "scanners.csv"',
        features=f'images = "{pattern}"',
        scanners=people()[["ID"]].assign(Scanner="prisma"),
    )
    assert list(read.excluded["id"]) == list(people()["ID"][1::2])


@pytest.mark.parametrize(
    ("ids", "setting"),
    [("{ID}_brain.nii", ""), ("P{Age}", 'on = { Code = "ID" }')],
)
def test_the_rows_of_those_whom_where_removed_are_no_strays(tmp_path, ids, setting):
    table = people().assign(Age=range(60, 84), Code=[f"P{age}" for age in range(60, 84)])
    theirs = [ids.format(**row) for row in table.to_dict("records")]
    read = cohort(
        tmp_path,
        table,
        participants=WOMEN,
        features=f'table = "measures.csv"\n{setting}',
        measures=measures([*theirs, "X1"]),
    )
    assert len(read.left_out) == 12 and unused(read) == ["X1"]


def test_other_visits_of_someone_who_stays_are_no_strays(tmp_path):
    table = people().assign(ID=[f"S{i // 2}" for i in range(24)], Visit=["bl", "m12"] * 12)
    touch(tmp_path, table["ID"] + "_" + table["Visit"] + ".nii")
    settings = {
        "participants": 'where = { Visit = "bl" }',
        "features": 'images = "{id}_{Visit}.nii"',
    }
    assert cohort(tmp_path, table, **settings).excluded.empty


def test_the_headcount_names_a_target_that_some_rows_lack(tmp_path):
    table = people().assign(MMSE=lambda t: t["MMSE"].mask(t.index < 5))
    assert cohort(tmp_path, table, targets='"MMSE", "Age"').headcount == (
        "24 rows are in the study, and 0 are left out of it; among the 24, MMSE is missing for 5"
    )
