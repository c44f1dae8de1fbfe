"""REDCap's exports: a row for each event of a record, in which only its forms are filled."""

from collections.abc import Sequence

import pandas as pd

from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.reading import find_column
from cogvox.study.inputs import Participants
from cogvox.study.labels import column_key
from cogvox.study.scores import known_score


def event_column(table: pd.DataFrame) -> str | None:
    """As the raw export names it, or as the export with labels does."""
    return find_column(table, "redcap_event_name") or find_column(table, "Event Name")


def record_column(table: pd.DataFrame, named: Sequence[str] = ()) -> str:
    """The first of `named` that is there. Otherwise REDCap puts it first, under any name."""
    first = [name for name in table.columns[:2] if column_key(name) != "column1"]  # row numbers
    found = (find_column(table, name) for name in [*named, "record_id", *first])
    return next((name for name in found if name and name != event_column(table)), table.columns[0])


def is_per_record(table: pd.DataFrame, named: Sequence[str], targets: Sequence[str]) -> bool:
    """Whether an export has one row for each record, and no score that belongs to that event."""
    if not event_column(table) or any(find_column(table, name) for name in targets):
        return False
    return table[record_column(table, named)].is_unique


def is_bookkeeping(table: pd.DataFrame, name: str) -> bool:
    """REDCap's own columns, such as each form's status from 0 to 2."""
    if name.casefold().endswith("_complete"):
        return bool(table[name].dropna().isin(["0", "1", "2", "0.0", "1.0", "2.0"]).all())
    return name.casefold().startswith("redcap_")


def fold_repeated_forms(table: pd.DataFrame, needed: Sequence[str], log: InputLog) -> pd.DataFrame:
    """One row for each event, unless the rows of a repeating form differ in a `needed` column."""
    if not find_column(table, "redcap_repeat_instance"):
        return table
    keys = [table[name] for name in (record_column(table), event_column(table)) if name]
    events = table.groupby(keys, sort=False, dropna=False)
    varied = table.columns[(events.transform("nunique") > 1).any().reindex(table.columns).eq(True)]
    further = events.cumcount() > 0
    if not further.any() or any(find_column(table, name) in varied for name in needed):
        return table
    folded = table.where(table.notna(), events.transform("first"))[~further].drop(columns=varied)
    folded.attrs = table.attrs
    unused = f" Not used, as they differ between such rows: {some(varied)}." if len(varied) else ""
    log.notes.append(
        f"{table.attrs['source']}: {further.sum()} rows of REDCap's repeating forms were merged "
        f"with the first row of their record and event.{unused}"
    )
    return folded


def carry_over_events(
    table: pd.DataFrame, people: Participants, log: InputLog, *, targets: Sequence[str]
) -> pd.DataFrame:
    """What is entered once holds at all of a record's events.

    That is any column that no record fills twice, and the demographics of each record that has
    one value for them. A target stays with its own event if the study has several visits, or if
    the export has it at several events.
    """
    if not (event_column(table) or find_column(table, "redcap_repeat_instance")):
        return table
    records = table.groupby(table[record_column(table, person_columns(people))])
    gaps = table.columns[table.isna().any()]
    scores = {find_column(table, name) for name in targets}
    kept = {find_column(table, name) for name in people.id_columns}
    event = event_column(table)
    for name in filter(None, scores):
        if has_visits(people) or (event and table[event][table[name].notna()].nunique() > 1):
            kept.add(name)
    demographics = [column for role, column in people.roles.items() if role != "diagnosis"]
    constant = {find_column(table, name) for name in demographics} - scores
    carried = {}
    for name in gaps:
        if name in kept or is_bookkeeping(table, name):
            continue
        if name in constant or records[name].count().max() == 1:
            own = records[name].transform("first").where(records[name].transform("nunique") == 1)
            if (own.notna() & table[name].isna()).any():
                carried[name] = table[name].where(table[name].notna(), own)
    if carried:
        log.notes.append(
            f"{table.attrs['source']}: what was entered once for a REDCap record holds for all "
            f"its rows, in {some(list(carried), shown=12)}."
        )
    return table.assign(**carried)


def person_columns(people: Participants) -> list[str]:
    return [*filter(None, [people.person]), *people.id_columns]


def has_visits(people: Participants) -> bool:
    """Whether the study may hold several rows of a person."""
    return len(set(person_columns(people))) > 1


def likeliest_event(table: pd.DataFrame, event: str, targets: Sequence[str]) -> str:
    """The event at which most records have a target, or else a known score, or else anything."""
    scores = list(filter(None, (find_column(table, name) for name in targets)))
    scores = scores or list(filter(known_score, table.columns)) or list(table.columns)
    return table[scores].notna().sum(axis=1).groupby(table[event], sort=False).sum().idxmax()
