"""A study and its cohort from arrays and DataFrames, checked as those from files are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import checked_cohort
from cogvox.storage.cohort.targets import class_codes, read_measure
from cogvox.storage.features.measures import likely_features
from cogvox.storage.features.sets import FeatureData
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.study.file import study_of
from cogvox.storage.tables.frames import aligned, as_numbers, as_text, dense, is_pandas
from cogvox.study.cohort import Cohort
from cogvox.study.labels import canonical, column_key
from cogvox.study.scores import known_range, known_score
from cogvox.study.settings import Study

FEATURES = "X"
_FEW_CODES = 6
_MOST_VISITS = 8
_IN_PYTHON = (
    "In `evaluate`, a study file's `person` is `groups=`, its `real` and `columns` are arguments "
    "of those names, a missing value is NaN, and to `drop` a column is to remove it from X."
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
    X = dense(X)
    if np.ndim(X) != 2:
        raise InputError(f"X has shape {np.shape(X)}; expected rows by features.")
    _refuse_misread_indexes(X, {"y": y, "baseline": baseline, **roles})
    features, target = aligned("X", X, X, "x"), _one_column("y", y, X)
    if known_score(str(target.name)) and not pd.api.types.is_numeric_dtype(target):
        is_text = pd.to_numeric(target.astype(object), errors="coerce").isna().all()
        target = target.rename(f"class of {target.name}") if is_text else target
    given = {role: _one_column(role, own, X) for role, own in roles.items() if own is not None}
    known = (
        features.iloc[:, :0] if baseline is None else aligned("baseline", baseline, X, "baseline")
    )
    rows = pd.concat([target, *(own.rename(role) for role, own in given.items()), known], axis=1)
    keys = rows.columns.map(column_key)
    if len(taken := rows.columns[keys.duplicated()]):
        raise InputError(f"baseline has the column {some(taken)}, as has another input. Rename it.")

    log = InputLog()
    features = _chosen_features(features, columns, list(rows.columns[1:]), log)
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
    cohort = _cohort(study, as_text(rows, "y").sort_index(), features, log)
    return study, _in_order_of_categories(cohort, target)


def unexpected_notes(cohort: Cohort, target: str) -> list[str]:
    """All but those that any clean data would get, on how columns and classes were read."""
    routine = ("Covariates:", "The classes of", f"{target}: '", f"{target} is predicted as")
    return [note for note in cohort.notes if not note.startswith(routine)]


def _refuse_misread_indexes(X: Any, others: Mapping[str, Any]) -> None:
    """Indexes that show rows to be out of step, or to be one person's."""
    if not is_pandas(X):
        named = [(name, own.index) for name, own in others.items() if is_pandas(own)]
        for (first, ours), (second, theirs) in combinations(named, 2):
            if not ours.equals(theirs) and set(ours) == set(theirs):
                raise InputError(
                    f"{first} and {second} have the same rows in different orders, and X has no "
                    "index to match them by. Put all of them in the order of X."
                )
    elif others["person"] is None and X.index.nlevels > 1:
        for level in range(X.index.nlevels):
            if len(X) / _MOST_VISITS <= X.index.get_level_values(level).nunique() < len(X):
                raise InputError(
                    f"Level {level} of the index of X repeats, as a person's ID would. Pass "
                    f"groups=X.index.get_level_values({level}); or, if every row is another "
                    "person, groups=range(len(X))."
                )


def _chosen_features(
    table: pd.DataFrame, columns: Sequence[str], roles: Sequence[str], log: InputLog
) -> pd.DataFrame:
    """As a study chooses and reads them from a file."""
    if absent := [name for name in columns if name not in table]:
        raise InputError(f"`columns` names {some(absent)}, which X does not have.")
    table.attrs["source"] = FEATURES
    if not (chosen := list(columns) or likely_features(table, set(), roles, log, in_adni=False)):
        raise InputError("X has only IDs, totals or the baseline. List features under `columns`.")
    features = as_numbers("X", table[chosen])
    for name in filter(known_range, chosen):
        features[name] = read_measure(as_text(table[[name]], FEATURES)[name], log)
    return features


def _in_order_of_categories(cohort: Cohort, target: pd.Series) -> Cohort:
    name = str(target.name)
    if not (name in cohort.classes and getattr(target.dtype, "ordered", False)):
        return cohort
    order = [canonical(label) for label in target.cat.categories]
    after = tuple(sorted(cohort.classes[name], key=lambda label: order.index(canonical(label))))
    notes = (note for note in cohort.notes if not note.startswith((f"{name}:", f"{name} is pred")))
    return replace(
        cohort,
        table=cohort.table.assign(**{name: class_codes(cohort.labels(name), after)}),
        classes={name: after},
        notes=(*notes, f"The classes of {name}, from 0, are {some(after, shown=len(after))}."),
    )


def _one_column(name: str, data: Any, X: Any) -> pd.Series:
    table = aligned("groups" if name == "person" else name, data, X, name)
    if table.shape[1] != 1:
        raise InputError(f"{name} has {table.shape[1]} columns; expected one.")
    return table.iloc[:, 0]


def _cohort(study: Study, rows: pd.DataFrame, features: pd.DataFrame, log: InputLog) -> Cohort:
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
    if "site" in cohort.table and y.groupby(cohort.table["site"]).nunique().max() == 1:
        notes.append(
            f"{target} does not vary within any site. So it has no p, and any accuracy may be the "
            "scanner's doing."
        )
    return replace(cohort, notes=tuple(notes))
