"""Columns of any heading: words, tasks and visits."""

import openpyxl
import pytest

from cogvox.errors import InputError
from cogvox.storage.word_lists import read_word_lists
from tests.fluency.lists import counts, long_file, says, settings

TWO_LISTS = {"a animals": 4, "a animals_2": 3}


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("redcap_event_name", "baseline_arm_1", "month_6_arm_1"),
        ("redcap_event_name", "week_12_arm_1", "month_6_arm_1"),
        ("Visit name", "A", "B"),
        ("test_date", "20/12/2020", "13/01/2021"),
        ("Messung", "vorher", "nachher"),
        ("ronde", "1", "2"),
    ],
)
def test_two_visits_are_two_lists(read, heading, first, second):
    said = {f"a,{first}": "emu owl yak eel", f"a,{second}": "owl emu bee"}
    lists = read(long_file(f"id,{heading},item", said))
    assert counts(lists) == TWO_LISTS and not any(counts(lists, "repetitions").values())
    assert says(lists, "animals_2 from")
    wide = " / ".join(f"{start},{words}" for start, words in said.items())
    assert counts(read(f"id,{heading},animals / {wide}")) == TWO_LISTS


def test_dates_with_month_names_are_in_order(read):
    text = "id,date,animals / a,2 Mar 2021,emu; owl; bee / a,14 Nov 2020,emu; owl; yak; eel"
    assert counts(read(text)) == TWO_LISTS


def test_a_clock_does_not_cut_a_list(read):
    rows = enumerate(["emu", "owl", "yak", "eel"])
    text = " / ".join(f"a,2020-01-01 10:3{n // 2},{n},{word}" for n, word in rows)
    assert counts(read(f"id,datetime,order,item / {text}")) == {"a animals": 4}


def test_labels_may_be_spelt_loosely(read):
    text = "id,visit,task,item / 7.0,Pre,Animals.,emu / 7,pre,animals,owl"
    assert counts(read(text)) == {"7 animals": 2}


def test_numbered_columns_may_stand_in_any_order(read):
    words = read("word10,word2,word1,id / yak,owl,emu,a").people["a"].lists["animals"].words
    assert [word.key for word in words] == ["emu", "owl", "yak"]


def test_an_event_without_the_task_is_no_empty_list(read):
    text = "record_id,redcap_event_name,word1,word2 / a,consent,, / a,clinic,emu,owl"
    assert counts(read(text)) == {"a animals": 2}


def test_a_column_that_may_cut_lists_is_asked_about(read):
    text = long_file("id,part,item", {"a,1": "emu owl yak eel", "a,2": "bee fox rat"})
    with pytest.raises(InputError, match=r"column 'part' changes.*--visit-column.*--ignore-column"):
        read(text)
    assert counts(read(text, visit_columns="Part")) == TWO_LISTS
    assert counts(read(text, ignore_columns="part")) == {"a animals": 7}


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("bin", "1,1,2,2"),
        ("Zeit", "0-30,0-30,30-60,30-60"),
        ("validated", "1,1,1,0"),
        ("rt", "812,1200,950,3001"),
        ("trial", "1,2,3,4"),
        ("correct", "1,1,1,0"),
        ("notes", "slow,,tired,"),
    ],
)
def test_what_changes_within_a_list_does_not_cut_it(read, heading, cells):
    pairs = zip(cells.split(","), ["emu", "owl", "yak", "emu"], strict=True)
    lists = read(f"id,{heading},item / " + " / ".join(f"a,{cell},{word}" for cell, word in pairs))
    assert counts(lists) == {"a animals": 3}
    assert says(lists, f"not read (1): '{heading}'") or says(lists, f"read from {heading},")


def test_lists_side_by_side_are_not_joined_unasked(read):
    text = "id,animals_1,animals_2 / a,emu; owl; yak; eel,owl; emu; yak; bee"
    with pytest.raises(InputError, match="repeat each other's words"):
        read(text)
    assert counts(read(text, word_columns="animals_*")) == {"a animals": 5}


def test_a_column_of_tasks_is_told_by_its_cells(read):
    said = {"a,F,animals": "emu owl yak eel", "a,F,tools": "saw axe"}
    assert counts(read(long_file("id,sex,kind,item", said))) == {"a animals": 4, "a tools": 2}
    said = {"a,F,F": "fig fog", "a,F,S": "sun sit sea"}
    assert counts(read(long_file("id,sex,kind,item", said))) == {"a f": 2, "a s": 3}


