"""The people's characteristics, by diagnosis: the first table of a paper."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cogvox.report.outcomes import run_view
from cogvox.report.page import Table
from cogvox.report.run import FEWEST_SHARED, Run, categories
from cogvox.report.small_groups import hidden_groups, is_small
from cogvox.report.wording import measure

_MOST_GROUPS = 6
_COLUMNS = ["group", "characteristic", "n", "mean", "sd", "min", "max", "count", "share"]
_PEOPLE = ["people", "people_with", "people_without"]
"""Behind a row's `n` and `count`, which count scans."""
_UNDESCRIBED = ("person", "family")


def cohort_rows(run: Run) -> pd.DataFrame:
    """A row for each group and characteristic. `n` is the rows that have a value of it."""
    groups, shown = _groups(run)
    sizes = [dict(group=name, characteristic="n", n=len(ids)) for name, ids in groups.items()]
    parts, earlier, targets = [pd.DataFrame(sizes)], "", set(map(run.names.of, run.targets))
    for name, values in _characteristics(run, but=shown):
        variables = [(name, values)]
        # A time and its status are missing together.
        if values.isna().any() and not (earlier.startswith(f"{name}: ") and name in targets):
            variables.append((f"{name}: missing", values.isna()))
        earlier = name
        for variable, own in variables:
            table = pd.DataFrame(
                {"group": group} | row
                for group, ids in groups.items()
                for row in _summaries(variable, own[ids].dropna(), run.persons)
            ).reindex(columns=[*_COLUMNS, *_PEOPLE])
            parts.append(_without_small_groups(table) if run.is_shared else table)
    table = pd.concat(parts, ignore_index=True).reindex(columns=_COLUMNS).astype({"count": "Int64"})
    return table.drop(columns=["min", "max"]) if run.is_shared else table


def cohort_table(run: Run) -> Table:
    rows = cohort_rows(run)
    cells: dict[str, dict[str, str]] = {}
    for row in rows.to_dict("records"):
        cells.setdefault(row["characteristic"], {})[row["group"]] = _cell(row)
    caption = f"Mean (SD){'' if run.is_shared else ' and range'}, or count (share of those known)."
    caption += " Every scan counts." * ("person" in run.participants)
    if run.is_shared:
        caption += (
            f" Cells and rows that would tell of fewer than {FEWEST_SHARED} people are left out."
        )
    table = pd.DataFrame.from_dict(cells, "index").loc[list(cells)].fillna("")
    return Table(table.reset_index(names=""), "The cohort", caption, sources=("cohort",))


def _groups(run: Run) -> tuple[dict[str, pd.Index], str | None]:
    """The IDs of everyone and of each group; and the column that forms the groups."""
    everyone = run.participants.index
    groups = {"Controls" if run.study.analysis.train_on == "controls" else "Everyone": everyone}
    labels, column = run.groups("diagnosis"), run.study.participants.diagnosis
    if labels is None or not 1 < labels.nunique() <= _MOST_GROUPS:
        if not (column := run.classified_target):
            return groups, None
        labels = run.observed_labels(column)
    sizes = run.persons.groupby(labels, observed=False).nunique()
    unlabelled = run.persons[labels.isna()].nunique()
    hidden = hidden_groups(sizes, sizes.sum() + unlabelled) if run.is_shared else sizes.index[:0]
    shown = sizes.index[sizes > 0].drop(hidden)
    groups |= {name: labels.index[labels == name] for name in shown}
    if len(hidden) and len(shown):
        large = [f"{name} and others" for name in hidden if sizes[name] >= FEWEST_SHARED]
        groups[next(iter(large), "Others")] = labels.index[~labels.isin(shown)]
    return groups, column


def _characteristics(run: Run, *, but: str | None) -> Iterator[tuple[str, pd.Series]]:
    described = {but, *run.targets}
    for role, column in run.study.described_columns.items():
        if role not in _UNDESCRIBED and column not in described:
            described.add(column)
            if (values := run.participants[role]).dtype.kind == "f":
                yield run.names.with_unit(column), values
            else:
                labels = {own: run.names.value(column, own) for own in set(values.dropna()) - {""}}
                ordered = dict(sorted(labels.items(), key=lambda item: item[1]))
                yield run.names.of(column), categories(values, ordered)
    for target in run.targets:
        if target != but or not run.outcome(target).classes:
            yield from run_view(run, target).characteristics(run)


def _summaries(name: str, known: pd.Series, persons: pd.Series) -> Iterator[dict[str, Any]]:
    size = dict(n=len(known), people=persons[known.index].nunique())

    def counted(label: str, holds: pd.Series) -> dict[str, Any]:
        share = holds.mean() if len(holds) else np.nan
        people = (persons[holds.index[side]].nunique() for side in (holds, ~holds))
        sides = dict(zip(_PEOPLE[1:], people, strict=True))
        return dict(characteristic=label, **size, count=holds.sum(), share=share, **sides)

    if not isinstance(known.dtype, pd.CategoricalDtype):
        if known.dtype.kind == "b":
            yield counted(name, known.astype(bool))
        else:
            summary = known.agg(["mean", "std", "min", "max"]).rename({"std": "sd"})
            yield dict(characteristic=name, **size, **summary)
    elif len(known.cat.categories) > _MOST_GROUPS:
        yield dict(characteristic=f"{name}: how many", **size, count=known.nunique())
    else:
        yield from (counted(f"{name}: {label}", known == label) for label in known.cat.categories)


def _without_small_groups(table: pd.DataFrame) -> pd.DataFrame:
    """Of one variable. If any of its cells is small, only everyone's column stays."""
    small = table[_PEOPLE].apply(is_small).any(axis=1)
    if not small.any():
        return table
    is_everyone = table["group"] == table["group"].iloc[0]
    hidden = hidden_groups(table.loc[is_everyone, "people_with"].dropna(), table["people"].iloc[0])
    return table[is_everyone & ~small].drop(hidden, errors="ignore")


def _cell(row: dict[str, Any]) -> str:
    if row["characteristic"] == "n":
        return f"{row['n']:,}"
    if not pd.isna(row["count"]):
        share = "" if np.isnan(row["share"]) else f" ({row['share']:.0%})"
        return f"{row['count']:,}{share}" if row["n"] else ""
    if row["n"] < 2:
        return measure(row["mean"])
    mean, sd = (
        f"{row[own]:.1f}" if row["sd"] >= 1 else measure(row[own]) for own in ("mean", "sd")
    )
    limits = f"\n{row['min']:.4g} to {row['max']:.4g}" if "min" in row else ""
    return f"{mean} ({sd}){limits}"
