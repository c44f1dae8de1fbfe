"""What each input on a command line is to a saved model, and the tables among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.schema import Card, SetCard
from cogvox.storage.findings import Findings, some
from cogvox.storage.model_settings import PER_PERSON
from cogvox.storage.new_people import in_file_order
from cogvox.storage.participants import read_participants
from cogvox.storage.repeats import PERSON_COLUMN
from cogvox.storage.tables import TABLE_SUFFIXES, find_column, read_table
from cogvox.storage.targets import read_measure
from cogvox.study.inputs import Participants
from cogvox.study.labels import column_key, identifier


@dataclass(frozen=True)
class GivenFiles:
    cube: UPath | None
    per_person: list[UPath]
    """Images and FreeSurfer's files, or folders of them."""
    measures: dict[str, list[UPath]]
    """The tables of each feature set."""
    word_lists: list[UPath]
    participants: UPath | None

    @classmethod
    def sort(cls, card: Card, paths: Sequence[UPath], participants: UPath | None) -> Self:
        """A table is told by its columns."""
        cubes = [path for path in paths if path.suffix == ".zarr"]
        tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
        files = [path for path in paths if path not in {*cubes, *tables}]
        kinds = {s.kind for s in card.sets if s.kind == "fluency" or not cubes}
        telling = card.columns

        @cache
        def headings(path: UPath) -> set[str]:
            expect = [*card.id_columns, *telling, *(c for s in card.sets for c in s.columns[:5])]
            try:
                return set(map(column_key, read_table(path, expect=expect).columns))
            except InputError:
                if "fluency" not in kinds:  # word lists need not be a table
                    raise
                return set()

        def holding(columns: Sequence[str], among: Sequence[UPath]) -> list[UPath]:
            held = {path: headings(path) & set(map(column_key, columns)) for path in among}
            return [p for p in among if held[p] and not any(held[p] < h for h in held.values())]

        measures = {
            s.name: holding(s.columns, tables) for s in card.sets if s.kind == "table" and not cubes
        }
        measured = [path for found in measures.values() for path in found]
        others = [path for path in tables if path not in measured]
        spare = others if "fluency" not in kinds or others[1:] else []
        likely = holding(telling, [*spare, *measured]) + others * ("fluency" not in kinds)
        participants = participants or next(iter(likely), None)
        lists = [path for path in others if path != participants]
        unused = cubes[1:] + files * kinds.isdisjoint(PER_PERSON) + lists * ("fluency" not in kinds)
        if unused and card.sets:
            takes = ", ".join(f"{s.name} ({s.kind})" for s in card.sets)
            raise InputError(
                f"There is no use for {some(unused)}: the model takes {takes}, and one table of "
                "participants."
            )
        return cls(next(iter(cubes), None), files, measures, lists, participants)


def read_by_id(
    path: UPath,
    id_columns: Sequence[str],
    missing: Mapping[str, Sequence[str]],
    *,
    expect: Sequence[str],
) -> pd.DataFrame:
    """A table as text, in its own order. Its ID column need not be named as in training."""
    table, findings = read_table(path, expect=[*id_columns, *expect]), Findings()
    if not all(find_column(table, name) for name in id_columns):
        named = (name for name in table if PERSON_COLUMN.fullmatch(column_key(name)))
        id_columns = [next(named, table.columns[0])]
        if column_key(id_columns[0]) in map(column_key, expect):
            raise InputError(f"{path} has no column of IDs. Add one, headed 'id'.")
    codes = {name: c for name, c in missing.items() if name == "*" or find_column(table, name)}
    people = Participants.model_validate({"table": str(path), "id": id_columns, "missing": codes})
    rows = read_participants(people, findings, expect=expect)
    findings.problems += [f"{path}: {row} has {why}." for row, _, why in findings.exclusions]
    findings.raise_problems()
    return in_file_order(rows, people)


def read_measures(
    card: Card, own: SetCard, paths: Sequence[UPath], findings: Findings
) -> dict[str, np.ndarray]:
    """Each person's row, from tables that share out the model's columns, the people, or both."""
    ids = [own.settings["id"]] if own.settings["id"] else card.id_columns
    parts = []
    for path in paths:
        table = read_by_id(path, ids, own.settings["missing"], expect=own.columns)
        found = {name: column for name in own.columns if (column := find_column(table, name))}
        values = {name: read_measure(table[column], findings) for name, column in found.items()}
        # A model may know a region under two spellings. Its value counts once.
        twins = [name for name, column in found.items() if column != name and column in found]
        parts.append(pd.DataFrame(values | dict.fromkeys(twins, np.nan)))
    if absent := [name for name in own.columns if not any(name in part for part in parts)]:
        given = (
            f"{some([p.name for p in paths])} lack" if paths else "no table among the inputs has"
        )
        raise InputError(f"{own.name}: {given} the model's columns {some(absent)}.")
    stacked = pd.concat(parts)[own.columns]
    spelling = {identifier(id_): id_ for id_ in stacked.index[::-1]}
    people = stacked.groupby(stacked.index.map(identifier).map(spelling), sort=False)
    rows = people.first()
    if len(torn := rows.index[(people.max() > people.min()).any(axis=1)]):
        raise InputError(f"{own.name}: the tables disagree on {some(torn)}. Give each value once.")
    if len(empty := rows.index[rows.isna().all(axis=1)]):
        raise InputError(f"{own.name}: {some(empty)} have no values. Remove their rows.")
    return dict(zip(rows.index, rows.to_numpy(np.float32), strict=True))
