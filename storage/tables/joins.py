"""Matching another table's rows to the participants: by ID, by visit or by the nearest date."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.input_log import InputLog, nothing_matches, some
from cogvox.storage.tables import adni, redcap
from cogvox.storage.tables.cells import days
from cogvox.storage.tables.clinical import (
    read_clinical_table,
    unmet_conditions,
    with_ravlt_summaries,
)
from cogvox.storage.tables.reading import find_column, require_columns
from cogvox.study.inputs import LinkedTable, Participants
from cogvox.study.labels import column_key, identifier


@dataclass(frozen=True)
class Matched:
    """Another table, laid out like the participants' rows."""

    values: pd.DataFrame
    """Without the columns that it was matched on; all NaN where a row found nothing."""
    found: np.ndarray
    strays: list[str]
    """The table's IDs that no participant has."""
    lacking: str
    """What to say of a row that found nothing."""


def match_table(
    path: str,
    settings: LinkedTable,
    rows: pd.DataFrame,
    people: Participants,
    log: InputLog,
    *,
    whole_rows: bool = False,
    targets: Sequence[str] = (),
) -> Matched:
    """Where several rows are near enough, each column takes its nearest value.

    With `whole_rows`, all columns come from the one nearest row. A table is matched to a
    person's other visits only in what was entered once, and never in `targets`.
    """
    named = [*filter(None, [settings.id]), *settings.on.values()]
    ids, dated = named or people.id_columns, list(filter(None, [settings.date]))
    table = read_clinical_table(path, settings, log, ids=ids, expect=dated)
    if not whole_rows:
        table = with_ravlt_summaries(table)  # now, so that no summary mixes two visits
    if not (settings.date or (whole_rows and redcap.has_visits(people))):
        table = redcap.carry_over_events(table, people, log, targets=targets)
    table = table[unmet_conditions(table, settings.where).isna()]
    source = table.attrs["source"]
    by_person = {} if named or dated or whole_rows else _person_keys(table, rows, people, targets)
    if by_person:
        settings = settings.model_copy(update={"on": by_person})
        log.notes.append(f"{source} is joined by person, and holds for all their visits.")
    ours, theirs = _keys(table, settings, rows, people)
    used = [*theirs.columns, *require_columns(table, filter(None, [settings.date]))]
    if settings.id_pattern:
        theirs.isetitem(0, extract(theirs.iloc[:, 0], settings.id_pattern))
    our_keys, their_keys = _joined(ours), _joined(theirs)
    within_text = theirs.shape[1] == 1 and not their_keys.dropna().isin(our_keys).any()
    if within_text:
        their_keys = _ids_within(their_keys, set(our_keys.dropna()), source)
        if their_keys.dropna().isin(our_keys).any():
            log.notes.append(f"{source}: IDs were found within the text of '{used[0]}'.")
    pairs = our_keys.dropna().rename_axis("ours").reset_index()
    pairs = pairs.merge(their_keys.dropna().rename_axis("theirs").reset_index(), on="key")
    if pairs.empty:
        raise nothing_matches(source, our_keys.dropna(), their_keys.dropna())
    lacking = f"no row in {source}"
    if settings.date:
        pairs = _within_window(pairs, rows, table, people.date or "", settings)
        lacking += f" within {settings.window:g} days"
    else:
        pairs["rank"] = 0.0
    by_visit = any(map(_is_visit_code, theirs.columns))
    if (by_person or dated or by_visit) and adni.is_adni(table):
        pairs["rank"] += 0.25 * adni.precedence(table)[pairs["theirs"]]
        if by_person:  # those who stayed on for a later phase filled the form again
            pairs["rank"] += len(table) * adni.date_order(table)[pairs["theirs"]]
    if whole_rows:  # a failed scan stands in only where there is no other
        pairs["rank"] += (settings.window + 1) * adni.failed_scans(table)[pairs["theirs"]]
    values = table.drop(columns=used)
    _refuse_repeats(pairs, values)
    pairs = pairs.sort_values("rank")
    if whole_rows:
        nearest = pairs.drop_duplicates("ours")
        chosen = values.iloc[nearest["theirs"]].set_axis(nearest["ours"])
    else:
        chosen = values.iloc[pairs["theirs"]].set_axis(pairs["ours"]).groupby(level=0).first()
    chosen = chosen.reindex(range(len(rows))).set_axis(rows.index).astype(object)
    chosen.attrs["source"] = source
    # A participant's other visits are no strays, nor is anyone whom `where` removed.
    everyone, _ = _keys(table, settings, log.with_filtered(rows), people)
    known, texts = set(_joined(everyone.iloc[:, :1]).dropna()), _joined(theirs.iloc[:, :1])
    unknown = ~texts.isin(known)
    if within_text:
        unknown &= texts.fillna("").map(lambda text: known.isdisjoint(p for _, p in _pieces(text)))
    is_stray = their_keys.notna() & ~their_keys.isin(our_keys) & unknown
    strays = sorted(set(theirs.iloc[is_stray.to_numpy(), 0]))
    return Matched(chosen, np.isin(np.arange(len(rows)), pairs["ours"]), strays, lacking)