def test_numbered_tasks_need_not_be_one_task(read):
    animals = {"a,1": "emu owl yak eel bee fox rat"}
    lists = read(long_file("id,task,item", animals | {"a,2": "sun sit sea"}))
    assert counts(lists) == {"a animals": 7, "a s": 3}
    with pytest.raises(InputError, match="row 9: no task is named"):
        read(long_file("id,task,item", animals | {"a,2": "saw axe drill"}))


def test_the_one_column_of_animals_is_found(read):
    assert counts(read(long_file("id,group,said", {"a,MCI": "emu owl"}))) == {"a animals": 2}


def test_settings_name_every_column(read):
    text = "Nr,Proband,Aufgabe,Wort / 2,anna,F,Fuß / 1,anna,F,Fisch / 1,anna,Obst,Apfel"
    named = {"id": "Proband", "task_column": "Aufgabe", "position_column": "Nr"}
    with pytest.raises(InputError, match="--word-column"):
        read(text, **named)
    with pytest.raises(InputError, match=r"no column 'Worte'.*Did you mean 'Wort'"):
        read(text, word_columns="Worte", **named)
    lists = read(text, word_columns="Wort", **named)
    assert counts(lists) == {"anna obst": 1, "anna f": 2}
    assert [word.key for word in lists.people["anna"].lists["f"].words] == ["fisch", "fuss"]


def test_a_pattern_names_the_columns_of_several_tasks(read):
    text = "id,vf_animals_1,vf_animals_2,vf_f_1,vf_f_total / a,emu,owl,fig,1"
    assert counts(read(text, word_columns="vf_*")) == {"a animals": 2, "a f": 1}


def test_whatever_is_left_out_is_counted(read):
    text = "Clinic A / id,animals,F,animals_late / a,emu (bird),fig,owl / # checked / b,NA,NA,"
    lists = read(text, tasks="animals")
    for part in (
        "columns not read (1): 'animals_late'",
        "comments or totals (2): 1, 4",
        "no value (2): 'NA'",
        "not asked for (1): 'f'",
        "fillers (1): '(bird)'",
        "no list to score (1): 'b'",
    ):
        assert says(lists, part), part


def test_unread_sheets_are_counted(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Typed from the forms"])
    sheet = book.create_sheet("Lists")
    for row in (["Proband", "Wort"], ["a", "fig"], ["a", "fog"]):
        sheet.append(row)
    book.save(tmp_path / "lists.xlsx")
    named = settings(id="Proband", word_columns="Wort", scores="raw")
    lists = read_word_lists(named.model_copy(update={"fluency": str(tmp_path / "lists.xlsx")}))
    assert counts(lists) == {"a f": 2} and says(lists, "show no lists (1): 'Sheet'")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2 years|18 months|bl|3 wks", "bl|3 wks|18 months|2 years"),
        ("year_1_arm_1|visit_9_month_6|day 1|day -7", "day -7|day 1|visit_9_month_6|year_1_arm_1"),
        ("1 year 6 months|1.25 years|m06", "m06|1.25 years|1 year 6 months"),
        ("ward|discharge|pre|clinic", "pre|ward|discharge|clinic"),
        ("v10|surgery|v2", "v2|surgery|v10"),
    ],
)
def test_visits_follow_by_time_or_else_as_written(read, written, expected):
    lists = read("id,visit,F / " + " / ".join(f"a,{v},fig; fog" for v in written.split("|")))
    for name, visit in zip(["f", "f_2", "f_3", "f_4"], expected.split("|"), strict=False):
        assert says(lists, f"{name} from '{visit}'"), lists.notes


def test_rows_without_an_id_are_counted(read):
    lists = read("id,item / a,emu / ,owl / b,yak / ,eel")
    assert counts(lists) == {"a animals": 2, "b animals": 2}
    assert says(lists, "without an ID, taken as the person's above (2): 3, 5")


def test_the_row_that_interrupts_a_list_is_named(read):
    with pytest.raises(InputError, match=r"at row 4 by the tols list of a, and goes on at row 5"):
        read("id,task,item / a,tools,saw / a,tools,axe / a,tols,file / a,tools,awl")
