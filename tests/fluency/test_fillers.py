"""Fillers, remarks and spaces change no score."""

import numpy as np
import pandas as pd
import pytest

from cogvox.errors import InputError
from tests.fluency.lists import counts, says

WORDS = {
    "animals": ["dog", "cat", "polar bear", "emu", "owl", "yak", "eel", "newt", "bee", "table"],
    "F": ["fun", "fig", "fog", "fan", "fox", "fern", "fist", "flag", "foam", "phone"],
}
FILLERS = ["99", "0", "88", "-9", "-999.0", "-", "?", ".", "x", "XX", "n/a", "N.A.", "none", "leer"]
WIDTH = 12


def spoken_lists(seed):
    """Mostly short lists, so that the late columns hold few words. Some words are errors."""
    rng = np.random.default_rng(seed)
    return {
        (f"P{person}", task): [*words[:2], *rng.choice(words, length - 2)]
        for person, length in enumerate([WIDTH, *rng.integers(3, 8, 5)])
        for task, words in WORDS.items()
    }


def written(lists, layout, filler):
    padded = {place: own + [filler] * (WIDTH - len(own)) for place, own in lists.items()}
    people, numbers = dict.fromkeys(person for person, _ in lists), range(1, WIDTH + 1)
    if layout == "long":
        header = ["id", "task", "position", "item"]
        rows = [[*at, n, word] for at, own in padded.items() for n, word in enumerate(own) if word]
    elif layout == "forager":
        header = ["id", "item"]
        rows = [[p, word] for p in people for word in padded[p, "animals"] if word]
    elif layout == "wide":
        header = ["id", "task", *(f"word{n}" for n in numbers)]
        rows = [[*place, *own] for place, own in padded.items()]
    elif layout == "unheaded":
        header, rows = ["id", *[""] * WIDTH], [[p, *padded[p, "animals"]] for p in people]
    elif layout == "by task":
        header = ["id", *(f"{task}_{n}" for task in WORDS for n in numbers)]
        rows = [[p, *(word for task in WORDS for word in padded[p, task])] for p in people]
    elif layout == "one cell":
        header = ["id", *WORDS]
        rows = [[p, *(", ".join(padded[p, task]) for task in WORDS)] for p in people]
    else:
        header = ["id", *(f"{task}_{s}_{s + 15}s" for task in WORDS for s in range(0, 60, 15))]
        bins = [(task, slice(n, n + 3)) for task in WORDS for n in range(0, WIDTH, 3)]
        rows = [[p, *(", ".join(lists[p, t][at]) or filler for t, at in bins)] for p in people]
    return pd.DataFrame(rows, columns=header).to_csv(index=False)


@pytest.mark.parametrize(
    "layout", ["long", "forager", "wide", "unheaded", "by task", "one cell", "time bins"]
)
def test_a_planted_filler_changes_no_score(read, layout):
    for seed, filler in enumerate(FILLERS):
        if (layout, filler) == ("one cell", "leer"):  # only cells show an unknown word to pad
            continue
        lists = spoken_lists(seed)
        clean = read(written(lists, "long", "")).scores()
        found = read(written(lists, layout, filler)).scores()
        expected = clean.filter(like="animals") if layout in ("forager", "unheaded") else clean
        pd.testing.assert_frame_equal(found, expected, obj=f"padded with {filler}")


def test_fillers_are_counted(read):
    lists = read("id,animal_1,animal_2,animal_3 / a,emu,7,owl / b,yak,88,88")
    assert counts(lists) == {"a animals": 2, "b animals": 1}
    assert says(lists, "Fillers taken off the lists (2): '88'")
    assert says(lists, "numbers or fillers (1): '7'")


def test_a_late_column_may_hold_only_an_error(read):
    lists = read("id,F1,F2,F3 / a,fig,fog,phone / b,fan,,")
    assert counts(lists, "intrusions") == {"a f": 1, "b f": 0}


def test_padding_that_starts_with_the_letter(read):
    lists = read("id,F1,F2,F3 / a,fig,fehlt,fehlt / b,fan,fehlt,fehlt / c,fog,fun,fun")
    assert counts(lists) == {"a f": 1, "b f": 1, "c f": 2}
    assert counts(lists, "repetitions")["c f"] == 1


