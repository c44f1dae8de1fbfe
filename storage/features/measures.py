"""Feature sets that are columns of numbers: regional thickness, volumes, biomarkers."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.cohort.repeats import is_person_heading
from cogvox.storage.cohort.targets import read_measure
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables import adni, redcap
from cogvox.storage.tables.cells import is_numeric, numbers
from cogvox.storage.tables.joins import Matched, match_table
from cogvox.storage.tables.numerals import plain_numbers
from cogvox.storage.tables.reading import require_columns
from cogvox.storage.tables.region_columns import is_summary
from cogvox.storage.tables.stacks import stack
from cogvox.study.cohort import RATED_FAIL
from cogvox.study.inputs import Participants, TableFeatures
from cogvox.study.labels import column_key, plain_id
from cogvox.study.scores import known_range
from cogvox.study.section import as_list

_BOOKKEEPING = {"column1", "unnamed0", "index", "visit", "session", "viscode", "imageuid"}
_BOOKKEEPING |= {"loniuid", "lonisid"}
_NAMED_AS_ID = re.compile(r".*([\W_](id|Id|ID)|[a-z]I[Dd])")  # scan_id and ScanID, not Amyloid


def read_feature_table(
    settings: TableFeatures,
    rows: pd.DataFrame,
    people: Participants,
    log: InputLog,
    *,
    roles: Sequence[str] = (),
) -> pd.DataFrame:
    """Floats, NaN where missing, for those of `rows` that have all the parts of the set.

    The participants' own roles, and the columns in `roles`, are no features unless listed.
    """
    text = _matched_text(settings, rows, people, log)
    source = text.attrs["source"]
    values = plain_numbers(text.to_numpy(object))
    # The few columns that hold anything but plain numbers are read cell by cell.
    unplain = set(text.columns[np.isnan(values).all(axis=0)])
    dropped = set(_named(text, settings.drop))
    chosen = _named(text, settings.columns) or likely_features(
        text.drop(columns=list(dropped)),
        unplain,
        [*roles, *people.roles.values(), *people.id_columns, *filter(None, [people.date])],
        log,
        in_adni=adni.is_adni(rows),
    )
    chosen = sorted(set(chosen) - dropped)  # the order of a file's columns must not matter
    places = {name: place for place, name in enumerate(text.columns.tolist())}
    for name in chosen:
        if known_range(name) or name in unplain:
            with log.collecting():
                column = text[name]
                read = read_measure(column, log) if known_range(name) else numbers(column)
                values[:, places[name]] = read
    is_empty = np.isnan(values).all(axis=0)
    filled = [name for name in chosen if not is_empty[places[name]]]
    if chosen and not filled:
        log.raise_problems()
        raise InputError(
            f"{source}: every value of its {len(chosen)} features is missing, or is the 0 of a "
            "region that was not measured. Export the table again."
        )
    if not filled:
        raise InputError(
            f"{source} has no columns of numbers for the participants, apart from any IDs, totals "
            "and columns with another role in the study. List the features under `columns`."
        )
    _note_left_out(source, set(chosen) - set(filled), "no value for anyone", log)
    features = pd.DataFrame(values[:, [places[name] for name in filled]], text.index, filled)
    empty = features.isna().all(axis=1)
    log.exclude(features.index[empty], f"no values in {source}")
    return features[~empty]


def _matched_text(
    settings: TableFeatures, rows: pd.DataFrame, people: Participants, log: InputLog
) -> pd.DataFrame:
    """Files with different people are stacked, and files with different measures are joined."""
    parts: list[list[Matched]] = []
    for path in as_list(settings.table):
        matched = match_table(path, settings, rows, people, log, whole_rows=True)
        stray = f"in {matched.values.attrs['source']}, but not a participant"
        log.strays.update(dict.fromkeys(matched.strays, stray))
        if part := next((part for part in parts if _continues(matched, part)), None):
            part.append(matched)
        else:
            parts.append([matched])
    tables = []
    for part in parts:
        found = [matched.values[matched.found] for matched in part]
        table = stack(found, log).sort_index() if found[1:] else found[0]
        lacking = " and ".join(matched.lacking for matched in part)
        strays = [stray for matched in part for stray in matched.strays]
        log.unmatched(rows.index.difference(table.index), strays, lacking=lacking)
        if column_key(adni.QUALITY) not in map(column_key, settings.where):
            failed = adni.failed_scans(table)
            reason = f"{adni.QUALITY} {RATED_FAIL} {table.attrs['source']}"
            log.exclude(table.index[failed], reason)
            if len(table) and failed.all():
                raise InputError(f"{reason} for every participant.")
            table = table[~failed]
        tables.append(table)
    text = _side_by_side(tables)
    if not len(text):
        missed = lacking if len(parts) == 1 else "no row in one of them"
        raise InputError(f"Cannot use {text.attrs['source']}: every participant has {missed}.")
    return text


def _continues(matched: Matched, part: list[Matched]) -> bool:
    """Whether a file has other people than the part has so far, and mostly the same columns."""
    ours, theirs = (set(map(column_key, m.values.columns.tolist())) for m in (matched, part[0]))
    apart = not any((matched.found & earlier.found).any() for earlier in part)
    return apart and 2 * len(ours & theirs) > max(len(ours), len(theirs))


def _side_by_side(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the files. A name that two of them use for different values gets a number."""
    parts: list[pd.DataFrame] = []
    for number, table in enumerate(tables, start=1):
        for earlier in parts:
            both = table.index.intersection(earlier.index)
            shared = table.columns.intersection(earlier.columns)
            same = [c for c in shared if table.loc[both, c].equals(earlier.loc[both, c])]
            table = table.drop(columns=same).rename(columns={c: f"{c} ({number})" for c in shared})
        parts.append(table)
    joined = pd.concat(parts, axis=1, join="inner")
    joined.attrs["source"] = " with ".join(table.attrs["source"] for table in tables)
    return joined


