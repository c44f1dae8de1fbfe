"""Which columns of a file of word lists hold the IDs, the tasks and the words."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from cogvox.errors import InputError
from cogvox.fluency.entries import key
from cogvox.fluency.tasks import CATEGORIES, task_name
from cogvox.storage.tables import (
    HEADER_WITHIN,
    Rows,
)
from cogvox.study.labels import column_key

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
NOT_GIVEN = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "."}
_COMMENT = re.compile(r"#(?!\d)")


@dataclass(frozen=True)
class ListLayout:
    """Which columns hold what."""

    id: int
    words: dict[str, list[int]]
    """By the task that their heading names, which may be none."""
    tasks: Sequence[int] = ()
    repeats: Sequence[int] = ()
    position: int | None = None


def split_header(source: str, rows: Rows, ids: Sequence[str]) -> tuple[list[str], Rows]:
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


def find_layout(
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
    items = [at for at in columns(ITEMS) if at not in tasks and has_words(body, at)][:1]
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
    if len(words) > 1 and not any(has_words(body, at) for at in words.get("", ())):
        words.pop("", None)
    if not words:
        raise InputError(
            f"{source}: no column of words among ({', '.join(filter(None, header[:12]))}). "
            "Head them `item`, or `word1`, `word2`, ..., or with a task such as `animals`."
        )
    repeats = [at for at in columns(REPEATS) if at not in (*tasks, *items)]
    position = columns(POSITIONS) or [at for at in columns(["item"]) if at not in items]
    return ListLayout(id_, dict(words), tasks, repeats, position[0] if position else None)


def has_words(body: Rows, at: int) -> bool:
    return any(key(row[at]) and row[at] not in NOT_GIVEN for row in body.values())


def _heads_task(task: str, body: Rows, at: int, categories: Collection[str]) -> bool:
    """`F1` heads words that start with F, but `V1` is only the first of R's columns."""
    if task not in categories and len(task) != 1:
        return False
    cells = [row[at] for row in body.values() if row[at] and row[at] not in NOT_GIVEN]
    fitting = [cell for cell in cells if key(cell) and (len(task) > 1 or key(cell)[0] == task)]
    return 2 * len(fitting) > len(cells) or (not cells and len(task) > 1)
