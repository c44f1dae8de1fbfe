"""Labelling each entry of a list as correct, a repetition or an intrusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Literal, NamedTuple

from cogvox.fluency.entries import (
    accented,
    accented_key,
    is_filler,
    is_note,
    is_phrase,
    key,
    normalise,
    split_entries,
)
from cogvox.fluency.letters import (
    NAME,
    SAME_STEM,
    UNLISTED,
    broken_rule,
    capitals_mark_names,
    changes_ending,
    is_listed,
    respelt,
)
from cogvox.fluency.lexicon import CORRECTED, Lexicon, Meaning, singulars
from cogvox.fluency.spaces import entries_of
from cogvox.fluency.spelling import Speller
from cogvox.fluency.tasks import cue, is_letter, means_nothing
from cogvox.study.fluency import FluencyFeatures

Label = Literal["correct", "repetition", "intrusion", "ignored"]
UNKNOWN = "not in the lexicon"
OVERRULED = "overruled"
NO_RESPONSE = "not a response"
ACCENTED_INITIAL = "accent on the first letter"
ONLY_WORD = "the only word: may be a remark"
TWO_WORDS = "two words: may be a remark"


@dataclass(frozen=True)
class Overrule:
    """A person's decision on an entry. An empty `id`, `task` or `position` matches any."""

    id: str = ""
    task: str = ""
    position: int = 0
    read_as: str = ""
    count_as: Label | None = None


_NO_RULE = Overrule()
Overrules = Mapping[str, Sequence[Overrule]]
"""By the accented key of the entry as it was typed."""


class Item(NamedTuple):
    position: int
    typed: str
    meaning: Meaning
    label: Label
    reason: str = ""
    """Why a person might check the label."""
    second: float = nan
    """When it was said, or when its bin began."""
    exact: bool = False
    """Whether `second` is an onset."""


def label_list(
    cells: Sequence[str],
    task: str,
    lexicon: Lexicon,
    settings: FluencyFeatures,
    *,
    person: str = "",
    overrules: Overrules | None = None,
    speller: Speller | None = None,
) -> list[Item]:
    """Label the entries in `cells`, which are in spoken order."""
    overrules = overrules or {}
    if settings.snafu:
        entries = [cell for cell in cells if key(cell)]
    else:
        entries = entries_of(
            cells, task, lexicon, lambda entry: is_overruled(entry, overrules, person, task)
        )
    codes = set(map(accented_key, settings.missing))
    in_english = is_letter(task) and not settings.as_before and _is_english(entries, settings)
    has_rules = in_english and settings.has_letter_rules
    if has_rules and not settings.strict_letters:
        capitals_tell = capitals_mark_names(entries)
    else:
        capitals_tell = any(entry.islower() for entry in entries)
    items: list[Item] = []
    seen: set[str] = set()
    for position, typed in enumerate(entries, start=1):
        rule = _overrule(overrules.get(accented_key(typed), ()), person, task, position)
        # Whoever gives an entry a label has decided that it is not to be corrected.
        as_typed = bool(rule.read_as) or rule.count_as in ("intrusion", "ignored")
        texts = split_entries([rule.read_as]) if rule.read_as else [typed]
        meant: Sequence[Meaning] = ()
        if speller and not (as_typed or _is_aside(typed, task) or accented_key(typed) in codes):
            meant = speller.read(typed)
        for part in meant or texts:
            if isinstance(part, Meaning):
                text, meaning, fault = typed, part, ""
            else:
                text = part
                meaning, fault = _read(text, task, lexicon, seen, settings)
            if not fault and is_letter(task) and meaning.key:
                capitalised = capitals_tell and position > 1 and text.istitle()
                if in_english and not as_typed and rule.count_as is None:
                    meaning = _with_spelling(meaning, settings)
                if settings.strict_letters:
                    fault = NAME if capitalised else _same_stem(meaning, seen)
                if not fault and has_rules and meaning.key not in seen:
                    fault = broken_rule(meaning.word, seen, capitalised=capitalised)
            phrase = is_letter(task) and not rule.read_as and is_phrase(text)
            aside = not settings.snafu and (phrase or _is_aside(text, task))
            label: Label
            if not meaning.key or ((aside or meaning.key in codes) and not rule.count_as):
                label, fault = "ignored", NO_RESPONSE
            else:
                label = _label(rule, faulty=bool(fault), said_before=meaning.key in seen)
            if label == "correct":
                seen.add(meaning.key)
            reason = OVERRULED if rule.read_as or rule.count_as else fault or meaning.remark
            items.append(Item(position, typed, meaning, label, reason))
    return _with_doubts(items) if is_letter(task) else items


