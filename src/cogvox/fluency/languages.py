"""Telling that some words are not English, and which language they may be."""

from collections.abc import Collection
from functools import cache

from cogvox.errors import InputError
from cogvox.fluency.dictionary import is_english
from cogvox.fluency.entries import accented_key
from cogvox.fluency.lexicon import Lexicon

_FEWEST_WORDS = 5
# wordfreq needs further packages to cut these into words.
_UNSEGMENTED = {"ja", "ko", "zh"}


@cache
def languages_with_frequencies() -> frozenset[str]:
    import wordfreq  # slow to import

    return frozenset(wordfreq.available_languages()) - _UNSEGMENTED


def other_language(words: Collection[str], lexicon: Lexicon) -> str | None:
    """The code of the likeliest language, if most of these distinct words are not English.

    It is empty for another script in an unknown language. Misspellings are of no language.
    """
    odd = [word for word in words if not is_english(word) and not lexicon.name(accented_key(word))]
    if len(words) < _FEWEST_WORDS or 2 * len(odd) < len(words):
        return None
    from wordfreq import get_frequency_dict  # slow to import

    sample = sorted(odd)[:: 1 + len(odd) // 50]
    english = get_frequency_dict("en")
    fits = {}
    for code in sorted(languages_with_frequencies() - {"en"}):
        # Past its cache, which would keep every language in memory.
        own = get_frequency_dict.__wrapped__(code, "small")
        found = [own[word] for word in sample if own.get(word, 0) > 3 * english.get(word, 0)]
        fits[code] = len(found), sum(found)
    best = max(fits, key=fits.__getitem__)
    if 5 * fits[best][0] >= 2 * len(sample):
        return best
    return "" if 2 * sum(not word.isascii() for word in sample) > len(sample) else None


def not_english(what: str, code: str) -> InputError:
    guess = f" (the likeliest language is '{code}')" if code else ""
    return InputError(
        f"{what} not to be English{guess}, and the built-in lexicons and letter rules are. Name "
        f"the language with `language` (--language {code or 'CODE'}), and give each category a "
        "scheme in it with `schemes` (--scheme). Score each language's lists apart. To score "
        "these as English all the same, set the language to en."
    )
