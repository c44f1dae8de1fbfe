"""What another scanner does to the features, estimated from a few dozen people."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cogvox.prediction.cohort_check import comparisons
from cogvox.prediction.demographics import Demographics
from cogvox.prediction.model import SavedModel, under
from cogvox.prediction.norms import Norms
from cogvox.prediction.shift import Comparison, Shift, level_and_profile

_FROM_MEDIAN = 4
"""In SDs: one wild cell must not pass for a shift."""


def for_scanner(
    model: SavedModel,
    covariates: pd.DataFrame,
    measures: Mapping[str, np.ndarray],
    rows: np.ndarray,
    is_control: np.ndarray,
) -> tuple[SavedModel, dict[str, Shift]]:
    """The model without the shift of those rows, and the shift of each set that has one.

    The norms of such a set also take the spread of the local controls.
    """
    if not (references := model.card.references):
        return model, {}
    arrays, shifts = dict(model.arrays), {}
    controls = rows[is_control[rows]] if references.norms_are_of_controls else rows
    terms = Demographics(references.norms).terms(covariates.iloc[controls])
    for number, (name, comparison) in enumerate(comparisons(model, covariates, rows).items()):
        if not (found := _shift(comparison, measures[name], rows, len(model.sets))):
            continue
        saved, (shift, shifts[name]) = model.sets[name], found
        arrays[f"sets/{number}/shift"], values = shift, measures[name][controls] - shift
        for kind in ("norms", "part_norms"):
            if len(controls) and (stored := under(kind, saved.arrays)):
                own = values if kind == "norms" else saved.parts.means(values)
                arrays[f"sets/{number}/{kind}/sd"] = Norms(**stored).with_spread_of(own, terms).sd
    return replace(model, arrays=arrays), shifts


def _shift(
    comparison: Comparison, measures: np.ndarray, rows: np.ndarray, sets: int
) -> tuple[np.ndarray, Shift] | None:
    """In the features' own units, and as it was judged; None unless it is more than chance."""
    residuals = np.array([comparison.residual(row, measures[row]) for row in rows], np.float32)
    residuals[:, np.isnan(residuals).all(axis=0)] = 0
    median = _medians(residuals)
    reach = _FROM_MEDIAN * np.maximum(1.48 * _medians(np.abs(residuals - median)), 1)
    kept = np.clip(residuals, median - reach, median + reach)
    mean = np.nanmean(kept, axis=0, dtype=float)
    squares = np.array([level_and_profile(np.where(np.isnan(own), mean, own)) for own in kept])
    found = comparison.judge(rows, len(rows) * mean, squares.sum(axis=0))
    shift = np.zeros(len(comparison.varies), np.float32)
    if not found.is_evident(sets):
        spread = comparison.spread(squares[:, 1], sets)
        return (shift, found._replace(spread=spread)) if spread else None
    shift[comparison.varies] = mean
    return shift * comparison.population.scale, found


def _medians(values: np.ndarray) -> np.ndarray:
    """Of each column's known values. `np.nanmedian` loops over the voxels in Python."""
    ordered = values.T.copy()
    ordered.sort(axis=1)  # NaN goes last
    count = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    return np.take_along_axis(ordered, np.hstack([(count - 1) // 2, count // 2]), 1).mean(axis=1)
