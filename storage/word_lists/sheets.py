"""The lists in one file or worksheet, and what else it holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter

import pandas as pd

from cogvox.errors import InputError
from cogvox.fluency.entries import is_filler, key, split_entries
from cogvox.fluency.lexicon import BUILT_IN, Lexicon, built_in
from cogvox.fluency.tasks import answers, evident_task, task_name
from cogvox.storage.input_log import some
from cogvox.storage.tables.cells import dates
from cogvox.storage.tables.reading import SUMMARY_ROW, Rows
from cogvox.storage.word_lists.headings import REPEATS, matching
from cogvox.storage.word_lists.layouts import ListLayout, find_layout
from cogvox.storage.word_lists.times import are_bins, time_columns, timed_cells
from cogvox.storage.word_lists.visits import find_visit_column, refuse_lists_side_by_side
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.labels import canonical, column_key, identifier, plain_id

_NO_VALUE = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "."}
_COUNTERS = ("listnum", "listnumber", "list", "trial")
_DATE = re.compile(
    r"(\d{1,2}[./-]\w{1,3}[./-]\d{2}(\d{2})?|(\d{1,2} [a-z]{3,}|[a-z]{3,} \d{1,2}),? \d{4})( .*)?",
    re.IGNORECASE,
)

Heading = tuple[str, str, tuple[str, ...]]
"""Whose list it is, the task as written, and a label from each column of visits."""
Blocks = list[tuple[Heading, list[int]]]


@dataclass
class Piece:
    """What some adjacent rows hold of one list."""

    source: str
    row: int
    person: str
    id: str
    """The person's, joined to the event in a study with a row for each."""
    task: str
    visit: tuple[str, ...]
    rows: list[tuple[str, list[str]]]
    """The position, if any is given, and the cells of each row."""

    @property
    def cells(self) -> list[str]:
        return [cell for _, cells in self.rows for cell in cells]


@dataclass(frozen=True)
class Sheet:
    pieces: list[Piece]
    ids: list[str]
    notes: list[str]


def read_sheet(
    source: str,
    rows: Rows,
    header: list[str],
    body: Rows,
    settings: FluencyFeatures,
    row_ids: Sequence[str],
) -> Sheet:
    layout = find_layout(source, header, body, settings, row_ids)
    blocks = _blocks(layout, body)
    while (at := find_visit_column(source, header, layout, _lists(blocks, body))) is not None:
        layout = replace(layout, repeats=[*layout.repeats, at])
        blocks = _blocks(layout, body)
    if not settings.word_columns:
        refuse_lists_side_by_side(source, header, layout, list(body.values()))
    timed: set[str] = set()
    if not settings.snafu:
        times = time_columns(header, layout, _lists(blocks, body), settings.time_column)
        layout = replace(layout, times=times)
        timed = {
            task
            for task, columns in layout.words.items()
            if times.keys() & columns or are_bins([header[at] for at in columns])
        }
    numbered = all(column_key(header[at]) in REPEATS for at in layout.repeats)
    id_columns = _id_columns(header, layout, settings.visit_columns, row_ids)
    days = _days(source, header, body, layout)
    ids, pieces, without_id = [], [], []
    for (person, cue, labels), numbers in blocks:
        id_ = _row_id(person, labels, layout, id_columns)
        visit = (
            *(days.get(label) or identifier(label) for label in labels),
            *re.findall(r"\d+", cue),
        )
        lines = [body[number] for number in numbers]
        # An export has a row for every event, whether or not the task was part of it.
        for_task = bool(person and (cue or (numbered and not layout.tasks)))
        for task, cells in _cells(header, layout, lines, cue, timed, for_task=for_task):
            if not person:
                raise InputError(f"{source}, row {numbers[0]}: words without an ID. Fill it in.")
            pieces.append(Piece(source, numbers[0], person, id_, task, visit, cells))
        if person:
            ids.append(id_)
        else:
            without_id += numbers
    _name_tasks(pieces, settings)
    read = {number for _, numbers in blocks for number in numbers}.difference(without_id)
    notes = list(_unread(source, rows, header, read, layout))
    if merged := [
        number
        for number in sorted(read)
        if not body[number][layout.id] and any(body[number][at] for at in layout.word_columns)
    ]:
        notes.append(
            f"{source}: rows without an ID, taken as the person's above ({len(merged)}): "
            f"{_row_numbers(merged)}. If any is somebody else's, fill in its ID."
        )
    if any(piece.id != piece.person for piece in pieces):
        joined = some([header[at] for at in id_columns])
        notes.append(f"{source}: each list's ID is made of {joined}.")
    return Sheet(pieces, ids, notes)


