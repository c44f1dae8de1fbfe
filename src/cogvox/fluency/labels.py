"""Labelling each entry of a list as correct, a repetition or an intrusion."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cogvox.fluency.entries import is_note, key, normalise, split_entries
from cogvox.fluency.lexicon import Lexicon, Meaning, singulars
from cogvox.fluency.tasks import cue, is_letter
from cogvox.study.fluency import FluencyFeatures

Label = Literal["correct", "repetition", "intrusion", "ignored"]
UNKNOWN = "not in the lexicon"
OVERRULED = "overruled"
_ENDINGS = ("s", "es", "ed", "ing", "er", "est", "ly")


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
"""By the key of the entry as it was typed."""


class Item(NamedTuple):
    position: int
    typed: str
    meaning: Meaning
    label: Label
    reason: str = ""
    """Why a person might check the label."""


def label_list(
    cells: Sequence[str],
    task: str,
    lexicon: Lexicon,
    settings: FluencyFeatures,
    *,
    person: str = "",
    overrules: Overrules | None = None,
) -> list[Item]:
    """Label the entries in `cells`, which are in spoken order."""
    entries = [cell for cell in cells if key(cell)] if settings.snafu else _entries(cells, lexicon)
    capitals_tell = any(entry.islower() for entry in entries)
    items: list[Item] = []
    seen: set[str] = set()
    for position, typed in enumerate(entries, start=1):
        rules = overrules.get(key(typed)) if overrules else None
        rule = _overrule(rules, person, task, position) if rules else _NO_RULE
        for text in split_entries([rule.read_as]) if rule.read_as else [typed]:
            meaning, fault = _read(text, task, lexicon, seen, literally=settings.snafu)
            if settings.strict_letters and is_letter(task) and not fault:
                if capitals_tell and position > 1 and text.istitle():
                    fault = "proper name"
                elif any(_same_stem(meaning.key, earlier) for earlier in seen):
                    fault = "same stem as an earlier word"
            label: Label = "intrusion" if fault and rule.count_as != "correct" else "correct"
            if not meaning.key or (not settings.snafu and not rule.count_as and is_note(text)):
                label, fault = "ignored", "not a response"
            elif label == "correct" and meaning.key in seen:
                label = "repetition"
            # Admitting an unknown word does not make its second mention correct too.
            if rule.count_as and meaning.key and not (fault and rule.count_as == "correct"):
                label = rule.count_as
            if label == "correct":
                seen.add(meaning.key)
            reason = OVERRULED if rule.read_as or rule.count_as else fault or meaning.remark
            items.append(Item(position, typed, meaning, label, reason))
    return items


def _entries(cells: Sequence[str], lexicon: Lexicon) -> list[str]:
    entries = split_entries(cells)
    if sum(not is_note(entry) for entry in entries) != 1:
        return entries
    return [word for e in entries for word in ([e] if is_note(e) else _unspaced(e, lexicon))]


def _unspaced(entry: str, lexicon: Lexicon) -> Iterator[str]:
    """The entries of a list that has only spaces between them; `polar bear` stays whole."""
    words = entry.split()
    if len(words) <= 3 and lexicon.find(key(entry)):
        words = [entry]
    while words:
        length = max(n for n in (1, 2, 3, 4) if n == 1 or _is_name(words[:n], lexicon))
        yield " ".join(words[:length])
        words = words[length:]


def _is_name(words: list[str], lexicon: Lexicon) -> bool:
    names = (lexicon.meanings.get(form) for form in singulars(key("".join(words))))
    # `cat fish` is two animals, but `sea horse` is one, since `sea` is none.
    return any(name and (" " in name.word or not lexicon.find(key(words[0]))) for name in names)


def _overrule(rules: Sequence[Overrule], person: str, task: str, position: int) -> Overrule:
    """The most specific rule that applies."""
    matching = [
        rule
        for rule in rules
        if rule.id in ("", person)
        and rule.task in ("", task, cue(task) if not rule.id else task)
        and rule.position in (0, position)
    ]
    return max(matching, key=lambda r: (r.position, r.id, r.task), default=_NO_RULE)


def _read(
    text: str, task: str, lexicon: Lexicon, seen: set[str], *, literally: bool
) -> tuple[Meaning, str]:
    """What an entry means, and what is wrong with it, if anything."""
    letters = key(text)
    if lexicon.meanings and not literally and (found := lexicon.find(letters)):
        return found, ""
    corrected = lexicon.spellings.get(letters, "")
    word = normalise(corrected or text)
    if literally and "-" in corrected:  # SNAFU strips hyphens from its scheme, but not from these
        return Meaning(word, key(word)), UNKNOWN
    meaning = lexicon.meanings.get(key(word)) or Meaning(word, key(word))
    if key(word) != letters:
        meaning = replace(meaning, remark="spelling corrected")
    if lexicon.meanings:
        return meaning, "" if key(word) in lexicon.meanings else UNKNOWN
    if is_letter(task):
        return meaning, "" if meaning.key.startswith(cue(task)) else "another first letter"
    if not literally:  # with no lexicon, a plural is known only beside its singular
        for earlier in sorted(seen):
            if earlier in singulars(meaning.key) or meaning.key in singulars(earlier):
                return replace(meaning, key=earlier), ""
    return meaning, ""


def _same_stem(first: str, second: str) -> bool:
    stem, longer = sorted((first, second), key=len)
    forms = (stem, stem + stem[-1:], stem.removesuffix("e"), re.sub("y$", "i", stem))
    return len(stem) > 2 and any(longer == form + end for form in forms for end in _ENDINGS)
