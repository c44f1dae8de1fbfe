"""How likely one string is as a mistyping or misspelling of another."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

_VOWELS = "aeiouy"
_KEYS = {
    letter: (column + row / 3, row)
    for row, letters in enumerate(["qwertyuiop", "asdfghjkl", "zxcvbnm"])
    for column, letter in enumerate(letters)
}
_SOUNDS = [
    (re.compile(letters), sound)
    for letters, sound in [
        ("ph", "f"),
        ("t?ch|sh", "C"),
        ("c(?=[eiy])|z", "s"),
        ("x", "ks"),
        ("qu", "kw"),
        ("[cq]", "k"),
        ("d?g(?=[eiy])", "j"),
        ("(?<=[^aeiou])h|h$|^[kg](?=n)|^w(?=r)|^p(?=t)", ""),
        ("(?<=[^aeiou])le$", "el"),
        ("(?<=..[^aeiou])e$", ""),
        ("[aeiouy]+w?", "a"),
        (r"(.)\1+", r"\1"),
    ]
]
_DOUBLE = re.compile(r"(.)\1")
_SAME_SOUND = 0.7
_OTHER_START = 0.25


@lru_cache(maxsize=2**16)
def sound_key(letters: str) -> str:
    """Roughly the consonants as they are said in English, and where the vowels are."""
    for pattern, sound in _SOUNDS:
        letters = pattern.sub(sound, letters)
    return letters


def within(letters: str, words: Sequence[str], edits: int, *, most: int = 8) -> list[str]:
    """The nearest `words`, of those that are at most so many edits away."""
    found = process.extract(letters, words, scorer=OSA.distance, score_cutoff=edits, limit=most)
    return [word for word, _, _ in found]


@lru_cache(maxsize=2**16)
def typo_cost(typed: str, meant: str) -> float:
    """An edit distance in which the slips that people make cost less than 1."""
    cost = _edits(typed, meant)
    single = _DOUBLE.sub(r"\1", typed), _DOUBLE.sub(r"\1", meant)
    if single[0] != typed and single[1] != meant:  # `giragge` is one slip, made twice
        cost = min(cost, _edits(*single) + 0.3)
    if meant[:-1] == typed:
        cost = min(cost, 0.5)
    heard, said = sound_key(typed), sound_key(meant)
    other_start = typed[0] != meant[0] and heard[:1] != said[:1] and typed[1::-1] != meant[:2]
    cost = cost * (_SAME_SOUND if heard == said else 1) + _OTHER_START * other_start
    return min(cost, 0.7) if meant[1:] == typed else cost  # typed before the box was ready


def _edits(typed: str, meant: str) -> float:
    dropped, added = _gap_costs(meant), _gap_costs(typed, stray=True)
    rows = [[sum(dropped[:j]) for j in range(len(meant) + 1)]]
    for i, a in enumerate(typed):
        above, row = rows[-1], [rows[-1][0] + added[i]]
        for j, b in enumerate(meant):
            cost = min(above[j] + _change(a, b), above[j + 1] + added[i], row[j] + dropped[j])
            if i and j and a == meant[j - 1] and b == typed[i - 1]:
                cost = min(cost, rows[-2][j - 1] + 0.6)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]


@lru_cache(maxsize=2**12)
def _gap_costs(word: str, *, stray: bool = False) -> list[float]:
    """For each letter, the cost of its having no partner in the other word."""
    costs = []
    for at, letter in enumerate(word):
        beside = word[max(at - 1, 0) : at] + word[at + 1 : at + 2]
        slipped = not stray or any(_are_neighbours(letter, other) for other in beside)
        costs.append(0.4 if letter in beside else 0.7 if letter in "aeiouyh" or slipped else 1.0)
    return costs


@lru_cache(maxsize=2**12)
def _change(a: str, b: str) -> float:
    if a == b:
        return 0
    if (a in _VOWELS and b in _VOWELS) or a + b in "ck kc cs sc sz zs gj jg kq qk mn nm":
        return 0.7
    return 0.8 if _are_neighbours(a, b) else 1.1


def _are_neighbours(a: str, b: str) -> bool:
    if a not in _KEYS or b not in _KEYS:
        return False
    return all(abs(p - q) < 1.1 for p, q in zip(_KEYS[a], _KEYS[b], strict=True))
