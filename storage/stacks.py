"""Several tables with different people, such as one from each site, read as one."""

from collections.abc import Sequence

import pandas as pd

from cogvox.storage.files import locate
from cogvox.storage.findings import Findings, some
from cogvox.storage.tables import read_table, require_columns
from cogvox.study.labels import column_key
from cogvox.study.section import as_list


def read_stacked(
    paths: str | Sequence[str],
    findings: Findings,
    *,
    ids: Sequence[str],
    expect: Sequence[str] = (),
) -> pd.DataFrame:
    """Like `read_table`. The rows of several files are indexed as in `2 of site1.csv`."""
    files = list(map(locate, as_list(paths)))
    tables = [read_table(file, expect=[*ids, *expect], notes=findings.notes) for file in files]
    if len(tables) == 1:
        return tables[0]
    share_a_name = len({file.name for file in files}) < len(files)
    for file, table in zip(files, tables, strict=True):
        name = f"{file.parent.name}/{file.name}" if share_a_name else file.name
        table.attrs["source"] = name
        table.index = pd.Index([f"{number} of {name}" for number in table.index], name="row")
        require_columns(table, ids)
    return stack(tables, findings)


def stack(tables: Sequence[pd.DataFrame], findings: Findings) -> pd.DataFrame:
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
            findings.notes.append(
                f"{part.attrs['source']} has no column {some(absent)}; for its {len(part)} rows "
                "the values are missing."
            )
    stacked.attrs["source"] = " + ".join(table.attrs["source"] for table in tables)
    return stacked
