"""New people from an array or a DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel
from cogvox.storage.cohort.repeats import person_headings
from cogvox.storage.files import is_location, locate
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.prediction.given_files import read_by_id
from cogvox.storage.prediction.model_settings import saved_kind
from cogvox.storage.prediction.new_people import NewPeople, new_people
from cogvox.storage.tables.frames import (
    aligned,
    as_numbers,
    as_text,
    has_own_index,
    index_as_text,
    is_pandas,
)
from cogvox.storage.tables.reading import find_column


def people_of_frame(model: SavedModel, features: Any, participants: Any) -> NewPeople:
    """`features` has the model's columns by name; or in its order, if they have no names."""
    card, sets = model.card, model.card.sets
    if any(saved_kind(own).form == "word_lists" for own in sets):
        raise InputError("The model needs each person's word lists. Give their file.")
    if isinstance(features, pd.Series):
        features = features.to_frame().T
    if isinstance(features, pd.DataFrame):
        features = _indexed_by_id(features, card.id_columns)
    elif named := [name for own in sets for name in own.columns]:
        raise InputError(
            f"An array does not say which column is which. Pass a DataFrame with {some(named)}."
        )
    else:
        features = np.atleast_2d(features)
    table = aligned("The input", features, features, "x")
    if all(own.columns for own in sets):
        columns = {own.name: _named_columns(table, own.columns) for own in sets}
    else:
        columns = _by_position(table, {own.name: own.width for own in sets})
        table = table.iloc[:, :0]
    values = {
        name: as_numbers("The input", own).to_numpy(np.float32) for name, own in columns.items()
    }
    if is_location(participants):
        participants, _ = read_by_id(locate(participants), card.id_columns, {}, expect=card.columns)
    elif isinstance(participants, pd.DataFrame):
        participants = _indexed_by_id(participants, card.id_columns)
    if participants is not None:
        if has_own_index(participants) and not is_pandas(features):
            features = pd.DataFrame(features)  # so that IDs are never matched by position
        table = aligned("participants", participants, features, "covariate")
    return new_people(model, as_text(table, "the participants"), values, None, InputLog())


def _indexed_by_id(table: pd.DataFrame, id_columns: Sequence[str]) -> pd.DataFrame:
    """A column of IDs, as `read_csv` leaves it, counts before the index."""
    table = table.set_axis(table.columns.map(str), axis=1)
    found = [find_column(table, name) for name in id_columns]
    if not all(found):
        found = [*person_headings(table)[:1]]
        if not found or table[found[0]].duplicated().any():
            return table
    return table.set_axis(index_as_text(table.set_index(found)))


def _named_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    found = {name: name if name in table else find_column(table, name) for name in names}
    if absent := [name for name, column in found.items() if not column]:
        raise InputError(f"The input lacks the model's columns {some(absent)}.")
    return table[list(found.values())]


def _by_position(table: pd.DataFrame, widths: dict[str, int]) -> dict[str, pd.DataFrame]:
    if table.shape[1] != sum(widths.values()):
        raise InputError(
            f"The input has {table.shape[1]:,} columns, but the model takes "
            f"{sum(widths.values()):,}: a row for each person, and a column for each feature."
        )
    ends = np.cumsum([0, *widths.values()])
    return {name: table.iloc[:, ends[n] : ends[n + 1]] for n, name in enumerate(widths)}
