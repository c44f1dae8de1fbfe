"""Clinical columns as the terms of a linear model: splines of numbers, and indicators of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cogvox.preprocessing.coding import fill_values, filled, head_count, round_step

KNOT_CENTILES = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9))
"""Harrell's places for four knots, and for three."""
PEOPLE_PER_TERM = 6
"""Of the numbers. With fewer they get three knots, and then straight lines."""


class Column(NamedTuple):
    values: np.ndarray
    """(n,) numbers, or each label's place among the labels; NaN where missing."""
    is_label: bool = False


@dataclass(frozen=True)
class Terms:
    """What the training rows decide about the terms of some columns."""

    points: tuple[tuple[float, ...], ...]
    """For each column its knots, of which a straight line has none, or else its labels' places."""
    fill: np.ndarray
    """Each term's mean, which stands in for a missing value or a label that was not seen."""

    @classmethod
    def of(cls, columns: Sequence[Column], weights: np.ndarray, *, curved: bool = True) -> Self:
        return cls.with_values(columns, weights, curved=curved)[0]

    @classmethod
    def with_values(
        cls, columns: Sequence[Column], weights: np.ndarray, *, curved: bool = True
    ) -> tuple[Self, np.ndarray]:
        """The terms, and what `expand` gives for these same rows."""
        if not columns:
            return cls((), np.zeros(0)), np.empty((len(weights), 0))
        for centiles in (*(KNOT_CENTILES if curved else ()), ()):
            points = tuple(_points(column, weights, centiles) for column in columns)
            knots = (own for own, c in zip(points, columns, strict=True) if not c.is_label)
            if PEOPLE_PER_TERM * sum(max(len(own) - 1, 1) for own in knots) <= head_count(weights):
                break
        values = cls(points, np.zeros(0))._unfilled(columns, len(weights))
        fill = fill_values(values, weights)
        return cls(points, fill), filled(values, fill)

    def count(self, first: int) -> int:
        """How many terms the first few columns have."""
        return sum(len(own) - 1 if own else 1 for own in self.points[:first])

    @property
    def owners(self) -> np.ndarray:
        """For each term, the place of its column."""
        ends = [self.count(first) for first in range(len(self.points) + 1)]
        return np.repeat(np.arange(len(self.points)), np.diff(ends))

    def expand(self, columns: Sequence[Column], rows: int) -> np.ndarray:
        """(rows, terms) for any rows, each of which is treated by itself."""
        return filled(self._unfilled(columns, rows), self.fill)

    def _unfilled(self, columns: Sequence[Column], rows: int) -> np.ndarray:
        parts = [
            _indicators(values, own) if is_label else natural_spline(values, own)
            for (values, is_label), own in zip(columns, self.points, strict=True)
        ]
        return np.hstack([np.empty((rows, 0)), *parts])


def natural_spline(x: np.ndarray, knots: Sequence[float]) -> np.ndarray:
    """x, and a cubic for each knot beyond two. All are straight outside the outer knots."""
    if not knots:
        return x[:, None]
    beyond = np.maximum((x[:, None] - knots) / (knots[-1] - knots[0]), 0)
    cubes = beyond * beyond * beyond  # a power takes ten times as long
    differences = (cubes[:, :-1] - cubes[:, -1:]) / np.subtract(knots[-1], knots[:-1])
    return np.column_stack([x, differences[:, :-1] - differences[:, -1:]])


def _indicators(places: np.ndarray, seen: Sequence[float]) -> np.ndarray:
    matches = places[:, None] == np.array(seen)
    return np.where(matches.any(axis=1, keepdims=True), matches[:, 1:], np.nan)


def _points(column: Column, weights: np.ndarray, centiles: Sequence[float]) -> tuple[float, ...]:
    known = (weights > 0) & ~np.isnan(column.values)
    values = column.values[known]
    if column.is_label:
        return tuple(np.unique(values).tolist()) or (0.0,)
    if not centiles or len(np.unique(values)) < 3:
        return ()
    knots = np.quantile(values, centiles, weights=weights[known], method="inverted_cdf")
    if knots[0] == knots[-1]:
        return ()
    # Rounded, so that a saved model keeps nobody's exact age.
    step = round_step(knots[-1] - knots[0])
    knots = np.unique(np.round(knots / step)) * step
    return tuple(knots.tolist()) if len(knots) > 2 else ()
