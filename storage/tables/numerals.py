"""The numbers in a whole table of text at once: their decimal marks, and their values."""

import re

import numpy as np

_BAND = 200  # columns converted in one step

# `1,234` and `1.234` could be either kind of number, so they are no evidence of a convention.
_ONLY_COMMA = re.compile(
    r"[+-]?(?![1-9]\d{0,2},\d{3}$)(\d+|\d{1,3}([. ]\d{3})+),\d+([eE][+-]?\d+)?"
)
_ONLY_POINT = re.compile(r"[+-]?(?![1-9]\d{0,2}\.\d{3}$)(\d+|\d{1,3}([, ]\d{3})+)\.\d+")
_COMMA_NUMBER = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([. ]\d{3})+)(,\d+)?([eE][+-]?\d+)?")
_POINT_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?")


def plain_numbers(cells: np.ndarray) -> np.ndarray:
    """Text and NaN as floats. A column with any cell that is no plain number is all NaN."""
    values = np.full(cells.shape, np.nan)
    for start in range(0, cells.shape[1], _BAND):
        band = slice(start, start + _BAND)
        if not _convert(cells[:, band], values[:, band]):
            for place in range(cells.shape[1])[band]:
                _convert(cells[:, place], values[:, place])
    return values


def _convert(cells: np.ndarray, out: np.ndarray) -> bool:
    try:
        values = cells.astype(float)
    except ValueError:
        return False
    # Python's `float` also takes `inf`, and `1_000` for 1000.
    if np.isinf(values).any() or "_" in "".join(map(str, cells[values == np.floor(values)])):
        return False
    out[:] = values
    return True


def with_decimal_points(cells: np.ndarray) -> np.ndarray:
    """Rewrite `1.234,5` and `1,234.5` as `1234.5`, where a table of text shows its convention."""
    if not any("," in "".join(row) for row in cells.tolist()):
        return cells
    columns = cells.T.tolist()
    marks = list(map(_decimal_marks, columns))
    marks_in_table = set().union(*marks)
    rewritten = cells.copy()
    for place, column in enumerate(columns):
        convention = marks[place] or marks_in_table
        if convention == {","}:
            rewritten[:, place] = [
                cell.replace(".", "").replace(" ", "").replace(",", ".")
                if _COMMA_NUMBER.fullmatch(cell)
                else cell
                for cell in column
            ]
        elif convention == {"."} and re.search("[,' ]", "".join(column)):
            rewritten[:, place] = [
                re.sub("[,' ]", "", cell) if _POINT_NUMBER.fullmatch(cell) else cell
                for cell in column
            ]
    return rewritten


def _decimal_marks(column: list[str]) -> set[str]:
    text, telling = "".join(column), {",": _ONLY_COMMA, ".": _ONLY_POINT}
    return {
        mark
        for mark, number in telling.items()
        if mark in text and any(map(number.fullmatch, column))
    }
