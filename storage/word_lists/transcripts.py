"""Who said what, in whichever layout the files of word lists have."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.fluency.entries import is_filler, key
from cogvox.fluency.tasks import HEADINGS
from cogvox.storage.files import read_bytes
from cogvox.storage.input_log import some
from cogvox.storage.tables.reading import Rows, filled_rows, read_rows
from cogvox.storage.word_lists.headings import (
    IDS,
    ITEMS,
    TASKS,
    matching,
    named_columns,
    split_header,
)
from cogvox.storage.word_lists.layouts import find_layout, has_words, words_in
from cogvox.storage.word_lists.sheets import Piece, Sheet, read_sheet
from cogvox.storage.word_lists.visits import in_time
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.labels import NUMBER, column_key, identifier

MAX_WORDS = 500

Spoken = dict[str, dict[str, list[str]]]
"""The cells of each list in spoken order, by person and task."""


@dataclass
class Transcripts:
    spoken: Spoken
    everyone: list[str] = field(default_factory=list)
    """The IDs in the files, with or without a list."""
    renamed: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    """The ID and task of each list in `spoken`, by those that it has with one row a person."""
    notes: list[str] = field(default_factory=list)


def read_transcripts(
    files: Sequence[UPath],
    settings: FluencyFeatures,
    *,
    row_ids: Sequence[str] = (),
    borrowed: bool = False,
) -> Transcripts:
    """Everybody's lists, and what was left unread. A second list is named like `animals_2`.

    Parameters
    ----------
    row_ids
        The headings that together name a row of a study, such as a person's and an event's.
        Each such row then has its own lists, under an ID like `7_baseline`.
    borrowed
        Whether the settings were written for other files, whose columns these need not have.
    """
    problems: list[str] = []
    read = Transcripts({})
    sheets: list[Sheet] = []
    for file in files:
        try:
            sheets += _read_file(file, settings, row_ids, borrowed, read.notes)
        except InputError as error:
            problems += error.problems
    spellings: dict[str, str] = {}
    for sheet in sheets:
        read.notes += sheet.notes
        for id_ in sheet.ids:
            spellings.setdefault(identifier(id_), id_)
    read.everyone = list(spellings.values())
    pieces = [piece for sheet in sheets for piece in sheet.pieces]
    lists = _numbered(pieces, [spellings[identifier(piece.id)] for piece in pieces])
    for (id_, task), own in lists.items():
        try:
            read.spoken.setdefault(id_, {})[task] = _join(own, pieces)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems[:20])
    if row_ids:
        places = {(own[0].source, own[0].row, own[0].task): place for place, own in lists.items()}
        for place, (first, *_) in _numbered(pieces, [p.person for p in pieces]).items():
            read.renamed[place] = places.get((first.source, first.row, first.task), place)
    read.notes += _visits_notes(lists)
    return read


def _numbered(pieces: list[Piece], ids: list[str]) -> dict[tuple[str, str], list[Piece]]:
    """The pieces of each list, by its owner's ID and its name."""
    lists: dict[tuple[str, str], dict[tuple[str, ...], list[Piece]]] = defaultdict(dict)
    for id_, piece in zip(ids, pieces, strict=True):
        lists[id_, piece.task].setdefault(piece.visit, []).append(piece)
    return {
        (id_, task if number == 1 else f"{task}_{number}"): visits[visit]
        for (id_, task), visits in lists.items()
        for number, visit in enumerate(in_time(visits), start=1)
    }


def _visits_notes(lists: dict[tuple[str, str], list[Piece]]) -> Iterator[str]:
    """Which visits each list of a repeated task comes from."""
    visits: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (_, name), (first, *_) in lists.items():
        visits[first.task][name].add(" ".join(first.visit).strip())
    for own in visits.values():
        if len(own) > 1:
            origins = (f"{name} from {some(sorted(labels))}" for name, labels in own.items())
            yield f"Each person's lists are numbered: {'; '.join(origins)}."


def _read_file(
    file: UPath, settings: FluencyFeatures, row_ids: Sequence[str], borrowed: bool, notes: list[str]
) -> list[Sheet]:
    named = [name for names in named_columns(settings).values() for name in names]
    ids = [column_key(settings.id)] if settings.id else []
    if borrowed or not ids:
        ids += [*IDS, *map(column_key, row_ids)]
    expect = [*ids, *named, *ITEMS, *TASKS, *HEADINGS]
    tables = {file.name: read_rows(file, expect=expect)}
    if file.suffix.lower() in (".xlsx", ".xlsm"):
        tables = _worksheets(file, expect, settings, notes) or tables
    sheets, headers = [], []
    for source, rows in tables.items():
        header, body = split_header(source, rows, ids, named)
        headers += header
        if not borrowed and len(tables) == 1:
            _require_columns(source, header, settings)
        sheets.append(read_sheet(source, rows, header, body, settings, row_ids))
    if not borrowed:  # in a workbook, any sheet may have them
        _require_columns(file.name, headers, settings)
    if not any(key(cell) for sheet in sheets for piece in sheet.pieces for cell in piece.cells):
        raise InputError(f"{file} holds no words. Expected columns such as id, task and item.")
    return sheets


