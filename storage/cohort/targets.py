"""Targets as numbers or as classes."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.cells import is_numeric, labels, numbers, to_numbers
from cogvox.study.inputs import Participants
from cogvox.study.labels import by_severity, canonical, column_key
from cogvox.study.scores import known_range, known_score
from cogvox.study.settings import Study

_USUALLY_NEGATIVE = {
    *("stable", "smci", "no", "false", "negative", "nonconverter", "nondemented"),
    *("cn", "nc", "nl", "hc", "control", "controls", "normal", "healthy"),
}
_USUALLY_POSITIVE = {"progressive", "pmci", "converter", "ad", "dementia", "demented", "patient"}
MOST_CLASSES = 12
_NO_VALUE = re.compile(
    r"\W+|un(known|k|sure|clear|determined|defined)|miss(ing)?|n[ad]|nan|null|pending|tbd|refused"
    r"|not(known|done|available|applicable|assessed|recorded|given)"
)
_SYNONYMS = (
    {"cn", "nc", "nl", "hc", "normal", "control", "controls", "healthy"},
    {"ad", "alzheimer", "alzheimers", "alzheimersdisease", "dementia", "demented"},
    {"m", "male", "man"},
    {"f", "female", "woman"},
    {"y", "yes", "true"},
    {"n", "no", "false"},
)


def read_target(column: pd.Series, log: InputLog) -> pd.Series:
    """A score as floats within its known range, or else a column of labels."""
    name = str(column.name)
    if column.dtype == float:  # an age or education, read already
        values = column
    elif known_score(name) or is_numeric(column):
        values = read_measure(column, log)
    else:
        values = labels(column)
    for id_, stated in to_numbers(column[values.isna()]).items():
        reason = f"no {name}" if np.isnan(stated) else f"{name} is {stated:g}, {_outside(name)}"
        log.exclude([id_], reason, target=name)
    return values


def read_measure(column: pd.Series, log: InputLog) -> pd.Series:
    """Floats. A known score's impossible values are missing, be it target, confound or feature."""
    name = str(column.name)
    values = numbers(column)
    if not (limits := known_range(name)):
        return values
    outside = values.notna() & ~values.between(*limits)
    # A few codes are missing values; many different values are another scale.
    if values[outside].nunique() > max(5, 0.2 * values.count()):
        raise InputError(
            f"{int(outside.sum())} values of {name} are {_outside(name)}. If the column is a "
            f"z-score or another scale, rename it, for example to {name}_z."
        )
    if outside.any():
        log.notes.append(
            f"{name} is {_outside(name)}, and counts as missing, for {some(values.index[outside])}."
        )
    return values.mask(outside)


def numbers_in_range(column: pd.Series, score: str) -> pd.Series:
    """Like `read_measure` for a column of that score, but it neither refuses nor notes a cell."""
    values, limits = to_numbers(column), known_range(score)
    return values.where(values.between(*limits)) if limits else values


def _outside(score: str) -> str:
    return "outside its range of {:g} to {:g}".format(*known_range(score) or ())


def read_classes(values: pd.Series, study: Study, log: InputLog) -> tuple[str, ...]:
    """The labels of 0, 1 and so on if the target is classified, and none if it is a score.

    Numbers are classes if they take two values, or if the study declares that they name groups.
    """
    name, is_number, people = str(values.name), values.dtype == float, study.participants
    levels = [canonical(v) if is_number else v for v in sorted(values.dropna().unique())]
    if len(levels) < 2:
        found = f"is {levels[0]} for everyone" if levels else "has no value for anyone"
        raise InputError(f"The target {name} {found} in the study, so there is nothing to predict.")
    controls = people.controls if name == people.diagnosis else None
    if len(levels) == 2:
        if is_number and known_score(name):
            return ()
        ordered = levels if is_number else sorted(levels, key=canonical)
        return _two_classes(name, ordered, study.analysis.positive, controls, log)

    declared = _grouping_settings(values, study)
    if is_number and not declared:
        return ()
    if name in (people.person, people.family, *people.id_columns):
        raise InputError(f"The target {name} identifies people or rows. Choose another target.")
    quantity = ""
    if is_number:
        quantity = (
            f" Its numbers are taken for codes, as it is declared as {' and '.join(declared)}. If "
            "it is a quantity, such as CDR, copy it to a column of another name and make that the "
            "target."
        )
    _refuse_unlikely_classes(name, levels, quantity)
    ordered = levels if is_number else by_severity(levels)
    ordered.sort(key=lambda label: controls is None or canonical(label) != canonical(controls))
    listed = some(ordered, shown=MOST_CLASSES)
    log.notes.append(f"{name} is predicted as {len(levels)} classes: {listed}.{quantity}")
    return tuple(ordered)


