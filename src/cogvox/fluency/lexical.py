"""Scores from how common a list's words are."""

from collections.abc import Sequence
from functools import lru_cache
from math import fsum, nan

from cogvox.fluency.extra import require

FREQUENCY_SCORES = (
    "frequency_mean",
    "frequency_sum",
    "frequency_range",
    "frequency_reciprocal_sum",
)
FLOOR = 0.01


@lru_cache(maxsize=2**16)
def frequency(word: str) -> float:
    """Occurrences per million words, and `FLOOR` for a word that the corpus lacks."""
    return max(1e6 * require("wordfreq").word_frequency(word, "en"), FLOOR)


def frequency_scores(frequencies: Sequence[float]) -> dict[str, float]:
    values = (
        mean(frequencies),
        fsum(frequencies),
        max(frequencies) - min(frequencies) if frequencies else nan,
        fsum(1 / f for f in frequencies),
    )
    return dict(zip(FREQUENCY_SCORES, values, strict=True))


def mean(values: Sequence[float]) -> float:
    return fsum(values) / len(values) if values else nan
