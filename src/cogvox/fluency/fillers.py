"""What stands in a list in place of words: padding, codes, totals, and remarks like `not done`."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cogvox.fluency.entries import (
    REMARK,
    is_filler,
    is_note,
    is_phrase,
    key,
    normalise,
    split_entries,
)
from cogvox.fluency.labels import Overrules, is_overruled
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.spaces import entries_of
from cogvox.fluency.tasks import answers, cue, is_letter, means_nothing
from cogvox.study.fluency import FluencyFeatures

Place = tuple[str, str]
"""A person and a task."""

_DASHES = re.compile(r"[-–—\s,;]*")


@dataclass
class Sifted:
    given: dict[Place, Sequence[str]] = field(default_factory=dict)
    """The cells of each list that was given, up to its last word."""
    not_given: dict[Place, list[str]] = field(default_factory=dict)
    """The distinct entries that stand in place of each other list."""
    fillers: Counter[str] = field(default_factory=Counter)
    """The cells that were left out of the given lists."""


def sift_lists(
    lists: Mapping[Place, Sequence[str]],
    lexicons: Mapping[str, Lexicon],
    settings: FluencyFeatures,
    overrules: Overrules,
) -> Sifted:
    """Take the fillers off the lists, and set aside those that were not given."""
    declared = {code.casefold() for code in settings.missing}
    # SNAFU scores whatever has a letter.
    padding = set() if settings.snafu else _padding(lists, lexicons)

    def is_code(cell: str, task: str) -> bool:
        nothing = not settings.snafu and means_nothing(cell, task)
        return nothing or cell.casefold() in declared or (cue(task), cell) in padding

    typed: dict[str, set[str]] = defaultdict(set)
    for (_, task), cells in lists.items():
        typed[cue(task)].update(cells)
    codes_of = {task: {cell for cell in own if is_code(cell, task)} for task, own in typed.items()}
    sifted = Sifted()
    for (person, task), cells in lists.items():
        codes = codes_of[cue(task)].intersection(cells)
        codes -= {cell for cell in codes if is_overruled(cell, overrules, person, task)}
        kept = [cell for cell in cells if cell not in codes]
        # Fillers between words keep their positions, and are labelled as ignored.
        while kept and (not key(kept[-1]) if settings.snafu else is_filler(kept[-1])):
            codes.add(kept.pop())
        if kept or (_DASHES.fullmatch("".join(cells)) and declared.isdisjoint(cells)):
            sifted.given[person, task] = kept
            if kept and codes:
                sifted.fillers += Counter(cells) - Counter(kept)
        else:
            sifted.not_given[person, task] = list(dict.fromkeys(cells))
    if not settings.snafu:
        for place, entries in _remarks(sifted.given, lexicons).items():
            if not any(is_overruled(entry, overrules, *place) for entry in entries):
                sifted.not_given[place] = entries
                del sifted.given[place]
    return sifted


def _padding(
    lists: Mapping[Place, Sequence[str]], lexicons: Mapping[str, Lexicon]
) -> set[tuple[str, str]]:
    """By task, any text that only ever fills lists up to the length of the longest."""
    by_task = defaultdict(list)
    for (_, task), cells in lists.items():
        by_task[cue(task)].append(cells)
    padding = set()
    for task, own in by_task.items():
        width, lexicon = max(map(len, own)), lexicons[task]
        doubled = Counter(c[-1] for c in own if len(c) == width > 1 and c[-1] == c[-2])
        for text, n_lists in doubled.items():
            tails = [cells[cells.index(text) :] for cells in own if text in cells]
            if is_filler(text) or any(set(tail) != {text} for tail in tails):
                continue
            checkable = lexicon.meanings or is_letter(task)
            if checkable and not answers(text, task, lexicon):
                pads = sum(map(len, tails)) >= 3
            else:  # one person may well end on a word said twice
                pads = n_lists >= 2 and not lexicon.meanings
            if pads:
                padding.add((task, text))
    return padding


def _remarks(
    lists: Mapping[Place, Sequence[str]], lexicons: Mapping[str, Lexicon]
) -> dict[Place, list[str]]:
    """The entries of each list that is only a remark, in whatever language."""
    short = {}
    for place, cells in lists.items():
        if 0 < len(set(cells)) <= 3:
            short[place] = list(dict.fromkeys(split_entries(cells)))
    remarks = {
        (person, task): entries
        for (person, task), entries in short.items()
        if _is_remark(entries, task, lexicons[cue(task)])
    }
    # What is a remark under one task is one under a task that cannot tell.
    known = {key("".join(entries)) for entries in remarks.values()}
    for (person, task), entries in short.items():
        if not lexicons[cue(task)].meanings and key("".join(entries)) in known:
            remarks[person, task] = entries
    return remarks


def _is_remark(entries: list[str], task: str, lexicon: Lexicon) -> bool:
    """One word or a phrase that does not answer the task. Several wrong words are an attempt."""
    said = [entry for entry in entries if not is_note(entry) and not is_filler(entry)]
    if not said:
        return True
    if len(said) > 3 or (len(said) > 1 and 2 * sum(" " in entry for entry in said) < len(said)):
        return False
    words = entries_of([" ".join(said)], task, lexicon, lambda _: False)
    valid = sum(answers(word, task, lexicon) for word in words)
    if lexicon.meanings:
        return not valid and len(words) <= 10
    if len(said) == 1 and len(words) <= 3 and REMARK.fullmatch(normalise(said[0])):
        return valid < 3
    if is_letter(task) and len(said) > 1:
        entries = entries_of(said, task, lexicon, lambda _: False)
        # One word beside `not done` gives the reason.
        excused = len(entries) == 2 and any(normalise(e).startswith("not ") for e in entries)
        if excused or all(map(is_phrase, entries)):
            return True
    if len(said) > 1 and any(answers(entry, task, lexicon) for entry in said):
        return False
    return is_letter(task) and valid < 3 and (2 * valid <= len(words) or any(map(is_phrase, words)))
