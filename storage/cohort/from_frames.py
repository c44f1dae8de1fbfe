"""A study and its cohort from arrays and DataFrames, checked as those from files are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import checked_cohort
from cogvox.storage.features.sets import FeatureData
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.prediction.frames import aligned, as_numbers, as_text
from cogvox.storage.study.file import study_of
from cogvox.study.cohort import Cohort
from cogvox.study.labels import column_key
from cogvox.study.settings import Study

FEATURES = "X"
_FEW_CODES = 6
_IN_PYTHON = (
    "In `evaluate`, a study file's `person` is `groups=`, its `real` and `columns` are arguments "
    "of those names, and a missing value is NaN."
)


def study_of_frames(
    X: Any,
    y: Any,
    roles: Mapping[str, Any],
    baseline: Any,
    *,
    models: Sequence[str],
    real: Any,
    columns: Sequence[str],
    analysis: Mapping[str, Any],
) -> tuple[Study, Cohort]:
    """`roles` has a column, or None, for keys of `[participants]`; `analysis` further settings."""
    if np.ndim(X) != 2:
        raise InputError(f"X has shape {np.shape(X)}; expected rows by features.")
    features = aligned("X", X, X, "x")
    if absent := [name for name in columns if name not in features]:
        raise InputError(f"`columns` names {some(absent)}, which X does not have.")
    features = as_numbers("X", features[list(columns)] if len(columns) else features)

    target = _one_column("y", y, X)
    given = {role: _one_column(role, own, X) for role, own in roles.items() if own is not None}
    known = (
        features.iloc[:, :0] if baseline is None else aligned("baseline", baseline, X, "baseline")
    )
    rows = pd.concat([target, *(own.rename(role) for role, own in given.items()), known], axis=1)
    keys = rows.columns.map(column_key)
    if len(taken := rows.columns[keys.duplicated()]):
        raise InputError(f"baseline has the column {some(taken)}, as has another input. Rename it.")

    people = {"table": "y", "id": "id", "real": real or {}, **{role: role for role in given}}
    if isinstance(target.dtype, pd.CategoricalDtype):
        people["diagnosis"] = target.name  # so that numbers are taken for codes
    settings = {**analysis, "targets": [target.name], "baseline": list(known) or None}
    document = {
        "participants": people,
        "features": {FEATURES: {"table": FEATURES, "columns": list(columns)}},
        "analysis": settings | ({"models": list(models)} if models else {}),
    }
    study = study_of(document, UPath("memory://"), source="evaluate")
    if not models:  # there are only estimators
        study = study.model_copy(
            update={"analysis": study.analysis.model_copy(update={"models": ()})}
        )
    return study, _cohort(study, as_text(rows, "y").sort_index(), features)


def _one_column(name: str, data: Any, X: Any) -> pd.Series:
    table = aligned("groups" if name == "person" else name, data, X, name)
    if table.shape[1] != 1:
        raise InputError(f"{name} has {table.shape[1]} columns; expected one.")
    return table.iloc[:, 0]


def _cohort(study: Study, rows: pd.DataFrame, features: pd.DataFrame) -> Cohort:
    log = InputLog()
    if len(empty := features.columns[features.isna().all()]):
        log.notes.append(f"Columns of X without any value are left out: {some(empty)}.")
    features = features.loc[rows.index, sorted(features.columns.difference(empty))]
    lacking = features.isna().all(axis=1)
    log.exclude(features.index[lacking], "no values in X")
    data = FeatureData(rows.index[~lacking], tables={FEATURES: features[~lacking]})
    try:
        cohort = checked_cohort(study, rows, data, log)
    except InputError as error:
        *first, last = error.problems
        names_a_key = any(key in str(error) for key in ("[", "`person`", "`missing`", "`columns`"))
        raise InputError(*first, f"{last} {_IN_PYTHON}" if names_a_key else last) from None
    return _with_notes(cohort, study.analysis.targets[0])


def _with_notes(cohort: Cohort, target: str) -> Cohort:
    """What the command line would print, and there is no screen for."""
    notes, y = list(cohort.notes), cohort.table[target]
    if len(cohort.excluded):
        notes.insert(0, f"{cohort.headcount}; the table `excluded` says why.")
    if target not in cohort.classes and y.nunique() <= _FEW_CODES and (y.dropna() % 1 == 0).all():
        notes.append(
            f"{target} has {y.nunique()} whole values, and is predicted as a quantity. If they are "
            "classes, pass it as text or as a pandas categorical."
        )
    return replace(cohort, notes=tuple(notes))
