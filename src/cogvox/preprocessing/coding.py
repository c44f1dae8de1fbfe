"""Turning columns of the participants table into numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Coding:
    levels: dict[str, tuple[str, ...]]
    """Each column's labels, of which the first is the reference; none for a numeric column."""

    @classmethod
    def of(cls, table: pd.DataFrame, columns: Iterable[str]) -> Self:
        return cls(
            {
                name: ()
                if pd.api.types.is_numeric_dtype(table[name])
                else tuple(sorted(table[name].dropna().unique()))
                for name in columns
                if table[name].notna().any()
            }
        )

    def with_sound_references(self, table: pd.DataFrame) -> Self:
        """The commonest label takes the place of a first one that is rare beside it."""
        levels = dict(self.levels)
        for name in filter(levels.get, self.levels):
            counts = table[name].value_counts()
            if counts[levels[name][0]] < counts.max() / 5:
                levels[name] = tuple(dict.fromkeys([counts.idxmax(), *levels[name]]))
        return type(self)(levels)

    @property
    def names(self) -> list[str]:
        return [
            name
            for column, levels in self.levels.items()
            for name in ([f"{column}={level}" for level in levels[1:]] if levels else [column])
        ]

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """(rows, len(names)), with NaN for a missing value or an unknown label."""
        columns = [np.empty((len(table), 0))]
        for name, levels in self.levels.items():
            if levels:
                known = table[name].isin(levels)
                columns += [np.where(known, table[name] == level, np.nan) for level in levels[1:]]
            else:
                columns.append(table[name].to_numpy(float))
        return np.column_stack(columns)

    def places(self, table: pd.DataFrame, name: str) -> np.ndarray:
        """A column's numbers, or each label's place among its levels; NaN where there is none."""
        if not (levels := self.levels[name]):
            return table[name].to_numpy(float)
        return table[name].map({level: n for n, level in enumerate(levels)}).to_numpy(float)


def head_count(weights: np.ndarray) -> float:
    """The distinct people behind row weights that are bootstrap counts or 1 / visits."""
    return round(float(np.minimum(weights, 1).sum()), 6)


def round_step(span: float) -> float:
    """The power of ten that cuts a span into 10 to 100 steps."""
    return float(10 ** np.floor(np.log10(span) - 1))


def round_range(values: np.ndarray) -> tuple[float, float]:
    """Widened to round numbers, so that nobody's exact age or score is kept."""
    step = round_step(np.ptp(values) or abs(values[0]) or 1)
    low, high = np.floor(values.min() / step), np.ceil(values.max() / step)
    return round(low * step, 12), round(high * step, 12)


def fill_values(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the rows that have it, or 0 if no training row does."""
    rows = np.flatnonzero(weights > 0)
    training = values[rows]
    known = ~np.isnan(training)
    if known.all():
        return training[0] + weights[rows] @ (training - training[0]) / weights[rows].sum()
    # Measured from a known value, a constant column is filled with exactly that constant.
    origin = np.nan_to_num(values[rows[known.argmax(axis=0)], np.arange(values.shape[1])])
    total = weights[rows] @ np.where(known, training - origin, 0)
    return origin + total / np.maximum(weights[rows] @ known, np.finfo(float).tiny)


def filled(values: np.ndarray, fill: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fill.astype(values.dtype), values)
