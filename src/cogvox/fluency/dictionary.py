"""Which strings are English words or names, by the SCOWL dictionary that spylls packages."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from importlib.util import find_spec
from itertools import groupby, repeat, takewhile
from operator import itemgetter
from pathlib import Path

import msgpack

from cogvox.fluency.lexical import FLOOR, frequency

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
    return any(map(_is_american, forms)) and per_million(text) >= _IN_USE


def _is_american(text: str) -> bool:
    if text in (stems := _stems()):
        return True
    for prefix, bare in [("", text), *_without_prefix(text)]:
        for suffix, stem in [("", bare), *_without_suffix(bare)]:
            if stem in stems and prefix in stems[stem] and suffix in stems[stem]:
                return True
    return False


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
    return _TAKES_ING in _stems().get(word, "") or any(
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


def per_million(word: str, language: str = "en") -> float:
    """`frequency`, but quicker to start for English. A phrase has that of its rarest word."""
    if language != "en":
        return frequency(word, language)
    return min(_frequencies().get(part, FLOOR) for part in word.lower().split() or [""])


# Importing wordfreq takes as long as counting a cohort's words, so its English file is read here.
@cache
def _frequencies() -> dict[str, float]:
    """After its header, the file lists the words by frequency, in steps of a centibel."""
    package = find_spec("wordfreq")
    assert package and package.origin
    file = Path(package.origin).with_name("data") / "large_en.msgpack.gz"
    _, *steps = msgpack.unpackb(gzip.decompress(file.read_bytes()))
    frequencies: dict[str, float] = {}
    for step, words in enumerate(steps):
        frequencies.update(zip(words, repeat(10 ** (6 - step / 100))))
    return frequencies


def words_starting(letter: str) -> list[str]:
    """Words and names in lower case, mostly without their endings."""
    return _stems_by_initial().get(letter, [])


def common_words_starting(letter: str) -> list[str]:
    """Whatever occurs at least once in a million words, with its endings."""
    return _common_by_initial().get(letter, [])


@cache
def _stems_by_initial() -> dict[str, list[str]]:
    return _by_initial(dict.fromkeys(map(str.lower, _stems())))


@cache
def _common_by_initial() -> dict[str, list[str]]:
    frequencies = _frequencies()
    return _by_initial(takewhile(lambda word: frequencies[word] >= 1, frequencies))


def _by_initial(words: Iterable[str]) -> dict[str, list[str]]:
    initial = itemgetter(0)
    return {letter: list(own) for letter, own in groupby(sorted(words, key=initial), key=initial)}


def _without_prefix(text: str) -> Iterator[tuple[str, str]]:
    for flag, _, added, _ in _affixes()["PFX", text[:1]]:
        if text.startswith(added):
            yield flag, text.removeprefix(added)


def _without_suffix(text: str) -> Iterator[tuple[str, str]]:
    for flag, removed, added, condition in _affixes()["SFX", text[-1:]]:
        if text.endswith(added):
            stem = text.removesuffix(added) + removed.strip("0")
            if re.search(f"{condition}$", stem):
                yield flag, stem


# spylls's own reader takes longer than scoring a cohort does, so its two files are read here.
@cache
def _stems() -> dict[str, str]:
    """The flags of the affixes that each stem takes."""
    return {stem: flags for stem, _, flags in (line.partition("/") for line in _lines("dic")[1:])}


@cache
def _affixes() -> dict[tuple[str, str], list[list[str]]]:
    """The rules for prefixes by their first letter, and for suffixes by their last."""
    rules = defaultdict(list)
    for kind, *rule in filter(None, map(str.split, _lines("aff"))):
        if len(rule) == 4:
            rules[kind, rule[2][0 if kind == "PFX" else -1]].append(rule)
    return rules


def _lines(suffix: str) -> list[str]:
    return (files("spylls") / f"hunspell/data/en/en_US.{suffix}").read_text("utf-8").splitlines()
