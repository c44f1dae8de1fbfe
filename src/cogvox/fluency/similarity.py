"""How alike two words are in spelling, sound and meaning, from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

MEASURES = ("orthographic", "phonological", "semantic")


@dataclass(frozen=True, eq=False, slots=True)
class Word:
    """All that similarity needs of a word. What no requested score uses is left empty."""

    key: str
    letters: str
    phonemes: str = ""
    vector: np.ndarray | None = None
    """Of unit length."""


def similarities(words: Sequence[Word], measure: str) -> np.ndarray:
    """A symmetric (words, words) matrix with a zero diagonal."""
    if not words:
        return np.empty((0, 0))
    if measure == "semantic":
        vectors = np.array([word.vector for word in words], dtype=float)
        matrix = np.clip(vectors @ vectors.T, 0, 1)
    else:
        texts = [word.letters if measure == "orthographic" else word.phonemes for word in words]
        scorer = Levenshtein.normalized_similarity
        matrix = cdist(texts, texts, scorer=scorer, dtype=np.float64)
    np.fill_diagonal(matrix, 0)
    return matrix


def threshold(vocabulary: Sequence[Word], measure: str) -> float:
    """One standard deviation above the mean similarity of all pairs of distinct words."""
    pairs = len(vocabulary) * (len(vocabulary) - 1)
    if not pairs:
        return np.nan
    values = similarities(vocabulary, measure).ravel()
    mean = values.sum() / pairs
    return float(mean + np.sqrt(max(values @ values / pairs - mean**2, 0)))
