"""Targets as numbers or as two classes."""

import numpy as np
import pandas as pd

from cogvox.clinical.scores import known_range, known_score
from cogvox.errors import InputError
from cogvox.storage.cells import is_numeric, labels, numbers, to_numbers
from cogvox.storage.findings import Findings, some
from cogvox.study.inputs import Participants
from cogvox.study.labels import canonical, column_key
from cogvox.study.settings import Study

_USUALLY_NEGATIVE = {
    *("stable", "smci", "no", "false", "negative", "nonconverter", "nondemented"),
    *("cn", "nc", "nl", "hc", "control", "controls", "normal", "healthy"),
}
_USUALLY_POSITIVE = {"progressive", "pmci", "converter", "ad", "dementia", "demented", "patient"}


def read_target(column: pd.Series, findings: Findings) -> pd.Series:
    """A score as floats within its known range, or else a column of labels."""
    name = str(column.name)
    if column.dtype == float:  # an age or education, read already
        values = column
    elif known_score(name) or is_numeric(column):
        values = read_measure(column, findings)
    else:
        values = labels(column)
    for id_, stated in to_numbers(column[values.isna()]).items():
        reason = f"no {name}" if np.isnan(stated) else f"{name} is {stated:g}, {_outside(name)}"
        findings.exclude([id_], reason, target=name)
    return values


def read_measure(column: pd.Series, findings: Findings) -> pd.Series:
    """Floats. A known score's impossible values are missing, be it target, confound or feature."""
    name = str(column.name)
    if not (limits := known_range(name)):
        return numbers(column)
    values = numbers(column)
    outside = values.notna() & ~values.between(*limits)
    # A few codes are missing values; many different values are another scale.
    if values[outside].nunique() > max(5, 0.2 * values.count()):
        raise InputError(
            f"{int(outside.sum())} values of {name} are {_outside(name)}. If the column is a "
            f"z-score or another scale, rename it, for example to {name}_z."
        )
    if outside.any():
        findings.notes.append(
            f"{name} is {_outside(name)}, and counts as missing, for {some(values.index[outside])}."
        )
    return values.mask(outside)


def _outside(score: str) -> str:
    return "outside its range of {:g} to {:g}".format(*known_range(score) or ())


def refuse_coded_groups(values: pd.Series, study: Study) -> None:
    """A target that names three or more groups is no quantity, even in numeric codes."""
    name, people = str(values.name), study.participants
    levels = [
        canonical(v) if values.dtype == float else v for v in sorted(values.dropna().unique())
    ]
    settings = _grouping_settings(values, study)
    if len(levels) <= 2 or not settings:
        return
    if name == people.person or name in people.id_columns:
        raise InputError(f"The target {name} identifies people or rows. Choose another target.")
    declared = " and ".join(settings)
    quantity = (
        f" If it is a quantity, such as CDR, do not declare it as {declared}, or copy it to a "
        "column of another name and make that the target."
    )
    raise InputError(
        f"The target {name} is declared as {declared}, so its values name groups. It has "
        f"{len(levels)} labels, {some(levels)}, and cogvox can classify only two. "
        f"{_keep_two(name, levels)} List a code for no value under `missing`."
        + (quantity if values.dtype == float else "")
    )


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
    table: pd.DataFrame, target: str, people: Participants, findings: Findings
) -> None:
    """Say so where a score is only the groups under other names. It may be meant, as with CDR."""
    for column in table.columns.intersection([people.diagnosis, people.site]).difference([target]):
        pairs = table[[target, column]].dropna().drop_duplicates()
        if len(pairs) > 2 and pairs[target].is_unique and pairs[column].is_unique:
            findings.notes.append(
                f"{target} has one value for each group of {column}, and is predicted as a "
                "quantity. If its values are only codes, keep two groups with `where`."
            )


def _keep_two(name: str, levels: list[str]) -> str:
    return (
        f'Keep two with where = {{ "{name}" = ["{levels[0]}", "{levels[1]}"] }} '
        "under [participants]."
    )


def two_classes(
    values: pd.Series, findings: Findings, *, positive: str | None, controls: str | None
) -> tuple[str, str] | None:
    """The labels of 0 and 1 if the target is classified, and None if it is a score."""
    name, is_number = str(values.name), values.dtype == float
    levels = [canonical(v) if is_number else v for v in sorted(values.dropna().unique())]
    if len(levels) < 2:
        found = f"is {levels[0]} for everyone" if levels else "has no value for anyone"
        raise InputError(f"The target {name} {found} in the study, so there is nothing to predict.")
    if is_number and (len(levels) > 2 or known_score(name)):
        return None
    if len(levels) > 2:
        raise InputError(
            f"The target {name} has {len(levels)} labels, {some(levels)}; expected a score or two "
            f"labels. If some mean the same, spell them alike. {_keep_two(name, levels)}"
        )

    def leaning(label: str) -> tuple[bool, bool, bool, bool]:
        word = column_key(label)
        return (
            positive is not None and canonical(label) == canonical(positive),
            controls is None or canonical(label) != canonical(controls),
            word not in _USUALLY_NEGATIVE,
            word in _USUALLY_POSITIVE,
        )

    zero, one = sorted(levels if is_number else sorted(levels, key=canonical), key=leaning)
    if not leaning(one)[0]:
        findings.notes.append(f"{name}: '{one}' is the positive class; `positive` changes that.")
    return zero, one
