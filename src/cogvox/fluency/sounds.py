"""Pronunciations, from the CMU dictionary as gruut packages it, one character to a phoneme."""

import sqlite3
from base64 import b64decode, b64encode
from contextlib import closing
from functools import cache, lru_cache
from typing import Any

from cogvox.fluency.entries import normalise
from cogvox.fluency.extra import require

VOWELS = frozenset("aeiouæɑɔəɚɛɪʊYWO")
# The CMU dictionary has one symbol for ʌ and ə, which differ only in stress.
_SINGLE = {"aɪ": "Y", "aʊ": "W", "ɔɪ": "O", "eɪ": "e", "oʊ": "o", "t͡ʃ": "C", "d͡ʒ": "J", "ʌ": "ə"}


@lru_cache(maxsize=2**16)
def pronounce(word: str) -> str:
    """The first pronunciation of each part of a word, joined, without stress."""
    spoken = " ".join(_dictionary().get(part) or _guess(part) for part in normalise(word).split())
    return "".join(_SINGLE.get(p, p) for p in spoken.replace("ˈ", "").replace("ˌ", "").split())


def in_dictionary(word: str) -> bool:
    return all(part in _dictionary() for part in word.split())


def syllables(phonemes: str) -> int:
    return sum(phoneme in VOWELS for phoneme in phonemes)


def sound_alike(first: str, second: str) -> bool:
    """Whether two pronunciations are the same, rhyme, or differ in one vowel."""
    if first and first[-2:] == second[-2:]:
        return True
    if len(first) != len(second):
        return False
    changes = [{a, b} for a, b in zip(first, second, strict=True) if a != b]
    return len(changes) == 1 and changes[0] <= VOWELS


@cache
def _dictionary() -> dict[str, str]:
    file = require("gruut_lang_en").get_lang_dir() / "lexicon.db"
    query = "SELECT word, phonemes FROM word_phonemes ORDER BY pron_order DESC"
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
        return dict(database.execute(query))


@cache
def _tagger() -> Any:
    tagger = require("pycrfsuite").Tagger()
    tagger.open(str(require("gruut_lang_en").get_lang_dir() / "g2p" / "model.crf"))
    return tagger


def _guess(word: str) -> str:
    """Tag each letter with its phonemes, given three letters on either side."""
    letters = [b64encode(letter.encode()).decode() for letter in word]
    features = [
        ["bias", f"grapheme:{letter}"]
        + [
            f"grapheme{step:+d}:{letters[at + step]}"
            for step in (-3, -2, -1, 1, 2, 3)
            if 0 <= at + step < len(letters)
        ]
        for at, letter in enumerate(letters)
    ]
    features[0].append("begin")
    features[-1].append("end")
    tags = " ".join(b64decode(tag).decode() for tag in _tagger().tag(features))
    return tags.replace("|", " ").replace("_", "")
