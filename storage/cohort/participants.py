"""The participants table: one row for each ID, joined to other tables and filtered."""

from collections.abc import Sequence

import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.files import locate
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables import redcap
from cogvox.storage.tables.cells import known_labels, labels, numbers, to_numbers
from cogvox.storage.tables.clinical import (
    read_clinical_table,
    unmet_conditions,
    with_ravlt_summaries,
)
from cogvox.storage.tables.joins import extract, match_table
from cogvox.storage.tables.reading import find_column, require_columns
from cogvox.study.cohort import INELIGIBLE
from cogvox.study.inputs import Join, Participants
from cogvox.study.labels import canonical, identifier, plain_id
from cogvox.study.section import as_list

_PLAUSIBLE = {"age": (0, 125), "education": (0, 40)}


def read_participants(
    people: Participants,
    log: InputLog,
    *,
    expect: Sequence[str] = (),
    targets: Sequence[str] = (),
) -> pd.DataFrame:
    """The rows that pass `where`, as text, sorted by an index named `id`.

    Problems that do not stop the reading are left in `log`, for the caller to raise.
    A value of `targets` belongs to its own visit, and is never copied to a person's other rows.
    """
    ids = people.id_columns
    table = read_clinical_table(people.table, people, log, ids=ids, expect=expect)
    table = with_ravlt_summaries(table)
    table = redcap.carry_over_events(table, people, log, targets=targets)
    parts = table[require_columns(table, ids)].map(plain_id, na_action="ignore")
    nameless = parts.isna().any(axis=1)
    log.exclude((f"row {n}" for n in table.index[nameless]), f"no {' or '.join(ids)}")
    if nameless.all():
        raise InputError(f"{table.attrs['source']}: no row has a value in {some(ids)}.")
    table = table[~nameless]
    table.index = pd.Index(parts[~nameless].agg("_".join, axis=1), name="id", dtype=object)
    if people.person and people.person_pattern:
        table[people.person] = extract(table.index.to_series(), people.person_pattern)
    own = {name: wanted for name, wanted in people.where.items() if find_column(table, name)}
    table = _filtered(table, own, log)
    for join in people.join:
        table = _joined(table, join, people, log, targets)
    table = _filtered(table, {k: v for k, v in people.where.items() if k not in own}, log)
    again = table.index.map(identifier).duplicated()
    if len(repeated := table.index[again].unique().sort_values()):
        log.problems.append(
            f"{table.attrs['source']} has several rows for {some(repeated)} in {some(ids)}. Remove "
            "the copies. If they are visits, keep one with `where`, or add the visit's column to "
            f'`id`, as in id = ["{ids[0]}", "Visit"], and set person = "{ids[0]}".'
            + (
                " If two files use one ID for different people, add the site's column to `id`."
                if as_list(people.table)[1:]
                else ""
            )
        )
    return table[~again].sort_index()


def _filtered(
    table: pd.DataFrame, where: dict[str, tuple[str, ...]], log: InputLog
) -> pd.DataFrame:
    reasons = unmet_conditions(table, where)
    kept = table[reasons.isna().to_numpy()]
    if len(kept) < len(table):
        log.filtered.append(table[reasons.notna().to_numpy()])
    staying = kept.index
    # Neither value nor column stands beside an ID: either may tell what is sensitive.
    left = reasons.dropna()[lambda unmet: ~unmet.index.isin(staying)]  # not just another visit
    log.exclude(sorted(left.index), INELIGIBLE)
    if len(where) > 1 and len(left):
        counts = left[~left.index.duplicated()].value_counts(sort=False).sort_index()
        each = ", ".join(f"{count} by {column}" for column, count in counts.items())
        log.notes.append(f"Rows that `where` leaves out, by the first unmet condition: {each}.")
    return kept


def _joined(
    table: pd.DataFrame,
    join: Join,
    people: Participants,
    log: InputLog,
    targets: Sequence[str],
) -> pd.DataFrame:
    matched = match_table(join.table, join, table, people, log, targets=targets)
    stem = locate(join.table).stem
    added = matched.values.rename(columns=lambda c: f"{stem}.{c}" if find_column(table, c) else c)
    if n_lacking := int((~matched.found).sum()):
        log.notes.append(
            f"{n_lacking} of {len(table)} rows have {matched.lacking}: "
            f"{some(table.index[~matched.found].sort_values())}."
        )
    joined = pd.concat([table, added.loc[:, ~added.columns.isin(table.columns)]], axis=1)
    joined.attrs["source"] = f"{table.attrs['source']} with {matched.values.attrs['source']}"
    return joined


def as_spelled(table: pd.DataFrame, names: Sequence[str], log: InputLog) -> pd.DataFrame:
    """The table with the named columns spelled as the study file spells them."""
    spelling: dict[str, str] = {}
    for name in names:
        with log.collecting():
            (column,) = require_columns(table, [name])
            if spelling.setdefault(column, name) != name:
                raise InputError(
                    f"The study file spells column '{column}' both '{spelling[column]}' and "
                    f"'{name}'. Use one spelling."
                )
    return table.rename(columns=spelling)


def with_covariates(table: pd.DataFrame, people: Participants, log: InputLog) -> pd.DataFrame:
    """Age and education as floats, and the other roles' labels in one spelling each.

    The table's columns must be spelled as in `people`; those that it lacks are skipped.
    """
    table = table.copy()
    for role, column in people.roles.items():
        if column not in table or table[column].dtype == float:
            continue
        with log.collecting():
            if role == "person":
                spelling = {identifier(p): plain_id(p) for p in sorted(table[column].dropna())}
                table[column] = table[column].map(identifier, na_action="ignore").map(spelling)
            elif role == "education" and to_numbers(table[column]).isna().all():
                table[column] = _two_levels(table[column], log)
            elif role in _PLAUSIBLE:
                table[column] = _plausible(numbers(table[column]), _PLAUSIBLE[role], log)
            elif role == "site":
                table[column] = known_labels(table[column])
            elif role == "sex":
                table[column] = known_labels(_sexes(table[column]))
            else:
                table[column] = labels(table[column])
    return table


def _plausible(values: pd.Series, limits: tuple[int, int], log: InputLog) -> pd.Series:
    """Blank codes such as 999 or -4. A centred column, or one in months, is left as it is."""
    outside = values.notna() & ~values.between(*limits)
    is_code = values.isin([-1, -4, -9, -99, -999, 99, 999, 9999])
    if not outside.any() or (outside & ~is_code).sum() > 0.1 * values.count():
        return values
    log.notes.append(
        f"{values.name} is outside {limits[0]} to {limits[1]}, and counts as missing, for "
        f"{some(values.index[outside])}."
    )
    return values.mask(outside)


def _two_levels(column: pd.Series, log: InputLog) -> pd.Series:
    """Two named levels need no order: either coding gives the same predictions."""
    named = labels(column)
    levels = sorted(named.dropna().unique())
    if len(levels) > 2:
        raise InputError(
            f"`education` must be years or an ordered code, but '{column.name}' holds "
            f"{some(levels)}. Recode it, or use it as a confound instead."
        )
    log.notes.append(f"{column.name} is coded 0 and 1 for {some(levels)}.")
    return named


def _sexes(column: pd.Series) -> pd.Series:
    """Where a table has both `F` and `Female`, they are one group."""
    keys = column.map(canonical, na_action="ignore")
    for word in ("female", "male"):
        if (keys == word[0]).any():
            column = column.mask(keys == word, word[0].upper())
    return column
