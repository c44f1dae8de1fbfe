"""An atlas: an image of whole numbers, and a table that names them."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.imaging.grid import Volume
from cogvox.imaging.regions import Parcellation
from cogvox.storage.files import locate
from cogvox.storage.images.known_atlases import fetch_atlas
from cogvox.storage.images.maps import read_map
from cogvox.storage.tables.reading import read_rows
from cogvox.study.analysis import Atlas
from cogvox.study.cohort import Scan

_WHOLE_NUMBER = re.compile(r"\d{1,15}(\.0*)?")
_VALUE_HEADING = re.compile(r"index|label|value|code|\bid|id\b", re.IGNORECASE)
_NAME_HEADING = re.compile(r"name|region|label|structure", re.IGNORECASE)


def read_atlas(settings: Atlas | str) -> Parcellation:
    if isinstance(settings, str):
        return fetch_atlas(settings)
    labels = read_map(Scan(settings.image)).volume
    values = np.unique(labels.values)
    if values.min() < 0 or values.max() < 1 or not np.allclose(values, values.round(), 0, 0.05):
        raise InputError(
            f"{settings.image} has values such as {values[len(values) // 2]:g}, but an atlas holds "
            "one positive whole number for each region. Give the image of labels."
        )
    present = {int(value) for value in values.round()} - {0}
    if settings.labels:
        names = _read_names(settings.labels, present)
    else:
        names = {value: f"label {value}" for value in sorted(present)}
    return Parcellation(Volume(labels.values.round(), labels.grid), names)


def _read_names(path: str, present: set[int]) -> dict[int, str]:
    """AAL lists two numbers for each region. The one that counts is the one in the image."""
    table = _label_table(path)
    numeric = [c for c in table if table[c].str.fullmatch(_WHOLE_NUMBER).all()]
    numbers = {c: table[c].astype(float).astype(np.int64) for c in numeric}
    keys = [c for c in numeric if numbers[c].is_unique]
    texts = [c for c in table if c not in numeric]
    if not (keys and texts):
        raise InputError(
            f"{path} must list each region once, with its number and its name, as in "
            "`37 Hippocampus_L`. Give the atlas's labels as .txt, .csv or .tsv."
        )
    key = max(keys, key=lambda c: (len(present & {*numbers[c]}), bool(_VALUE_HEADING.search(c))))
    name = max(texts, key=lambda c: (bool(_NAME_HEADING.search(c)), table[c].str.len().sum()))
    if unnamed := sorted(present - {*numbers[key]}):
        raise InputError(
            f"{path} has no name for {len(unnamed)} of the atlas image's values, such as "
            f"{unnamed[0]}. Give the label file that belongs to this image."
        )
    return {value: region for value, region in zip(numbers[key], table[name], strict=True) if value}


def _label_table(path: str) -> pd.DataFrame:
    rows = [row for row in read_rows(locate(path)).values() if not row[0].startswith("#")]
    headings: list[str] = []
    if rows and not any(map(_WHOLE_NUMBER.fullmatch, " ".join(rows[0]).split())):
        headings = rows.pop(0)
    if any(len(row) == 1 for row in rows):
        rows = _split_on_spaces([" ".join(row) for row in rows])
    table = pd.DataFrame(rows).fillna("")
    headings += [""] * table.shape[1]
    return table.set_axis([f"{place} {headings[place]}" for place in range(table.shape[1])], axis=1)


def _split_on_spaces(lines: list[str]) -> list[list[str]]:
    """The name runs from the second word up to the numbers that end every line."""
    rows = [line.split() for line in lines]
    trailing = min(len(list(takewhile(_WHOLE_NUMBER.fullmatch, row[:1:-1]))) for row in rows)
    ends = [len(row) - trailing for row in rows]
    return [[row[0], " ".join(row[1:end]), *row[end:]] for row, end in zip(rows, ends, strict=True)]
