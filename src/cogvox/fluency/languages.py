"""Telling that some words are not English, and which language they may be."""

from collections.abc import Collection, Sequence
from functools import cache

from cogvox.errors import InputError
from cogvox.fluency.dictionary import is_english
from cogvox.fluency.entries import accented_key
from cogvox.fluency.lexical import common_words
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.tasks import is_letter

FEW_WORDS = 5
"""Below so many, a list is foreign only if none of its words answers its task."""
_FEWEST_LETTER_WORDS = 8
"""More, since rare words and names are common in a letter task."""
# wordfreq needs further packages to cut these into words.
_UNSEGMENTED = {"ja", "ko", "zh"}
# The most widely spoken in the Latin alphabet. Each further language, or a lower frequency, would
# pass more typing errors as its words: `hores` is Catalan, and `snak` Danish.
_WIDELY_SPOKEN = ("de", "es", "fil", "fr", "id", "it", "nl", "pl", "pt", "tr", "vi")
_COMMON_ABROAD = 5.0
"""Per million."""


@cache
def languages_with_frequencies() -> frozenset[str]:
    import wordfreq  # slow to import

    return frozenset(wordfreq.available_languages()) - _UNSEGMENTED


@cache
def common_foreign_words() -> frozenset[str]:
    """What a bilingual person may say in an English task."""
    lists = (common_words(language, per_million=_COMMON_ABROAD) for language in _WIDELY_SPOKEN)
    return frozenset(word for words in lists for word in words)


def foreign_words(words: Collection[str], task: str, lexicon: Lexicon) -> list[str]:
    """Some of the words that are not English, if most of these distinct words are not."""
    odd = [word for word in words if not (lexicon.find(accented_key(word)) or is_english(word))]
    if len(words) < (_FEWEST_LETTER_WORDS if is_letter(task) else 2):
        return []
    answered = len(words) < FEW_WORDS and any(lexicon.find(accented_key(w)) for w in words)
    if answered or 5 * len(odd) < 3 * len(words):
        return []
    return sorted(odd)[:: 1 + len(odd) // 50]


def likeliest_languages(samples: Sequence[Sequence[str]]) -> list[str | None]:
    """A code for each sample: empty for an unknown script, and None for mere misspellings."""
    from wordfreq import get_frequency_dict  # slow to import

    english = get_frequency_dict("en")
    best = [(0, 0.0, "")] * len(samples)
    for code in sorted(languages_with_frequencies() - {"en"}):
        # Past its cache, which would keep every language in memory.
        own = get_frequency_dict.__wrapped__(code, "small")
        for at, sample in enumerate(samples):
            found = [own[word] for word in sample if own.get(word, 0) > 3 * english.get(word, 0)]
            best[at] = max(best[at], (len(found), sum(found), code))
    return [
        code if known >= max(2, 0.4 * len(sample)) else _unknown_script(sample)
        for sample, (known, _, code) in zip(samples, best, strict=True)
    ]


def _unknown_script(sample: Sequence[str]) -> str | None:
    return "" if 2 * sum(not word.isascii() for word in sample) > len(sample) else None


def not_english(what: str, code: str) -> InputError:
    guess = f" (the likeliest language is '{code}')" if code else ""
    return InputError(
        f"{what} not to be English{guess}, and the built-in lexicons and letter rules are. Name "
        f"the language with `language` (--language {code or 'CODE'}), and give each category a "
        "scheme in it with `schemes` (--scheme). Score each language's lists apart. To score "
        "these as English all the same, set the language to en."
    )
