"""Which strings are English words or names, by the SCOWL dictionary that spylls packages."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

from cogvox.fluency.lexical import common_words, frequency

if TYPE_CHECKING:
    from spylls.hunspell import Dictionary

_BRITISH = [
    (re.compile(british), american)
    for british, american in [
        ("(?<=..)our", "or"),
        ("(?<=[bt])re(?=s?$)", "er"),
        ("(?<=[iy])s(?=e|ing|ation)", "z"),
        ("[ao]e", "e"),
        ("ence", "ense"),
        ("ll(?=ed|ing|er)", "l"),
        ("(?<=^ax)e|(?<=gram)me|(?<=og)ue", ""),
    ]
]
_IN_USE = 0.3
"""Per million."""
_TAKES_ING = "G"
_SHORT_SYLLABLE = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")


@lru_cache(maxsize=2**16)
def is_word(text: str) -> bool:
    """Whether the dictionary has it in just this case: `france` is no word, but `France` is."""
    if _is_american(text):
        return True
    forms = (british.sub(own, text) for british, own in _BRITISH if british.search(text))
    # `colour` is in use, but `gatour` is only a slip.
    return any(map(_is_american, forms)) and frequency(text) >= _IN_USE


def _is_american(text: str) -> bool:
    return any(_scowl().lookuper.good_forms(text, capitalization=False, compound_forms=False))


@lru_cache(maxsize=2**16)
def is_name(word: str) -> bool:
    return _is_american(word.capitalize())


def is_english(word: str) -> bool:
    return is_word(word) or is_name(word)


def are_words(letters: str) -> bool:
    """Whether some letters spell one English word or name, or two words run together."""
    halves = ((letters[:cut], letters[cut:]) for cut in range(3, len(letters) - 2))
    return is_english(letters) or any(is_word(a) and is_word(b) for a, b in halves)


def is_verb(word: str) -> bool:
    if not is_word(word):
        return False
    return _scowl().dic.has_flag(word, _TAKES_ING) or any(
        is_word(form) and word in base_forms(form)
        for form in (f"{word}ing", f"{word}{word[-1]}ing", f"{word[:-1]}ing")
    )


@lru_cache(maxsize=2**16)
def base_forms(word: str) -> frozenset[str]:
    """A word, and those of which it is a regular plural, tense or degree."""
    bases = {word[:-1]} if re.search("[^s]s$", word) else set()
    if re.search("(s|x|z|ch|sh|o|i)es$", word):
        bases.add(re.sub("i$", "y", word[:-2]))
    if ending := re.fullmatch(r"(.*[aeiouy].*)(ing|(?<!e)ed|er|est)", word):
        stem = ending[1]
        # `faster` has a `fastest`, but `flower` and `farmer` are words of their own.
        if ending[2] in ("ing", "ed") or (is_word(f"{stem}er") and is_word(f"{stem}est")):
            bases.add(f"{stem}e")
            if stem[-2:] == stem[-1] * 2:
                bases.add(stem[:-1])
            if not _SHORT_SYLLABLE.fullmatch(stem):  # `staring` is not from `star`
                bases.add(re.sub("i$", "y", stem))
    return frozenset({word, *(base for base in bases if len(base) > 2 and is_word(base))})


def words_starting(letter: str) -> list[str]:
    """Words and names in lower case, mostly without their endings."""
    return _stems_by_initial().get(letter, [])


def common_words_starting(letter: str) -> list[str]:
    """Whatever occurs at least once in a million words, with its endings."""
    return _common_by_initial().get(letter, [])


@cache
def _stems_by_initial() -> dict[str, list[str]]:
    return _by_initial(dict.fromkeys(word.stem.lower() for word in _scowl().dic.words))


@cache
def _common_by_initial() -> dict[str, list[str]]:
    return _by_initial(common_words("en", per_million=1))


def _by_initial(words: Iterable[str]) -> dict[str, list[str]]:
    by_initial = defaultdict(list)
    for word in words:
        by_initial[word[0]].append(word)
    return by_initial


@cache
def _scowl() -> "Dictionary":
    from spylls.hunspell import Dictionary  # slow to import

    # By its bare name, spylls would prefer an `en_US` in the working directory.
    return Dictionary.from_files(str(files("spylls") / "hunspell/data/en/en_US"))
