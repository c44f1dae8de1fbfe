from itertools import pairwise

import pytest

from cogvox.errors import InputError
from cogvox.fluency.scorer import FluencyScorer
from cogvox.fluency.timing import TIME_SCORES
from cogvox.storage.word_lists import read_word_lists
from tests.fluency.lists import says, settings

WORDS = ["dog", "cat", "whale", "shark", "cat", "cow"]
ONSETS = [2, 3, 15, 17, 31, 60]
STEPS = [later - earlier for earlier, later in pairwise([0, *ONSETS])]


@pytest.fixture
def timed(tmp_path):
    def timed(text, **changes):
        (file := tmp_path / "lists.csv").write_text(text.replace(" / ", "\n"))
        rules = settings(**{"scores": "time"} | changes)
        return read_word_lists(rules.model_copy(update={"fluency": str(file)}))

    return timed


def long(heading, times):
    rows = (f"a,animals,{word},{time}" for word, time in zip(WORDS, times, strict=True))
    return " / ".join([f"id,task,item,{heading}", *rows])


def values(lists):
    return lists.scores().loc["a", [f"animals_{s}" for s in TIME_SCORES]].fillna(-1).tolist()


@pytest.mark.parametrize(
    ("heading", "times", "changes"),
    [
        ("onset", ONSETS, {}),
        ("RTstart", [1000 * onset for onset in ONSETS], {}),
        ("time", [f"{onset // 60}:{onset % 60:02}" for onset in ONSETS], {}),
        ("rt", [1000 * step for step in STEPS], {}),
        ("Pause", STEPS, {"time_column": "Pause", "times": "intervals"}),
    ],
)
def test_worked_onsets(timed, heading, times, changes):
    """The clusters are (dog cat)(whale shark)(cat)(cow)."""
    expected = [2, 2, 0, 1, 2, 58 / 5, (1 + 2) / 2, (12 + 14 + 29) / 3]
    assert values(timed(long(heading, times), **changes)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("word", "time", "changes"),
    [
        ("word{}", "time{}", {}),
        ("animal_{}", "animal_{}_onset", {}),
        ("word{}", "Zeit{}", {"time_column": "Zeit*"}),
    ],
)
def test_a_column_of_times_beside_each_word(timed, word, time, changes):
    header = ",".join(f"{word},{time}".format(n, n) for n in range(1, 7))
    row = ",".join(f"{said},{onset}" for said, onset in zip(WORDS, ONSETS, strict=True))
    lists = timed(f"id,{header} / a,{row}", **changes)
    assert values(lists) == values(timed(long("onset", ONSETS)))


@pytest.mark.parametrize(
    "text",
    [
        long("bin", [1, 1, 2, 2, 3, 4]),
        "id,0-15 s,15-30 s,30-45 s,45-60 s / a,dog cat,eel; shark,cat,cow",
        long("interval", ["0-15", "", "16-30", "", "31-45", "46-60"]),
        "id,animals_0_15,animals_15_30,animals_30_45,animals_45_60 / a,dog cat,eel; sharc,cat,cow",
    ],
)
def test_worked_bins(timed, text):
    assert values(timed(text)) == [2, 2, 0, 1, -1, -1, -1, -1]


def test_a_named_column_of_bins_is_no_visit(timed):
    lists = timed(long("Wave", [1, 1, 2, 2, 3, 4]), time_column="Wave", times="bins")
    assert values(lists)[:4] == [2, 2, 0, 1]


def test_a_gap_or_a_step_back_gives_no_wrong_score(timed):
    assert values(timed(long("onset", [2, 3, "", 17, 31, 60])))[:5] == [-1, -1, -1, -1, 2]
    lists = timed(long("onset", [2, 3, 1, 17, 31, 60]), scores="raw")
    assert says(lists, "run backwards")


def test_times_are_features_of_a_study(timed):
    lists = timed(long("onset", ONSETS), scores=["raw", "time"])
    people = list(lists.people.values())
    state = FluencyScorer(lists.settings).fit(people).state()
    scorer = FluencyScorer.from_state(lists.settings, state)
    assert scorer.transform(people)[0, :8].tolist() == [5, 0, 1, 2, 2, 0, 1, 2]


def test_numbered_words_are_no_bins(timed):
    with pytest.raises(InputError, match="Scores of time need times"):
        timed("id,animal_14,animal_15,animal_30 / a,dog,cat,cow")
