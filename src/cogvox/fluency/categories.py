"""The lexicon of each category task, put together from the model-labelled files."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from cogvox.fluency.entries import key
from cogvox.fluency.lexicon import BUILT_IN, Lexicon, Meaning, built_in, grouped, typical_animals
from cogvox.study.fluency import FluencyFeatures

_FOODS = ("fruits", "vegetables", "foods")
_FILES = {
    "animals": ("animals", "animals_further"),
    "vegetables": ("vegetables",),
    "fruits": ("fruits",),
    "fruitsandvegetables": ("fruits", "vegetables"),
    "foods": _FOODS,
    "supermarket": (*_FOODS, "supermarket"),
    "tools": ("tools",),
    "furniture": ("furniture",),
    "verbs": ("verbs",),
}
# Tasks keep the names that users gave them, since those head the scores.
_SYNONYMS = {
    "verb": "verbs",
    "action": "verbs",
    "actions": "verbs",
    "grocery": "supermarket",
    "groceries": "supermarket",
}
_PRODUCE = re.compile(r"fruits?(and|or)?veg(etables?|gies)?")
_NAME = "|".join(f"{name}?" if name.endswith("s") else name for name in _FILES)
_PAIR = re.compile(f"(?:switch(?:ing)?)?({_NAME})(?:and)?({_NAME})(?:switch(?:ing)?)?")
_USUAL_PAIR = ("fruits", "furniture")
_OPEN_ENDED = {"foods", "supermarket", "tools", "furniture"}


def lexicon_of(category: str, settings: FluencyFeatures) -> Lexicon:
    """The built-in lexicon, which is empty if there is none for this task, language and rules."""
    if not settings.is_english:
        return Lexicon({})
    if settings.as_before:
        return built_in(category) if category in BUILT_IN else Lexicon({})
    if is_switching(category):
        pair = _PAIR.fullmatch(category)
        if pair or category in ("switch", "switching"):
            return _alternating(*(pair.groups() if pair else _USUAL_PAIR))
    name = "fruitsandvegetables" if _PRODUCE.fullmatch(category) else category
    name = _SYNONYMS.get(name, name)
    return _category(name) if name in _FILES else Lexicon({})


@cache
def is_switching(category: str) -> bool:
    """`switching` and `fruit/furniture` alternate, but `fruits and vegetables` is one category."""
    if _PRODUCE.fullmatch(category):
        return False
    return "switch" in category or _PAIR.fullmatch(category) is not None


@cache
def _category(name: str) -> Lexicon:
    files = _FILES[name]
    parts = {file: built_in(file) if file in BUILT_IN else grouped(file) for file in files}
    if name == "animals":
        return replace(_union(parts, set()), typical=typical_animals())
    # Among all foods, people cluster fruits as fruits, and not as berries or melons.
    whole = {"fruits", "vegetables"} if "foods" in files else set()
    return replace(_union(parts, whole), open_ended=name in _OPEN_ENDED, of_verbs=name == "verbs")


@cache
def _alternating(*categories: str) -> Lexicon:
    """Each word's subcategory is the category that it belongs to."""
    names = [name if name in _FILES else f"{name}s" for name in categories]
    return _union({name: _category(name) for name in names}, set(names))


def _union(parts: Mapping[str, Lexicon], whole: set[str]) -> Lexicon:
    """All the words of `parts`. Those that are taken `whole` become one subcategory each."""
    meanings: dict[str, Meaning] = {}
    spellings: dict[str, str] = {}
    for name, part in parts.items():
        spellings |= part.spellings
        for letters, meaning in part.meanings.items():
            groups = frozenset({name}) if name in whole else meaning.subcategories
            if known := meanings.get(letters):
                meaning, groups = known, groups | known.subcategories
            same = groups == meaning.subcategories
            meanings[letters] = meaning if same else replace(meaning, subcategories=groups)
    spellings = {w: r for w, r in spellings.items() if w not in meanings and key(r) in meanings}
    return Lexicon(meanings, spellings, compounds=True)
