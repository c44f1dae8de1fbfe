"""Reading a spreadsheet or delimited text file as people save it."""

import csv
import datetime as dt
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from string import digits
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.storage.files import MAX_BYTES, Location, locate, read_bytes, read_text
from cogvox.storage.tables.formats import Sheet, reading, spss_or_stata_sheet, xls_sheets
from cogvox.storage.tables.numerals import with_decimal_points
from cogvox.study.labels import column_key

MAX_UNPACKING = 100  # ordinary workbooks unpack to 5 to 20 times their size
MAX_CELLS = 20_000_000
MAX_ROWS = 1_000_000
HEADER_WITHIN = 50
_NOT_TEXT = (".xlsx", ".xlsm", ".xls", ".sav", ".dta")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".ods", *_NOT_TEXT)

_MISSING = re.compile(r"|\.|n\.?/?a\.?|<na>|na[nt]|null|#(n/a|nv|[a-z/0]+[!?])", re.IGNORECASE)
_INVISIBLE = re.compile(r"[\x00\x1a\u200b\u200e\u200f\ufeff]")
_MINUS = re.compile(r"−|^\s*[‐‒–—](?=[.,]?\d)")  # word processors also set a dash for it
_NUMERAL = re.compile(r"[<>+-]?[\d.,]+([eE][+-]?\d+)?")
SUMMARY_ROW = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)

Rows = dict[int, list[str]]
"""The cells of each row that is not blank, by its number in the file."""


def read_table(
    path: Location, *, expect: Sequence[str] = (), notes: list[str] | None = None
) -> pd.DataFrame:
    """A table of text, NaN where a value is missing, indexed by row number in the file.

    `expect` names columns that locate the header below a title, and the sheet in a workbook.
    Numbers come back with a decimal point. `attrs["source"]` is the file's name.
    Rows below the header that are passed over are named in `notes`.
    """
    file = locate(path)
    rows = read_rows(file, expect=expect)
    header_row = _header_row(rows, expect)
    header = rows[header_row]
    body = {number: row for number, row in rows.items() if number > header_row and row != header}
    if body and SUMMARY_ROW.fullmatch(next(filter(None, body[max(body)]))):
        del body[max(body)]
    skipped = [str(number) for number in rows if number > header_row and number not in body]
    if skipped and notes is not None:
        notes.append(
            f"{file.name}: rows that repeat the header or hold totals are not used "
            f"({len(skipped)}): row {_first(skipped, 5)}."
        )
    if not body:
        raise InputError(f"{file} has a header but no rows below it. Export the table again.")
    if all(len(row) == len(header) + 1 and row[-1] for row in body.values()):
        header = ["", *header]  # R writes no heading above its row names
    _refuse_overlong_rows(file, len(header), body)
    _refuse_oversized(file, len(body), len(body) * len(header))
    if file.suffix.lower() not in _NOT_TEXT:  # elsewhere every cell has its own address
        _refuse_short_rows(file, header, body)
    padded = [(row + [""] * len(header))[: len(header)] for row in body.values()]
    cells = with_decimal_points(np.array(padded, dtype=object))
    for row in cells:
        # Most cells end in a digit, and are spared the slower test.
        others = [n for n, cell in enumerate(row.tolist()) if not cell or cell[-1] not in digits]
        row[[n for n in others if _MISSING.fullmatch(row[n])]] = np.nan
    table = pd.DataFrame(cells, index=pd.Index(body, name="row"), dtype=object, copy=False)
    table = _with_headings(table, header)
    table.attrs["source"] = file.name
    return table


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column, whatever its case and punctuation."""
    if name in table.columns:
        return name
    key = column_key(name)
    alike = [column for column in table.columns.tolist() if column_key(column) == key]
    return alike[0] if len(alike) == 1 else None


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Like `find_column` for several names, all of which must be there."""
    names = list(names)
    found = [find_column(table, name) for name in names]
    listing = f" Its columns are {_first(table.columns, 12)}."
    problems = [
        f"{table.attrs.get('source', 'The table')} has no column '{name}'."
        + (suggest(name, table.columns) or listing)
        for name, column in zip(names, found, strict=True)
        if column is None
    ]
    if problems:
        raise InputError(*problems)
    return [column for column in found if column is not None]


