"""Who said what, in whichever layout a file of word lists has."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import openpyxl
from upath import UPath

from cogvox.errors import InputError
from cogvox.fluency.entries import key, split_entries
from cogvox.fluency.tasks import CATEGORIES, evident_task, task_name
from cogvox.storage.files import read_bytes
from cogvox.storage.list_layouts import (
    IDS,
    ITEMS,
    NOT_GIVEN,
    TASKS,
    ListLayout,
    find_layout,
    has_words,
    split_header,
)
from cogvox.storage.tables import (
    SUMMARY_ROW,
    Rows,
    filled_rows,
    read_rows,
)
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.labels import NUMBER, column_key, identifier

MAX_WORDS = 500
_EARLY = [re.compile(r"sc|screen.*"), re.compile(r"bl|base.*|pre.*|before|first|initial|entry")]

Heading = tuple[str, str, tuple[str, ...]]
"""Whose list it is, the task as written, and which visit or trial."""
Spoken = dict[str, dict[str, list[str]]]
"""The cells of each list in spoken order, by person and task."""


@dataclass
class Piece:
    """What some adjacent rows hold of one list."""

    source: str
    row: int
    person: str
    task: str
    repeat: tuple[str, ...]
    rows: list[tuple[str, list[str]]]
    """The position, if any is given, and the cells of each row."""

    @property
    def cells(self) -> list[str]:
        return [cell for _, cells in self.rows for cell in cells]


def read_spoken(files: Sequence[UPath], settings: FluencyFeatures) -> Spoken:
    """Everybody's lists. A person's second list of a task is named like `animals_2`."""
    problems: list[str] = []
    spellings: dict[str, str] = {}
    lists: dict[tuple[str, str], dict[tuple[str, ...], list[Piece]]] = defaultdict(dict)
    for file in files:
        try:
            for piece in _file_pieces(file, settings):
                person = spellings.setdefault(identifier(piece.person), piece.person)
                lists[person, piece.task].setdefault(piece.repeat, []).append(piece)
        except InputError as error:
            problems += error.problems
    spoken: Spoken = defaultdict(dict)
    for (person, task), repeats in lists.items():
        for number, repeat in enumerate(sorted(repeats, key=_in_time), start=1):
            try:
                spoken[person][task if number == 1 else f"{task}_{number}"] = _join(repeats[repeat])
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems[:20])
    return dict(spoken)


def _file_pieces(file: UPath, settings: FluencyFeatures) -> list[Piece]:
    ids = [column_key(settings.id)] if settings.id else IDS
    named = [task_name(task) for task in (*(settings.tasks or ()), *settings.schemes)]
    pieces = []
    for source, rows in _sheets(file, [*ids, *ITEMS, *TASKS, *CATEGORIES]).items():
        header, body = split_header(source, rows, ids)
        if settings.id and ids[0] not in map(column_key, header):
            raise InputError(f"{source} has no column '{settings.id}'. Correct the setting `id`.")
        layout = find_layout(source, header, body, ids, {*CATEGORIES, *named})
        pieces += _with_tasks(list(_pieces(source, layout, body)), set(named))
    if not any(key(cell) for piece in pieces for cell in piece.cells):
        raise InputError(f"{file} holds no words. Expected columns such as id, task and item.")
    return pieces


def _sheets(file: UPath, expect: Sequence[str]) -> dict[str, Rows]:
    """A workbook may give each task a sheet. Those without a column of IDs are notes."""
    best = {file.name: read_rows(file, expect=expect)}
    if file.suffix.lower() not in (".xlsx", ".xlsm"):
        return best
    book = openpyxl.load_workbook(io.BytesIO(read_bytes(file)), read_only=True, data_only=True)
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = filled_rows(file, sheet.values) if sheet.sheet_state == "visible" else {}
        if _holds_lists(rows, expect):
            sheets[f"{file.name}, sheet {sheet.title}"] = rows
    return sheets or best


def _holds_lists(rows: Rows, expect: Sequence[str]) -> bool:
    try:
        header, body = split_header("", rows, expect)
        layout = find_layout("", header, body, [*expect], CATEGORIES)
    except InputError:
        return False
    return any(has_words(body, at) for columns in layout.words.values() for at in columns)


def _pieces(source: str, layout: ListLayout, body: Rows) -> Iterator[Piece]:
    for (person, cue, repeat), numbers in _blocks(layout, body):
        for task, columns in layout.words.items():
            rows, blank = [], True
            for row in map(body.__getitem__, numbers):
                if filled := [row[at] for at in columns if row[at]]:
                    blank = False
                    if cells := [cell for cell in filled if cell not in NOT_GIVEN]:
                        rows.append(
                            ("" if layout.position is None else row[layout.position], cells)
                        )
            # Only rows that stand for one task can say that its list was empty.
            if not rows and (not blank or task or not person or (layout.tasks and not cue)):
                continue
            if not person:
                raise InputError(f"{source}, row {numbers[0]}: words without an ID. Fill it in.")
            trial = (*repeat, *re.findall(r"\d+", cue))
            yield Piece(source, numbers[0], person, task or task_name(cue), trial, rows)


def _blocks(layout: ListLayout, body: Rows) -> list[tuple[Heading, list[int]]]:
    """Adjacent rows with one heading. Merged cells leave it blank below a list's first row."""
    blocks: list[tuple[Heading, list[int]]] = []
    heading_cells = itemgetter(layout.id, *layout.tasks, *layout.repeats)
    ids = {row[layout.id] for row in body.values() if any(row[layout.id + 1 :])}
    spaced_ids = any(" " in id_ for id_ in ids)
    person, cue, repeat = "", "", tuple[str, ...]()
    for _, adjacent in groupby(body, key=lambda number: heading_cells(body[number])):
        numbers = list(adjacent)
        row = body[numbers[0]]
        remark = SUMMARY_ROW.fullmatch(row[layout.id]) or (" " in row[layout.id] and not spaced_ids)
        if remark and sum(bool(key(cell)) for cell in row) == 1:  # a subtitle or a footer
            continue
        if row[layout.id] and identifier(row[layout.id]) != identifier(person):
            person, cue, repeat = row[layout.id], "", ()
        cue = " ".join(row[at] for at in layout.tasks).strip().casefold() or cue
        repeat = tuple(row[at] for at in layout.repeats if row[at]) or repeat
        if not blocks or blocks[-1][0] != (person, cue, repeat):
            blocks.append(((person, cue, repeat), []))
        blocks[-1][1].extend(numbers)
    return blocks


