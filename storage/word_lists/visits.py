"""Which column tells a person's visits apart, whatever its heading, and which visit came first."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from cogvox.errors import InputError
from cogvox.fluency.entries import key
from cogvox.fluency.tasks import evident_task
from cogvox.storage.input_log import some
from cogvox.storage.word_lists.layouts import ListLayout, words_in

Lines = list[list[str]]
"""The rows that seem to hold one person's list of one task."""
Parts = list[tuple[str, list[str]]]
"""The same rows, cut where a column changes: its label, and the words."""

_VISIT = re.compile(r"event|visit|viscode|session|time.?point|wave|(?<!up)(?<!i)date", re.I)
_WITHIN_LIST = re.compile(
    r"(?<![a-z])(bin|interval|quarter|sec(ond)?|cluster|onset|rt|rtstart)s?(?![a-z])", re.I
)
_SECONDS = re.compile(r"\d+ ?(-|–|to) ?(15|20|30|40|45|60|90|120) ?(s|sec)?|15|30|45|60")
_FLAGS = {"0", "1", "true", "false", "yes", "no", "y", "n"}
_EARLY = [
    re.compile(r"sc|screen.*|enrol.*"),
    re.compile(r"bl|base.*|pre.*|before|first|initial|entry"),
]
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "m": 365.25 / 12, "y": 365.25}
_UNIT = r"(?<![a-z])(?P<unit>h|d|w|m|y|(?:hour|hr|day|week|wk|month|mth|mo|year|yr)s?)(?![a-z])"
# The hyphen in `day -7` is a minus, but not that in `day-7`.
_AMOUNT = r"(?P<amount>(?:(?<![a-z\d])-)?\d+(?:\.\d+)?)"
_TIMES = [re.compile(f"{_UNIT}[ _-]*?{_AMOUNT}"), re.compile(f"{_AMOUNT}[ _-]*{_UNIT}")]
# People repeat a few words in a hundred within a list, and far more from one list to the next.
_REPEATED_SHARE = 0.15
_ENOUGH_WORDS = 50
_MOST_VISITS = 12


def find_visit_column(
    source: str, header: list[str], layout: ListLayout, lists: Iterable[Lines]
) -> int | None:
    """An unread column that cuts `lists` into separate lists. One that may do so is refused."""
    several = [rows for rows in lists if len(rows) > 1]
    unread = sorted(set(range(len(header))) - layout.read - set(layout.ignored))
    doubtful = []
    for at in sorted(unread, key=lambda at: _likelihood(header[at]), reverse=True):
        named = bool(_VISIT.search(header[at]))
        cut = _cut(several, at, layout, named=named)
        # A clock moves on within a list.
        if cut and named and not any(":" in label and label[0].isdigit() for label in _labels(cut)):
            return at
        if not cut or _lies_within_lists(header[at], cut):
            continue
        later, repeated = _repetitions(cut)
        repeats = repeated > 1 and repeated >= _REPEATED_SHARE * later
        if repeats and not _labels(cut) <= _FLAGS:  # a flag may mark just the repetitions
            return at
        too_few = later < _ENOUGH_WORDS and layout.position is None
        if repeats or too_few or _tasks_differ(cut, layout):
            doubtful.append((header[at], [label for label, _ in cut[0]]))
    if doubtful:
        heading, labels = doubtful[0]
        raise InputError(
            f"{source}: column '{heading}' changes within a person's list ({some(labels)}). If it "
            "tells lists apart, name it with `visit_columns` (--visit-column) or `task_column` "
            "(--task-column); if not, with `ignore_columns` (--ignore-column)."
        )
    return None


def refuse_lists_side_by_side(
    source: str, header: list[str], layout: ListLayout, rows: Lines
) -> None:
    """`animals_1` and `animals_2` may be a list's halves, or else the lists of two visits."""
    for columns in layout.words.values():
        timed = any(_SECONDS.search(header[at]) for at in columns)
        if timed or not 1 < len(columns) <= _MOST_VISITS:
            continue
        cut = [[(header[at], words_in([row], [at])) for at in columns] for row in rows]
        later, repeated = _repetitions([parts for parts in cut if len(parts[0][1]) > 1])
        if repeated > 2 and repeated >= 2 * _REPEATED_SHARE * later:
            raise InputError(
                f"{source}: {some([header[at] for at in columns])} repeat each other's words, as "
                "separate lists do. Give each list a row, with a column `visit`; or, if they are "
                "one list, name them with `word_columns` (--word-column)."
            )