def _label(rule: Overrule, *, faulty: bool, said_before: bool) -> Label:
    if faulty and rule.count_as == "correct":
        # Admitting an unknown word does not make its second mention correct too.
        return "repetition" if said_before else "correct"
    if rule.count_as:
        return rule.count_as
    if faulty:
        return "intrusion"
    return "repetition" if said_before else "correct"


def _is_aside(entry: str, task: str) -> bool:
    return is_note(entry) or is_filler(entry) or means_nothing(entry, task)


def _with_spelling(meaning: Meaning, settings: FluencyFeatures) -> Meaning:
    """A word of a letter task, corrected or else marked if the dictionary lacks it."""
    if not settings.corrects_spelling or is_listed(meaning.word):
        return meaning
    if (word := respelt(meaning.word)) != meaning.word:
        return Meaning(word, key(word), remark=CORRECTED)
    return replace(meaning, remark=meaning.remark or UNLISTED)


def _same_stem(meaning: Meaning, seen: set[str]) -> str:
    return SAME_STEM if any(changes_ending(meaning.key, earlier) for earlier in seen) else ""


def _is_english(entries: Sequence[str], settings: FluencyFeatures) -> bool:
    """A list that is too short to be refused may still show by its accents that it is not."""
    if settings.language:
        return settings.is_english
    return 4 * sum(not accented(entry).isascii() for entry in entries) < len(entries)


def _with_doubts(items: list[Item]) -> list[Item]:
    """Mark what only its first letter makes correct, though it has the shape of a remark."""
    alone = sum(item.label != "ignored" for item in items) == 1
    return [
        item._replace(reason=ONLY_WORD if alone else TWO_WORDS)
        if item.label == "correct" and not item.reason and (alone or " " in item.typed)
        else item
        for item in items
    ]


def is_struck_out(items: Sequence[Item]) -> bool:
    """Whether somebody decided that a list holds only remarks, so that it was not given."""
    return all(i.label == "ignored" for i in items) and any(i.reason == OVERRULED for i in items)


def is_overruled(entry: str, overrules: Overrules, person: str, task: str) -> bool:
    """Whether somebody decided about this entry, at whatever position in the list."""
    return any(_applies(rule, person, task) for rule in overrules.get(accented_key(entry), ()))


def _applies(rule: Overrule, person: str, task: str) -> bool:
    return rule.id in ("", person) and rule.task in ("", task, task if rule.id else cue(task))


def _overrule(rules: Sequence[Overrule], person: str, task: str, position: int) -> Overrule:
    """The most specific rule that applies."""
    if not rules:
        return _NO_RULE
    matching = [r for r in rules if _applies(r, person, task) and r.position in (0, position)]
    return max(matching, key=lambda r: (r.position, r.id, r.task), default=_NO_RULE)


def _read(
    text: str, task: str, lexicon: Lexicon, seen: set[str], settings: FluencyFeatures
) -> tuple[Meaning, str]:
    """What an entry means, and what is wrong with it, if anything."""
    literally = settings.snafu
    spell = accented if settings.keeps_accents else normalise
    letters = accented_key(spell(text))
    if lexicon.meanings and not literally:
        found = lexicon.find(letters)
        if not found and letters != key(text) and settings.accents != "letters":
            found = lexicon.find(key(text))
        if found:
            return found, ""
    corrected = lexicon.spellings.get(letters, "")
    word = spell(corrected or text)
    own = accented_key(word)
    if literally and "-" in corrected:  # SNAFU strips hyphens from its scheme, but not from these
        return Meaning(word, own), UNKNOWN
    meaning = lexicon.meanings.get(own) or Meaning(word, own)
    if own != letters:
        meaning = replace(meaning, remark=CORRECTED)
    if lexicon.meanings:
        return meaning, "" if own in lexicon.meanings else UNKNOWN
    if is_letter(task):
        if own.startswith(cue(task) if settings.keeps_accents else key(task)):
            return meaning, ""
        if settings.accents != "letters" and key(word).startswith(cue(task)):
            return replace(meaning, remark=ACCENTED_INITIAL), ""
        return meaning, "another first letter"
    if not literally:  # with no lexicon, a plural is known only beside its singular
        for earlier in sorted(seen):
            if earlier in singulars(meaning.key) or meaning.key in singulars(earlier):
                return replace(meaning, key=earlier), ""
    return meaning, ""
