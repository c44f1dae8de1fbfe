"""Several tables with different people, such as one from each site, read as one."""

from collections.abc import Iterator, Sequence

import pandas as pd
from upath import UPath

from cogvox.storage.files import locate
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.formats import value_labels
from cogvox.storage.tables.reading import find_column, read_table, require_columns
from cogvox.study.labels import canonical, column_key
from cogvox.study.section import as_list


def read_stacked(
    paths: str | Sequence[str],
    log: InputLog,
    *,
    ids: Sequence[str],
    expect: Sequence[str] = (),
) -> pd.DataFrame:
    """Like `read_table`. The rows of several files are indexed as in `2 of site1.csv`."""
    files = list(map(locate, as_list(paths)))
    tables = [read_table(file, expect=[*ids, *expect], notes=log.notes) for file in files]
    if len(tables) == 1:
        return tables[0]
    share_a_name = len({file.name for file in files}) < len(files)
    for file, table in zip(files, tables, strict=True):
        name = f"{file.parent.name}/{file.name}" if share_a_name else file.name
        table.attrs["source"] = name
        table.index = pd.Index([f"{number} of {name}" for number in table.index], name="row")
        require_columns(table, ids)
    for name in expect:
        log.problems += _unlike_codes(name, files, tables)
    return stack(tables, log)


def _unlike_codes(name: str, files: list[UPath], tables: list[pd.DataFrame]) -> Iterator[str]:
    """One meaning under two codes, or the two usual ways to code two groups."""
    codes: dict[str, tuple[str, str]] = {}
    pairs = {}
    for file, table in zip(files, tables, strict=True):
        if not (column := find_column(table, name)):
            continue
        source = table.attrs["source"]
        pairs[frozenset(map(canonical, table[column].dropna().unique()))] = source
        for code, meaning in value_labels(file).get(column, {}).items():
            first, where = codes.setdefault(canonical(meaning), (canonical(code), source))
            if first != canonical(code) and where != source:
                yield (
                    f"In {name}, '{meaning}' is {first} in {where} but {canonical(code)} in "
                    f"{source}. Recode one file, so that a code means the same in all."
                )
                return
    if all(sources := [pairs.get(frozenset(pair)) for pair in ("01", "12")]):
        yield (
            f"{name} is 0 or 1 in {sources[0]}, but 1 or 2 in {sources[1]}. Recode one file, so "
            "that a code means the same in all; if it does already, write the groups as words."
        )


def stack(tables: Sequence[pd.DataFrame], log: InputLog) -> pd.DataFrame:
    """One table below the other. Columns pair up by name, and keep their first spelling."""
    spelling: dict[str, str] = {}
    parts = []
    for table in tables:
        names = {c: spelling.get(column_key(c), c) for c in table.columns.tolist()}
        # Two columns of one file never merge, however alike their names.
        clash = len(set(names.values())) < len(names)
        parts.append(table if clash else table.rename(columns=names))
        spelling = {column_key(name): name for name in names} | spelling
    stacked = pd.concat(parts).astype(object)
    for part in parts:
        if len(absent := stacked.columns.difference(part.columns)):
            log.notes.append(
                f"{part.attrs['source']} has no column {some(absent)}; for its {len(part)} rows "
                "the values are missing."
            )
    stacked.attrs["source"] = " + ".join(table.attrs["source"] for table in tables)
    return stacked
