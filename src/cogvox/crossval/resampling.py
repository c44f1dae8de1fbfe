"""The kinds of unit, which differ only in their scores, weights and folds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from cogvox.digest import digest
from cogvox.models.folds import stratified_folds, visit_weights
from cogvox.outcomes import Outcome, Score

Kind = Literal["repeat", "permutation", "bootstrap", "subsample"]
"""A subsample is a repeat that trains on a share of the people, for a learning curve."""
STREAMS = {"repeat": 0, "permutation": 1, "bootstrap": 2, "no unit": 3, "subsample": 4}
"""After the seed, these keep random numbers apart."""

PERMUTATIONS_PER_SPLIT = 50
"""This many consecutive permutations keep one repeat's folds, and so share their kernels."""
_MOST_HELD_IN_PLACE = 0.2
_FEWEST_OF_A_CLASS = 2
BLOCK = 5
"""After a correction, scores are shuffled among this many people who are alike."""
_FEWEST_BLOCKS = 5
"""In a fold, or its neighbours in age would not be alike enough."""


@dataclass(frozen=True)
class Plan:
    """One nested cross-validation. A row of fold -1 takes no part; one without weight is only
    predicted.
    """

    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    entropy: tuple[int, ...]
    """Seeds all that is random inside the folds."""
    is_control: np.ndarray | None = None
    givers: np.ndarray | None = None
    """In a permutation, the row that each row has its score from."""

    @property
    def index(self) -> int:
        """Its number in its series."""
        return self.entropy[-1]


@dataclass(frozen=True)
class Shuffle:
    """Who may exchange scores in a permutation. Each array has a value for each row."""

    strata: np.ndarray | None = None
    """Groups that are shuffled apart, and within which the statistic is taken. It leaves out -1."""
    alike: np.ndarray | None = None
    """Further groups that are shuffled apart: the labels among a correction's confounds."""
    order: np.ndarray | None = None
    """Only neighbours in this exchange scores, so that the confounds keep their link with them."""


FREELY = Shuffle()


