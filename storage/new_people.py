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
from cogvox.storage.findings import Findings, some
from cogvox.storage.model_settings import kind_of, restored
from cogvox.storage.new_covariates import read_covariates
from cogvox.storage.participants import read_participants
from cogvox.storage.stacks import read_stacked
from cogvox.storage.tables import find_column
from cogvox.study.inputs import Features, Participants, merged_real
from cogvox.study.labels import column_key, identifier
from cogvox.study.settings import Study

if TYPE_CHECKING:
    from cogvox.storage.cube import StoredFeatures

_LEARNED_WITH = {
    "images": (),
    "t1": ("tissue", "maps"),
    "table": ("columns", "drop"),
    "stats": ("measure",),
    "surface": (),
    "fluency": (
        *("tasks", "scores", "schemes", "spellings", "clusters", "linkage"),
        *("frequency_of", "strict_letters", "snafu", "accents"),
    ),
}
"""The settings in which the model overrules a new study, as they decide what a feature means."""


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


@contextmanager
def training_settings(model: SavedModel) -> Iterator[dict[str, Features]]:
    """Each feature set's settings, which ask for just the features that the model takes."""
    with tempfile.TemporaryDirectory() as scratch:
        yield {
            name: restored(saved, UPath(scratch)).model_copy(update=_asking_for(saved))
            for name, saved in model.sets.items()
        }


def _asking_for(saved: SavedSet) -> dict[str, Any]:
    if saved.card.kind == "fluency":
        tasks = saved.arrays["extractor/tasks"].tolist()
        return {"tasks": tuple(task for task in tasks if task.rpartition("_")[0] not in tasks)}
    return {"columns": tuple(saved.card.columns)} if saved.card.kind == "table" else {}


def counterparts(
    cards: Sequence[SetCard], kinds: Mapping[str, str], source: object
) -> dict[str, str]:
    """For each of the model's sets, the one of its name, or else the only one of its kind."""

    def family(kind: str) -> str:
        return {"t1": "images", "stats": "table", "surface": "table"}.get(kind, kind)

    found = {}
    for card in cards:
        alike = [name for name, kind in kinds.items() if family(kind) == family(card.kind)]
        if card.name not in alike and len(alike) != 1:
            raise InputError(
                f"The model needs the feature set '{card.name}' ({card.kind}), but {source} has "
                f"{some(list(kinds))}. Add the set under that name."
            )
        found[card.name] = card.name if card.name in alike else alike[0]
    return found


def study_features(
    model: SavedModel, study: Study, trained: Mapping[str, Features]
) -> dict[str, Features]:
    """A study's files, to be read as the model's were, under the model's names."""
    kinds = {name: kind_of(settings) for name, settings in study.features.items()}
    features = {}
    for name, theirs in counterparts(model.card.sets, kinds, "the study").items():
        kept = _LEARNED_WITH[kinds[theirs]] if kinds[theirs] == kind_of(trained[name]) else ()
        update = {key: getattr(trained[name], key) for key in kept}
        if kinds[theirs] == kind_of(trained[name]) == "table":
            vouched = model.sets[name].card.settings.get("real", {})
            update["real"] = merged_real(study.real(theirs), vouched)
        features[name] = study.features[theirs].model_copy(update=update)
    return features


def people_of_study(model: SavedModel, study: Study) -> NewPeople:
    """All who have the model's features, with or without a score."""
    from cogvox.storage.feature_sets import read_feature_sets  # slow to import

    findings, people = Findings(), study.participants
    rows = in_file_order(read_participants(people, findings), people)
    with training_settings(model) as trained:
        data = read_feature_sets(study_features(model, study, trained), rows, people, findings)
    findings.raise_problems()
    excluded = findings.excluded_table(data.ids)
    if data.ids.empty:
        raise InputError(f"Every row is excluded: {some(excluded['reason'].unique(), shown=3)}.")
    ours = excluded["id"].isin(rows.index)
    for reason, ids in excluded[ours].groupby("reason")["id"]:
        findings.notes.append(f"Left out, with {reason}: {some(list(ids), shown=20)}.")
    if len(others := excluded.loc[~ours, "id"]):
        findings.notes.append(f"Not among the study's participants: {some(list(others))}.")
    covariates = read_covariates(model, rows.loc[data.ids], people.roles, findings)
    findings.raise_problems()
    by_id: dict[str, Mapping[str, Any]] = {**data.scans, **data.word_lists}
    features: dict[str, Any] = {n: [found[id_] for id_ in data.ids] for n, found in by_id.items()}
    features |= {n: table_rows(model.sets[n], t.loc[data.ids]) for n, t in data.tables.items()}
    return NewPeople(covariates, features, findings.notes)


def in_file_order(rows: pd.DataFrame, people: Participants) -> pd.DataFrame:
    """Undo the sorting of `read_participants`."""
    table = read_stacked(people.table, Findings(), ids=people.id_columns)
    columns = list(filter(None, (find_column(table, name) for name in people.id_columns)))
    cells = table[columns].dropna().to_numpy()
    place = {"_".join(map(identifier, row)): number for number, row in enumerate(cells)}
    return rows.iloc[np.argsort([place.get(identifier(i), 0) for i in rows.index], kind="stable")]


def table_rows(saved: SavedSet, table: pd.DataFrame) -> np.ndarray:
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
    return table.to_numpy(np.float32, na_value=np.nan)
