"""A clinical table with its missing codes blanked, its summaries added and its rows chosen."""

import operator
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogvox.errors import InputError, suggest
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables import adni, redcap
from cogvox.storage.tables.cells import numbers, to_numbers
from cogvox.storage.tables.numerals import plain_numbers
from cogvox.storage.tables.reading import find_column, require_columns
from cogvox.storage.tables.region_columns import tidy_regions
from cogvox.storage.tables.stacks import read_stacked
from cogvox.study.inputs import ClinicalTable
from cogvox.study.labels import NUMBER, canonical
from cogvox.study.scores import known_score, ravlt_columns, ravlt_summaries

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARISONS |= {"≤": operator.le, "≥": operator.ge}
_COMPARISON = re.compile(rf"(<=|>=|[<>≤≥])\s*({NUMBER.pattern})")


def read_clinical_table(
    path: str | Sequence[str],
    settings: ClinicalTable,
    log: InputLog,
    *,
    ids: Sequence[str],
    expect: Sequence[str] = (),
) -> pd.DataFrame:
    """All the rows of a table or a stack, as text. No missing code applies to the `ids` columns."""
    table = read_stacked(path, log, ids=ids, expect=expect)
    if adni.is_adni(table):
        table = adni.tidy(table)
        if (age := adni.age_at_visit(table)) is not None:
            table[find_column(table, "AGE")] = _as_cells(age)
            log.notes.append("ADNI's AGE, the age at screening, was advanced to each visit.")
    id_columns = {find_column(table, name) for name in ids}
    for name, codes in settings.missing.items():
        every = [column for column in table.columns.tolist() if column not in id_columns]
        table = _without_codes(
            table, every if name == "*" else require_columns(table, [name]), codes
        )
    table = redcap.fold_repeated_forms(table, [*ids, *expect, *settings.where], log)
    return tidy_regions(table, table.attrs["source"], log)


def _without_codes(table: pd.DataFrame, columns: list[str], codes: Sequence[str]) -> pd.DataFrame:
    cells, places = table.to_numpy(object, copy=True), table.columns.get_indexer(columns)
    chosen = cells[:, places]
    values = plain_numbers(chosen)
    keys = set(map(canonical, codes))
    coded = np.isin(values, [float(key) for key in keys if NUMBER.fullmatch(key)])
    words = np.isnan(values)
    coded[words] = _has_label(pd.Series(chosen[words], dtype=object), codes)
    cells[:, places] = np.where(coded, np.nan, chosen)
    blanked = pd.DataFrame(cells, table.index, table.columns, dtype=object, copy=False)
    blanked.attrs = table.attrs
    return blanked


def with_ravlt_summaries(table: pd.DataFrame) -> pd.DataFrame:
    """Add the summaries that the table's raw trials allow and that it does not have yet."""
    raw = ravlt_columns(table.columns.tolist())
    trials = {name: to_numbers(table[column]) for name, column in raw.items()}
    if not trials:
        return table
    present = {score.name for score in map(known_score, table.columns) if score}
    summaries = ravlt_summaries(pd.DataFrame(trials, index=table.index, dtype=float))
    return table.assign(**{n: _as_cells(s) for n, s in summaries.items() if n not in present})


def unmet_conditions(table: pd.DataFrame, where: dict[str, tuple[str, ...]]) -> pd.Series:
    """For each row, the first column by which `where` leaves it out; NaN for a row that stays."""
    reasons = pd.Series(None, index=table.index, dtype=object)
    for column, conditions in zip(require_columns(table, where), where.values(), strict=True):
        reasons = reasons.mask(reasons.isna() & ~_meets(table[column], conditions), column)
    if reasons.notna().all():
        raise InputError(f"{table.attrs['source']}: no row meets all the conditions in `where`.")
    return reasons


def _meets(values: pd.Series, conditions: Sequence[str]) -> pd.Series:
    """Whether each value is one of the labels, and passes every comparison."""
    meets = values.notna()
    wanted = []
    for condition in conditions:
        if condition.startswith("!="):
            require_labels(values, [condition[2:]], setting="where")
            meets &= ~_has_label(values, [condition[2:]])
        elif comparison := _COMPARISON.fullmatch(condition.replace("−", "-")):
            meets &= _COMPARISONS[comparison[1]](numbers(values), float(comparison[2]))
        else:
            wanted.append(condition)
    require_labels(values, wanted, setting="where")
    return meets & _has_label(values, wanted) if wanted else meets


def require_labels(values: pd.Series, wanted: Sequence[str], *, setting: str) -> None:
    present = sorted(map(str, values.dropna().unique()))
    known = set(map(canonical, present))
    problems = [
        f"`{setting}` names '{label}', but column '{values.name}' holds "
        f"{some(present, shown=8) or 'nothing'}.{suggest(label, present)}"
        for label in wanted
        if canonical(label) not in known
    ]
    if problems:
        raise InputError(*problems)


def _has_label(values: pd.Series, wanted: Sequence[str]) -> pd.Series:
    keys = set(map(canonical, wanted))
    return values.isin([cell for cell in values.dropna().unique() if canonical(cell) in keys])


def _as_cells(values: pd.Series) -> pd.Series:
    return values.map(canonical, na_action="ignore").astype(object)