def _blocks(layout: ListLayout, body: Rows) -> Blocks:
    """Adjacent rows with one heading. Merged cells leave it blank below a list's first row."""
    blocks: Blocks = []
    heading_cells = itemgetter(layout.id, *layout.tasks, *layout.repeats)
    ids = {row[layout.id] for row in body.values() if any(row[layout.id + 1 :])}
    spaced_ids = any(" " in id_ for id_ in ids)
    unlabelled = ("",) * len(layout.repeats)
    person, cue, labels = "", "", unlabelled
    for _, adjacent in groupby(body, key=lambda number: heading_cells(body[number])):
        numbers = list(adjacent)
        row = body[numbers[0]]
        remark = SUMMARY_ROW.fullmatch(row[layout.id]) or (" " in row[layout.id] and not spaced_ids)
        if remark and sum(bool(key(cell)) for cell in row) == 1:  # a subtitle or a footer
            continue
        if row[layout.id] and identifier(row[layout.id]) != identifier(person):
            person, cue, labels = plain_id(row[layout.id]), "", unlabelled
        cue = canonical(" ".join(row[at] for at in layout.tasks)) or cue
        own = tuple(row[at] for at in layout.repeats)
        merged = next((n for n, label in enumerate(own) if label), len(own))
        if list(map(identifier, own[merged:])) != list(map(identifier, labels[merged:])):
            labels = labels[:merged] + own[merged:]
        if not blocks or blocks[-1][0] != (person, cue, labels):
            blocks.append(((person, cue, labels), []))
        blocks[-1][1].extend(numbers)
    return blocks


def _lists(blocks: Blocks, body: Rows) -> list[list[list[str]]]:
    """The rows of each heading, adjacent or not."""
    lists: dict[Heading, list[list[str]]] = defaultdict(list)
    for heading, numbers in blocks:
        lists[heading] += map(body.__getitem__, numbers)
    return list(lists.values())


def _cells(
    header: list[str],
    layout: ListLayout,
    lines: list[list[str]],
    cue: str,
    timed: set[str],
    *,
    for_task: bool,
) -> Iterator[tuple[str, list[tuple[str, list[str]]]]]:
    """For each task that some rows hold, the position and the filled cells of each row."""
    for task, columns in layout.words.items():
        rows, blank = [], True
        for row in lines:
            if filled := [row[at] for at in columns if row[at]]:
                blank = False
                if task in timed:
                    filled = timed_cells(header, row, columns, layout.times)
                if cells := [cell for cell in filled if cell not in _NO_VALUE]:
                    rows.append(("" if layout.position is None else row[layout.position], cells))
        # Only rows that stand for one task can say that its list was empty.
        if rows or (blank and for_task and not task):
            yield task or task_name(cue), rows


def _id_columns(
    header: list[str], layout: ListLayout, named: Sequence[str], row_ids: Sequence[str]
) -> list[int]:
    """The columns that answer to a study's ID columns: by heading, or else in their order."""
    own = [layout.id, *layout.repeats]
    alike = [next((at for at in matching(header, name) if at in own), None) for name in row_ids]
    # List 1 or trial 1 need not be visit 1.
    counters = {at for name in _COUNTERS for at in matching(header, name)}
    counters -= {at for name in named for at in matching(header, name)}
    others = [at for at in own if at not in alike and at not in counters]
    if len(others) < alike.count(None):
        return []
    columns = [others.pop(0) if at is None else at for at in alike]
    return columns if layout.id in columns else []


