"""Scores from how common a list's words are."""

from collections.abc import Sequence
from functools import lru_cache
from math import fsum, nan

FREQUENCY_SCORES = (
    "frequency_mean",
    "frequency_sum",
    "frequency_range",
    "frequency_reciprocal_sum",
)
FLOOR = 0.01


@lru_cache(maxsize=2**16)
def frequency(word: str, language: str = "en") -> float:
    """Occurrences per million words, and `FLOOR` for a word that the corpus lacks."""
    from wordfreq import word_frequency  # slow to import

    return max(1e6 * word_frequency(word, language), FLOOR)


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
