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


def fill_values(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the rows that have it, or 0 if no training row does."""
    rows = np.flatnonzero(weights > 0)
    known = ~np.isnan(values[rows])
    # Measured from a known value, a constant column is filled with exactly that constant.
    origin = np.nan_to_num(values[rows[known.argmax(axis=0)], np.arange(values.shape[1])])
    total = weights[rows] @ np.where(known, values[rows] - origin, 0)
    return origin + total / np.maximum(weights[rows] @ known, np.finfo(float).tiny)


def filled(values: np.ndarray, fill: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fill.astype(values.dtype), values)
