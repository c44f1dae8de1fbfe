"""The row of headings in a file of word lists, and the headings that need no setting."""

import re
from collections.abc import Sequence
from itertools import islice

from cogvox.errors import InputError
from cogvox.fluency.entries import key
from cogvox.fluency.tasks import HEADINGS, task_name
from cogvox.storage.tables.reading import HEADER_WITHIN, Rows
from cogvox.study.fluency import FluencyFeatures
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
EVENTS = ["redcapeventname", "eventname", "event"]
POSITIONS = [
    "position", "pos", "order", "serialposition", "itemnum", "itemnumber", "wordnum", "wordnumber",
    "wordorder", "responsenumber", "rank",
]  # fmt: skip

NUMBERED = re.compile(
    r"(word|item|response|resp|answer|entry|col|column|unnamed|[a-z])?\d+|\d*[05](s|secs?|seconds)"
)
# A table that was copied from Markdown may still have its fences.
_COMMENT = re.compile(r"#(?!\d)|```|~~~")


def split_header(
    source: str, rows: Rows, ids: Sequence[str], named: Sequence[str] = ()
) -> tuple[list[str], Rows]:
    """The headings, which are blank if there are none, and the rows below, all of one width."""
    width = max(map(len, rows.values()), default=0)
    for row in rows.values():
        row.extend([""] * (width - len(row)))
    top = dict(islice(rows.items(), HEADER_WITHIN))
    ranks = {
        number: _header_rank(row, ids) + 5 * any(matching(row, name) for name in named)
        for number, row in top.items()
    }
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
    if _COMMENT.match(row[0]):
        return 0
    if re.search(r"\d", first):  # an ID, unless it is one of several numbered headings
        series = any(key(name) == key(first) and name[-1:].isdigit() for name in names)
        return 2 if series and key(first) and set(names) & set(ids) else 0
    numbered = sum(bool(NUMBERED.fullmatch(name)) and not name.isdigit() for name in names)
    known = sum(name in (*ITEMS, *TASKS) or task_name(name) in HEADINGS for name in names)
    return 2 if set(names) & set(ids) else int(numbered > 1 or known > 0)


def matching(header: Sequence[str], name: str) -> list[int]:
    """The columns of a name, whatever its case and punctuation. `*` stands for any text."""
    if "*" not in name:
        return [at for at, own in enumerate(header) if own and column_key(own) == column_key(name)]
    pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.IGNORECASE)
    return [at for at, own in enumerate(header) if own and pattern.fullmatch(own)]


def numbers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def named_columns(settings: FluencyFeatures) -> dict[str, tuple[str, ...]]:
    """The headings that each setting names."""
    return {
        "id": (settings.id,) if settings.id else (),
        "word_columns": settings.word_columns,
        "task_column": (settings.task_column,) if settings.task_column else (),
        "visit_columns": settings.visit_columns,
        "position_column": (settings.position_column,) if settings.position_column else (),
        "time_column": (settings.time_column,) if settings.time_column else (),
        "ignore_columns": settings.ignore_columns,
    }