def names_visits(heading: str) -> bool:
    return all(_likelihood(heading))


def _likelihood(heading: str) -> tuple[bool, bool]:
    """A visit's name says more than its date."""
    return bool(_VISIT.search(heading)), "date" not in heading.casefold()


def _cut(lists: Sequence[Lines], at: int, layout: ListLayout, *, named: bool) -> list[Parts]:
    """The lists in which a column changes; no list, if it changes from word to word."""
    cut = []
    for rows in lists:
        if len({row[at] for row in rows}) < 2:
            continue
        parts: dict[str, list[str]] = defaultdict(list)
        label = ""
        for row in rows:
            if not (words := " ".join(words_in([row], layout.word_columns)).split()):
                continue
            if row[at] not in ("", label):
                if row[at] in parts and not _positions_repeat(rows, layout):
                    return []
                label = row[at]
            elif not row[at] and row[layout.id] and not named:  # a note, and no merged cell
                return []
            parts[label] += words
        if len(parts) > 1:
            cut.append(list(parts.items()))
    sizes = [len(words) for parts in cut for _, words in parts]
    return cut if sum(sizes) >= 1.5 * len(sizes) else []


def _positions_repeat(rows: Lines, layout: ListLayout) -> bool:
    """Rows that are sorted by position may mix two lists."""
    at = layout.position
    return at is not None and len({row[at] for row in rows}) < len(rows)


def _lies_within_lists(heading: str, cut: list[Parts]) -> bool:
    """Whether a column holds times, clusters, or a mark on a few of the words."""
    labels = _labels(cut)
    if _WITHIN_LIST.search(heading) or all(map(_SECONDS.fullmatch, labels - {"0"})):
        return True
    sizes = [[len(words) for _, words in parts] for parts in cut]
    return labels <= _FLAGS and 2 * sum(map(min, sizes)) < sum(map(max, sizes))


def _labels(cut: list[Parts]) -> set[str]:
    return {label.casefold() for parts in cut for label, _ in parts}


def _repetitions(cut: list[Parts]) -> tuple[int, int]:
    """How many words follow the first part of their list, and how many are in an earlier part."""
    later = repeated = 0
    for (_, first), *others in cut:
        seen = set(map(key, first))
        for _, words in others:
            own = set(map(key, words))
            later += len(own)
            repeated += len(own & seen)
            seen |= own
    return later, repeated


def _tasks_differ(cut: list[Parts], layout: ListLayout) -> bool:
    """Whether the labels go with different tasks, in a file that names none."""
    if layout.tasks or "" not in layout.words:
        return False
    words: dict[str, list[str]] = defaultdict(list)
    for parts in cut:
        for label, own in parts:
            words[label] += own
    return len({evident_task(own) for own in words.values() if len(own) >= 10}) > 1


def in_time(visits: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """One person's visits, by the order of each column's labels in turn."""
    visits = list(visits)
    orders = [_in_order(column) for column in zip_longest(*visits, fillvalue="")]
    return sorted(visits, key=lambda visit: list(map(list.index, orders, visit)))


def _in_order(labels: Sequence[str]) -> list[str]:
    """Screening, then baseline, then the rest in the order given, unless their labels tell.

    Times with units change places with each other, as do labels that differ only in numbers.
    """
    kinds = {label: key(label) if _days(label) is None else None for label in labels}
    alike = defaultdict(list)
    for label in sorted(kinds, key=lambda label: (_days(label) or 0, _padded(label))):
        alike[kinds[label]].append(label)
    return sorted((alike[kind].pop(0) for kind in kinds.values()), key=_stage)


def _days(label: str) -> float | None:
    """The time in a label such as `month_6` or `1 year 6 months`."""
    times = max((list(pattern.finditer(label.casefold())) for pattern in _TIMES), key=len)
    return sum(float(t["amount"]) * _DAYS[t["unit"][0]] for t in times) if times else None


def _padded(label: str) -> str:
    """So that visit 10 follows visit 9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), label.casefold())


def _stage(label: str) -> int:
    label = label.casefold().removeprefix("ses-")
    return next((n for n, early in enumerate(_EARLY) if early.fullmatch(label)), len(_EARLY))