def _require_columns(source: str, header: list[str], settings: FluencyFeatures) -> None:
    if problems := [
        f"{source} has no column '{name}'. Correct the setting `{setting}`.{suggest(name, header)}"
        for setting, names in named_columns(settings).items()
        for name in names
        if not matching(header, name) and setting != "ignore_columns"
    ]:
        raise InputError(*problems)


def _worksheets(
    file: UPath, expect: Sequence[str], settings: FluencyFeatures, notes: list[str]
) -> dict[str, Rows]:
    """A workbook may give each task a sheet. Those without a column of IDs are notes."""
    import openpyxl  # slow to import, and most lists are text

    book = openpyxl.load_workbook(io.BytesIO(read_bytes(file)), read_only=True, data_only=True)
    sheets, unread = {}, []
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        visible = sheet.sheet_state == "visible"
        rows = filled_rows(file, sheet.values) if visible else {}
        if _holds_lists(rows, expect, settings):
            sheets[f"{file.name}, sheet {sheet.title}"] = rows
        elif rows or not visible:
            unread.append(sheet.title)
    if sheets and unread:
        notes.append(
            f"{file.name}: sheets not read, as they are hidden or show no lists ({len(unread)}): "
            f"{some(unread)}."
        )
    return sheets


def _holds_lists(rows: Rows, expect: Sequence[str], settings: FluencyFeatures) -> bool:
    try:
        header, body = split_header("", rows, list(map(column_key, expect)), settings.word_columns)
        layout = find_layout("", header, body, settings, ())
    except InputError:
        return False
    return any(has_words(body, at) for columns in layout.words.values() for at in columns)


def _join(pieces: list[Piece], everything: list[Piece]) -> list[str]:
    """One list's cells, unless its rows turn out to be two lists."""
    first, last = pieces[0], pieces[-1]
    where = f"{first.source}, row {first.row}: the {first.task} list of {first.person}"
    rows = [row for piece in pieces for row in piece.rows]
    twice = broken = len(pieces) > 1
    if any(position for position, _ in rows):
        # A row that only pads the list may have a filler for its position too.
        padding = [r for r in rows if not NUMBER.fullmatch(r[0]) and all(map(is_filler, r[1]))]
        rows = [row for row in rows if row not in padding]
        if not all(NUMBER.fullmatch(position) for position, _ in rows):
            raise InputError(f"{where} has a position that is not a number. Correct it.")
        rows.sort(key=lambda row: float(row[0]))
        said = [float(at) for at, cells in rows if not all(map(is_filler, cells))]
        twice, broken = len(set(said)) < len(said), False
        rows += padding
    wide = len(rows) > 1 and all(len(words_in([cells], range(len(cells)))) > 1 for _, cells in rows)
    if broken and not wide and first.source == last.source:
        resumed = pieces[1].row
        for other in everything:
            if other.source == first.source and first.row < other.row < resumed:
                visit = f" ({' '.join(other.visit).strip()})" if any(other.visit) else ""
                raise InputError(
                    f"{where} is interrupted at row {other.row} by the {other.task} list of "
                    f"{other.person}{visit}, and goes on at row {resumed}. Correct row "
                    f"{other.row} if it is mistyped, or put the list's rows together. If the list "
                    "is given twice, name the column that tells the two apart with "
                    "`visit_columns` (--visit-column) or `task_column` (--task-column)."
                )
    if twice or wide or first.source != last.source:
        also = f" (also {last.source}, row {last.row})" if len(pieces) > 1 else ""
        raise InputError(
            f"{where} is given twice{also}. Delete one, or name the column that tells them "
            "apart with `visit_columns` (--visit-column) or `task_column` (--task-column)."
        )
    cells = [cell for _, own in rows for cell in own]
    if (count := len(re.findall(r"\w+", " ".join(cells)))) > MAX_WORDS:
        raise InputError(f"{where} has {count:,} words; the limit is {MAX_WORDS}. Is it one list?")
    return cells