def _first(items: Sequence[str] | pd.Index, count: int) -> str:
    return ", ".join(items[:count]) + (", ..." if len(items) > count else "")


def read_rows(file: UPath, *, expect: Sequence[str] = ()) -> Rows:
    """The trimmed cells of a file, for tables whose rows differ in length."""
    suffix = file.suffix.lower()
    if suffix in (".ods", ".rds", ".rda", ".numbers", ".gz", ".zip"):
        raise InputError(f"{file}: cannot read {suffix} files. Save the table as .csv or .xlsx.")
    if suffix in (".sav", ".dta"):
        rows = filled_rows(file, spss_or_stata_sheet(file, partial(_refuse_oversized, file)))
    elif suffix == ".xls":
        sheets = xls_sheets(file)
        rows = filled_rows(file, max(sheets, key=lambda s: _sheet_fit(file, s, expect), default=[]))
    elif suffix in (".xlsx", ".xlsm"):
        rows = _sheet_rows(file, expect)
    else:
        rows = _text_rows(file, expect)
    if not rows:
        raise InputError(f"{file} is empty. Export the table again.")
    return rows


def _text_rows(file: UPath, expect: Sequence[str]) -> Rows:
    text = read_text(file)
    top = text[: 2**20]
    present = [candidate for candidate in "\t;,|" if candidate in top] or ["\t"]
    separator = max(present, key=lambda candidate: _separator_fit(top, candidate, expect))
    lines = text.count("\n")
    _refuse_oversized(file, lines, lines + text.count(separator))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return filled_rows(file, reader)
    except csv.Error as error:
        raise InputError(
            f"{file}, line {reader.line_num}: {error}. Is a quote left open above?"
        ) from None


def _separator_fit(text: str, separator: str, expect: Sequence[str]) -> tuple[int, int]:
    """How many expected names a separator reveals, and how many lines it splits alike."""
    lines = (line[:100_000] for line in islice(io.StringIO(text), HEADER_WITHIN))
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    found = max((_count_expected(row, expect) for row in rows), default=0)
    return found, max(widths.values(), default=0)


def _sheet_rows(file: UPath, expect: Sequence[str]) -> Rows:
    """The first sheet that has the most of the expected columns."""
    import openpyxl  # slow to import, and most tables are text

    content = io.BytesIO(read_bytes(file))
    with reading(file, "workbook"):
        size = sum(part.file_size for part in zipfile.ZipFile(content).filelist)
        if size > (limit := min(MAX_BYTES, MAX_UNPACKING * len(content.getvalue()))):
            raise InputError(f"{file} unpacks to {size:,} bytes; its limit is {limit:,}.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            fits = []
            for sheet in sheets:
                sheet.reset_dimensions()  # many programs state them wrongly
                fits.append(
                    (_sheet_fit(file, sheet.values, expect), sheet.sheet_state == "visible")
                )
            return filled_rows(file, sheets[fits.index(max(fits))].values)


def _sheet_fit(file: UPath, sheet: Sheet, expect: Sequence[str]) -> int:
    top = filled_rows(file, islice(sheet, HEADER_WITHIN)).values()
    return max((_count_expected(row, expect) for row in top), default=-1)


def filled_rows(file: UPath, rows: Iterable[Sequence[object]]) -> Rows:
    filled: Rows = {}
    n_cells = 0
    for number, row in enumerate(rows, start=1):
        n_cells += len(row)
        _refuse_oversized(file, len(filled) if number <= 2**20 else number, n_cells)
        if any(cells := _row_text(row)):
            filled[number] = cells
    return filled


def _row_text(row: Sequence[Any]) -> list[str]:
    with suppress(TypeError):  # a workbook's cells need not be text
        if (text := "".join(row)).isascii() and text.isprintable():
            return list(map(str.strip, row) if " " in text else row)
    return list(map(_cell_text, row))


def _cell_text(cell: object) -> str:
    if isinstance(cell, str):
        if not (cell.isascii() and cell.isprintable()):
            cell = _MINUS.sub("-", unicodedata.normalize("NFKC", _INVISIBLE.sub("", cell)))
        return cell.strip()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, dt.datetime):
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _refuse_oversized(file: UPath, n_rows: int, n_cells: int) -> None:
    if n_rows > MAX_ROWS or n_cells > MAX_CELLS:
        raise InputError(
            f"{file} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
            "Keep only the rows and columns that the study needs."
        )


