"""Scores that need a reference cohort: those of thresholded graphs, and ICA."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from cogvox.errors import CogvoxError
from cogvox.fluency.columns import ICA_SCORES, TOTAL, measures_of, wanted_scores
from cogvox.fluency.graphs import thresholded_scores
from cogvox.fluency.lists import PersonLists, WordList
from cogvox.fluency.proximity import ProximityMaps
from cogvox.fluency.similarity import MEASURES, Word, threshold
from cogvox.fluency.tasks import cue
from cogvox.study.fluency import FluencyFeatures

_MAP_PARTS = ("vocabulary", "pairs", "maps")


class FluencyScorer:
    """Learns thresholds and ICA maps from some people, and then scores anybody on their own.

    A person's repeated lists, such as `animals_2`, are scored with what first lists taught.

    Parameters
    ----------
    settings : FluencyFeatures
        Which scores to give, and by which rules.

    Examples
    --------
    >>> from cogvox.fluency.scorer import FluencyScorer
    >>> from cogvox.storage.word_lists import read_word_lists
    >>> from cogvox.study.fluency import FluencyFeatures
    >>> settings = FluencyFeatures(fluency="lists.csv", scores=["animals_raw"])
    >>> people = list(read_word_lists(settings).people.values())
    >>> FluencyScorer(settings).fit(people).transform(people).tolist()
    [[2.0]]
    """

    def __init__(self, settings: FluencyFeatures) -> None:
        self.settings = settings
        self.wanted_ = wanted_scores(settings, ())
        self.thresholds_: dict[str, dict[str, float]] = {}
        self.maps_: dict[str, ProximityMaps] = {}

    def fit(self, people: Sequence[PersonLists]) -> Self:
        """Learn from `people`: the values of `read_word_lists(...).people`, as a list."""
        self.wanted_ = wanted_scores(self.settings, {t for person in people for t in person.lists})
        self.thresholds_, self.maps_ = {}, {}
        for task in self.wanted_:
            if cue(task) in self.thresholds_:
                continue
            scores = {s for t, own in self.wanted_.items() if cue(t) == cue(task) for s in own}
            given = [own for person in people if (own := person.lists.get(task)) is not None]
            self.thresholds_[cue(task)] = _thresholds(given, measures_of(scores))
            if scores.intersection(ICA_SCORES):
                keys = [[word.key for word in own.words] for own in given]
                self.maps_[cue(task)] = ProximityMaps.fit(keys)
        return self

    def transform(self, people: Sequence[PersonLists]) -> np.ndarray:
        """The scores, of shape (people, columns); NaN where one is missing."""
        rows = []
        for person in people:
            for task, names in self.wanted_.items():
                given = person.lists.get(task)
                scores = {} if given is None else self._scores(given, task)
                if TOTAL in names:
                    scores = {TOTAL: person.total(task)}
                rows += [scores.get(name, np.nan) for name in names]
        return np.array(rows, dtype=float).reshape(len(people), len(self.get_feature_names_out()))

    def get_feature_names_out(self) -> np.ndarray:
        """The names of the columns, such as `animals_raw`.

        They are the same for any people from one file. `fit` finds the tasks that no setting names.
        """
        return np.array([f"{t}_{s}" for t, own in self.wanted_.items() for s in own], dtype=str)

    def state(self) -> dict[str, np.ndarray]:
        """All that was learned, as arrays of numbers or text."""
        state = {"tasks": np.array(list(self.wanted_), dtype=str)}
        for task, thresholds in self.thresholds_.items():
            state[f"{task}_thresholds"] = np.array([thresholds.get(m, np.nan) for m in MEASURES])
        for task, maps in self.maps_.items():
            state |= {f"{task}_{part}": getattr(maps, part) for part in _MAP_PARTS}
        return state

    @classmethod
    def from_state(cls, settings: FluencyFeatures, state: Mapping[str, np.ndarray]) -> Self:
        """A fitted scorer, from its settings and what `state` returned."""
        scorer = cls(settings)
        scorer.wanted_ = wanted_scores(settings, state["tasks"].tolist())
        for task in map(cue, scorer.wanted_):
            thresholds = zip(MEASURES, state[f"{task}_thresholds"].tolist(), strict=True)
            scorer.thresholds_[task] = {m: value for m, value in thresholds if not np.isnan(value)}
            if f"{task}_maps" in state:
                scorer.maps_[task] = ProximityMaps(*(state[f"{task}_{p}"] for p in _MAP_PARTS))
        return scorer

    def _scores(self, given: WordList, task: str) -> dict[str, float]:
        scores = dict(given.scores)
        link_all = self.settings.linkage == "all"
        for measure, level in self.thresholds_[cue(task)].items():
            if measure in given.similarities:
                graph = thresholded_scores(given.similarities[measure], level, link_all=link_all)
                scores |= {f"{measure}_{name}": value for name, value in graph.items()}
            elif measure in measures_of(self.wanted_[task]):
                raise CogvoxError(
                    f"The model was fitted with {measure} scores, which these lists lack. "
                    "Make the language model available, and run again."
                )
        if cue(task) in self.maps_:
            scores |= self.maps_[cue(task)].scores([word.key for word in given.words])
        return scores


def _thresholds(lists: Sequence[WordList], measures: Sequence[str]) -> dict[str, float]:
    # Of two names for one thing, the same one stands for it whatever the order of people.
    said = {word for own in lists for word in own.words}
    ordered = sorted(said, key=lambda w: (w.key, w.letters, w.phonemes, _first_value(w)))
    vocabulary = list({word.key: word for word in ordered}.values())
    if len(vocabulary) < 2:
        return {}
    return {m: threshold(vocabulary, m) for m in measures if m in lists[0].similarities}


def _first_value(word: Word) -> float:
    return 0.0 if word.vector is None else word.vector.item(0)
