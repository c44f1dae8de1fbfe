"""The cells of SPSS, Stata and old Excel files."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.files import read_bytes

Sheet = Iterable[Sequence[object]]


@contextmanager
def reading(file: UPath, kind: str) -> Iterator[None]:
    """The libraries pass on whatever their parsers raise."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{file} is not a readable {kind} ({error}). Save it again.") from None


def xls_sheets(file: UPath) -> list[Sheet]:
    import xlrd  # pandas has deprecated its own way to it

    def value(cell: xlrd.sheet.Cell) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(float(cell.value), book.datemode)
        return None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    with reading(file, "workbook"):
        book = xlrd.open_workbook(
            file_contents=read_bytes(file), logfile=io.StringIO(), ragged_rows=True
        )
        visible_first = sorted(book.sheets(), key=lambda sheet: sheet.visibility)
        return [[list(map(value, row)) for row in sheet.get_rows()] for sheet in visible_first]


def spss_or_stata_sheet(file: UPath, check_size: Callable[[int, int], None]) -> Sheet:
    """Names, then values. Declared missing codes are blank, and labelled codes stay codes.

    `check_size` is given the numbers of rows and cells that the header claims.
    """
    with _labelled(file) as read:
        _, header = read(metadataonly=True)
        n_rows = header.number_rows or 0
        check_size(n_rows, n_rows * header.number_columns)
        table, _ = read()
    cells = table.astype(object).where(table.notna(), None)
    return [list(table.columns), *cells.to_numpy().tolist()]


def value_labels(file: UPath) -> dict[str, dict[object, str]]:
    """By column, what its codes stand for. Only SPSS and Stata files say."""
    if file.suffix.lower() not in (".sav", ".dta"):
        return {}
    with _labelled(file) as read:
        return read(metadataonly=True)[1].variable_value_labels


@contextmanager
def _labelled(file: UPath) -> Iterator[Callable]:
    import pyreadstat  # slow to import

    content, is_spss = read_bytes(file), file.suffix.lower() == ".sav"
    read: Callable = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    with reading(file, "SPSS file" if is_spss else "Stata file"):
        yield lambda **options: read(io.BytesIO(content), **options)
