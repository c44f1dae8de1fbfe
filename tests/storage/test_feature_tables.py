import numpy as np
import pytest

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from tests.storage.lab import cohort, measures, people, reasons, refusal

ROLES = 'age = "Age"\nsex = "Sex"\ndiagnosis = "DX"\nsite = "Site"'
DESIGN = 'fold_column = "Fold"\nbaseline = ["APOE"]\n[corrections.c]\nconfounds = ["Motion"]'


def one_sheet():
    codes = {
        "Sex": [1, 2],
        "DX": [0, 1, 2],
        "Site": [1, 2, 3, 4],
        "Fold": [1, 1, 2],
        "APOE": [0, 1],
    }
    sheet = people().assign(**{name: np.resize(values, 24) for name, values in codes.items()})
    return sheet.merge(measures(sheet["ID"], ["left", "right", "Motion"]))


def test_a_column_with_another_role_is_no_feature_unless_listed(tmp_path):
    study = {"participants": ROLES, "more": DESIGN}
    read = cohort(tmp_path, one_sheet(), features='table = "people.csv"', **study)
    assert list(read.tables["set"]) == ["left", "right"]
    assert any("8 columns are left out of the features (another role" in n for n in read.notes)
    listed = 'table = "people.csv"\ncolumns = ["Age", "left"]'
    assert list(cohort(tmp_path, one_sheet(), features=listed, **study).tables["set"]) == [
        "Age",
        "left",
    ]


def test_a_listed_target_is_still_refused(tmp_path):
    listed = 'table = "people.csv"\ncolumns = ["MMSE", "left"]'
    assert "circular" in refusal(tmp_path, one_sheet(), features=listed)


def test_every_column_that_is_left_out_is_named(tmp_path):
    features = measures(people()["ID"], ["Amyloid"]).assign(scan_id=range(70, 94), empty=None)
    read = cohort(tmp_path, measures=features)
    assert list(read.tables["set"]) == ["Amyloid"]
    assert "'scan_id'" in " ".join(read.notes) and "'empty'" in " ".join(read.notes)


@pytest.mark.parametrize("cell", ["2.5x", "1_0", "inf", "1,2,3"])
def test_text_among_many_columns_of_numbers_is_refused(tmp_path, cell):
    features = measures(people()["ID"], [f"m{n}" for n in range(450)])
    features.loc[3, "m300"] = cell
    assert f"'m300' holds '{cell}' (id S03)" in refusal(tmp_path, measures=features)


def test_many_columns_with_gaps_bounds_and_codes(tmp_path):
    features = measures(people()["ID"], [*(f"m{n}" for n in range(450)), "MoCA"])
    expected = features.set_index("ID").astype(float)
    cells = {"m1": "NA", "m250": "-", "m251": "-7.0", "m449": ">3", "MoCA": 88}
    features.loc[3, list(cells)] = list(cells.values())
    expected.loc["S03", list(cells)] = [np.nan, np.nan, np.nan, 3, np.nan]
    read = cohort(tmp_path, features='table = "measures.csv"\nmissing = -7', measures=features)
    np.testing.assert_array_equal(read.tables["set"], expected.sort_index(axis=1))


def test_signs_beyond_ascii_in_the_study_file(tmp_path):
    table = people().assign(Aβ=np.resize(["Aβ−", "Aβ+"], 24))
    table.loc[0, "MMSE"] = -9
    settings = 'where = { "Aβ" = "Aβ−", Age = "≥ 70" }\nmissing = [−9]'
    read = cohort(tmp_path, table, participants=settings)
    kept = (table["Aβ"] == "Aβ−") & (table["Age"] >= 70) & (table["MMSE"] > 0)
    assert list(read.table.index) == list(table.loc[kept, "ID"])


def stacked(folder, first, second, features='"measures.csv"'):
    measures(people()["ID"]).to_csv(folder / "measures.csv", index=False)
    first.to_csv(folder / "site1.csv", index=False)
    second.to_csv(folder / "site2.csv", index=False, sep=";")
    (folder / "study.toml").write_text(
        'participants = { table = ["site1.csv", "site2.csv"], id = "ID", missing = { Age = 0 } }\n'
        f'features.set.table = {features}\nanalysis.targets = "MMSE"'
    )
    return read_cohort(read_study(folder / "study.toml"))


def test_stacked_tables_pair_their_columns_by_name(tmp_path):
    table = people()
    second = table[12:].drop(columns="Age").rename(columns=str.lower).iloc[:, ::-1]
    second.loc[23, "id"] = None
    read = stacked(tmp_path, table[:12], second)
    assert list(read.table["MMSE"]) == list(table["MMSE"][:23])
    assert reasons(read)["row 13 of site2.csv"] == "no ID"
    assert any("site2.csv has no column 'Age'" in note for note in read.notes)


def test_an_id_in_two_stacked_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"several rows for 'S11'.*two files"):
        stacked(tmp_path, people()[:12], people()[11:])


def test_feature_tables_of_different_people_are_stacked(tmp_path):
    sheet = people()[["ID", "MMSE", "Age"]].merge(measures(people()["ID"]))
    read = stacked(tmp_path, sheet[12:], sheet[:12], '["site1.csv", "site2.csv"]')
    assert list(read.tables["set"]["left"]) == list(sheet["left"]) and read.excluded.empty