def class_codes(values: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Each label's place among the classes, as a float."""
    codes = {canonical(label): code for code, label in enumerate(classes)}
    return values.map(canonical, na_action="ignore").map(codes).astype(float)


def _refuse_unlikely_classes(name: str, levels: list[str], advice: str) -> None:
    """A second spelling, or a word for no value, must not become a class of its own."""
    if len(levels) > MOST_CLASSES:
        raise InputError(
            f"The target {name} has {len(levels)} labels, {some(levels)}; expected a score, or at "
            f"most {MOST_CLASSES} classes. Merge some, or keep some with `where`.{advice}"
        )
    words = {label: column_key(label) for label in levels}
    if vacant := [label for label, word in words.items() if _NO_VALUE.fullmatch(word)]:
        codes = ", ".join(f'"{label}"' for label in vacant)
        raise InputError(
            f"The target {name} has the label {some(vacant)}, which seems to stand for no value. "
            f'Add missing = {{ "{name}" = [{codes}] }} under [participants]; if it is a class, '
            "rename it."
        )
    for first, second in combinations(levels, 2):
        if any({words[first], words[second]} <= alike for alike in _SYNONYMS) or (
            words[first] == words[second]
            and words[first].isalpha()
            and _only_spacing(first, second)
        ):
            raise InputError(
                f"The target {name} has the labels '{first}' and '{second}', which seem to mean "
                "the same. Spell them alike; if they are two classes, rename one."
            )


def _only_spacing(first: str, second: str) -> bool:
    """`non-demented` and `nondemented`, but not `MCI+` and `MCI-`."""
    return not any(label.endswith(("+", "-", "−")) for label in (first, second))


def _grouping_settings(values: pd.Series, study: Study) -> list[str]:
    """The keys of the study file that take this column for groups."""
    people, analysis = study.participants, study.analysis
    columns = {
        "`id`": people.id_columns[0] if len(people.id_columns) == 1 else None,
        "`person`": people.person,
        "`family`": people.family,
        "`diagnosis`": people.diagnosis,
        "`sex`": people.sex,
        "`site`": people.site,
        "`fold_column`": analysis.fold_column,
        "`permute_within`": analysis.permute_within,
    }
    # Conversion may be read from a scale, such as CDR with its 0.5. Codes are whole numbers.
    is_scale = values.dtype == float and (known_score(str(values.name)) or (values % 1 > 0).any())
    if study.conversion and not is_scale:
        columns["`diagnosis` under [conversion]"] = study.conversion.diagnosis
    target = column_key(str(values.name))
    return [key for key, column in columns.items() if column and column_key(column) == target]


def note_recoded_groups(
    table: pd.DataFrame, target: str, people: Participants, log: InputLog
) -> None:
    """Say so where a score is only the groups under other names. It may be meant, as with CDR."""
    for column in table.columns.intersection([people.diagnosis, people.site]).difference([target]):
        pairs = table[[target, column]].dropna().drop_duplicates()
        if len(pairs) > 2 and pairs[target].is_unique and pairs[column].is_unique:
            log.notes.append(
                f"{target} has one value for each group of {column}, and is predicted as a "
                f"quantity. If its values are only codes, make {column} the target."
            )


def _two_classes(
    name: str, levels: list[str], positive: str | None, controls: str | None, log: InputLog
) -> tuple[str, str]:
    def leaning(label: str) -> tuple[bool, bool, bool, bool]:
        word = column_key(label)
        return (
            positive is not None and canonical(label) == canonical(positive),
            controls is None or canonical(label) != canonical(controls),
            word not in _USUALLY_NEGATIVE,
            word in _USUALLY_POSITIVE,
        )

    zero, one = sorted(levels, key=leaning)
    if not leaning(one)[0]:
        log.notes.append(f"{name}: '{one}' is the positive class; `positive` changes that.")
    return zero, one
