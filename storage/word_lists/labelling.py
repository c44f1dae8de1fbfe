"""Labelling all the lists of a file, once they are known to be in the right language."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from cogvox.fluency.categories import lexicon_of
from cogvox.fluency.entries import accented, responses, split_entries
from cogvox.fluency.fillers import Place
from cogvox.fluency.labels import Item, Overrules, label_list
from cogvox.fluency.languages import (
    FEW_WORDS,
    foreign_words,
    languages_with_frequencies,
    likeliest_languages,
    not_english,
)
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.lists import is_checked
from cogvox.fluency.spelling import speller_for
from cogvox.fluency.tasks import cue, task_name
from cogvox.fluency.timing import TimedCell, with_times
from cogvox.study.fluency import FluencyFeatures

_SURE_OF_SCRIPT = 8
_LONGEST_REMARK = 6

Lists = Mapping[Place, Sequence[str]]


def label_lists(
    lists: Lists, lexicons: Mapping[str, Lexicon], settings: FluencyFeatures, overrules: Overrules
) -> dict[str, dict[str, list[Item]]]:
    """By person and task."""
    spellers = {}
    if settings.corrects_spelling and (
        settings.is_english or settings.language in languages_with_frequencies()
    ):
        spellers = {
            task: speller_for(own, settings.language, lexicon_of(task, settings).meanings)
            for task, own in lexicons.items()
        }
    labelled: dict[str, dict[str, list[Item]]] = {}
    for (person, task), cells in lists.items():
        lexicon, speller = lexicons[cue(task)], spellers.get(cue(task))
        items = label_list(
            cells, task, lexicon, settings, person=person, overrules=overrules, speller=speller
        )
        timed = cells and isinstance(cells[0], TimedCell)
        labelled.setdefault(person, {})[task] = with_times(items, cells) if timed else items
    return labelled


@lru_cache(maxsize=2**16)
def _words(cell: str) -> frozenset[str]:
    return frozenset(word for entry in responses([cell]) for word in accented(entry).split())


def _may_be_remark(cells: Sequence[str], words: frozenset[str]) -> bool:
    """A remark such as `nicht gemacht` may be in any language."""
    if len(words) > _LONGEST_REMARK:
        return False
    entries = split_entries(cells)
    return len(entries) < 2 or (len(words) < FEW_WORDS and any(" " in entry for entry in entries))


def require_english(
    lists: Lists, lexicons: Mapping[str, Lexicon], settings: FluencyFeatures
) -> None:
    """Refuse a task, or one person's list, that English rules would score far too low."""
    if settings.language or settings.as_before:
        return
    own_schemes = set(map(task_name, settings.schemes))
    by_task: dict[str, dict[str, frozenset[str]]] = defaultdict(dict)
    for (person, task), cells in lists.items():
        if cue(task) not in own_schemes and is_checked(task, lexicons[cue(task)]):
            words = frozenset[str]().union(*map(_words, cells))
            if not _may_be_remark(cells, words):
                by_task[task][person] = words
    samples = {}
    for task, people in by_task.items():
        lexicon, everything = lexicons[cue(task)], set[str]().union(*people.values())
        samples[f"The lists of {task} seem"] = foreign_words(everything, task, lexicon)
        for person, words in people.items():
            samples[f"The {task} list of {person} seems"] = foreign_words(words, task, lexicon)
    if suspects := {what: sample for what, sample in samples.items() if sample}:
        for what, code in zip(suspects, likeliest_languages([*suspects.values()]), strict=True):
            # One odd cell can fill a short list with another script.
            if code or (code is not None and len(suspects[what]) >= _SURE_OF_SCRIPT):
                raise not_english(what, code)


def foreign_categories(
    lists: Lists, lexicons: Mapping[str, Lexicon], settings: FluencyFeatures
) -> list[str]:
    """Those that `require_english` does not check, and whose scheme or words are not English."""
    if settings.language or settings.as_before:
        return []
    own_schemes = set(map(task_name, settings.schemes))
    samples = {}
    for category, lexicon in lexicons.items():
        if category in own_schemes:
            texts = [meaning.word for meaning in lexicon.meanings.values()]
        elif not is_checked(category, lexicon):
            texts = [
                c for (_, task), cells in lists.items() if cue(task) == category for c in cells
            ]
        else:
            continue
        if sample := foreign_words(set[str]().union(*map(_words, texts)), category, Lexicon({})):
            samples[category] = sample
    codes = likeliest_languages([*samples.values()]) if samples else []
    return [category for category, code in zip(samples, codes, strict=True) if code is not None]
