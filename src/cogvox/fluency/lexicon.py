"""Which words belong to a category, and to which of its subcategories.

The built-in lexicons are model-labelled. Each line of one holds the names of one thing, its
subcategories and a short definition.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from importlib.resources import files

from cogvox.fluency.entries import accented, accented_key, key, normalise

BUILT_IN = ("animals", "vegetables")

_PLURALS = [
    (re.compile(f"{plural}$"), singular)
    for plural, singular in [
        ("(?<!s)s", ""),
        ("(s|x|z|ch|sh|o|i)es", r"\1"),
        ("ies", "y"),
        ("ves", "f"),
        ("([ml])ice", r"\1ouse"),
        ("geese", "goose"),
        ("oxen", "ox"),
        ("men", "man"),
        ("([pml])i", r"\1us"),
        ("ae", "a"),
    ]
]
_QUALIFIERS = [
    "black", "white", "red", "green", "blue", "yellow", "brown", "grey", "gray", "golden", "silver",
    "pink", "purple", "orange", "spotted", "striped", "horned", "crested", "snowy", "giant",
    "great", "greater", "lesser", "little", "small", "big", "large", "dwarf", "pygmy", "miniature",
    "baby", "young", "male", "female", "wild", "domestic", "common", "tame", "pet", "house", "farm",
    "barn", "garden", "field", "wood", "tree", "ground", "rock", "sand", "snow", "mountain",
    "desert", "prairie", "jungle", "forest", "swamp", "marsh", "river", "lake", "sea", "water",
    "freshwater", "saltwater", "tropical", "arctic", "northern", "southern", "eastern", "western",
    "african", "asian", "american", "northamerican", "australian", "european", "indian", "canadian",
    "chinese", "japanese", "siberian", "english", "french", "italian", "spanish", "mexican",
    "irish", "scottish", "atlantic", "pacific", "california", "alaskan", "sweet", "fresh",
]  # fmt: skip
# Whatever comes before these names a kind of them. Not so `hot dog`, `teddy bear` or `jelly bean`.
_FAMILIES = {
    "terrier", "spaniel", "retriever", "hound", "shark", "whale", "dolphin", "fish", "trout",
    "salmon", "crab", "owl", "eagle", "hawk", "falcon", "gull", "penguin", "parrot", "finch",
    "sparrow", "warbler", "woodpecker", "heron", "beetle", "butterfly", "moth", "wasp", "spider",
    "snake", "viper", "cobra", "python", "frog", "toad", "turtle", "tortoise", "lizard", "iguana",
    "gecko", "salamander", "monkey", "lemur", "gorilla", "squirrel", "antelope", "gazelle",
    "lettuce", "squash", "mushroom", "tomato", "cabbage", "onion", "radish", "kale",
}  # fmt: skip


@dataclass(frozen=True)
class Meaning:
    """What a word names. Words with the same `key` repeat each other."""

    word: str
    key: str
    subcategories: frozenset[str] = frozenset()
    definition: str = ""
    remark: str = ""
    """Why a person might check the reading."""


@dataclass(frozen=True)
class Lexicon:
    meanings: Mapping[str, Meaning]
    """By the key of each name. Empty if the category has no lexicon."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The right word, by the key of a misspelling."""
    compounds: bool = False
    """Whether to accept such phrases as `spotted owl` and `beagle dog` by their parts."""

    @classmethod
    def from_scheme(cls, pairs: Iterable[tuple[str, str]], *, accents: bool = False) -> "Lexicon":
        """From (subcategory, word) pairs."""
        groups, names = defaultdict(set), {}
        for subcategory, word in pairs:
            name = accented(word) if accents else normalise(word)
            groups[accented_key(name)].add(subcategory.casefold())
            names[accented_key(name)] = name
        return cls({k: Meaning(names[k], k, frozenset(groups[k])) for k in groups})

    def find(self, letters: str) -> Meaning | None:
        """The meaning of a key: a name, its plural, a listed misspelling, or a compound."""
        return self._name(letters) or (self._compound(letters) if self.compounds else None)

    def _name(self, letters: str) -> Meaning | None:
        for form in singulars(letters):
            if form in self.spellings and (right := self._corrected(form)):
                return replace(right, remark="spelling corrected")
            if form in self.meanings:
                return self.meanings[form]
        return None

    def _corrected(self, misspelling: str) -> Meaning | None:
        right = self.spellings[misspelling]
        return self.meanings.get(accented_key(right)) or self.meanings.get(key(right))

    def _compound(self, letters: str) -> Meaning | None:
        for qualifier in _QUALIFIERS:
            if letters.startswith(qualifier) and (head := self._name(letters[len(qualifier) :])):
                word = f"{qualifier} {head.word}"
                return replace(head, word=word, key=key(word), remark=f"a kind of {head.word}")
        for cut in range(3, len(letters) - 2):
            if head := self._name(letters[cut:]):
                remark, kind = f"a kind of {head.word}", self.meanings.get(letters[:cut])
                if kind and head.word in normalise(kind.definition).split():
                    return replace(kind, remark=remark)
                if head.word in _FAMILIES:
                    word = f"{letters[:cut]} {head.word}"
                    return replace(head, word=word, key=key(word), remark=remark)
        return None


@lru_cache(maxsize=2**16)
def singulars(letters: str) -> tuple[str, ...]:
    """A key, and then each key of which it could be the plural."""
    return letters, *(many.sub(one, letters) for many, one in _PLURALS if many.search(letters))


@cache
def built_in(category: str) -> Lexicon:
    meanings = {}
    for names, subcategories, definition in _rows(f"{category}.tsv"):
        first, groups = key(names.split("/")[0]), frozenset(subcategories.split())
        for name in names.split("/"):
            meanings[key(name)] = Meaning(name, first, groups, definition)
    spellings = {
        wrong: right
        for right, misspellings in _rows(f"{category}_spellings.tsv")
        for wrong in misspellings.split()
    }
    return Lexicon(meanings, spellings, compounds=True)


def _rows(name: str) -> list[list[str]]:
    lines = files("cogvox.fluency").joinpath(name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]
