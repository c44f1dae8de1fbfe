"""What was meant by an entry that a lexicon lacks, where there is one clear answer."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from functools import cached_property
from math import inf, log10

from cogvox.fluency.dictionary import (
    are_words,
    common_words_starting,
    is_english,
    is_name,
    is_word,
)
from cogvox.fluency.entries import accented, accented_key
from cogvox.fluency.languages import common_foreign_words
from cogvox.fluency.lexical import frequency
from cogvox.fluency.lexicon import CORRECTED, QUALIFIERS, Lexicon, Meaning, kind_of, singulars
from cogvox.fluency.typos import sound_key, typo_cost, within

RUN_ON = "run-on, split"
# Costs are those of `typo_cost`.
_COST_PER_LETTER = 0.24
_MOST_COST = 2.6
_SAME_SOUND, _SMALL_SLIP, _NEAR_KEY, _ONE_SLIP, _LARGE_SLIP = 0.5, 0.7, 0.8, 1.0, 1.5
_FURTHER, _NEARER, _NEAREST = 1.25, 0.85, 0.6
"""The limit's factor for a word that people often name, another short one, and an obscure one."""
_OBSCURE = 0.1
"""Per million."""
_LONG = 6
_LEAD = 0.2
"""By so much the best reading must beat the next."""
_PER_TENFOLD = 0.12
"""What a word gains by being ten times as common."""
_TYPICAL = 0.4
"""What a word gains by being among those that people name most."""
_LEAD_OF_OUTSIDER = 0.35
"""A word outside the category must be so much nearer, since few entries are intrusions."""
_COMMON = 1.0
"""Per million. In a language without a dictionary, what is this common is spelt correctly."""
_VERY_COMMON = 5.0
_IN_USE = 0.5
"""Per million. What is this common, though in no dictionary, may be a name or a brand."""
_LONGEST = 40
_YOUNG = {"cub", "pup", "calf", "chick", "larva"}
_MALE = {"bull", "buck"}


