"""New people from what is on a command line: maps, folders, tables, word lists or a cube.

The inputs are turned into what a study has, rows and settings, and then read as a study's are.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel
from cogvox.prediction.schema import Card, SetCard
from cogvox.storage.features.kind import Participation, kind_of
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.prediction.given_files import GivenFiles, read_by_id
from cogvox.storage.prediction.model_settings import saved_kind
from cogvox.storage.prediction.new_people import NewPeople, read_new_people, training_settings
from cogvox.storage.prediction.person_files import files_by_id, images_by_id, owners
from cogvox.storage.tables.reading import find_column, require_columns
from cogvox.study.inputs import Participants
from cogvox.study.labels import identifier
from cogvox.study.section import FeatureSettings, as_list

ById = dict[str, Any]
"""Something of everyone's, under the name that the input gives them."""


class _Found(NamedTuple):
    """Who has a feature set, and how to read it."""

    columns: dict[str, ById]
    """For the participants' rows: where each person's data are."""
    settings: FeatureSettings | None
    """They name those columns. None if the one column holds the data themselves."""


def people_of_inputs(
    model: SavedModel, paths: Sequence[UPath], participants: UPath | None
) -> NewPeople:
    """The cube, or else the model's first feature set, says who they are and in what order."""
    card, log = model.card, InputLog()
    given = GivenFiles.sort(card, paths, participants)
    names: list[str] = []
    at_hand: dict[str, Any] = {}
    if given.cube:
        from cogvox.storage.prediction.cube_people import read_cube_people  # slow to import

        names, at_hand = read_cube_people(model, given.cube)
    with training_settings(model) as trained:
        found: dict[str, _Found] = {}
        for own in [own for own in card.sets if own.name not in at_hand]:
            with log.collecting():
                find = _FINDERS[kind_of(trained[own.name]).given_as]
                found[own.name] = find(card, own, trained[own.name], given, log)
        log.raise_problems()
        names = names or list(next((c for own in found.values() for c in own.columns.values()), []))
        if not model.sets and given.per_person:
            names = list(images_by_id(given.per_person, "{id}", (), log))
        rows = _participant_rows(card, given.participants, names, log)
        for name, (columns, settings) in found.items():
            with log.collecting():
                own_rows = {
                    column: _aligned(name, part, names, rows.index, log)
                    for column, part in columns.items()
                }
                if settings:
                    rows = rows.assign(**own_rows)
                else:
                    [at_hand[name]] = own_rows.values()
        log.raise_problems()
        features = {name: own.settings for name, own in found.items() if own.settings}
        of = Participation(rows, Participants(table="-", id="id"))
        return read_new_people(model, features, of, log, at_hand=at_hand)


def _files(
    card: Card, own: SetCard, settings: FeatureSettings, given: GivenFiles, log: InputLog
) -> _Found:
    """A set may take several files of a person, as of two hemispheres."""
    alone = own.space and sum(saved_kind(other).given_as == "files" for other in card.sets) == 1
    find = images_by_id if alone else files_by_id
    patterns = own.settings[own.kind]
    columns = {
        _column(card, own, part): find(given.per_person, pattern, card.id_columns, log)
        for part, pattern in enumerate(as_list(patterns))
    }
    listed = tuple(f"{{{column}}}" for column in columns)
    update = {own.kind: listed[0] if isinstance(patterns, str) else listed}
    return _Found(columns, settings.model_copy(update=update))


def _tables(
    card: Card, own: SetCard, settings: FeatureSettings, given: GivenFiles, log: InputLog
) -> _Found:
    """Tables may share out the model's columns, the people, or both."""
    if not (paths := given.measures[own.name]):
        raise InputError(
            f"{own.name}: no table among the inputs has the model's columns {some(own.columns)}."
        )
    ids = [own.settings["id"]] if own.settings["id"] else card.id_columns
    read = [read_by_id(path, ids, own.settings["missing"], expect=own.columns) for path in paths]
    tables, id_columns = [table for table, _ in read], read[0][1].id_columns
    _refuse_disagreement(own, tables)
    keys = pd.concat(
        table[require_columns(table, id_columns)].set_axis(id_columns, axis=1) for table in tables
    )
    keys = keys[~keys.index.map(identifier).duplicated()]
    on = {_column(card, own, part): theirs for part, theirs in enumerate(id_columns)}
    update = {own.kind: tuple(map(str, paths)), "on": on, "id": None}
    columns = {ours: keys[theirs].to_dict() for ours, theirs in on.items()}
    return _Found(columns, settings.model_copy(update=update))


