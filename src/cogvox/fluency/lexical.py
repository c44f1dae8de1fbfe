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


def common_words(language: str, *, per_million: float) -> list[str]:
    """Those that occur at least so often, commonest first."""
    from wordfreq import cB_to_freq, get_frequency_list  # slow to import

    # The small lists end at one in a million. Each band is a centibel rarer than the last.
    bands = enumerate(get_frequency_list(language, "small"))
    return [word for n, band in bands if 1e6 * cB_to_freq(-n) >= per_million for word in band]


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
