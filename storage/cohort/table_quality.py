"""Quality control of a table of features: failed rows, and cells far from their column."""

from collections.abc import Iterator, Mapping
from math import ceil

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.preprocessing.limits import FEWEST_ROWS, Limits, fills_row
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.codes import CODES
from cogvox.study.cohort import CELL_COLUMNS, FAILED
from cogvox.study.inputs import RealValues, real_by_column
from cogvox.study.settings import Study

MOST_FAILED = 0.2
"""More rows than this share are no accident, and the user must say what they are."""
_UNIT_RATIO, _UNIT_COLUMNS = 5, 200
_SHOWN_CELLS = 8
_NOTES = {
    "missing": "wild cells ({}): {}. A cell beyond a training fold's limits counts as missing in "
    "that fold. Correct them, or list them under `real`.",
    "capped": "cells far out in a tail ({}): {}. Each fold caps them at its own limits.",
}


def without_failed_rows(
    study: Study, tables: Mapping[str, pd.DataFrame], ids: pd.Index, log: InputLog
) -> pd.Index:
    """Those of `ids` whose measures can be used in every table."""
    usable = np.ones(len(ids), bool)
    for name in study.measure_sets:
        if name in tables and len(ids):
            with log.collecting():
                usable &= ~_failed_rows(name, tables[name].loc[ids], study.real(name), log)
    return ids[usable]


def _failed_rows(name: str, table: pd.DataFrame, real: RealValues, log: InputLog) -> np.ndarray:
    values = table.to_numpy(np.float32)
    if len(values) > 2 and not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
        raise InputError(
            f"features.{name}: every row has the same values, such as {table.iloc[0, 0]:g} for "
            f"'{table.columns[0]}', so there is nothing to learn from. Export the table again."
        )
    limits = Limits.of(_trusted(values), real_by_column(real, table.columns))
    failed = limits.failed(values)
    if not failed.any():
        return failed
    ids, rows = table.index[failed], values[failed]
    impossible = limits.impossible(rows)
    if failed.sum() > max(3, MOST_FAILED * len(failed)):
        commonest = f"{pd.Series(rows[impossible]).mode()[0]:g}"
        raise InputError(
            f"features.{name}: {len(ids)} of {len(failed)} rows, {some(ids)}, hold values such as "
            f"{commonest} that are far from the other rows'. If their units differ, convert them. "
            f"If that means no value, remove the rows or add missing = [{commonest}] under "
            f"[features.{name}]; if it is real, add real = [{commonest}] under [participants]."
        )
    for id_, row, marked in zip(ids, rows, impossible, strict=True):
        odd = np.unique(row[marked])
        what = f"{odd[0]:g}" if len(odd) == 1 else "far from everyone else's"
        log.exclude([id_], f"{FAILED} {name}: {marked.sum()} of {len(row)} values are {what}")
    log.notes.append(
        f"features.{name}: rows whose measurement seems to have failed are left out "
        f"({len(ids)}): {some(ids, shown=_SHOWN_CELLS)}."
    )
    return failed


def _trusted(values: np.ndarray) -> np.ndarray:
    """The rows to judge by. Many failed rows would otherwise vouch for each other."""
    filled_in = fills_row((values == 0) | np.isin(values, CODES.astype(values.dtype)), values)
    if filled_in.mean() > 0.5:  # counts or sparse markers, where only a flat row is suspect
        filled_in &= np.fmax.reduce(values, axis=1) == np.fmin.reduce(values, axis=1)
    trusted = ~(filled_in | _in_other_units(values))
    return values[trusted] if trusted.sum() >= FEWEST_ROWS else values


def _in_other_units(values: np.ndarray) -> np.ndarray:
    """Rows that are mostly a multiple of the median, and far beyond the usual distance from it."""
    table = pd.DataFrame(values[:, :: ceil(values.shape[1] / _UNIT_COLUMNS)])
    sizes, median = table.abs(), table.median()
    distances = (table - median).abs()
    far = (distances > 5 * distances.median()) & (distances.median() > 0)
    scaled = (sizes > _UNIT_RATIO * median.abs()) | (_UNIT_RATIO * sizes < median.abs())
    return fills_row((far & scaled).to_numpy(), table.to_numpy())


def far_cells(study: Study, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`Cohort.far_cells`. They are only named here: each training fold fits its own limits."""
    found = []
    for name in study.measure_sets:
        table = tables[name]
        values = table.to_numpy(np.float32)
        limits = Limits.of(values, real_by_column(study.real(name), table.columns))
        for treatment, marks in (("missing", limits.wild), ("capped", limits.capped)):
            rows, columns = np.nonzero(marks(values))
            numbers = table.to_numpy(float)[rows, columns]
            cells = zip(table.index[rows], table.columns[columns], numbers, strict=True)
            found += [(name, *cell, treatment) for cell in cells]
    return pd.DataFrame(found, columns=CELL_COLUMNS)


def far_cell_notes(cells: pd.DataFrame) -> Iterator[str]:
    for (name, treatment), own in cells.groupby(["features", "treatment"], sort=False):
        shown = own[["id", "column", "value"]].head(_SHOWN_CELLS).to_numpy()
        named = "; ".join(f"{column} of '{id_}' is {value:g}" for id_, column, value in shown)
        more = f"; and {len(own) - len(shown)} more" if len(own) > len(shown) else ""
        yield f"features.{name}: {_NOTES[treatment].format(len(own), named + more)}"
