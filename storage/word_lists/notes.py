"""What the user is told about the lists and entries that did not count as they stand."""

from collections import Counter
from collections.abc import Iterator, Mapping

from cogvox.fluency.columns import Wanted
from cogvox.fluency.fillers import Place, Sifted
from cogvox.fluency.labels import ACCENTED_INITIAL, NO_RESPONSE, ONLY_WORD, TWO_WORDS, UNKNOWN
from cogvox.fluency.letters import BROKEN_RULES
from cogvox.fluency.lexicon import CORRECTED, Lexicon
from cogvox.fluency.lists import Labelled
from cogvox.fluency.spelling import RUN_ON
from cogvox.fluency.tasks import cue, in_order, is_letter
from cogvox.storage.input_log import some
from cogvox.storage.word_lists.transcripts import Transcripts


def scoring_notes(
    read: Transcripts,
    wanted: Wanted,
    lexicons: Mapping[str, Lexicon],
    sifted: Sifted,
    labelled: Labelled,
) -> Iterator[str]:
    if others := [task for lists in read.spoken.values() for task in lists if task not in wanted]:
        yield f"Lists not asked for ({len(others)}): {some(in_order(others), shown=10)}."
    if fillers := sifted.fillers:
        commonest = [text for text, _ in fillers.most_common()]
        yield f"Fillers taken off the lists ({fillers.total()}): {some(commonest)}."
    if sifted.not_given:
        yield (
            f"Lists taken as not given, with empty scores ({len(sifted.not_given)}): "
            f"{_examples({place: ', '.join(own) for place, own in sifted.not_given.items()})}. If "
            "such a word was said, overrule it in the review file of `cogvox fluency`."
        )
    if empty := [f"{p} {task}" for (p, task), cells in sifted.given.items() if not cells]:
        yield f"Empty lists, which count 0 words ({len(empty)}): {some(empty)}."
    if unchecked := {
        (person, task): cells[0]
        for (person, task), cells in sifted.given.items()
        if len(cells) == 1 and len(labelled[person][task]) <= 3 and "," not in cells[0]
        if not lexicons[cue(task)].meanings and not is_letter(task)
    }:
        yield (
            f"Lists of one short cell, which no lexicon can check ({len(unchecked)}): "
            f"{_examples(unchecked)}. If any means not given, list it under `missing` (--missing)."
        )
    if lone := {
        (person, task): item.typed
        for person, lists in labelled.items()
        for task, items in lists.items()
        for item in items
        if item.reason == ONLY_WORD
    }:
        yield (
            f"Letter lists of one word, which count 1 ({len(lone)}): {_examples(lone)}. If any "
            "means not given, set its count_as to ignored in the review file of `cogvox fluency`."
        )
    if nobody := [id_ for id_ in read.everyone if id_ not in labelled]:
        yield f"IDs with no list to score ({len(nobody)}): {some(nobody)}."
    yield from _entry_notes(labelled)


def _entry_notes(labelled: Labelled) -> Iterator[str]:
    items = [item for lists in labelled.values() for own in lists.values() for item in own]
    reasons = Counter(item.reason for item in items)

    def typed(reason: str) -> str:
        return some(list(dict.fromkeys(item.typed for item in items if item.reason == reason)))

    if count := reasons[NO_RESPONSE]:
        yield f"Entries ignored as notes, numbers or fillers ({count}): {typed(NO_RESPONSE)}."
    if count := reasons[TWO_WORDS]:
        yield f"Entries of two words, counted as one for a letter ({count}): {typed(TWO_WORDS)}."
    if count := reasons[ACCENTED_INITIAL]:
        yield (
            f"Entries accepted with an accent on the task's letter ({count}): "
            f"{typed(ACCENTED_INITIAL)}. If that makes another letter, set `accents` (--accents) "
            "to letters."
        )
    if count := reasons[CORRECTED]:
        yield f"Spellings corrected ({count}): {typed(CORRECTED)}."
    if count := reasons[RUN_ON]:
        yield f"Words taken from run-ons ({count}): {typed(RUN_ON)}."
    for rule in BROKEN_RULES:
        if count := reasons[rule]:
            yield f"Intrusions by the letter rules, {rule} ({count}): {typed(rule)}."
    if count := reasons[UNKNOWN]:
        yield (
            f"Intrusions that are in no lexicon ({count}): {typed(UNKNOWN)}. The review file of "
            "`cogvox fluency` lists them, with suggestions."
        )


def _examples(texts: Mapping[Place, str]) -> str:
    """Each text once, with the first list that holds it."""
    first: dict[str, str] = {}
    for (person, task), text in texts.items():
        first.setdefault(text, f"{text!r:.60} ({person}, {task})")
    shown = list(first.values())
    return ", ".join(shown[:10]) + (f" and {len(shown) - 10} other texts" if shown[10:] else "")
