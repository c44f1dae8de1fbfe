"""The people that a saved model is asked about, and how a study's files become them."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel, SavedSet
from cogvox.prediction.schema import SetCard
from cogvox.storage.cohort.participants import read_participants
from cogvox.storage.features.kind import Form, Participation, as_floats, kind_of
from cogvox.storage.features.sets import read_feature_sets
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.prediction.covariates import read_covariates
from cogvox.storage.prediction.model_settings import restored, saved_kind
from cogvox.storage.tables.reading import find_column
from cogvox.storage.tables.stacks import read_stacked
from cogvox.study.inputs import Participants, merged_real
from cogvox.study.labels import canonical, column_key, identifier
from cogvox.study.section import FeatureSettings
from cogvox.study.settings import Study

if TYPE_CHECKING:
    from cogvox.storage.run.cube import StoredFeatures


@dataclass(frozen=True)
class InCube:
    """Rows that stay in storage until they are needed."""

    stored: "StoredFeatures"
    columns: np.ndarray
    """Where the model's features are among the cube's."""


@dataclass(frozen=True)
class NewPeople:
    covariates: pd.DataFrame
    """Indexed by ID, in the order of the input."""
    features: dict[str, Any]
    """By feature set, one for each row: scans, float32 rows or word lists. Or else `InCube`."""
    notes: list[str]
    persons: np.ndarray
    """Whose each row is, if the table says; or else its ID."""

    @property
    def first_rows(self) -> np.ndarray:
        """One for each person."""
        return np.sort(np.unique(self.persons, return_index=True)[1])


@contextmanager
def training_settings(model: SavedModel) -> Iterator[dict[str, FeatureSettings]]:
    """Each feature set's settings, which ask for just the features that the model takes."""
    with tempfile.TemporaryDirectory() as scratch:
        yield {name: restored(saved, UPath(scratch)) for name, saved in model.sets.items()}


def counterparts(
    cards: Sequence[SetCard], forms: Mapping[str, Form], source: object
) -> dict[str, str]:
    """For each of the model's sets, the one of its name, or else the only one of its form."""
    found = {}
    for card in cards:
        alike = [name for name, form in forms.items() if form == saved_kind(card).form]
        if card.name not in alike and len(alike) != 1:
            raise InputError(
                f"The model needs the feature set '{card.name}' ({card.kind}), but {source} has "
                f"{some(list(forms))}. Add the set under that name."
            )
        found[card.name] = card.name if card.name in alike else alike[0]
    return found


def study_features(
    model: SavedModel, study: Study, trained: Mapping[str, FeatureSettings]
) -> dict[str, FeatureSettings]:
    """A study's files, to be read as the model's were, under the model's names."""
    forms = {name: kind_of(settings).form for name, settings in study.features.items()}
    features = {}
    for name, theirs in counterparts(model.card.sets, forms, "the study").items():
        ours, settings = trained[name], study.features[theirs]
        if settings.key == ours.key:
            update = {key: getattr(ours, key) for key in kind_of(ours).learned_with}
            if ours.declared_real:
                update["real"] = merged_real(settings.declared_real, ours.declared_real)
            settings = settings.model_copy(update=update)
        features[name] = settings
    return features


def people_of_study(model: SavedModel, study: Study) -> NewPeople:
    """All who have the model's features, with or without a score."""
    log, people = InputLog(), study.participants
    rows = in_file_order(read_participants(people, log), people)
    with training_settings(model) as trained:
        features = study_features(model, study, trained)
        return read_new_people(model, features, Participation(rows, people), log)


def read_new_people(
    model: SavedModel,
    features: Mapping[str, FeatureSettings],
    of: Participation,
    log: InputLog,
    *,
    at_hand: Mapping[str, Any] | None = None,
) -> NewPeople:
    """Read them as a study's features are read. `at_hand` has further sets, row for row."""
    data = read_feature_sets(features, of, log)
    log.raise_problems()
    excluded = log.excluded_table(data.ids)
    if data.ids.empty:
        raise InputError(f"Every row is excluded: {some(excluded['reason'].unique(), shown=3)}.")
    ours = excluded["id"].isin(of.rows.index)
    reasons = [
        f"Left out, with {reason}: {some(list(ids), shown=20)}."
        for reason, ids in excluded[ours].groupby("reason")["id"]
    ]
    if at_hand and reasons:
        raise InputError(*reasons)
    log.notes += reasons
    if len(others := excluded.loc[~ours, "id"]):
        log.notes.append(f"Not among the participants: {some(list(others))}.")
    by_id: dict[str, Mapping[str, Any]] = {**data.scans, **data.word_lists}
    return new_people(
        model,
        of.rows.loc[data.ids],
        {name: [found[id_] for id_ in data.ids] for name, found in by_id.items()}
        | {name: table.loc[data.ids] for name, table in data.tables.items()}
        | dict(at_hand or {}),
        of.people,
        log,
    )


def new_people(
    model: SavedModel,
    rows: pd.DataFrame,
    features: Mapping[str, Any],
    people: Participants | None,
    log: InputLog,
) -> NewPeople:
    """Where every way to a saved model ends. `features` follow `rows`, which `people` describes."""
    roles = people.roles if people else {}
    covariates = read_covariates(model, _with_our_controls(model, rows, people), roles, log)
    log.raise_problems()
    as_trained = {
        name: _table_rows(model.sets[name], own) if isinstance(own, pd.DataFrame) else own
        for name, own in features.items()
    }
    persons = rows.index.to_series()
    column = (model.card.roles | roles).get("person")
    if column and (found := find_column(rows, column)):
        persons = rows[found].where(rows[found].notna(), persons)
    return NewPeople(covariates, as_trained, log.notes, persons.to_numpy(str))


def _with_our_controls(
    model: SavedModel, rows: pd.DataFrame, people: Participants | None
) -> pd.DataFrame:
    """A study's controls are the model's, whatever each calls them."""
    ours = model.card.references and model.card.references.controls
    if not (ours and people and people.controls and people.diagnosis):
        return rows
    if canonical(people.controls) == ours or not (column := find_column(rows, people.diagnosis)):
        return rows
    is_control = rows[column].map(canonical, na_action="ignore") == canonical(people.controls)
    return rows.assign(**{column: rows[column].astype(object).mask(is_control, ours)})


def in_file_order(rows: pd.DataFrame, people: Participants) -> pd.DataFrame:
    """Undo the sorting of `read_participants`."""
    table = read_stacked(people.table, InputLog(), ids=people.id_columns)
    columns = list(filter(None, (find_column(table, name) for name in people.id_columns)))
    cells = table[columns].dropna().to_numpy()
    place = {"_".join(map(identifier, row)): number for number, row in enumerate(cells)}
    return rows.iloc[np.argsort([place.get(identifier(i), 0) for i in rows.index], kind="stable")]


def _table_rows(saved: SavedSet, table: pd.DataFrame) -> np.ndarray:
    """The model's columns in its order, as the cube would hold them."""
    card = saved.card
    if not card.columns and table.shape[1] != card.width:
        raise InputError(
            f"{card.name}: the surfaces have {table.shape[1]:,} vertices, but the model was "
            f"trained on {card.width:,}. Resample them to the same standard surface."
        )
    if card.columns:
        spelling = {column_key(column): column for column in table.columns.difference(card.columns)}
        own = [c if c in table else spelling.get(column_key(c), c) for c in card.columns]
        if table.columns.intersection(own).empty:
            raise InputError(f"{card.name}: the model needs the measures {some(card.columns)}.")
        table = table.reindex(columns=own)  # a column that is empty for everyone was dropped
    return as_floats(table)
