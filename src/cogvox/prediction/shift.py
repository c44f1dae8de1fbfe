"""Whether a cohort differs from training as a whole, as it does after a change of scanner.

No single row need look odd. So the cohort's mean is tested, once its ages, sexes, diagnoses and
sites are allowed for: its level over all measures, and apart from that its profile among them.
Each squared distance is referred to an F distribution with Satterthwaite's degrees of freedom.
A scanner that leaves the mean alone may change the spread, which a sign test finds.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc, fdtrc

from cogvox.models.linear import reciprocal
from cogvox.prediction.demographics import Demographics

FEWEST_PEOPLE = 5
ALPHA = 0.01
"""For the level and for the profile, shared among a model's feature sets."""
SMALLEST_SHIFT = 0.1
"""In SDs. A large cohort shows smaller ones, which hardly matter."""
SMALLEST_SPREAD = 1.25
"""Times that of training, or its inverse. Another mix of patients does less."""
FURTHEST = 10
"""In SDs: a value counts as no further out."""
_MOSTLY = 0.8


class Shift(NamedTuple):
    size: float
    """The root mean square over the measures, in training SDs, less what chance adds."""
    p_value: float
    """The smaller of the level's and the profile's."""
    allowed_for: tuple[str, ...]
    spread: float | None = None
    """Times that of training, if it has changed while the mean has not."""

    def is_evident(self, sets: int) -> bool:
        return self.p_value <= ALPHA / sets and self.size >= SMALLEST_SHIFT


@dataclass(frozen=True)
class Population:
    """What the training rows of one feature set lead one to expect of a cohort's mean."""

    mean: np.ndarray
    scale: np.ndarray
    products: np.ndarray
    """(terms, measures) sums of each term times each standardised measure."""
    moments: np.ndarray
    """(terms, terms)"""
    traces: np.ndarray
    """The variance of the level and of the profile, the profile's degrees of freedom, and its
    median square for a new person, after an axis for each column: whether it is allowed for."""

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray], who: Demographics, terms: np.ndarray) -> Self:
        terms, people = np.nan_to_num(terms), len(terms)
        gram, totals, parts = np.zeros((people, people)), np.zeros(people), []
        for block in blocks:
            values = np.ma.masked_invalid(block.astype(float))
            mean, scale = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
            scale *= (scale > 1e-5 * np.abs(mean)) & (values.count(axis=0) >= FEWEST_PEOPLE)
            z = (values.filled(mean) - mean) * reciprocal(scale)
            gram += z @ z.T
            totals += z.sum(axis=1)
            parts.append((mean * (scale > 0), scale, terms.T @ z))
        mean, scale, products = (
            np.hstack(own, dtype=np.float32) for own in zip(*parts, strict=True)
        )
        level = totals / np.sqrt(np.count_nonzero(scale) or 1)
        columns = len(who.card.levels)
        traces = [
            _traces(gram, level, terms[:, np.array(used, bool)[who.owners]])
            for used in product((False, True), repeat=columns)
        ]
        return cls(
            mean, scale, products, terms.T @ terms, np.reshape(traces, (2,) * columns + (-1,))
        )


class Comparison:
    """One cohort beside the training population. `rows` are one for each person."""

    def __init__(
        self, population: Population, who: Demographics, table: pd.DataFrame, rows: np.ndarray
    ) -> None:
        terms = who.terms(table)
        used = who.known(terms)[rows].mean(axis=0) >= _MOSTLY
        own = used[who.owners]
        self.population, self.trained_on = population, who.card.people
        self.allowed_for = tuple(np.array([*who.card.levels], str)[used].tolist())
        self.traces = population.traces[tuple(used.astype(int))]
        self.terms = np.nan_to_num(terms[:, own])
        self.inverse = np.linalg.pinv(population.moments[np.ix_(own, own)])
        self.slopes = self.inverse @ population.products[own]
        self.varies, self.unit = population.scale > 0, reciprocal(population.scale)

    def residual(self, number: int, values: np.ndarray) -> np.ndarray:
        """What a row's demographics do not explain, in SDs; NaN where a value is missing."""
        z = (values - self.population.mean) * self.unit
        return (z - self.terms[number] @ self.slopes)[self.varies]

    def judge(
        self, rows: np.ndarray, total: np.ndarray, squares: np.ndarray, *, adapted_on: int = 0
    ) -> Shift:
        """From the sums of those rows' residuals, and of their `level_and_profile`."""
        people, terms = len(rows), self.terms[rows].mean(axis=0)
        found = level_and_profile(total / people)
        # One odd row, or a noisier scanner, moves the mean further without any shift.
        variances = np.maximum(self.traces[:2], (squares - people * found) / (people - 1))
        uncertainty = 1 / people + 1 / self.trained_on + terms @ self.inverse @ terms
        by_chance = variances * (uncertainty + (1 / adapted_on if adapted_on else 0)) + 1e-9
        freedom, left = np.array([1, self.traces[2]]), max(self.trained_on - len(terms) - 1, 1)
        excess = np.maximum(found - by_chance, 0)
        return Shift(
            size=float(np.sqrt(excess.sum() / max(len(total), 1))),
            p_value=float(fdtrc(freedom, freedom * left, found / by_chance).min()),
            allowed_for=self.allowed_for,
        )

    def spread(self, profiles: np.ndarray, sets: int) -> float | None:
        """How many times as widely people differ as in training, if that is evidently notable.

        `profiles` has each person's square from `level_and_profile`.
        """
        if (usual := self.traces[3]) < 1e-6:
            return None
        ratios = np.sqrt(profiles / usual)
        beyond = max(np.sum(ratios > SMALLEST_SPREAD), np.sum(ratios < 1 / SMALLEST_SPREAD))
        is_evident = bdtrc(beyond - 1, len(ratios), 0.5) <= ALPHA / 2 / sets
        return float(np.median(ratios)) if is_evident else None


def tamed(residual: np.ndarray) -> np.ndarray:
    return np.clip(np.nan_to_num(residual), -FURTHEST, FURTHEST)


def level_and_profile(residual: np.ndarray) -> np.ndarray:
    """A squared length, split into the part that all measures share and the rest."""
    level = residual.sum() ** 2 / max(len(residual), 1)
    return np.array([level, max(residual @ residual - level, 0)])


def _traces(gram: np.ndarray, level: np.ndarray, terms: np.ndarray) -> tuple[float, ...]:
    design = np.column_stack([np.ones(len(gram)), terms])
    solver = np.linalg.pinv(design)
    freedom = max(len(gram) - np.linalg.matrix_rank(design), 2)
    profile = gram - np.outer(level, level)
    profile -= design @ (solver @ profile)
    profile -= profile @ solver.T @ design.T
    trace = np.trace(profile) / freedom
    # Bai and Saranadasa's unbiased estimate of the trace of the squared covariance.
    squared = (np.sum(profile**2) - freedom * trace**2) / ((freedom - 1) * (freedom + 2))
    of_level = np.sum((level - design @ (solver @ level)) ** 2) / freedom
    # A fit is nearer to its own people than to new ones, and their SDs are estimates too.
    for_new = (2 * len(gram) - freedom) / freedom * len(gram) / max(len(gram) - 3, 1)
    usual = np.median(np.diag(profile)) * for_new
    return of_level, trace, max(trace**2 / max(squared, 1e-12), 1), usual
