"""Codes that mean different things in the files of a stack, and a score of another event."""

import pandas as pd
import pytest

from cogvox.storage.cohort.participants import read_participants
from cogvox.storage.input_log import InputLog
from cogvox.study.inputs import Participants

RECODE = "Recode one file, so that a code means the same in all."


def problems(*files):
    log = InputLog()
    read_participants(Participants(table=tuple(map(str, files)), id="ID"), log, expect=["DX"])
    return log.problems


@pytest.mark.parametrize(("labels", "count"), [({0: "CN", 1: "AD"}, 1), ({0: "ad", 1: "cn"}, 0)])
def test_value_labels_must_agree(tmp_path, labels, count):
    for name, own in (("a", {0: "AD", 1: "CN"}), ("b", labels)):
        table = pd.DataFrame({"ID": [f"{name}1", f"{name}2"], "DX": [0, 1]})
        table.to_stata(tmp_path / f"{name}.dta", write_index=False, value_labels={"DX": own})
    found = problems(tmp_path / "a.dta", tmp_path / "b.dta")
    assert found == ["In DX, 'CN' is 1 in a.dta but 0 in b.dta. " + RECODE] * count


def test_zero_and_one_do_not_stack_on_one_and_two(tmp_path):
    (tmp_path / "a.csv").write_text("ID,DX\na1,0\na2,1\n")
    (tmp_path / "b.csv").write_text("ID,DX\nb1,1\nb2,2\n")
    [problem] = problems(tmp_path / "a.csv", tmp_path / "b.csv")
    assert problem.startswith("DX is 0 or 1 in a.csv, but 1 or 2 in b.csv")


def test_a_score_from_a_later_redcap_event_is_not_taken_for_the_baselines(tmp_path):
    rows = "1,baseline_arm_1,50\n1,year_2_arm_1,\n2,baseline_arm_1,\n2,year_2_arm_1,30\n"
    (tmp_path / "p.csv").write_text(f"record_id,redcap_event_name,Memory\n{rows}")
    where = {"redcap_event_name": "baseline_arm_1"}
    people = Participants(table=str(tmp_path / "p.csv"), id="record_id", where=where)
    table = read_participants(people, InputLog(), targets=["Memory"])
    assert table["Memory"].fillna("").tolist() == ["50", ""]
