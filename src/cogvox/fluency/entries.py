"""From what was typed to the words that were said."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_NOTE = re.compile(r"(\([^()]*\)|\[[^\[\]]*\])")
_SEPARATOR = re.compile(r"[,;|/\n\t]|\.\s|\s[-–—]\s")
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


def split_entries(cells: Sequence[str]) -> list[str]:
    """A cell may hold several entries, and a note in brackets may run over several cells."""
    entries = []
    for part in _NOTE.split("\n".join(cells)):
        entries += [part] if is_note(part) else _SEPARATOR.split(part)
    return [" ".join(entry.split()) for entry in entries if any(map(str.isalnum, entry))]


def is_note(entry: str) -> bool:
    return _NOTE.fullmatch(entry) is not None


@lru_cache(maxsize=2**16)
def normalise(entry: str) -> str:
    """Lower-case words with single spaces, and without accents, digits or punctuation."""
    decomposed = unicodedata.normalize("NFKD", entry.replace("’", "'")).casefold()
    return " ".join(_WORD.findall("".join(c for c in decomposed if not unicodedata.combining(c))))


@lru_cache(maxsize=2**16)
def key(entry: str) -> str:
    """Letters alone, so that `Polar-bear` and `polarbear` are one word."""
    return normalise(entry).replace(" ", "").replace("'", "")