@pytest.mark.parametrize(
    "remark",
    [
        *("not done", "Refused", "not administered", "skipped", "absent", "n.d.", "ND", "x"),
        *("nicht durchgeführt", "no se hizo", "patient fell asleep", '"declined, too tired"'),
        *("(no time)", "-999", "0", "17", "17 words"),
    ],
)
def test_a_list_that_was_not_given_has_no_score(read, remark):
    given = 'a,"emu, owl","fig, fog","ant, ask","sun, sit","saw, axe"'
    lists = read(f"id,animals,F,A,S,tools / {given} / b{f',{remark}' * 5}")
    scores = lists.scores().filter(like="_raw")
    assert scores.loc["a"].eq(2).all() and scores.loc["b"].isna().all()
    assert list(lists.people) == ["a"] and says(lists, "not given, with empty scores (5)")


def test_poor_lists_are_still_lists(read):
    lists = read('id,animals,F / a,-,fig / b,"desk, lamp",- / c,emu,"phone, photo"')
    assert list(counts(lists).values()) == [0, 1, 0, 0, 1, 0]


def test_a_remark_keeps_its_visits_place(read):
    lists = read("id,visit,animals / a,1,not done / a,2,emu; owl / b,1,yak")
    assert counts(lists) == {"a animals_2": 2, "b animals": 1}


def test_remarks_do_not_hide_the_task(read):
    lists = read("id,word1,word2 / a,emu,owl / b,no time, / c,no time, / d,no time, / e,no time,")
    assert counts(lists) == {"a animals": 2}


def test_a_lone_error_can_be_made_a_list(read, tmp_path):
    text, file = "id,animals / a,emu / b,desk", tmp_path / "review.csv"
    read(text).review().assign(count_as="intrusion").to_csv(file, index=False)
    assert counts(read(text, overrules=str(file)), "intrusions")["b animals"] == 1


def test_a_remark_that_nothing_can_check_is_shown_and_can_be_declared(read):
    text = "id,tools / a,saw; axe / b,entfällt"
    assert says(read(text), "'entfällt' (b, tools)")
    assert counts(read(text, missing="Entfällt")) == {"a tools": 2}


def test_a_file_of_remarks_is_refused(read):
    with pytest.raises(InputError, match="holds a word of its task, only 'refused'"):
        read("id,animals / a,refused")


def test_snafu_scores_whatever_has_a_letter(read):
    lists = read("id,task,item / a,animals,emu / a,animals,x / b,animals,desk", snafu=True)
    assert counts(lists, "intrusions") == {"a animals": 1, "b animals": 1}


@pytest.mark.parametrize(
    ("task", "cells", "expected"),
    [
        ("animals", "emu owl yak eel,88,88", 4),
        ("animals", "emu owl polar bear,eel", 4),
        ("animals", "emu owl,yak eel,bee desk", 5),
        ("animals", "emu yak,owl", 3),
        ("animals", "yak eel whale", 3),
        ("animals", "emu,owl,yak,eel,bee,teddy bear,lion tiger", 7),
        ("f", "fig fog fun,fan", 4),
        ("f", "fig fog,fun fan", 4),
        ("f", "fig,fast food,fan", 3),
        ("tools", "saw axe drill,file", 4),
        ("tools", "tape measure,spirit level", 2),
    ],
)
def test_spaces_separate_words_where_the_words_show_it(read, task, cells, expected):
    assert counts(read(f"id,task,word1 / a,{task},{cells}")) == {f"a {task}": expected}


@pytest.mark.parametrize("remark", ["felt too tired", "finished 40s", "family refused", "not sure"])
def test_a_phrase_is_no_word_of_a_letter_task(read, remark):
    lists = read(f"id,F / a,1)fig; fire truck; fog; {remark}")
    assert counts(lists) == {"a f": 3} and counts(lists, "intrusions") == {"a f": 0}
    assert says(lists, f"fillers (1): '{remark}'") and says(lists, "letter (1): 'fire truck'")
    assert list(lists.review()["typed"]) == ["fire truck", remark]


@pytest.mark.parametrize("remark", ["sick; not given", "sick 20 s", "sick all day; sent back home"])
def test_a_remark_may_start_with_the_letter(read, remark):
    assert counts(read(f"id,S / a,sun; sea / b,{remark}")) == {"a s": 2}


def test_a_letters_only_word_is_shown_and_can_be_struck_out(read, tmp_path):
    text, file = "id,A / a,ant; asleep / b,asleep", tmp_path / "review.csv"
    lists = read(text)
    assert counts(lists) == {"a a": 2, "b a": 1} and says(lists, "count 1 (1): 'asleep' (b, a)")
    lists.review().assign(count_as="ignored").to_csv(file, index=False)
    lists = read(text, overrules=str(file))
    assert counts(lists) == {"a a": 2} and lists.scores().loc["b"].isna().all()
    assert not says(lists, "match no entry")
