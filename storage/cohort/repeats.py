"""Rows that are one person, and would otherwise fall on both sides of a fold."""

import re
from collections.abc import Sequence

import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.input_log import some
from cogvox.storage.tables import adni
from cogvox.storage.tables.reading import find_column
from cogvox.study.inputs import Participants
from cogvox.study.labels import column_key

_PERSON_HEADING = re.compile(r"(subj?|subject|participant|patient|person|pt)(id|no|code)?|rid|id")
VISIT_SUFFIX = r"(?i)^(.+?)[_\-. ](?:MR|ses-?|v|visit|t|tp|m|wave|scan|run-?|bl|fu)\d*$"


def is_person_heading(name: str) -> bool:
    return bool(_PERSON_HEADING.fullmatch(column_key(name)))


def person_headings(table: pd.DataFrame) -> list[str]:
    """The columns that are named as IDs usually are, such as `Subject`."""
    return list(filter(is_person_heading, table.columns))


def persons_of(rows: pd.DataFrame, people: Participants) -> pd.Series:
    """Whose each row is: its ID, unless the study names a column for that."""
    return rows[people.person] if people.person else rows.index.to_series()


def person_column(table: pd.DataFrame, *, ids: Sequence[str] = ()) -> str | None:
    """A column that names people, some of whom have several rows."""
    for name in [*ids[:1], *table.columns]:
        column = find_column(table, name)
        values = table[column].dropna().astype(str) if column else pd.Series([], dtype=str)
        # A flag called `patient` has two values; IDs have many.
        if values.duplicated().any() and values.nunique() > max(2, len(values) / 50):
            by_name = name in ids or is_person_heading(name)
            if by_name or all(map(adni.PTID.fullmatch, values)):
                return column
    return None


def ids_show_visits(ids: pd.Index) -> bool:
    """Whether IDs such as `S01_MR1` and `S01_MR2` differ only in a visit."""
    stems = pd.Series(ids, dtype=object).str.extract(VISIT_SUFFIX)[0].dropna()
    return bool(stems.duplicated().any() and stems.nunique() > max(2, len(stems) / 20))


def refuse_unnamed_repeats(table: pd.DataFrame, people: Participants) -> None:
    """Repeat visits split by row put one person on both sides of a fold."""
    if people.person:
        return
    others = table.drop(columns=people.family or [], errors="ignore")
    if column := person_column(others, ids=people.id_columns):
        evidence, fix = f"values of '{column}' repeat", f'person = "{column}"'
    elif not people.family and ids_show_visits(table.index):
        evidence = "some IDs differ only in a visit at their end"
        fix = f"person = \"Person\" and person_pattern = '{VISIT_SUFFIX}'"
    else:
        return
    raise InputError(
        f"{table.attrs['source']} seems to hold repeat visits: {evidence}. A person must not be "
        f"in both training and test folds, so add {fix} under [participants]. If every row is a "
        "different person, set `person` to the ID column."
    )


def copied_rows(
    name: str, values: pd.DataFrame, table: pd.DataFrame, people: Participants
) -> list[str]:
    """One scan's measures under two people leak across folds. Whole numbers may agree by chance."""
    sample = values.iloc[:, :: max(1, values.shape[1] // 500)]
    sample = sample[(sample % 1 > 0).sum(axis=1) >= 10]
    content = pd.util.hash_pandas_object(sample, index=False)
    persons = persons_of(table, people)
    copies = content.index[persons[content.index].groupby(content).transform("nunique") > 1]
    message = f"features.{name}: {some(copies)} have the same values as another person."
    return [f"{message} Remove the copies."] if len(copies) else []
