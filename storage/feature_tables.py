"""Feature sets that are columns of numbers: regional thickness, volumes, biomarkers."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.cells import is_numeric
from cogvox.storage.files import locate
from cogvox.storage.findings import Findings, some
from cogvox.storage.freesurfer import is_summary
from cogvox.storage.joins import match_table
from cogvox.storage.repeats import PERSON_COLUMN
from cogvox.storage.tables import find_column, require_columns
from cogvox.storage.targets import read_measure
from cogvox.study.inputs import Participants, TableFeatures
from cogvox.study.labels import column_key
from cogvox.study.section import as_list

_BOOKKEEPING = {"column1", "unnamed0", "index", "visit", "session", "viscode", "imageuid"}


def read_feature_table(
    settings: TableFeatures, rows: pd.DataFrame, people: Participants, findings: Findings
) -> pd.DataFrame:
    """Floats, NaN where missing, for those of `rows` that every file of the set has."""
    files = {}
    for path in as_list(settings.table):
        matched = match_table(path, settings, rows, people, findings, whole_rows=True)
        findings.unmatched(rows.index[~matched.found], matched.strays, lacking=matched.lacking)
        stray = f"in {locate(path).name}, but not a participant"
        findings.strays.update(dict.fromkeys(matched.strays, stray))
        files[path] = matched.values[matched.found]
    text = _side_by_side(files)
    if not len(text):
        missed = matched.lacking if len(files) == 1 else "no row in one of them"
        raise InputError(f"Cannot use {text.attrs['source']}: every participant has {missed}.")
    chosen = _named(text, settings.columns) or _likely_features(text, people, findings)
    dropped = set(_named(text, settings.drop))
    columns = {}
    for name in sorted(set(chosen) - dropped):  # the order of a file's columns must not matter
        with findings.collecting():
            columns[name] = read_measure(text[name], findings)
    features = pd.DataFrame(columns, index=text.index).dropna(axis=1, how="all")
    if features.empty:
        raise InputError(f"{text.attrs['source']} has no columns of numbers for the participants.")
    empty = features.isna().all(axis=1)
    findings.exclude(features.index[empty], f"no values in {text.attrs['source']}")
    return features[~empty]


def _side_by_side(files: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join the files. A name that two of them use for different values gets a number."""
    parts: list[pd.DataFrame] = []
    for number, table in enumerate(files.values(), start=1):
        for earlier in parts:
            both = table.index.intersection(earlier.index)
            shared = table.columns.intersection(earlier.columns)
            same = [c for c in shared if table.loc[both, c].equals(earlier.loc[both, c])]
            table = table.drop(columns=same).rename(columns={c: f"{c} ({number})" for c in shared})
        parts.append(table)
    joined = pd.concat(parts, axis=1, join="inner")
    joined.attrs["source"] = " with ".join(locate(path).name for path in files)
    return joined


def _named(table: pd.DataFrame, patterns: Iterable[str]) -> list[str]:
    names: list[str] = []
    for pattern in patterns:
        matching = [name for name in table if fnmatchcase(name.casefold(), pattern.casefold())]
        names += matching if "*" in pattern and matching else require_columns(table, [pattern])
    return names


def _likely_features(table: pd.DataFrame, people: Participants, findings: Findings) -> list[str]:
    """The columns of numbers that are not IDs, row numbers or FreeSurfer's summaries."""
    ids = {find_column(table, name) for name in [*people.id_columns, people.person or ""]}
    left_out = {
        name
        for name in table
        if name in ids
        or column_key(name) in _BOOKKEEPING
        or PERSON_COLUMN.fullmatch(column_key(name))
        or is_summary(name)
        or not is_numeric(table[name])
    }
    if left_out:
        findings.notes.append(
            f"{table.attrs['source']}: {some(sorted(left_out), shown=12)} are text, IDs or "
            "summaries, and not used as features. Name any that you want under `columns`."
        )
    return [name for name in table if name not in left_out]
