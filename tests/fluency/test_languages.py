import pytest

from tests.fluency.lists import counts, long_file, says


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("s", "sal säl såll"),
        ("p", "papa papá"),
        ("c", "côte côté cote"),
        ("м", "мой мои"),
        ("शब्द", "काम कम"),
        ("ことば", "かき かぎ"),
    ],
)
def test_accents_tell_words_apart(read, task, words):
    lists = read(long_file("id,task,item", {f"a,{task}": f"{words} {words.upper()}"}))
    assert [*counts(lists).values(), *counts(lists, "repetitions").values()] == [
        len(words.split())
    ] * 2


@pytest.mark.parametrize(("accents", "raw"), [("words", 3), ("letters", 2), ("ignore", 2)])
def test_the_rules_for_accents(read, accents, raw):
    lists = read("id,A / a,al; ål; apa", accents=accents)
    assert counts(lists) == {"a a": raw}
    assert says(lists, "accent on the task's letter (1): 'ål'") == (accents == "words")


def test_an_accented_letter_is_a_task_of_its_own(read):
    lists = read(long_file("id,task,item", {"a,A": "apa", "a,Å": "ål år apa"}))
    assert counts(lists) == {"a a": 1, "a å": 2}


def test_a_scheme_keeps_its_accents_and_forgives_their_absence(read, tmp_path):
    (tmp_path / "scheme.csv").write_text("wild,Bär\nfish,Bar\nwild,Löwe\n", "utf-8")
    lists = read("id,Tiere / a,Bär; Bar; Lowe; Löwe", schemes={"tiere": f"{tmp_path}/scheme.csv"})
    assert counts(lists) == {"a tiere": 3} and counts(lists, "repetitions") == {"a tiere": 1}


def test_an_overrule_reaches_only_its_own_spelling(read, tmp_path):
    (tmp_path / "review.csv").write_text("typed,count_as\nsäl,intrusion\n", "utf-8")
    lists = read("id,S / a,sal; säl; sol", overrules=f"{tmp_path}/review.csv")
    assert counts(lists) == {"a s": 2}
