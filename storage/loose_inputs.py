"""New people from what is on a command line: maps, folders, tables, word lists or a cube."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel, SavedSet
from cogvox.prediction.schema import Card, SetCard
from cogvox.storage.findings import Findings, some
from cogvox.storage.given_files import GivenFiles, read_by_id, read_measures
from cogvox.storage.model_settings import PER_PERSON
from cogvox.storage.new_covariates import read_covariates
from cogvox.storage.new_people import NewPeople, table_rows, training_settings
from cogvox.storage.person_files import files_by_id, images_by_id, owners
from cogvox.study.cohort import Scan
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.inputs import Features, Participants
from cogvox.study.section import as_list

ById = dict[str, Any]
"""Everyone's file, row or word lists, under the name that the input gives them."""


def people_of_inputs(
    model: SavedModel, paths: Sequence[UPath], participants: UPath | None
) -> NewPeople:
    """The cube, or else the model's first feature set, says who they are and in what order."""
    given, findings = GivenFiles.sort(model.card, paths, participants), Findings()
    names: list[str] = []
    features: dict[str, Any] = {}
    if given.cube:
        from cogvox.storage.cube_people import read_cube_people  # slow to import

        names, features = read_cube_people(model, given.cube)
    with training_settings(model) as trained:
        found = {}
        for name in [name for name in trained if name not in features]:
            with findings.collecting():
                found[name] = _parts(
                    model.card, model.sets[name].card, trained[name], given, findings
                )
        findings.raise_problems()
        names = names or list(next((parts[0] for parts in found.values()), []))
        if not model.sets and given.per_person:
            names = list(images_by_id(given.per_person, "{id}", (), findings))
        rows = _participant_rows(model.card, given.participants, names, findings)
        for name, parts in found.items():
            with findings.collecting():
                own = [_aligned(name, part, names, rows.index, findings) for part in parts]
                features[name] = _features(model.sets[name], trained[name], own, rows.index)
    covariates = read_covariates(model, rows, {}, findings)
    findings.raise_problems()
    return NewPeople(covariates, features, findings.notes)


def _parts(
    card: Card, own: SetCard, settings: Features, given: GivenFiles, findings: Findings
) -> list[ById]:
    """A set has several parts if it takes several files of a person, as of two hemispheres."""
    if isinstance(settings, FluencyFeatures):
        return [_word_lists(card, settings, given.word_lists, findings)]
    if own.kind == "table":
        return [read_measures(card, own, given.measures[own.name], findings)]
    alone = own.space and sum(other.kind in PER_PERSON for other in card.sets) == 1
    find = images_by_id if alone else files_by_id
    patterns = as_list(own.settings[own.kind])
    return [find(given.per_person, pattern, card.id_columns, findings) for pattern in patterns]


def _word_lists(
    card: Card, settings: FluencyFeatures, files: list[UPath], findings: Findings
) -> ById:
    from cogvox.storage.word_lists import read_word_lists  # slow to import

    if not files:
        raise InputError("The model needs each person's word lists. Give their file.")
    first, *more = map(str, files)
    settings = settings.model_copy(update={"fluency": first})
    lists = read_word_lists(settings, more=more, row_ids=card.id_columns, borrowed=True)
    findings.notes += lists.notes
    return lists.people


def _participant_rows(
    card: Card, path: UPath | None, names: list[str], findings: Findings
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
    table = read_by_id(path, card.id_columns, card.missing, expect=card.columns)
    if not names:
        return table
    found = owners(names, table.index)
    if strangers := [name for name, id_ in found.items() if id_ is None]:
        lack = f"{path.name} has no row for {some(strangers)}; its IDs are {some(table.index)}."
        if needed:
            raise InputError(f"{lack} The model needs their {needed}.")
        findings.notes.append(lack)
    rows = table.reindex(list(found.values()))
    # Several scans of one person share a row, and keep their own names.
    named = rows.index.notna() & ~rows.index.duplicated(keep=False)
    return rows.set_axis(pd.Index(np.where(named, rows.index, names), name="id", dtype=object))


def _aligned(
    name: str, part: ById, names: list[str], ids: pd.Index, findings: Findings
) -> list[Any]:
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
        findings.notes.append(f"Left out, as they have only {name}: {some(others)}.")
    return [part[key] for key in keys]


def _features(saved: SavedSet, settings: Features, parts: list[list[Any]], ids: pd.Index) -> Any:
    if saved.space:
        return list(map(Scan, parts[0]))
    name, kind = saved.card.name, saved.card.kind
    if kind not in PER_PERSON:
        return parts[0]
    from cogvox.storage.feature_sets import read_feature_sets  # slow to import

    # As a study would read them from a table that lists each row's files.
    rows = pd.DataFrame({f"file{n}": part for n, part in enumerate(parts)}, ids, dtype=object)
    listed = settings.model_copy(update={kind: tuple(f"{{{column}}}" for column in rows)})
    findings = Findings()
    data = read_feature_sets({name: listed}, rows, Participants(table="-", id="id"), findings)
    findings.raise_problems()
    return table_rows(saved, data.tables[name].loc[ids])
