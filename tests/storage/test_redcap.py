"""Synthetic tables in the layout of REDCap's exports."""

import pandas as pd
import pytest

from tests.storage.lab import cohort, measures, people

EVENT = "redcap_event_name"
ROLES = 'age = "Age"\nsex = "Sex"\n'
BY_EVENT = {"ids": f'["ID", "{EVENT}"]', "participants": f'person = "ID"\n{ROLES}'}


def export():
    """Demographics are entered on enrolment, and the score at both later events."""
    table = people()
    events = {
        "enrolment_arm_1": table[["ID", "Age", "Sex"]],
        "mri_arm_1": table[["ID", "MMSE"]],
        "year_1_arm_1": table[["ID"]].assign(MMSE=table["MMSE"] - 1)[:20],
    }
    rows = pd.concat(part.assign(**{EVENT: name}) for name, part in events.items())
    return rows[["ID", EVENT, "Age", "Sex", "MMSE"]].reset_index(drop=True)


def scans():
    rows = export()[24:]
    return measures(rows["ID"]).assign(**{EVENT: list(rows[EVENT])}, mri_complete=[1, 2] * 22)


def test_what_is_entered_once_holds_at_every_event(tmp_path):
    read = cohort(tmp_path, export(), measures=scans(), **BY_EVENT)
    assert list(read.table.loc["S03_year_1_arm_1", ["Age", "Sex"]]) == list(
        people().loc[3, ["Age", "Sex"]]
    )
    assert len(read.table) == 44 and list(read.tables["set"]) == ["left", "right"]


def test_a_score_is_not_copied_to_other_visits(tmp_path):
    table = export()
    table.loc[48:, "MMSE"] = None
    read = cohort(tmp_path, table, measures=scans(), **BY_EVENT)
    assert set(read.table[EVENT]) == {"mri_arm_1"}


def test_one_event_takes_its_own_scores_and_scans(tmp_path):
    table = export()
    table.loc[48, "MMSE"] = None
    chosen = f'{ROLES}where = {{ {EVENT} = "year_1_arm_1" }}'
    read = cohort(tmp_path, table, participants=chosen, measures=scans())
    assert list(read.table["MMSE"]) == list(people()["MMSE"][1:20] - 1)
    assert list(read.tables["set"]["left"]) == list(scans()["left"][25:])
    assert list(read.table["Age"]) == list(people()["Age"][1:20])


@pytest.mark.parametrize("rows", [slice(24), slice(None)])
def test_demographics_from_another_export(tmp_path, rows):
    join = BY_EVENT["participants"] + '[[participants.join]]\ntable = "intake.csv"'
    files = {"measures": scans(), "intake": export()[rows].drop(columns="MMSE")}
    table = export().drop(columns=["Age", "Sex"])
    read = cohort(tmp_path, table, ids=BY_EVENT["ids"], participants=join, **files)
    assert read.table.loc["S03_year_1_arm_1", "Age"] == people().loc[3, "Age"]


def test_a_repeating_form_adds_no_rows(tmp_path):
    drugs = {"ID": "S00", EVENT: "mri_arm_1", "redcap_repeat_instance": [1, 2], "drug": ["a", "b"]}
    read = cohort(
        tmp_path, pd.concat([export(), pd.DataFrame(drugs)]), measures=scans(), **BY_EVENT
    )
    assert len(read.table) == 44 and any("'drug'" in note for note in read.notes)