def _row_id(person: str, labels: tuple[str, ...], layout: ListLayout, columns: list[int]) -> str:
    """The ID of the study's row that a list belongs to."""
    if not columns or not person:
        return person
    cells = dict(zip(layout.repeats, labels, strict=True)) | {layout.id: person}
    # The file's own IDs may name the event already, as `7_baseline` does.
    events = (identifier(cells[at]) for at in columns if at != layout.id)
    if all(f"_{event}_" in f"_{identifier(person)}_" for event in events) and "_" in person:
        return person
    return "_".join(plain_id(cells[at]) for at in columns)


def _days(source: str, header: list[str], body: Rows, layout: ListLayout) -> dict[str, str]:
    """Visits that are dates, written so that they sort."""
    days: dict[str, str] = {}
    for at in layout.repeats:
        first_rows = {row[at]: number for number, row in reversed(body.items()) if row[at]}
        if first_rows and all(map(_DATE.fullmatch, first_rows)):
            rows = pd.Index(first_rows.values(), name="row")
            column = pd.Series(list(first_rows), rows, name=header[at])
            column.attrs["source"] = source
            days |= zip(
                first_rows,
                dates(column).dt.strftime("%Y-%m-%d %H:%M").str.removesuffix(" 00:00"),
                strict=True,
            )
    return days


def _name_tasks(pieces: list[Piece], settings: FluencyFeatures) -> None:
    """Where the file does not name the task, the words or the settings must."""
    unnamed = [piece for piece in pieces if not piece.task]
    if not unnamed:
        return
    named = set(map(task_name, (*(settings.tasks or ()), *settings.schemes)))
    if not (task := _evident(unnamed)) and len(named) == 1 and len(unnamed) == len(pieces):
        for piece in unnamed:
            (piece.task,) = named
        return
    # Tasks that are only numbered, as in `trial 2`, need not all be one task.
    visits = defaultdict(list)
    for piece in unnamed:
        visits[piece.visit].append(piece)
    for own in visits.values():
        found = task if task and (len(visits) == 1 or _may_answer(own, task)) else _evident(own)
        if not found:
            raise InputError(
                f"{own[0].source}, row {own[0].row}: no task is named, and the words do not show "
                "one. Write its name in a column `task`, or in one that `task_column` "
                "(--task-column) names; or name the file's one task with `tasks` (--task)."
            )
        for piece in own:
            piece.task = found


def _evident(pieces: list[Piece]) -> str | None:
    if task := evident_task(_sure_words(pieces)):
        return task
    entries = split_entries([cell for piece in pieces for cell in dict.fromkeys(piece.cells)])
    return evident_task(entries) or evident_task(" ".join(entries).split())


def _may_answer(pieces: list[Piece], task: str) -> bool:
    lexicon = built_in(task) if task in BUILT_IN else Lexicon({})
    words = _sure_words(pieces[:20])
    return len(words) < 3 or 4 * sum(answers(word, task, lexicon) for word in words) >= len(words)


def _sure_words(pieces: list[Piece]) -> list[str]:
    """The words, without what may be a remark in place of a list, or padding at its end."""
    lists = [[e for e in split_entries(piece.cells) if not is_filler(e)] for piece in pieces]
    lists = [entries for entries in lists if len(entries) > 1]
    padding = {entries[-1] for entries in lists if entries[-1] == entries[-2]}
    return " ".join(e for entries in lists for e in entries if e not in padding).split()


def _unread(
    source: str, rows: Rows, header: list[str], read: set[int], layout: ListLayout
) -> Iterator[str]:
    """Count the columns, rows and cells that are in no list."""
    lines = [rows[number] for number in read]
    if columns := [
        header[at] or f"column {at + 1}"
        for at in sorted(set(range(len(header))) - layout.read)
        if any(row[at] for row in lines)
    ]:
        yield (
            f"{source}: columns not read ({len(columns)}): {some(columns, shown=20)}. If any holds "
            "words, name all that do with `word_columns` (--word-column)."
        )
    if skipped := [n for n, row in rows.items() if n not in read and row is not header]:
        yield (
            f"{source}: rows not read, as titles, comments or totals ({len(skipped)}): "
            f"{_row_numbers(skipped)}."
        )
    words = layout.word_columns
    if marks := [row[at] for row in lines for at in words if row[at] in _NO_VALUE]:
        yield f"{source}: cells marked as having no value ({len(marks)}): {some(sorted({*marks}))}."


def _row_numbers(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