def extract(text: pd.Series, pattern: str) -> pd.Series:
    """What a regular expression's first group matches, or the whole of it if it has none."""
    expression = re.compile(pattern)
    matches = [expression.search(cell) if isinstance(cell, str) else None for cell in text]
    if not any(matches):
        raise InputError(f"The pattern '{pattern}' matches none of {some(list(text), shown=3)}.")
    found = [match[min(1, expression.groups)] if match else None for match in matches]
    return pd.Series(found, index=text.index, dtype=object)


def _keys(
    table: pd.DataFrame, settings: LinkedTable, rows: pd.DataFrame, people: Participants
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The participants' columns and the table's that must agree."""
    on: Sequence[str]
    if settings.on:
        ours = rows[require_columns(rows, settings.on)]
        return ours, table[require_columns(table, settings.on.values())]
    if not settings.id and adni.is_adni(table) and adni.is_adni(rows):
        by_visit = not settings.date and all(find_column(t, adni.VISIT) for t in (rows, table))
        on = [adni.PERSON, adni.VISIT] if by_visit else [adni.PERSON]
    elif events := _event_keys(table, settings, rows, people):
        return rows[list(events)], table[list(events.values())]
    else:
        on = [people.person] if settings.date and people.person else people.id_columns
    if settings.id or not all(find_column(table, name) for name in on):
        by_person = settings.date and people.person
        ours = rows[require_columns(rows, on)] if by_person else rows.index.to_frame()
        return ours, table[require_columns(table, [settings.id or _id_column(table, people)])]
    return rows[require_columns(rows, on)], table[require_columns(table, on)]


def _person_keys(
    table: pd.DataFrame, rows: pd.DataFrame, people: Participants, targets: Sequence[str]
) -> dict[str, str]:
    """The `on` for a form that is filled once and holds at every visit; empty for any other."""
    if adni.is_adni(table) and adni.is_adni(rows):
        return {adni.PERSON: adni.PERSON} if adni.is_per_person(table, targets) else {}
    named = redcap.person_columns(people)
    if redcap.event_column(rows) and redcap.is_per_record(table, named, targets):
        return {redcap.record_column(rows, named): redcap.record_column(table, named)}
    return {}


def _event_keys(
    table: pd.DataFrame, settings: LinkedTable, rows: pd.DataFrame, people: Participants
) -> dict[str, str]:
    """The record and event of two REDCap exports, if it takes both to tell the rows apart."""
    ours, theirs = redcap.event_column(rows), redcap.event_column(table)
    if settings.date or not (ours and theirs):
        return {}
    named = redcap.person_columns(people)
    record = redcap.record_column(table, [*filter(None, [settings.id]), *named])
    is_repeated = table[record].dropna().duplicated().any()
    return {redcap.record_column(rows, named): record, ours: theirs} if is_repeated else {}


def _id_column(table: pd.DataFrame, people: Participants) -> str:
    """The first column, unless it only numbers the rows: that would join by order."""
    first = table.iloc[:, 0]
    if any(list(first) == [str(start + i) for i in range(len(first))] for start in (0, 1)):
        raise InputError(
            f"{table.attrs['source']} has no column '{people.id_columns[0]}', and its first "
            f"column, '{first.name}', only counts the rows. Name its ID column with `id`."
        )
    return first.name


def _is_visit_code(column: str) -> bool:
    return column_key(column) == column_key(adni.VISIT)


def _joined(keys: pd.DataFrame) -> pd.Series:
    """One text for each row's keys, by position; NaN if any is missing."""
    parts = [
        column.map(adni.visit_code if _is_visit_code(name) else identifier, na_action="ignore")
        for name, column in keys.reset_index(drop=True).astype(object).items()
    ]
    complete = pd.concat(parts, axis=1).dropna()
    joined = pd.Series(map(" / ".join, complete.to_numpy()), index=complete.index, dtype=object)
    return joined.reindex(range(len(keys))).rename("key")


def _ids_within(texts: pd.Series, ids: set[str], source: str) -> pd.Series:
    """The IDs in longer texts such as file names, if each is whole and all stand at one place."""
    by_prefix: dict[str, dict[int, set[str]]] = {}
    for row, text in texts.dropna().items():
        for start, piece in _pieces(text):
            if piece in ids:
                by_prefix.setdefault(text[:start], {}).setdefault(row, set()).add(piece)
    if not by_prefix:
        return texts
    places = list(by_prefix.values())
    found = max(places, key=len)
    # A path may repeat its ID, but a number such as the 1 of `run-1` must not be taken for one.
    agree = all(found.get(row) == pieces for place in places for row, pieces in place.items())
    if not agree or any(len(pieces) > 1 for pieces in found.values()):
        raise InputError(
            f"{source}: cannot tell which part of "
            f"{some(sorted(texts.dropna()), shown=3)} is the ID. Say so with `id_pattern`."
        )
    return texts.mask(texts.index.isin(found), pd.Series({r: p.pop() for r, p in found.items()}))


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Every run of whole words in a text, with where it starts."""
    words = list(re.finditer(r"[^\W_]+", text[:500]))
    for i, first in enumerate(words):
        for last in words[i:]:
            yield first.start(), text[first.start() : last.end()]


def _within_window(
    pairs: pd.DataFrame, rows: pd.DataFrame, table: pd.DataFrame, date: str, settings: LinkedTable
) -> pd.DataFrame:
    (ours,) = require_columns(rows, [date])
    (theirs,) = require_columns(table, [settings.date or ""])
    if column_key(theirs) == "userdate":
        raise InputError("USERDATE is when a form was typed in. Match on EXAMDATE or VISDATE.")
    gap = (
        days(table[theirs]).to_numpy()[pairs["theirs"]] - days(rows[ours]).to_numpy()[pairs["ours"]]
    )
    rank = np.abs(gap) + 0.5 * (gap > 0)  # of two equally near, the earlier
    return pairs.assign(rank=rank)[np.abs(gap) <= settings.window]


def _refuse_repeats(pairs: pd.DataFrame, values: pd.DataFrame) -> None:
    """Two different rows with an equal claim would make the result depend on their order."""
    rivals = pairs[pairs.duplicated(["ours", "rank"], keep=False)]
    cells = values.iloc[rivals["theirs"]].to_numpy(object).tolist()
    distinct = rivals.assign(content=list(map(str, cells)))
    distinct = distinct.drop_duplicates(["ours", "rank", "content"])
    repeated = distinct[distinct.duplicated(["ours", "rank"], keep=False)]
    if len(repeated):
        numbers = ", ".join(map(str, values.index[repeated["theirs"].unique()[:6]]))
        raise InputError(
            f"{values.attrs['source']} has several rows for {some(repeated['key'].unique())} "
            f"(rows {numbers}). Match visits with `on` or `date`, or choose rows with `where`."
        )
