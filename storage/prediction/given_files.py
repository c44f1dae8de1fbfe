"""What each input on a command line is to a saved model, and the tables among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.schema import Card
from cogvox.storage.cohort.participants import read_participants
from cogvox.storage.cohort.repeats import person_headings
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.prediction.model_settings import saved_kind
from cogvox.storage.prediction.new_people import in_file_order
from cogvox.storage.tables.reading import TABLE_SUFFIXES, find_column, read_table
from cogvox.study.inputs import Participants
from cogvox.study.labels import column_key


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
        given_as = {own.name: saved_kind(own).given_as for own in card.sets}
        takes_lists = "word_lists" in given_as.values()
        takes_files = "files" in given_as.values() and not cubes

        @cache
        def headings(path: UPath) -> set[str]:
            expect = [
                *card.id_columns,
                *card.columns,
                *(c for s in card.sets for c in s.columns[:5]),
            ]
            try:
                return set(map(column_key, read_table(path, expect=expect).columns))
            except InputError:
                if not takes_lists:  # word lists need not be a table
                    raise
                return set()

        def holding(columns: Sequence[str], among: Sequence[UPath]) -> list[UPath]:
            held = {path: headings(path) & set(map(column_key, columns)) for path in among}
            return [p for p in among if held[p] and not any(held[p] < h for h in held.values())]

        measures = {
            s.name: holding(s.columns, tables)
            for s in card.sets
            if given_as[s.name] == "tables" and not cubes
        }
        measured = [path for found in measures.values() for path in found]
        others = [path for path in tables if path not in measured]
        spare = others if not takes_lists or others[1:] else []
        likely = holding(card.columns, [*spare, *measured]) + ([] if takes_lists else others)
        participants = participants or next(iter(likely), None)
        lists = [path for path in others if path != participants]
        unused = cubes[1:] + ([] if takes_files else files) + ([] if takes_lists else lists)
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
) -> tuple[pd.DataFrame, Participants]:
    """A table as text, in its own order, and how it was read: its ID may have another heading."""
    table, log = read_table(path, expect=[*id_columns, *expect]), InputLog()
    if not all(find_column(table, name) for name in id_columns):
        id_columns = person_headings(table)[:1] or [table.columns[0]]
        if column_key(id_columns[0]) in map(column_key, expect):
            raise InputError(f"{path} has no column of IDs. Add one, headed 'id'.")
    codes = {name: c for name, c in missing.items() if name == "*" or find_column(table, name)}
    people = Participants.model_validate({"table": str(path), "id": id_columns, "missing": codes})
    rows = read_participants(people, log, expect=expect)
    log.problems += [f"{path}: {row} has {why}." for row, _, why in log.exclusions]
    log.raise_problems()
    return in_file_order(rows, people), people