def _named(table: pd.DataFrame, patterns: Iterable[str]) -> list[str]:
    names: list[str] = []
    for pattern in patterns:
        wild = table.columns.tolist() if "*" in pattern else []
        matching = [name for name in wild if fnmatchcase(name.casefold(), pattern.casefold())]
        names += matching or ([pattern] if pattern in table else require_columns(table, [pattern]))
    return names


def likely_features(
    table: pd.DataFrame,
    unplain: set[str],
    roles: Sequence[str],
    log: InputLog,
    *,
    in_adni: bool,
) -> list[str]:
    """The columns of numbers that have no other role, and are not IDs or totals."""
    names, source = table.columns.tolist(), table.attrs["source"]
    advice = " Name any that you want under `columns`."
    taken = set(map(column_key, roles))
    with_role = {name for name in names if column_key(name) in taken}
    _note_left_out(source, with_role, "another role in the study", log, advice)
    others = {
        name
        for name in names
        if _is_bookkeeping(table, name)
        or (in_adni and adni.is_bookkeeping(name))
        or is_summary(name)
        or (name in unplain and table[name].notna().any() and not is_numeric(table[name]))
    }
    _note_left_out(source, others - with_role, "text, IDs or summaries", log, advice)
    return [name for name in names if name not in with_role and name not in others]


def _is_bookkeeping(table: pd.DataFrame, name: str) -> bool:
    key = column_key(name)
    if key in _BOOKKEEPING or is_person_heading(name) or redcap.is_bookkeeping(table, name):
        return True
    if not _NAMED_AS_ID.fullmatch(name):
        return False
    return bool(table[name].dropna().astype(str).map(plain_id).str.isdigit().all())


def _note_left_out(
    source: str, columns: Iterable[str], why: str, log: InputLog, advice: str = ""
) -> None:
    if names := sorted(columns):
        count = f"{len(names)} columns are" if names[1:] else "1 column is"
        log.notes.append(
            f"{source}: {count} left out of the features ({why}): {some(names, shown=12)}.{advice}"
        )
