"""From what was typed to the words that were said."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_NOTE = re.compile(r"(\([^()]*\)|\[[^\[\]]*\])")
_SEPARATOR = re.compile(r"[,;|\n\t、。،]|(?<!\b[nN])/|\.\s|\s[-–—]\s")
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
_NO_WORD = re.compile(r"x+|n[./] ?[a-z]\.?|#n/?[av]|#[a-z/0]+[!?]|<na>|(?-i:NA|NaN|NULL)", re.I)
_NUMBERING = re.compile(r"^\d+[.):]")
# Only for the tasks in which a remark would pass for a word: `skipped` starts with S.
REMARK = re.compile(
    r"(.* )?(not|refused|declined|skipped|absent|missing|unable|omitted|discontinued)( .*)?"
)
# English writes these with or without their accents.
_LOANWORDS = {
    "acai", "aperitif", "applique", "attache", "blase", "cafe", "canape", "cliche", "creche",
    "creme", "crepe", "debris", "debut", "decor", "eclair", "elite", "entree", "facade", "fete",
    "fiance", "fiancee", "flambe", "foyer", "frappe", "jalapeno", "matinee", "naive", "pinata",
    "protege", "puree", "saute", "sauteed", "seance", "senor", "senora", "senorita", "smorgasbord",
    "soiree", "souffle", "touche",
}  # fmt: skip


def split_entries(cells: Sequence[str]) -> list[str]:
    """A cell may hold several entries, and a note in brackets may run over several cells."""
    return list(_entries("\n".join(cells)))


def responses(cells: Sequence[str]) -> list[str]:
    """The entries of some cells, without notes and fillers."""
    return [entry for entry in split_entries(cells) if not is_note(entry) and not is_filler(entry)]


@lru_cache(maxsize=2**14)
def _entries(text: str) -> tuple[str, ...]:
    entries = []
    for part in _NOTE.split(text):
        entries += [part] if is_note(part) else _SEPARATOR.split(part)
    return tuple(" ".join(entry.split()) for entry in entries if any(map(str.isalnum, entry)))


@lru_cache(maxsize=2**16)
def is_filler(text: str) -> bool:
    """Whether some text is no word in any task, as `99`, `-`, `x` and `n/a` are not."""
    return not key(text) or _NO_WORD.fullmatch(text) is not None


def is_phrase(entry: str) -> bool:
    """Whether an entry is no word of a letter task. Two words may be one, as `fire truck` is."""
    text = _NUMBERING.sub("", entry)
    length = sum(bool(key(word)) for word in text.split())
    remark = length == 2 and REMARK.fullmatch(normalise(text))
    return length > 2 or bool(remark) or any(map(str.isdecimal, text))


@lru_cache(maxsize=2**16)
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


@lru_cache(maxsize=2**16)
def accented(entry: str) -> str:
    """Like `normalise`, but with the accents and vowel signs that tell `får` from `far`."""
    plain = normalise(entry)
    if entry.isascii() or plain.removesuffix("s") in _LOANWORDS:
        return plain
    # Turkish İ would fold to an i with a second dot.
    text = unicodedata.normalize("NFKC", entry).replace("’", "'").replace("İ", "i").casefold()
    kept = "".join(c if c == "'" or unicodedata.category(c)[0] in "LM" else " " for c in text)
    return " ".join(filter(None, (word.strip("'") for word in kept.split())))


@lru_cache(maxsize=2**16)
def accented_key(entry: str) -> str:
    """Like `key`, with the accents."""
    return accented(entry).replace(" ", "").replace("'", "")
