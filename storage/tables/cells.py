"""Turning a table's text into numbers, dates and labels."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.study.labels import NUMBER, canonical

_BOUNDED = re.compile(rf"(?:[<>≤≥]=? ?)?({NUMBER.pattern})\+?", re.ASCII)
_PLAIN = re.compile(r"[0-9.eE+-]*")
_NO_NUMBER = {"-", "--", "–", "—", "?", "none", "missing", "unknown", "nd"}
_NUMERIC_DATE = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})(?:[ T].*)?")


def to_numbers(column: pd.Series) -> pd.Series:
    """Floats, NaN for whatever is not a finite number. A bound such as `>1700` is that number."""
    codes, cells = pd.factorize(column)
    values = np.array([*_numbers(cells.tolist()), np.nan])[codes]  # a missing cell's code is -1
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index, name=column.name)


def _numbers(cells: list[Any]) -> list[float]:
    if _PLAIN.fullmatch("".join(map(str, cells))):
        with suppress(ValueError):
            return list(map(float, cells))
    matches = (_BOUNDED.fullmatch(str(cell)) for cell in cells)
    return [float(match[1]) if match else np.nan for match in matches]


def is_numeric(column: pd.Series) -> bool:
    """Whether most of a column's values are numbers, so that the rest are mistakes."""
    cells = column.dropna()
    others = [str(cell).casefold() for cell in cells[to_numbers(cells).isna()]]
    words = [c for c in others if c not in _NO_NUMBER and not NUMBER.fullmatch(c.replace(",", ""))]
    return len(cells) - sum(cell in _NO_NUMBER for cell in others) > 2 * len(words)


def numbers(column: pd.Series) -> pd.Series:
    """Like `to_numbers`, but text that is neither a number nor a sign for none is refused."""
    values = to_numbers(column)
    unread = column[values.isna()].dropna()
    if len(unread := unread[[cell.casefold() not in _NO_NUMBER for cell in unread]]):
        raise InputError(
            f"{_describe(unread)}; expected numbers such as 1234.5. "
            "Correct the cells, or list a code for no value under `missing`."
        )
    return values


def dates(column: pd.Series) -> pd.Series:
    """Dates in any one order. Day and month must be told apart by some value."""
    text = column.dropna().astype(str)
    parts = text.str.extract(f"^{_NUMERIC_DATE.pattern}$").dropna().astype(int)
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if day_first == month_first and (unclear := parts[0] != parts[1]).any():
        raise InputError(
            f"{_describe(text[unclear.index[unclear]])}; the order of day and month cannot be "
            "told. Write the dates as YYYY-MM-DD."
        )
    # Year-first dates are never read day-first, whatever their neighbours are.
    either = text.index.isin(parts.index)
    whole = text.str.contains(r"^\d{8}$|\w+\W+\w+\W+\w|\d[A-Za-z]{3}\d")
    parsed = pd.concat(
        pd.to_datetime(
            text[rows & whole], format="mixed", dayfirst=first, errors="coerce", utc=True
        )
        for rows, first in ((either, bool(day_first)), (~either, False))
    ).reindex(column.index)
    if len(unread := column[parsed.isna()].dropna()):
        raise InputError(f"{_describe(unread)}; expected dates such as 2011-09-30.")
    return parsed


def days(column: pd.Series) -> pd.Series:
    """Dates as days since 1970."""
    return (dates(column) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def labels(column: pd.Series) -> pd.Series:
    """Each group in one spelling: the commonest, or the plainest for a number."""
    counts = column.value_counts()
    spelling: dict[str, str] = {}
    for cell in sorted(counts.index, key=lambda cell: (-counts[cell], cell)):
        key = canonical(cell)
        spelling.setdefault(key, key if NUMBER.fullmatch(key) else cell)
    return column.map({cell: spelling[canonical(cell)] for cell in counts.index}).astype(object)


def known_labels(column: pd.Series) -> pd.Series:
    """Like `labels`, where `unknown` or `?` is no group but a missing value."""
    return labels(column.mask(column.map(canonical).isin(_NO_NUMBER - {"none", "nd"})))


def _describe(cells: pd.Series) -> str:
    shown = [f"{cell!r:.40} ({cells.index.name} {at})" for at, cell in cells.head(5).items()]
    more = f" and {len(cells) - 5} more" if len(cells) > 5 else ""
    source = cells.attrs.get("source", "The table")
    return f"{source}: column '{cells.name}' holds {', '.join(shown)}{more}"