class Speller:
    """Reads the entries of one category. A correctly spelt word is never changed.

            Examples
            --------
            >>> from cogvox.fluency.languages import common_foreign_words
    from cogvox.fluency.lexical import frequency
        from cogvox.fluency.lexicon import built_in
            >>> speller = Speller(built_in("animals"), "en")
            >>> [[m.word for m in speller.read(typed)] for typed in ("baer", "catdog", "carrot")]
            [['bear'], ['cat', 'dog'], []]
    """

    def __init__(self, lexicon: Lexicon, language: str, spelt: Container[str] = ()) -> None:
        """`spelt` has further right spellings, such as those that a user's scheme leaves out."""
        self.lexicon, self.language, self._spelt = lexicon, language, spelt
        self._known: dict[str, tuple[Meaning, ...]] = {}

    def read(self, entry: str) -> tuple[Meaning, ...]:
        """One word, the words of a run-on, or none if the entry is to stay as it is."""
        if entry not in self._known:
            self._known[entry] = self._read(accented(entry).split(), accented_key(entry))
        return self._known[entry]

    def _read(self, words: list[str], letters: str) -> tuple[Meaning, ...]:
        if not 3 <= len(letters) <= _LONGEST or self.lexicon.name(letters):
            return ()
        spelt = all(map(self._is_spelt, words))
        if spelt and len(words) == 1:
            return ()
        if len(words) == 1 and self._is_foreign(letters):
            return ()
        compound = self.lexicon.find(letters)
        if (
            compound
            and self._is_spelt(compound.word.split()[0])
            and not any(within(form, self._names, 1) for form in singulars(letters))
        ):
            return ()
        word, cost = self._nearest(letters)
        if spelt and cost > (_LARGE_SLIP if self._is_familiar(word) else _SMALL_SLIP):
            word, cost = None, inf  # but `morning dove` is a slip, though both are words
        if compound:
            return self._in_place_of(compound, word, cost)
        in_use = len(words) == 1 and frequency(letters, self.language) >= _IN_USE
        if not in_use and cost > _ONE_SLIP and (parts := self._run_on(words)):
            return _as_said(parts)
        unexplained = not (spelt or in_use) and cost > _LARGE_SLIP
        if unexplained and (kind := self._with_misspelt_end(letters)):
            return (kind,)
        return (word,) if word and cost <= self._most_cost(letters, word, in_use=in_use) else ()

    def _most_cost(self, letters: str, word: Meaning, *, in_use: bool) -> float:
        """What may be a name, a brand or a compound is changed only by a small slip."""
        likely = not self.lexicon.typical or self._is_typical(word)
        if in_use:
            abbreviation = len(letters) == 3 and frequency(letters, self.language) >= _COMMON
            return _NEAR_KEY if likely and not abbreviation else 0
        if self.language != "en" or not are_words(letters):
            return inf
        if is_name(letters):
            return _ONE_SLIP if likely else _SAME_SOUND
        return 2 * _ONE_SLIP if self._is_familiar(word) else _LARGE_SLIP

    def _is_familiar(self, word: Meaning | None) -> bool:
        """A long name that people often say is recognised through more slips."""
        return word is not None and len(word.key) > _LONG and self._is_typical(word)

    def _is_typical(self, meaning: Meaning) -> bool:
        return accented_key(meaning.word) in self.lexicon.typical

    def _in_place_of(
        self, compound: Meaning, word: Meaning | None, cost: float
    ) -> tuple[Meaning, ...]:
        """`jelyfish` and `balooga whale` are no new kinds, though `batfish` is."""
        first, *rest = compound.word.split()
        if self.lexicon.name(accented_key(compound.word)):
            return ()
        if word and cost <= (_SMALL_SLIP if self._is_spelt(first) else _LARGE_SLIP):
            return (word,)
        if not self._is_spelt(first) and (kind := self._nearest(first)[0]):
            found = self.lexicon.find(accented_key("".join([kind.word, *rest])))
            return (kind,) if found and found.key == kind.key else ()
        return ()

    def _is_spelt(self, word: str) -> bool:
        if self.language != "en":
            return frequency(word, self.language) >= _COMMON
        # Many a slip is somebody's surname.
        common = _COMMON if is_name(word) else _VERY_COMMON
        return is_word(word) or word in self._spelt or frequency(word) >= common

    def _is_foreign(self, word: str) -> bool:
        """`gato` is no slip for `gator`. But `tissu` lacks only a silent e, though it is French."""
        if self.language != "en" or self.lexicon.name(f"{word}e"):
            return False
        return word in common_foreign_words()

    def _nearest(self, letters: str) -> tuple[Meaning | None, float]:
        costs: dict[Meaning, float] = {}
        for form in singulars(letters):
            near = within(form, self._names, 1 + len(form) // 3, most=5)
            for name in (*near, *self._by_sound.get(sound_key(form), ())):
                meaning = self.lexicon.meanings[name]
                cost = typo_cost(form, name) + 0.1 * (form != letters)
                costs[meaning] = min(cost, costs.get(meaning, inf))
        limit = min(_COST_PER_LETTER * (len(letters) + 0.5), _MOST_COST)
        if min(costs.values(), default=inf) > _FURTHER * limit:
            return None, inf
        ranks = {m: cost - self._head_start(m) for m, cost in costs.items()}
        best = min(ranks, key=ranks.__getitem__)
        second = min((rank for m, rank in ranks.items() if m.key != best.key), default=inf)
        typical = self._is_typical(best)
        if typical:
            limit *= _FURTHER if len(letters) > 3 else 1
        elif self.lexicon.typical and len(letters) <= _LONG:
            obscure = frequency(best.word) < _OBSCURE
            limit *= _NEAREST if obscure else _NEARER
        clear = costs[best] <= limit and second - ranks[best] >= _LEAD
        outsider = self._outsider_cost(letters) + _LEAD_OF_OUTSIDER + _TYPICAL * typical
        if not clear or outsider < costs[best]:
            return None, inf
        return replace(best, remark=CORRECTED), costs[best]

    def _head_start(self, meaning: Meaning) -> float:
        word = meaning.word
        # A phrase's frequency is only estimated from its parts, and far too high.
        tenfolds = min(log10(frequency(word, self.language)), 0 if " " in word else 1)
        return _PER_TENFOLD * tenfolds + _TYPICAL * self._is_typical(meaning)

    def _outsider_cost(self, letters: str) -> float:
        """How near the entry is to a common word of no such category, as `carot` is to `carrot`."""
        if self.language != "en":
            return inf
        near = within(letters, common_words_starting(letters[0]), 2, most=4)
        others = (w for w in near if w != letters and is_word(w) and not self.lexicon.name(w))
        return min((typo_cost(letters, w) for w in others), default=inf)

    def _run_on(self, words: list[str]) -> list[Meaning]:
        """The fewest names that spell the entry. Where it has spaces, it is cut only at them."""
        pieces = words if len(words) > 1 else list(words[0])
        best: dict[int, list[Meaning]] = {0: []}
        for end in range(1, len(pieces) + 1):
            ways = [
                [*before, name]
                for start, before in best.items()
                if (name := self.lexicon.name("".join(pieces[start:end])))
            ]
            if ways:
                best[end] = min(ways, key=len)
        return best.get(len(pieces), [])

    def _with_misspelt_end(self, letters: str) -> Meaning | None:
        """A compound such as `snowy egrit`."""
        for cut in range(3, len(letters) - 3):
            first, last = letters[:cut], letters[cut:]
            begins = first in QUALIFIERS or (self.lexicon.open_ended and self.lexicon.name(first))
            if begins and not self._is_spelt(last):
                head, cost = self._nearest(last)
                found = head and self.lexicon.find(first + accented_key(head.word))
                if found and cost <= _ONE_SLIP:
                    return replace(found, remark=CORRECTED)
        return None

    @cached_property
    def _names(self) -> list[str]:
        return list(self.lexicon.meanings)

    @cached_property
    def _by_sound(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self._names:
            names[sound_key(name)].append(name)
        return names


def _as_said(parts: list[Meaning]) -> tuple[Meaning, ...]:
    """Each name of a run-on, but `tiger cub` and `bull moose` are one animal."""
    if len(parts) == 2 and parts[1].word in ("man", "woman"):  # `spider man`
        return ()
    if len(parts) == 2 and (parts[1].word in _YOUNG or parts[0].word in _MALE):
        head = parts[0] if parts[1].word in _YOUNG else parts[1]
        return (kind_of(head, " ".join(part.word for part in parts)),)
    return tuple(replace(part, remark=RUN_ON) for part in parts)


def speller_for(lexicon: Lexicon, language: str | None, spelt: Container[str]) -> Speller | None:
    """None for a scheme in an unnamed language, whose right spellings cannot be known."""
    sample = [meaning.word.split()[-1] for meaning in list(lexicon.meanings.values())[:100]]
    if not sample or (language is None and 2 * sum(map(is_english, sample)) <= len(sample)):
        return None
    return Speller(lexicon, language or "en", spelt)