def _with_tasks(pieces: list[Piece], named: set[str]) -> list[Piece]:
    """Where the file does not name the task, the words or the settings must."""
    unnamed = [piece for piece in pieces if not piece.task]
    if not unnamed:
        return pieces
    entries = split_entries([cell for piece in unnamed for cell in piece.cells])
    task = evident_task(entries) or evident_task(" ".join(entries).split())
    if len(named) == 1 and len(unnamed) == len(pieces):
        task = task or named.pop()
    if task is None:
        raise InputError(
            f"{unnamed[0].source}, row {unnamed[0].row}: no task is named, and the words do not "
            "show one. Add a column `task`, or name the one task with `tasks` (--task)."
        )
    for piece in unnamed:
        piece.task = task
    return pieces


def _join(pieces: list[Piece]) -> list[str]:
    """One list's cells, unless its rows turn out to be two lists."""
    first, last = pieces[0], pieces[-1]
    where = f"{first.source}, row {first.row}: the {first.task} list of {first.person}"
    rows = [row for piece in pieces for row in piece.rows]
    positions = [position for position, _ in rows]
    twice = len(pieces) > 1
    if any(positions):
        if not all(map(NUMBER.fullmatch, positions)):
            raise InputError(f"{where} has a position that is not a number. Correct it.")
        rows.sort(key=lambda row: float(row[0]))
        twice = len(set(map(float, positions))) < len(positions)
    wide = len(rows) > 1 and all(len(split_entries(cells)) > 1 for _, cells in rows)
    if twice or wide or first.source != last.source:
        also = f" (also {last.source}, row {last.row})" if len(pieces) > 1 else ""
        raise InputError(
            f"{where} is given twice{also}. Delete one, or number the lists in a column `visit`."
        )
    cells = [cell for _, own in rows for cell in own]
    if (count := len(re.findall(r"\w+", " ".join(cells)))) > MAX_WORDS:
        raise InputError(f"{where} has {count:,} words; the limit is {MAX_WORDS}. Is it one list?")
    return cells


def _in_time(repeat: tuple[str, ...]) -> list[tuple[int, str]]:
    """Screening, then baseline, then the rest, in which visit 10 follows visit 9."""
    return [
        (
            next((n for n, early in enumerate(_EARLY) if early.fullmatch(part)), len(_EARLY)),
            re.sub(r"\d+", lambda digits: digits[0].zfill(12), part),
        )
        for part in (part.casefold().removeprefix("ses-") for part in repeat)
    ]
