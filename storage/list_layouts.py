"""Finding who said what, in whichever layout a file of word lists has."""

import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter

import openpyxl
from upath import UPath

from cogvox.errors import InputError
from cogvox.fluency.entries import key, split_entries
from cogvox.fluency.tasks import CATEGORIES, evident_task, task_name
from cogvox.storage.tables import (
    HEADER_WITHIN,
    SUMMARY_ROW,
    Rows,
    filled_rows,
    read_bytes,
    read_rows,
)
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.labels import NUMBER, column_key, identifier

MAX_WORDS = 500

IDS = [
    "id", "participantid", "subjectid", "participant", "subject", "sid", "pid", "ptid", "rid",
    "subj", "subjid", "personid", "person", "patientid", "patient", "studyid", "recordid",
]  # fmt: skip
ITEMS = [
    "word", "response", "item", "entry", "answer", "words", "responses", "items", "entries",
    "answers", "wordlist", "transcript", "list",
]  # fmt: skip
TASKS = ["task", "category", "letter", "taskname"]
MAYBE_TASKS = ["condition", "cue", "prompt", "test", "type", "trial", "list", "fluency"]
REPEATS = [
    "listnum", "listnumber", "list", "visit", "viscode", "session", "timepoint", "wave", "trial",
]  # fmt: skip
POSITIONS = [
    "position", "pos", "order", "serialposition", "itemnum", "itemnumber", "wordnum", "wordnumber",
    "wordorder", "responsenumber", "rank",
]  # fmt: skip

_NUMBERED = re.compile(r"(word|item|response|resp|answer|entry|col|column|unnamed|[a-z])?\d+")
_NOT_GIVEN = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "."}
_COMMENT = re.compile(r"#(?!\d)")

Heading = tuple[str, str, tuple[str, ...]]
"""Whose list it is, the task as written, and which visit or trial."""
Spoken = dict[str, dict[str, list[str]]]
"""The cells of each list in spoken order, by person and task."""


@dataclass(frozen=True)
class ListLayout:
    """Which columns hold what."""

    id: int
    words: dict[str, list[int]]
    """By the task that their heading names, which may be none."""
    tasks: Sequence[int] = ()
    repeats: Sequence[int] = ()
    position: int | None = None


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
        for number, repeat in enumerate(sorted(repeats, key=_natural), start=1):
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
        header, body = _split_header(source, rows, ids)
        if settings.id and ids[0] not in map(column_key, header):
            raise InputError(f"{source} has no column '{settings.id}'. Correct the setting `id`.")
        layout = _layout(source, header, body, ids, {*CATEGORIES, *named})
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
        header, body = _split_header("", rows, expect)
        layout = _layout("", header, body, [*expect], CATEGORIES)
    except InputError:
        return False
    return any(_has_words(body, at) for columns in layout.words.values() for at in columns)


def _split_header(source: str, rows: Rows, ids: Sequence[str]) -> tuple[list[str], Rows]:
    """The headings, which are blank if there are none, and the rows below, all of one width."""
    width = max(map(len, rows.values()), default=0)
    for row in rows.values():
        row.extend([""] * (width - len(row)))
    top = dict(islice(rows.items(), HEADER_WITHIN))
    ranks = {number: _header_rank(row, ids) for number, row in top.items()}
    start = max((number for number in top if ranks[number]), key=ranks.__getitem__, default=0)
    header = rows.get(start, [""] * width)
    body = {
        number: row
        for number, row in rows.items()
        if number > start and not _COMMENT.match(row[0]) and row != header
    }
    if not body:
        raise InputError(f"{source} has no rows of words. Export the lists again.")
    first = [row[0] for row in islice(body.values(), 2)]
    like_ids = all(re.fullmatch(r"\S*\d\S*", cell) for cell in first) or first[1:] == first[:1]
    if not start and not like_ids:
        raise InputError(
            f"{source}, row {min(body)}: expected a heading of the IDs, or a column of IDs, but "
            f"found {first!r:.80}. Head the column `id`, or name it with the setting `id` (--id)."
        )
    return header, body


