"""Which words belong to a category, and to which of its subcategories.

The built-in lexicons are model-labelled. For animals and vegetables, a line holds the names of one
thing, its subcategories and a short definition. The others list each subcategory's members.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from importlib.resources import files

from cogvox.fluency.dictionary import are_words, base_forms, is_english, is_verb, is_word
from cogvox.fluency.entries import accented, accented_key, key, normalise

BUILT_IN = ("animals", "vegetables")
"""The categories whose words have definitions, and which are told by their words alone."""
CORRECTED = "spelling corrected"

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
_PHRASAL = re.compile("(..+)(up|down|out|off|away|back|over|around|in|on)")
QUALIFIERS = [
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
    open_ended: bool = False
    """Whether a name with any other word is valid, as `tile saw` and `socket set` are."""
    typical: frozenset[str] = frozenset()
    """The keys of the names that people say most, if that is known."""
    of_verbs: bool = False
    """Whether tenses are one word, and the dictionary's other verbs are valid too."""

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
        if letters not in self._found:
            self._found[letters] = self._find(letters)
        return self._found[letters]

    @cached_property
    def _found(self) -> dict[str, Meaning | None]:
        return {}

    def _find(self, letters: str) -> Meaning | None:
        if found := self.name(letters):
            return found
        if self.of_verbs:
            return self._verb(letters) or self._phrasal_verb(letters)
        found = self._compound(letters) if self.compounds else None
        return found or (self._kind(letters) if self.open_ended else None)

    def name(self, letters: str) -> Meaning | None:
        """Like `find`, without compounds."""
        for form in singulars(letters):
            if form in self.spellings and (right := self._corrected(form)):
                is_plural = key(right.word) in singulars(letters)[1:]  # `potatoes`
                return right if is_plural else replace(right, remark=CORRECTED)
            if form in self.meanings:
                return self.meanings[form]
        return None

    def _corrected(self, misspelling: str) -> Meaning | None:
        right = self.spellings[misspelling]
        return self.meanings.get(accented_key(right)) or self.meanings.get(key(right))

    def _compound(self, letters: str) -> Meaning | None:
        for qualifier in QUALIFIERS:
            if letters.startswith(qualifier) and (head := self.name(letters[len(qualifier) :])):
                return kind_of(head, f"{qualifier} {head.word}")
        for cut in range(3, len(letters) - 2):
            if head := self.name(letters[cut:]):
                kind = self.meanings.get(letters[:cut])
                if kind and head.word in normalise(kind.definition).split():
                    return replace(kind, remark=f"a kind of {head.word}")
                if head.word in _FAMILIES:
                    return kind_of(head, f"{letters[:cut]} {head.word}")
        return None

    def _kind(self, letters: str) -> Meaning | None:
        if is_english(letters):  # `carpet` is no kind of pet
            return None
        if "of" in letters and (head := self.name(letters.partition("of")[2])):  # `can of soup`
            return replace(head, remark=f"a kind of {head.word}")
        halves = [(letters[:cut], letters[cut:]) for cut in range(3, len(letters) - 2)]
        for before, after in halves:
            if (head := self.name(after)) and (self.name(before) or are_words(before)):
                return kind_of(head, f"{before} {head.word}")
        for before, after in reversed(halves):
            if (head := self.name(before)) and is_word(after):
                return kind_of(head, f"{head.word} {after}")
        return None

    def _verb(self, letters: str) -> Meaning | None:
        """`running` and `to run` are `run`."""
        bare = letters if is_english(letters) else letters.removeprefix("to")
        forms = sorted({*base_forms(bare), bare.removesuffix("ing")}, key=lambda f: (-len(f), f))
        if listed := [self.meanings[form] for form in forms if form in self.meanings]:
            return listed[0]
        verbs = [form for form in forms if form in base_forms(bare) and is_verb(form)]
        return Meaning(verbs[-1], verbs[-1], remark="a verb by the dictionary") if verbs else None

    def _phrasal_verb(self, letters: str) -> Meaning | None:
        """`sit down` and `sitting down` are one verb, and another than `sit`."""
        phrase = _PHRASAL.fullmatch(letters)
        if not phrase or (phrase[2] in ("in", "on") and is_english(letters)):  # `carton`
            return None
        if verb := self._verb(phrase[1]):
            word, remark = f"{verb.word} {phrase[2]}", f"a phrase with {verb.word}"
            return replace(verb, word=word, key=verb.key + phrase[2], remark=remark)
        return None


def kind_of(head: Meaning, name: str) -> Meaning:
    """`spotted owl` has the subcategories of `owl`, but does not repeat it."""
    return replace(head, word=name, key=accented_key(name), remark=f"a kind of {head.word}")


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


@cache
def grouped(category: str) -> Lexicon:
    """From a file that lists the members of each subcategory."""
    meanings: dict[str, Meaning] = {}
    for subcategories, members in _rows(f"{category}.tsv"):
        for names in members.split(", "):
            first, groups = key(names.split("/")[0]), frozenset(subcategories.split())
            meanings |= {key(name): Meaning(name, first, groups) for name in names.split("/")}
    singular = {k[:-1]: m for k, m in meanings.items() if re.search("...[^aisu]s$", k)}
    return Lexicon(singular | meanings)  # `plier` is typed for `pliers`


def typical_animals() -> frozenset[str]:
    return frozenset(name for (line,) in _rows("animals_typical.tsv") for name in line.split())


def _rows(name: str) -> list[list[str]]:
    lines = files("cogvox.fluency").joinpath(name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]