def _refuse_disagreement(own: SetCard, tables: list[pd.DataFrame]) -> None:
    """Unless the model was trained on two files that use one heading for two measures."""
    for first, second in combinations([table.rename(index=identifier) for table in tables], 2):
        both = first.index.intersection(second.index)
        for name in own.columns if len(both) else ():
            ours, theirs = find_column(first, name), find_column(second, name)
            if ours and theirs and f"{name} (2)" not in own.columns:
                torn = first.loc[both, ours].compare(second.loc[both, theirs]).index
                if len(torn):
                    raise InputError(
                        f"{own.name}: the tables disagree on {some(torn)}. Give each value once."
                    )


def _word_lists(
    card: Card, own: SetCard, settings: Any, given: GivenFiles, log: InputLog
) -> _Found:
    """Only reading them tells whose they are."""
    from cogvox.storage.word_lists import read_word_lists  # slow to import

    if not given.word_lists:
        raise InputError("The model needs each person's word lists. Give their file.")
    first, *more = map(str, given.word_lists)
    settings = settings.model_copy(update={own.kind: first})
    lists = read_word_lists(settings, more=more, row_ids=card.id_columns, borrowed=True)
    log.notes += lists.notes
    return _Found({own.name: lists.people}, None)


_FINDERS = {"files": _files, "tables": _tables, "word_lists": _word_lists}


def _column(card: Card, own: SetCard, part: int) -> str:
    return f"cogvox_set{card.sets.index(own)}_part{part}"


def _participant_rows(
    card: Card, path: UPath | None, names: list[str], log: InputLog
) -> pd.DataFrame:
    """One row for each name, under the table's own ID for that person."""
    needed = ", ".join(card.covariates)
    if path is None:
        if needed or not names:
            raise InputError(
                f"The model needs each person's {needed or 'ID'}. Give a table of them with "
                "--participants."
            )
        return pd.DataFrame(index=pd.Index(names, dtype=object))
    table, _ = read_by_id(path, card.id_columns, card.missing, expect=card.columns)
    if not names:
        return table
    found = owners(names, table.index)
    if strangers := [name for name, id_ in found.items() if id_ is None]:
        lack = f"{path.name} has no row for {some(strangers)}; its IDs are {some(table.index)}."
        if needed:
            raise InputError(f"{lack} The model needs their {needed}.")
        log.notes.append(lack)
    rows = table.reindex(list(found.values()))
    # Several scans of one person share a row, and keep their own names.
    named = rows.index.notna() & ~rows.index.duplicated(keep=False)
    return rows.set_axis(pd.Index(np.where(named, rows.index, names), name="id", dtype=object))


def _aligned(name: str, part: ById, names: list[str], ids: pd.Index, log: InputLog) -> list[Any]:
    """A later set may name a person by their ID, by more than that, or by part of their name."""
    if list(part) == names:
        return list(part.values())
    claims = pd.Series(owners(part, ids)).dropna().drop_duplicates(keep=False)
    key_of = dict(zip(claims, claims.index, strict=True))
    within = owners(names, part)
    keys = [key_of.get(id_) or within[own] or "" for id_, own in zip(ids, names, strict=True)]
    if lacking := [id_ for id_, key in zip(ids, keys, strict=True) if not key]:
        raise InputError(f"The inputs have no {name} for {some(lacking)}, only {some(list(part))}.")
    if others := sorted(part.keys() - keys):
        log.notes.append(f"Left out, as they have only {name}: {some(others)}.")
    return [part[key] for key in keys]
