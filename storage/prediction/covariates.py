"""New people's covariates, typed and spelled as they were in training."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel
from cogvox.storage.cohort.participants import with_covariates
from cogvox.storage.cohort.targets import read_measure
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.cells import numbers
from cogvox.storage.tables.codes import CODES
from cogvox.storage.tables.reading import find_column, require_columns
from cogvox.study.inputs import Participants
from cogvox.study.labels import canonical


def read_covariates(
    model: SavedModel, rows: pd.DataFrame, roles: Mapping[str, str], log: InputLog
) -> pd.DataFrame:
    """The columns that the model needs, and any that it can use. `roles` are the new table's."""
    card = model.card
    renamed = {card.roles[role]: column for role, column in roles.items() if role in card.roles}
    table = pd.DataFrame(index=rows.index)
    for name in card.columns:
        needed = name in card.covariates
        if not (needed or find_column(rows, renamed.get(name, name))):
            continue
        own_log = log if needed else InputLog()
        with own_log.collecting():
            [column] = require_columns(rows, [renamed.get(name, name)])
            if rows[column].isna().all():
                raise InputError(f"The model needs {name}, but {some(rows.index)} have none.")
            table[name] = _typed(model, rows[column].rename(name), own_log)
    return table


def _typed(model: SavedModel, column: pd.Series, log: InputLog) -> pd.Series:
    card, name = model.card, str(column.name)
    labels = column.map(canonical, na_action="ignore").astype(object)
    if levels := (card.terms | card.confounds).get(name):
        spelled = _spelled(column, levels, is_sex=name == card.roles.get("sex"))
        if card.is_site(name):
            return spelled.astype(object).fillna(column)
        if len(unknown := column[spelled.isna()].dropna()):
            raise InputError(
                f"{name} is {some(unknown.unique())} for {some(unknown.index)}, but the model "
                f"knows only {some(levels, shown=12)}. Recode it, or leave those cells empty."
            )
        return spelled
    if name == card.site:
        return labels
    if name == card.diagnosis or (card.matched.get(name) and name not in card.ranges):
        return column
    roles = {role: name for role in ("age", "education") if card.roles.get(role) == name}
    if not roles:
        return _without_codes(model, read_measure(column, log))
    values = numbers(column)
    people = Participants.model_validate({"table": "-", "id": "-", **roles})
    # A table tells a code such as 999 by its neighbours. Here each value must stand alone.
    ranges = (card.references.population.ranges if card.references else {}) | card.ranges
    odd = values.notna() & ~values.between(*ranges.get(name, (0, 0)))
    for value in values[odd].unique():
        alone = with_covariates(pd.DataFrame({name: [str(value)]}), people, InputLog())
        values = values.replace(value, alone[name].item())
    return values


def _without_codes(model: SavedModel, values: pd.Series) -> pd.Series:
    """Refuse a code, or a slip, that is far from the values of training."""
    name = str(values.name)
    low, high = model.card.ranges.get(name, (-np.inf, np.inf))
    gap = np.maximum(low - values, values - high)
    is_code = values.isin(CODES) & ((gap > high - low) | ((values < -2) & (low >= 0)))
    odd = (is_code | (gap > 5 * (high - low))) & ~values.isin(model.card.real.get(name, ()))
    if odd.any():
        raise InputError(
            f"{name} is {some([f'{value:g}' for value in values[odd].unique()])} for "
            f"{some(values.index[odd])}, but training had {low:g} to {high:g}. Correct those "
            "cells, or leave them empty."
        )
    return values


def _spelled(column: pd.Series, levels: tuple[str, ...], *, is_sex: bool) -> pd.Series:
    def key(label: object) -> str:
        word = canonical(label)
        return word[0] if is_sex and word in ("female", "male") else word

    return column.map(key, na_action="ignore").map({key(level): level for level in levels})