def _count_expected(row: Sequence[str], expect: Sequence[str]) -> int:
    keys = set(map(column_key, expect))
    # A wide table's measurements are too many to compare with names.
    names = row if len(row) < 500 else [cell for cell in row if cell.strip("0123456789.,+-eE")]
    return len(keys & set(map(column_key, names))) if keys else 0


def _header_row(rows: Rows, expect: Sequence[str]) -> int:
    """The first row with the most expected names, or else the first that is about full."""
    top = dict(islice(rows.items(), HEADER_WITHIN))
    # pandas and R leave the first heading blank.
    filled = {number: 1 + sum(map(bool, row[1:])) for number, row in top.items()}
    widest = max(filled.values())
    full = max(min(2, widest), widest - 1 if widest > 3 else widest)
    return max(top, key=lambda n: (_count_expected(top[n], expect), filled[n] >= full))


def _refuse_overlong_rows(file: UPath, width: int, body: Rows) -> None:
    overlong = [number for number, row in body.items() if any(row[width:])]
    if overlong:
        raise InputError(
            f"{file}, row {overlong[0]}: {len(body[overlong[0]])} cells under {width} headings "
            f"({len(overlong)} such rows). Quote any value that holds the separator."
        )


def _refuse_short_rows(file: UPath, header: list[str], body: Rows) -> None:
    """A cell left out in mid-row would move all later values into the wrong columns.

    Some programs leave out a row's last cells if they are empty. That is safe to assume only if
    the row ends in a value that cannot have come from the last column.
    """
    width = min(len(header), max(map(len, body.values())))
    short = {n: row for n, row in body.items() if len(row) < width and any(row[1:])}
    if not short:
        return
    columns = [
        set(column) for column in zip(*(r for r in body.values() if len(r) >= width), strict=False)
    ]
    last_holds_numbers = any(map(_NUMERAL.fullmatch, columns[width - 1]))

    def ends_in_place(row: list[str]) -> bool:
        if _MISSING.fullmatch(row[-1]):
            return False
        if _NUMERAL.fullmatch(row[-1]):
            return not last_holds_numbers
        return row[-1] in columns[len(row) - 1] - columns[width - 1]

    if unclear := [number for number, row in short.items() if not ends_in_place(row)]:
        row = body[unclear[0]]
        raise InputError(
            f"{file}, row {unclear[0]} ('{row[0]:.40}'): {len(row)} cells under {width} headings "
            f"({len(unclear)} such rows), so its values may stand in the wrong columns. Give it "
            "a cell under every heading, empty where there is no value."
        )


def _with_headings(table: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns. Those with no name, or a shared one, are named by position."""
    counts = Counter(header)
    table.columns = [
        name if name and counts[name] == 1 else f"{name} (column {position})".strip()
        for position, name in enumerate(header, start=1)
    ]
    unnamed = table.loc[:, [not name for name in header]]
    return table.drop(columns=unnamed.columns[unnamed.isna().all()])