def _header_rank(row: list[str], ids: Sequence[str]) -> int:
    """How much a row looks like headings; 0 if not at all. `subject` is also a thing to say."""
    first, *names = [column_key(cell) for cell in row if cell]
    if first in ids:
        return 4 if names else 3
    if re.search(r"\d", first) or _COMMENT.match(row[0]):
        return 0
    numbered = sum(bool(_NUMBERED.fullmatch(name)) and not name.isdigit() for name in names)
    known = sum(name in (*ITEMS, *TASKS) or task_name(name) in CATEGORIES for name in names)
    return 2 if set(names) & set(ids) else int(numbered > 1 or known > 0)


def _layout(
    source: str, header: list[str], body: Rows, ids: Sequence[str], categories: Collection[str]
) -> ListLayout:
    names = [column_key(heading) for heading in header]

    def columns(known: Sequence[str]) -> list[int]:
        return [at for name in known for at, own in enumerate(names) if own == name]

    def names_tasks(at: int) -> bool:
        found = {task_name(cell) for cell in {row[at] for row in body.values()} if cell}
        return bool(found) and all(task in categories or len(task) == 1 for task in found)

    id_ = (columns(ids) or [next((at for at, name in enumerate(names) if name), 0)])[0]
    tasks = columns(TASKS) or [at for at in columns(MAYBE_TASKS) if names_tasks(at)]
    if not any(names) and len(names) > 2 and names_tasks(1):
        tasks = [1]
    items = [at for at in columns(ITEMS) if at not in tasks and _has_words(body, at)][:1]
    words: dict[str, list[int]] = defaultdict(list)
    above: str | None = None
    for at, heading in enumerate(header):
        task = task_name(heading)
        if at == id_ or at in tasks:
            above = None
        elif not items and _heads_task(task, body, at, categories):
            above = task
        elif at in items or (not items and _NUMBERED.fullmatch(names[at])):
            above = above or ""
        elif heading or (above is None and (items or at < id_)):
            above = None
        else:
            above = above or ""  # a blank heading continues the one before
        if above is not None:
            words[above].append(at)
    if len(words) > 1 and not any(_has_words(body, at) for at in words.get("", ())):
        words.pop("", None)
    if not words:
        raise InputError(
            f"{source}: no column of words among ({', '.join(filter(None, header[:12]))}). "
            "Head them `item`, or `word1`, `word2`, ..., or with a task such as `animals`."
        )
    repeats = [at for at in columns(REPEATS) if at not in (*tasks, *items)]
    position = columns(POSITIONS) or [at for at in columns(["item"]) if at not in items]
    return ListLayout(id_, dict(words), tasks, repeats, position[0] if position else None)


def _has_words(body: Rows, at: int) -> bool:
    return any(key(row[at]) and row[at] not in _NOT_GIVEN for row in body.values())


def _heads_task(task: str, body: Rows, at: int, categories: Collection[str]) -> bool:
    """`F1` heads words that start with F, but `V1` is only the first of R's columns."""
    if task not in categories and len(task) != 1:
        return False
    cells = [row[at] for row in body.values() if row[at] and row[at] not in _NOT_GIVEN]
    fitting = [cell for cell in cells if key(cell) and (len(task) > 1 or key(cell)[0] == task)]
    return 2 * len(fitting) > len(cells) or (not cells and len(task) > 1)


def _pieces(source: str, layout: ListLayout, body: Rows) -> Iterator[Piece]:
    for (person, cue, repeat), numbers in _blocks(layout, body):
        for task, columns in layout.words.items():
            rows, blank = [], True
            for row in map(body.__getitem__, numbers):
                if filled := [row[at] for at in columns if row[at]]:
                    blank = False
                    if cells := [cell for cell in filled if cell not in _NOT_GIVEN]:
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


def _natural(repeat: tuple[str, ...]) -> list[str]:
    """So that visit 10 follows visit 9."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(12), part) for part in repeat]
