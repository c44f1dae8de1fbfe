"""Dealing people into folds. All rows of a person always land together."""

from math import ceil

import numpy as np
from numpy.typing import ArrayLike


def person_numbers(groups: ArrayLike | None, rows: int) -> np.ndarray:
    """Number the people from 0; without groups, each row is a person."""
    if groups is None:
        return np.arange(rows)
    return np.unique(np.asarray(groups), return_inverse=True)[1]


def visit_weights(person: np.ndarray) -> np.ndarray:
    """Row weights under which each person counts once."""
    return 1 / np.bincount(person)[person]


def stratified_folds(
    y: np.ndarray, groups: ArrayLike | None, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A fold number per row: people are sorted by mean score and dealt out in shuffled hands.

    With fewer people than `count`, each person is a fold.
    """
    person = person_numbers(groups, len(y))
    score = np.bincount(person, y) / np.bincount(person)
    people = len(score)
    count = min(count, people)
    order = np.lexsort((rng.random(people), score))
    hands = rng.random((ceil(people / count), count)).argsort(axis=1)
    fold_of = np.empty(people, dtype=np.int64)
    fold_of[order] = hands.ravel()[:people]
    return fold_of[person]


def inner_folds(
    y: np.ndarray, person: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Stratified folds of the rows with weight, and -1 for the rest, whose scores are not read."""
    training = weights > 0
    folds = np.full(len(y), -1)
    folds[training] = stratified_folds(y[training], person[training], count, rng)
    return folds


def split_weights(weights: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training and held-out row weights of each fold, both (folds, rows)."""
    held_out = folds == np.arange(folds.max() + 1)[:, None]
    return weights * ~held_out, weights * held_out
