"""The three kinds of unit, which differ only in their scores, weights and folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from cogvox.validation.folds import stratified_folds, visit_weights

Kind = Literal["repeat", "permutation", "bootstrap"]
KINDS: tuple[Kind, ...] = get_args(Kind)

PERMUTATIONS_PER_SPLIT = 50
"""This many consecutive permutations keep one repeat's folds, and so share their kernels."""
_MOST_HELD_IN_PLACE = 0.2
_FEWEST_OF_A_CLASS = 2


@dataclass(frozen=True)
class Plan:
    """One nested cross-validation. A row with no weight takes no part, and has fold -1."""

    y: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    entropy: tuple[int, ...]
    """Seeds all that is random inside the folds."""


@dataclass(frozen=True)
class Sample:
    """The scores of one target in one subset, and how they are to be split."""

    y: np.ndarray
    person: np.ndarray
    """Numbered from 0, without gaps."""
    two_valued: bool = False
    folds: int = 10
    fixed_folds: np.ndarray | None = None
    """Folds that the score has no say in: people, sites or the user's own."""
    seed: int = 0

    @cached_property
    def weights(self) -> np.ndarray:
        return visit_weights(self.person)

    @property
    def people(self) -> int:
        return int(self.person.max()) + 1

    @property
    def leaves_one_out(self) -> bool:
        return self.fixed_folds is not None and self.fixed_folds.max() + 1 == self.people

    def plan(self, kind: Kind, index: int, strata: np.ndarray | None = None) -> Plan:
        """A pure function of the sample, the kind and the index. `strata` confine permutations."""
        entropy = (self.seed, KINDS.index(kind), index)
        rng = np.random.default_rng(entropy)
        if kind == "repeat":
            return Plan(self.y, self.weights, self._split(self.y, rng), entropy)
        if kind == "bootstrap":
            return Plan(self.y, *self._resample(rng), entropy)
        folds = self.plan("repeat", index // PERMUTATIONS_PER_SPLIT).folds
        if self.shuffles_within_folds(strata):
            y = self.shuffled(self._cells(strata, folds), rng)
        else:
            y = self.shuffled(self._cells(strata), rng)
            folds = self._split(y, rng)
        return Plan(y, self.weights, folds, entropy)

    def shuffles_within_folds(self, strata: np.ndarray | None) -> bool:
        """Whether folds leave enough to shuffle: each cell holds about one person in place."""
        folds = self.plan("repeat", 0).folds
        held = self._cells(strata, folds).max() - self._cells(strata).max()
        return bool(held <= _MOST_HELD_IN_PLACE * self.people)

    def shuffled(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The scores, exchanged between whole people of the same cell."""
        receivers = np.lexsort((self.person, cells))
        givers = np.lexsort((rng.permutation(self.people)[self.person], cells))
        y = np.empty_like(self.y)
        y[receivers] = self.y[givers]
        return y

    def _cells(self, *labels: np.ndarray | None) -> np.ndarray:
        """Number the groups of people who have equally many rows and whose first rows agree."""
        first_row = np.unique(self.person, return_index=True)[1]
        cells = np.bincount(self.person)
        for label in labels:
            if label is not None:
                cells = cells * (label.max() + 1) + label[first_row]
        return np.unique(cells, return_inverse=True)[1][self.person]

    def _split(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.fixed_folds is not None:
            return self.fixed_folds
        return stratified_folds(y, self.person, self.folds, rng)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Row weights of people drawn with replacement, with two or more of each class.

        The share of cases must vary: the Brier score and the predictive values depend on it.
        """
        is_case = (np.bincount(self.person, self.y * self.weights) > 0.5) & self.two_valued
        needed = np.minimum(np.bincount(is_case, minlength=2), _FEWEST_OF_A_CLASS)
        while True:
            counts = np.bincount(rng.choice(self.people, self.people), minlength=self.people)
            if (np.bincount(is_case[counts > 0], minlength=2) >= needed).all():
                return counts[self.person] * self.weights

    def _resample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Leave-one-out resamples use k folds: the spread is alike, at a sliver of the cost."""
        while True:
            weights = self.draw(rng)
            drawn = weights > 0
            folds = np.full(len(weights), -1)
            if self.fixed_folds is None or self.leaves_one_out:
                folds[drawn] = stratified_folds(self.y[drawn], self.person[drawn], self.folds, rng)
            else:
                folds[drawn] = self.fixed_folds[drawn]
            if self.can_train(folds):
                return weights, folds

    def can_train(self, folds: np.ndarray) -> bool:
        """Whether every fold leaves three people to learn from."""
        return self.fewest_trained(folds, folds >= 0) >= 3

    def fewest_trained(self, folds: np.ndarray, rows: np.ndarray) -> int:
        """How many people of these rows the worst fold leaves to learn from."""
        fold_of = folds[rows][np.unique(self.person[rows], return_index=True)[1]]
        return int(len(fold_of) - np.bincount(fold_of).max())