@dataclass(frozen=True)
class Resampler:
    """The scores of one target in one subset, and how they are split, shuffled and drawn."""

    y: np.ndarray
    person: np.ndarray
    """Numbered from 0, without gaps."""
    outcome: Outcome = field(default_factory=Score)
    folds: int = 10
    fixed_folds: np.ndarray | None = None
    """Folds that the score has no say in: people, sites or the user's own."""
    seed: int = 0
    is_control: np.ndarray | None = None
    """1, 0 or NaN. In a permutation it moves with the score."""
    family: np.ndarray | None = None
    """Numbered like `person`. Relatives are split, drawn and exchanged together."""
    shares: tuple[float, ...] = ()
    """Of the people, which subsamples train on in turn."""

    @property
    def cluster(self) -> np.ndarray:
        """Each row's family, or else its person."""
        return self.person if self.family is None else self.family

    @property
    def clusters(self) -> int:
        return int(self.cluster.max()) + 1

    @cached_property
    def weights(self) -> np.ndarray:
        return visit_weights(self.person)

    @property
    def people(self) -> int:
        return int(self.person.max()) + 1

    @property
    def leaves_one_out(self) -> bool:
        return self.fixed_folds is not None and self.fixed_folds.max() + 1 == self.clusters

    def series_name(self, kind: Kind, shuffle: Shuffle = FREELY) -> str:
        """Of the units of one kind; and of one way to shuffle, or one list of shares."""
        limits: Sequence[object] = [shuffle.strata, shuffle.alike, shuffle.order]
        if kind == "subsample":
            limits = self.shares
        return kind if all(own is None for own in limits) else f"{kind}-{digest(list(limits))[:16]}"

    def plan(self, kind: Kind, index: int, shuffle: Shuffle = FREELY) -> Plan:
        """A pure function of the sample, the kind and the index."""
        if kind == "permutation":
            return next(self.plans(kind, [index], shuffle))
        if kind == "subsample":
            return self._subsample(*divmod(index, len(self.shares)))
        entropy, rng = self._seeded(kind, index)
        if kind == "repeat":
            return Plan(self.y, self.weights, self._split(self.y, rng), entropy, self.is_control)
        return Plan(self.y, *self._resample(rng), entropy, self.is_control)

    def plans(
        self, kind: Kind, indices: Iterable[int], shuffle: Shuffle = FREELY
    ) -> Iterator[Plan]:
        """The `plan` of each index. Permutations work out only once what they have in common."""
        if kind != "permutation":
            yield from (self.plan(kind, index) for index in indices)
            return
        is_within_folds = self.shuffles_within_folds(shuffle)

        @lru_cache(maxsize=1)
        def of_split(split: int | None) -> tuple[np.ndarray | None, Callable]:
            kept = None if split is None else self.plan("repeat", split).folds
            return kept, self.shuffler(shuffle, kept)

        for index in indices:
            entropy, rng = self._seeded(kind, index)
            kept, draw = of_split(index // PERMUTATIONS_PER_SPLIT if is_within_folds else None)
            givers = draw(rng)
            folds = self._split(self.y[givers], rng) if kept is None else kept
            is_control = None if self.is_control is None else self.is_control[givers]
            yield Plan(self.y[givers], self.weights, folds, entropy, is_control, givers)

    def _seeded(self, kind: Kind, index: int) -> tuple[tuple[int, ...], np.random.Generator]:
        entropy = (self.seed, STREAMS[kind], index)
        return entropy, np.random.default_rng(entropy)

    def keeps_folds(self, shuffle: Shuffle) -> bool:
        """Whether runs of permutations have the same folds."""
        return self.fixed_folds is not None or self.shuffles_within_folds(shuffle)

    def shuffles_within_folds(self, shuffle: Shuffle) -> bool:
        """Whether folds leave enough to shuffle: each cell holds about one person in place."""
        labels, folds = (shuffle.strata, shuffle.alike), self.plan("repeat", 0).folds
        cells, in_folds = (self._cells(*labels, more).max() + 1 for more in (None, folds))
        if shuffle.order is not None:
            return bool(cells == in_folds or in_folds * BLOCK * _FEWEST_BLOCKS <= self.clusters)
        return bool(in_folds - cells <= _MOST_HELD_IN_PLACE * self.clusters)

    def shuffler(
        self, shuffle: Shuffle, folds: np.ndarray | None = None
    ) -> Callable[[np.random.Generator], np.ndarray]:
        """Draws the row that each row gets its score from. People or families move whole."""
        labels = shuffle.strata, shuffle.alike, folds
        cells, members = self._cells(*labels), (self.person, self._person_cells(*labels))
        if shuffle.order is not None:
            cells = self._blocks(cells, shuffle.order)
        receivers = np.lexsort((*members, self.cluster, cells))

        def draw_givers(rng: np.random.Generator) -> np.ndarray:
            givers = np.empty(len(cells), int)
            shuffled = rng.permutation(self.clusters)[self.cluster]
            givers[receivers] = np.lexsort((*members, shuffled, cells))
            return givers

        return draw_givers

    def _blocks(self, cells: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Cut each cell into runs of about `BLOCK` people or families."""
        first_row = np.unique(self.cluster, return_index=True)[1]
        cells, order = cells[first_row], order[first_row]
        sizes = np.bincount(cells)
        rank = np.argsort(np.lexsort((order, cells))) - (np.cumsum(sizes) - sizes)[cells]
        runs = np.maximum(np.round(sizes / BLOCK), 1).astype(int)
        return (cells * self.people + rank * runs[cells] // sizes[cells])[self.cluster]

    def _cells(self, *labels: np.ndarray | None) -> np.ndarray:
        """Number the groups that may exchange scores: families whose members match one by one."""
        cells = self._person_cells(*labels)
        if self.family is None:
            return cells
        members = np.zeros((self.clusters, cells.max() + 1), int)
        np.add.at(members, (self.family, cells), 1)
        return np.unique(members, axis=0, return_inverse=True)[1].ravel()[self.family]

    def _person_cells(self, *labels: np.ndarray | None) -> np.ndarray:
        """Number the groups of people who have equally many rows and whose first rows agree."""
        first_row = np.unique(self.person, return_index=True)[1]
        cells = np.bincount(self.person)
        for label in labels:
            if label is not None:
                cells = cells * (label.max() + 2) + label[first_row]
        return np.unique(cells, return_inverse=True)[1][self.person]

    def _split(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.fixed_folds is not None:
            return self.fixed_folds
        return stratified_folds(self.outcome.ordering(y), self.cluster, self.folds, rng)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Row weights of people or families drawn with replacement, with two or more of each class.

        The share of cases must vary: the Brier score and the predictive values depend on it.
        """
        classes, clusters = self.class_of_cluster, self.clusters
        needed = np.minimum(np.bincount(classes), _FEWEST_OF_A_CLASS)
        while True:
            counts = np.bincount(rng.choice(clusters, clusters), minlength=clusters)
            if (np.bincount(classes[counts > 0], minlength=len(needed)) >= needed).all():
                return counts[self.cluster] * self.weights

    @cached_property
    def class_of_cluster(self) -> np.ndarray:
        """That of most of its rows."""
        groups = self.outcome.groups(self.y)
        weights = np.zeros((self.clusters, groups.max() + 1))
        np.add.at(weights, (self.cluster, groups), self.weights)
        return weights.argmax(axis=1)

    def _resample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Leave-one-out resamples use k folds: the spread is alike, at a sliver of the cost."""
        while True:
            weights = self.draw(rng)
            drawn = weights > 0
            folds = np.full(len(weights), -1)
            if self.fixed_folds is None or self.leaves_one_out:
                ordering = self.outcome.ordering(self.y[drawn])
                folds[drawn] = stratified_folds(ordering, self.cluster[drawn], self.folds, rng)
            else:
                folds[drawn] = self.fixed_folds[drawn]
            if self.can_train(folds):
                return weights, folds

    def _subsample(self, draw: int, place: int) -> Plan:
        """Everyone is tested. A draw's shares have the same folds, and each holds the smaller."""
        entropy, rng = self._seeded("subsample", draw)
        classes, folds = self.class_of_cluster, self.plan("repeat", draw).folds
        if self.leaves_one_out:  # as for bootstraps
            folds = stratified_folds(self.outcome.ordering(self.y), self.cluster, self.folds, rng)
        while True:
            order = pd.Series(rng.random(self.clusters)).groupby(classes)
            before = (order.rank() - 0.5) / order.transform("size")
            kept = before.to_numpy()[self.cluster] < self.shares[place]
            if self.fewest_trained(folds, kept) >= 3:
                return Plan(self.y, self.weights * kept, folds, entropy, self.is_control)

    def can_train(self, folds: np.ndarray) -> bool:
        """Whether every fold leaves three people to learn from."""
        return self.fewest_trained(folds, folds >= 0) >= 3

    def fewest_trained(self, folds: np.ndarray, rows: np.ndarray) -> int:
        """How many people of these rows the worst fold leaves to learn from."""
        fold_of = folds[rows][np.unique(self.person[rows], return_index=True)[1]]
        return int(len(fold_of) - np.bincount(fold_of).max())
