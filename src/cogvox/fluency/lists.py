"""People's lists, with every score that does not depend on other people."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogvox.digest import digest
from cogvox.fluency.clusters import (
    CLUSTER_SCORES,
    cluster_scores,
    cluster_switches,
    correct_switches,
)
from cogvox.fluency.columns import SWITCHES, Wanted, letters_of, measures_of
from cogvox.fluency.entries import accented_key
from cogvox.fluency.graphs import weighted_scores
from cogvox.fluency.labels import Item
from cogvox.fluency.languages import languages_with_frequencies
from cogvox.fluency.lexical import FREQUENCY_SCORES, frequency, frequency_scores, mean
from cogvox.fluency.lexicon import Lexicon, Meaning
from cogvox.fluency.similarity import Word, similarities
from cogvox.fluency.sounds import pronounce, syllables
from cogvox.fluency.tasks import cue, is_letter
from cogvox.fluency.timing import TIME_SCORES, time_scores
from cogvox.study.fluency import FluencyFeatures

Labelled = Mapping[str, Mapping[str, Sequence[Item]]]
"""By person and task."""
Embed = Callable[[Sequence[str]], Mapping[str, np.ndarray]]
"""Gives a unit vector for each text, or nothing if there is no language model."""


@dataclass(frozen=True, eq=False)
class WordList:
    words: tuple[Word, ...]
    """The correct words, in spoken order."""
    scores: dict[str, float]
    similarities: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class PersonLists:
    lists: dict[str, WordList | None]
    """Every task that is scored; None if this person was not given it."""

    def total(self, letters: str) -> float:
        """The correct words of several letter tasks, such as `fas`. NaN if any was not given."""
        lists = map(self.lists.get, letters_of(letters))
        return sum(np.nan if given is None else len(given.words) for given in lists)

    @cached_property
    def digest(self) -> str:
        parts: list[object] = []
        for task, given in sorted(self.lists.items()):
            if given is not None:
                parts += [task, given.scores, [(w.key, w.letters, w.phonemes) for w in given.words]]
                parts += [word.vector for word in given.words]
        return digest(*parts)


def prepare_lists(
    labelled: Labelled,
    wanted: Wanted,
    lexicons: Mapping[str, Lexicon],
    settings: FluencyFeatures,
    embed: Embed,
) -> dict[str, PersonLists]:
    """Compute what the `wanted` scores need of each person, and no more."""
    measures = {task: measures_of(scores) for task, scores in wanted.items()}
    if not settings.is_english:  # as the pronunciations and the language model are
        measures = {t: [m for m in own if m == "orthographic"] for t, own in measures.items()}
    said: dict[str, set[Meaning]] = {task: set() for task in wanted}
    for lists in labelled.values():
        for task, items in lists.items():
            said[task].update(item.meaning for item in items if item.label == "correct")
    texts = {_text(m) for task in wanted if "semantic" in measures[task] for m in said[task]}
    vectors = embed(sorted(texts)) if texts else {}
    if texts and not vectors:
        measures = {task: [m for m in own if m != "semantic"] for task, own in measures.items()}
    words = {
        (task, meaning): Word(
            meaning.key,
            accented_key(meaning.word),
            pronounce(meaning.word) if "phonological" in measures[task] else "",
            vectors.get(_text(meaning)),
        )
        for task in wanted
        for meaning in said[task]
    }

    def prepare(task: str, items: Sequence[Item]) -> WordList:
        own = tuple(words[task, item.meaning] for item in items if item.label == "correct")
        scores = word_scores(items, task, set(wanted[task]), settings, lexicons[cue(task)])
        matrices = {measure: similarities(own, measure) for measure in measures[task]}
        scores |= _graph_scores(matrices)
        return WordList(own, {s: float(scores[s]) for s in wanted[task] if s in scores}, matrices)

    return {
        person: PersonLists({t: prepare(t, lists[t]) if t in lists else None for t in wanted})
        for person, lists in labelled.items()
    }


def _text(meaning: Meaning) -> str:
    """What the language model reads. A definition settles the sense of `seal` or `squash`."""
    return f"{meaning.word}: {meaning.definition}" if meaning.definition else meaning.word


def is_checked(task: str, lexicon: Lexicon) -> bool:
    """In a category without a lexicon, intrusions and clusters are unknown."""
    return is_letter(task) or bool(lexicon.meanings)


def word_scores(
    items: Sequence[Item], task: str, wanted: set[str], settings: FluencyFeatures, lexicon: Lexicon
) -> dict[str, float]:
    """The scores of one list that need no similarities: those `wanted`, and perhaps more."""
    checked, language = is_checked(task, lexicon), settings.language or "en"
    items = [item for item in items if item.label != "ignored"]
    counts = Counter(item.label for item in items)
    correct = [item.meaning.word for item in items if item.label == "correct"]
    scores: dict[str, float] = {"raw": counts["correct"], "repetitions": counts["repetition"]}
    if settings.snafu:  # which takes a repeated intrusion for a repetition too
        intruders = [item.meaning.key for item in items if item.label == "intrusion"]
        scores["repetitions"] += len(intruders) - len(set(intruders))
    if checked:
        scores["intrusions"] = counts["intrusion"]
    if checked and wanted.intersection(CLUSTER_SCORES):
        scores |= cluster_scores(items, task, settings)
    if checked and SWITCHES in wanted:
        scores[SWITCHES] = correct_switches(items)
    if wanted.intersection(TIME_SCORES):
        scores |= time_scores(items, cluster_switches(items, task, settings) if checked else None)
    if wanted.intersection(FREQUENCY_SCORES) and language in languages_with_frequencies():
        counted = [i.meaning.word for i in items] if settings.frequency_of == "all" else correct
        scores |= frequency_scores([frequency(word, language) for word in counted])
    if "syllables_mean" in wanted and settings.is_english:
        scores["syllables_mean"] = mean([syllables(pronounce(word)) for word in correct])
    return scores


def _graph_scores(matrices: dict[str, np.ndarray]) -> dict[str, float]:
    return {
        f"{measure}_{name}": value
        for measure, matrix in matrices.items()
        for name, value in weighted_scores(matrix).items()
    }
