import pytest

from cogvox.fluency.entries import key
from cogvox.fluency.labels import Overrule
from cogvox.fluency.lexicon import BUILT_IN, _rows, built_in
from cogvox.fluency.tasks import in_order, task_name
from tests.fluency.lists import label


def labels(*args, **changes):
    """The first letter of each label; `-` for what is ignored."""
    return "".join("-" if i.label == "ignored" else i.label[0] for i in label(*args, **changes))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dog, cat, Dogs, table, lion, cat", "ccricr"),
        ("table, table", "ii"),
        ("Polar-Bear., polarbear, polar bears, bear", "crrc"),
        ("mouse, mice, wolf, wolves, goose, geese, octopus, octopi, pony, ponies", "cr" * 5),
        ("hippo, hippopotamus, dog, puppy", "crcc"),
        ("rottweiler, katydid, newts, spotted owl, tibetan terrier", "ccccc"),
        ("tuna, tuna fish, beagle, beagle dog, fish", "crcrc"),
        ("carrot, teddy bear, hot dog, rates, unicorn", "iiiii"),
        ("Persian (cat), cat, 12", "c-c-"),
        ("dog cat fish polar bears sea horse lion", "cccccc"),
        ("polar bear", "c"),
        ("", ""),
    ],
)
def test_animals(text, expected):
    assert labels(text) == expected


def test_letter_words_keep_their_plurals_and_lose_their_accents():
    assert labels("fan, fans, phone, façade, Facade", "f", letter_rules=False) == "ccicr"


def test_strict_letters_under_the_earlier_rules():
    text = "Sit, sitting, Susan, sun, sunny, smile, smiled"
    assert labels(text, "s", rules="0.2") == "ccccccc"
    assert labels(text, "s", rules="0.2", strict_letters=True) == "ciiccci"


def test_a_category_without_a_lexicon_still_has_repetitions():
    assert labels("apples, pear, apple, pears", "crops") == "ccrr"


def test_a_listed_misspelling_is_corrected_and_reported():
    item = label("girafes, cat")[0]
    assert (item.meaning.word, item.label, item.reason) == (
        "giraffe",
        "correct",
        "spelling corrected",
    )


def test_the_most_specific_overrule_wins():
    overrules = {
        "unicorn": [Overrule(count_as="correct")],
        "dear": [Overrule(read_as="deer"), Overrule("p", "animals", 4, count_as="ignored")],
        "cat": [Overrule("somebody else", count_as="intrusion")],
        "lionbear": [Overrule(read_as="lion, bear")],
        "hippopotamus": [Overrule("p", count_as="correct")],
    }
    text = "unicorn, unicorn, dear, dear, cat, lion bear, hippo, hippopotamus"
    assert labels(text, overrules=overrules) == "crc-ccccc"


@pytest.mark.parametrize(("category", "size"), [("animals", 1200), ("vegetables", 250)])
def test_the_lexicons_are_consistent(category, size):
    rows, lexicon = _rows(f"{category}.tsv"), built_in(category)
    names = [key(name) for row in rows for name in row[0].split("/")]
    assert category in BUILT_IN and len(rows) >= size and all(all(row) for row in rows)
    assert len(names) == len(set(names))
    assert not set(lexicon.spellings) & set(names)
    assert set(map(key, lexicon.spellings.values())) <= set(names)


def test_task_names():
    typed = ["Animal fluency", "VEG", "Letter F", "letterA", "S-words", "semantic", "Fruit"]
    assert [task_name(t) for t in typed] == ["animals", "vegetables", "f", "a", "s", "", "fruits"]
    assert in_order([*"lsaf", "animals_2", "animals"]) == ("animals", "animals_2", *"fasl")
