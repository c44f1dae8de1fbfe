"""The clinical rules of letter tasks: no names, further numbers, changed endings or non-words."""

import re
from collections.abc import Collection
from functools import lru_cache

from cogvox.fluency.dictionary import (
    are_words,
    base_forms,
    is_english,
    is_name,
    is_word,
    words_starting,
)
from cogvox.fluency.lexical import FLOOR, frequency
from cogvox.fluency.typos import typo_cost, within

NAME = "proper name"
NUMBER = "a number after the first"
SAME_STEM = "same stem as an earlier word"
NON_WORD = "not a word"
UNLISTED = "not in the dictionary"
BROKEN_RULES = (NAME, NUMBER, SAME_STEM, NON_WORD)

_NUMBER = re.compile(
    "(one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh"
    "|nine)teen|(twen|thir|fou?r|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|zero)+"
)
_CALENDAR = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "january",
    "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
}  # fmt: skip
_ENDINGS = ("s", "es", "ed", "ing", "er", "est", "ly")


def broken_rule(word: str, earlier: Collection[str], *, capitalised: bool) -> str:
    """Which rule an English word breaks, given the keys of the correct words before it.

    A word that is also a name, such as `frank`, counts unless it was `capitalised` on purpose.
    """
    letters = word.replace(" ", "")
    if _NUMBER.fullmatch(letters):
        return NUMBER if any(map(_NUMBER.fullmatch, earlier)) else ""
    if _is_name(word, capitalised):
        return NAME
    if not all(map(base_forms(letters).isdisjoint, map(base_forms, earlier))):
        return SAME_STEM
    return "" if _may_be_word(word) else NON_WORD


@lru_cache(maxsize=2**16)
def is_listed(word: str) -> bool:
    return not word.isascii() or all(map(is_english, word.split()))


@lru_cache(maxsize=2**16)
def respelt(word: str) -> str:
    """The word that was clearly meant, or else the word as it is."""
    if is_listed(word) or " " in word or len(word) < 6:
        return word
    costs = {near: typo_cost(word, near) for near in _near(word)}
    ranked = sorted(costs, key=costs.__getitem__)
    if not ranked or (ranked[1:] and costs[ranked[1]] - costs[ranked[0]] < 0.3):
        return word
    # A rare word that is in use is far commoner, beside its neighbour, than a misspelling is.
    likely = frequency(word) <= max(FLOOR, frequency(ranked[0]) / 20)
    return ranked[0] if costs[ranked[0]] <= 0.7 and likely else word


def capitals_mark_names(entries: Collection[str]) -> bool:
    """Not if every entry has a capital, nor if a word that can be no name has one."""
    capitalised = (entry.lower() for entry in list(entries)[1:] if entry.istitle())
    stray = any(is_word(word) and not is_name(word) for word in capitalised)
    return not stray and any(entry.islower() for entry in entries)


def changes_ending(first: str, second: str) -> bool:
    """The rule of `strict_letters`, which needs no dictionary."""
    stem, longer = sorted((first, second), key=len)
    forms = (stem, stem + stem[-1:], stem.removesuffix("e"), re.sub("y$", "i", stem))
    return len(stem) > 2 and any(longer == form + end for form in forms for end in _ENDINGS)


@lru_cache(maxsize=2**16)
def _is_name(word: str, capitalised: bool) -> bool:
    parts = word.split()
    if word in _CALENDAR or is_word(word):
        return capitalised and word not in _CALENDAR and is_name(word)
    if len(parts) > 1:  # `south africa`, but not `french fries`
        return capitalised or (is_name(parts[-1]) and not is_word(parts[-1]))
    return is_name(word) or capitalised


@lru_cache(maxsize=2**16)
def _may_be_word(word: str) -> bool:
    """A rare word, a compound and a typist's slip all get the benefit of the doubt."""
    if is_listed(word):
        return True
    if " " in word:
        return all(map(_may_be_word, word.split()))
    if not re.search("[aeiouy]", word):
        return False
    return are_words(word) or frequency(word) > FLOOR or bool(_near(word))


def _near(word: str) -> list[str]:
    """The dictionary's words within a slip or two, with the same first letter and ending."""
    words, edits = words_starting(word[0]), 1 + (len(word) > 5) + (len(word) > 9)
    found = within(word, words, edits)
    for ending in ("s", "ed", "ing", "ly", "er"):
        if word.endswith(ending):
            found += [stem + ending for stem in within(word.removesuffix(ending), words, 1)]
    return [near for near in found if is_english(near)]
