"""Arrays and DataFrames from Python, in the form that tables have when they are read from files."""

from typing import Any

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.input_log import some
from cogvox.study.labels import identifier, plain_id


def is_pandas(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series)


def has_own_index(data: Any) -> bool:
    """Whether its rows are named, and not merely counted."""
    return is_pandas(data) and not data.index.equals(pd.RangeIndex(len(data)))


def row_ids(data: Any) -> pd.Index:
    """The index as text; or else the rows' numbers, padded so that they sort as they stand."""
    if has_own_index(data):
        index = index_as_text(data)
    else:
        digits = len(str(len(data) - 1))
        index = pd.Index([f"{row:0{digits}}" for row in range(len(data))], name="id", dtype=object)
    if len(repeated := index[index.map(identifier).duplicated()].unique()):
        raise InputError(f"The index has several rows for {some(repeated)}. Give each its own ID.")
    return index


def index_as_text(data: pd.DataFrame | pd.Series) -> pd.Index:
    labels = [own if isinstance(own, tuple) else (own,) for own in data.index]
    ids = ["_".join(plain_id(str(part)) for part in label) for label in labels]
    return pd.Index(ids, name="id", dtype=object)


def dense(data: Any) -> Any:
    """A sparse matrix, or a list of rows, as an array."""
    if hasattr(data, "toarray"):
        return data.toarray()
    return np.asarray(data) if isinstance(data, list | tuple) else data


def aligned(name: str, data: Any, like: Any, prefix: str) -> pd.DataFrame:
    """A table with the rows of `like`, by index where both have one, and else by position."""
    if np.ndim(data) not in (1, 2):
        raise InputError(f"{name} has {np.ndim(data)} dimensions; expected a row for each person.")
    table = pd.DataFrame(data)
    if isinstance(table.columns, pd.RangeIndex) and not isinstance(data, pd.DataFrame):
        digits = len(str(table.shape[1] - 1))
        numbered = [f"{prefix}{number:0{digits}}" for number in table.columns]
        table.columns = [prefix] if np.ndim(data) == 1 else numbered
    table = table.set_axis(table.columns.map(str), axis=1)
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"{name} has several columns called {some(repeated)}. Rename them.")
    if is_pandas(data) and is_pandas(like) and not table.index.equals(like.index):
        table = _by_index(name, table, like)
    if len(table) != len(like):
        raise InputError(
            f"{name} has {len(table):,} rows, but the features have {len(like):,}. Give its "
            "values, with a row for each of theirs."
        )
    return table.set_axis(row_ids(like))


def _by_index(name: str, table: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    advice = "Give both the same index, or pass an array to match by position."
    if not has_own_index(like):  # its numbers may be IDs, or may have been made anew
        raise InputError(f"{name} has an index, and the features are only numbered. {advice}")
    ours, theirs = (index_as_text(own).map(identifier) for own in (like, table))
    if len(unmatched := ours.difference(theirs).append(theirs[theirs.duplicated()])):
        raise InputError(
            f"{name} is matched to the features by its index, which lacks or repeats labels such "
            f"as {some(unmatched)}. {advice}"
        )
    return table.set_axis(theirs).loc[ours]


def as_text(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Cells as a file would have them. Every float reads back exactly."""
    text = table.astype(object).map(lambda cell: str(cell).strip() or np.nan, na_action="ignore")
    text = text.astype(object).where(text.notna(), np.nan)
    text.attrs["source"] = source
    return text


def as_numbers(name: str, table: pd.DataFrame) -> pd.DataFrame:
    try:
        numbers = pd.DataFrame(table.to_numpy(float, na_value=np.nan), table.index, table.columns)
    except (TypeError, ValueError):
        text = table.columns[~table.dtypes.map(pd.api.types.is_numeric_dtype)]
        raise InputError(f"{name} must hold numbers, but {some(text)} do not. Drop them.") from None
    if len(infinite := numbers.columns[np.isinf(numbers.to_numpy()).any(axis=0)]):
        raise InputError(f"{name} has infinite values in {some(infinite)}. Use NaN for no value.")
    return numbers
