"""The times in a file of word lists: onsets, intervals between words, or 15-second bins."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from math import isnan, nan
from statistics import median

from cogvox.errors import InputError
from cogvox.fluency.entries import normalise
from cogvox.fluency.fillers import Place
from cogvox.fluency.tasks import HEADINGS, task_name
from cogvox.fluency.timing import BIN, TimedCell
from cogvox.storage.input_log import some
from cogvox.storage.word_lists.headings import matching, numbers_in
from cogvox.storage.word_lists.layouts import ListLayout
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.labels import column_key

_UNIT = "(ms|msec|milliseconds|s|secs?|seconds)?"
_ONSETS = re.compile(f"(rtstart|(word)?onset(time)?|start(time)?|time(stamp)?|elapsed|sec){_UNIT}")
_INTERVALS = re.compile(f"(i?rt|(response|reaction)time|latency){_UNIT}")
_BINS = re.compile(f"((time)?bin|interval|quarter|quartile|epoch|seconds){_UNIT}")
_CLOCK = re.compile(r"(?:0?0:)?(\d\d?):(\d\d(?:\.\d+)?)")
_BIN_COLUMNS = "the headings"
_LONGEST_TASK = 600

Cells = list[TimedCell]


def time_columns(
    header: list[str], layout: ListLayout, lists: Iterable[list[list[str]]], name: str | None
) -> dict[int, int]:
    """For each column of words, the column of its times: of that `name`, or with a usual heading.

    A column that is the same for a whole list is no time, unless it is named.
    """
    unread = sorted(set(range(len(header))) - layout.read - set(layout.ignored))
    if name and (named := matching(header, name)):
        if len(named) > 1:
            return _paired(header, layout, named)
        return dict.fromkeys(layout.word_columns, named[0])
    for pattern in (_ONSETS, _INTERVALS, _BINS):
        for at in unread:
            if pattern.fullmatch(column_key(header[at])) and any(
                len({row[at] for row in rows} - {""}) > 1 for rows in lists
            ):
                return dict.fromkeys(layout.word_columns, at)
        numbered = [at for at in unread if pattern.fullmatch(_kind_of_time(header[at]))]
        # Two such columns may as well hold how long two lists took.
        if len(paired := _paired(header, layout, numbered)) > 2:
            return paired
    return {}


def _paired(header: list[str], layout: ListLayout, times: list[int]) -> dict[int, int]:
    """`time2` belongs to the nearest column of words with its number, such as `word2`."""
    by_number = defaultdict(list)
    for at in sorted(layout.word_columns):
        by_number[numbers_in(header[at])].append(at)
    paired = {}
    for at in times:
        if (numbers := numbers_in(header[at])) and numbers in by_number:
            paired[min(by_number[numbers], key=lambda words: abs(words - at))] = at
    return paired


def _kind_of_time(heading: str) -> str:
    """`onset_2`, `word2_onset` and `animal_onset_2` are all `onset`."""
    return "".join(word for word in normalise(heading).split() if _may_name_time(word))


def _may_name_time(word: str) -> bool:
    return word == "s" or not (word == "word" or len(word) == 1 or task_name(word) in HEADINGS)


def timed_cells(
    header: list[str], row: list[str], columns: list[int], times: Mapping[int, int]
) -> list[str]:
    """A row's filled cells, with the times in their columns of `times`, or else in the headings."""
    first = next((times[at] for at in columns if at in times), None)
    heading = _BIN_COLUMNS if first is None else header[first]
    cells: list[str] = []
    for at in columns:
        if row[at]:
            cells.append(cell := TimedCell(row[at]))
            cell.heading = heading
            if first is None:
                cell.stamp = header[at]
            elif at in times:
                cell.stamp = row[times[at]]
    return cells


def are_bins(headings: Sequence[str]) -> bool:
    """Whether columns of words are headed like `animals_0_15`, or `15s`, `30s`, `45s`, `60s`."""
    starts = [_bin_start(heading) for heading in headings]
    return len(set(starts)) > 1 and not any(map(isnan, starts))


def set_times(lists: Iterable[tuple[Place, Sequence[str]]], settings: FluencyFeatures) -> list[str]:
    """Turn the stamps of timed cells into seconds, and return notes on how."""
    by_heading: dict[str, dict[Place, Cells]] = defaultdict(dict)
    for place, cells in lists:
        if timed := [cell for cell in cells if isinstance(cell, TimedCell)]:
            by_heading[timed[0].heading][place] = timed
    return [note for heading, own in by_heading.items() for note in _read(heading, own, settings)]


def _read(heading: str, lists: dict[Place, Cells], settings: FluencyFeatures) -> Iterator[str]:
    name = _kind_of_time(heading)
    stamps = {cell.stamp for cells in lists.values() for cell in cells} - {""}
    kind = settings.times
    ranges = bool(stamps) and all(re.search(r"\d\D*(-|–|to)\D*\d", stamp) for stamp in stamps)
    labels = name != "seconds" or stamps <= {"15", "30", "45", "60"}
    if heading == _BIN_COLUMNS or (not kind and (ranges or (_BINS.fullmatch(name) and labels))):
        kind = "bins"
    if kind == "bins":
        starts = _bin_starts(stamps)
        seconds = {place: _binned(cells, starts) for place, cells in lists.items()}
        how = "15-second bins"
    else:
        seconds = {place: [_number(c.stamp) for c in cells] for place, cells in lists.items()}
        if not kind:  # `rt` is the time since the word before in SNAFU, but not everywhere
            steps = [
                b - a for own in seconds.values() for a, b in pairwise(own) if not isnan(b - a)
            ]
            rising = len(steps) >= 8 and sum(step >= 0 for step in steps) >= 0.95 * len(steps)
            kind = "intervals" if _INTERVALS.fullmatch(name) and not rising else "onsets"
        if kind == "intervals":
            seconds = {place: list(accumulate(own)) for place, own in seconds.items()}
        ends = [max((s for s in own if not isnan(s)), default=0) for own in seconds.values()]
        in_ms = name.endswith(("ms", "msec", "milliseconds"))
        in_ms = in_ms or median([end for end in ends if end] or [0]) > _LONGEST_TASK
        seconds = {p: [s / 1000 if in_ms else s for s in own] for p, own in seconds.items()}
        how = f"{kind} in {'milliseconds' if in_ms else 'seconds'}"
    faulty = []
    for (person, task), own in seconds.items():
        known = [second for second in own if not isnan(second)]
        usable = bool(known) and known == sorted(known) and known[-1] <= _LONGEST_TASK
        if usable:
            for cell, second in zip(lists[person, task], own, strict=True):
                cell.second, cell.exact = second, kind != "bins"
        if not usable or len(known) < len(own):
            faulty.append(f"{person} {task}")
    if settings.time_column and not any(c.second >= 0 for own in lists.values() for c in own):
        raise InputError(
            f"Column '{heading}' does not hold {how} from the start of each list, but "
            f"{some(sorted(stamps))}. Say what it holds with `times` (--times)."
        )
    yield f"Times are read from {heading}, as {how}. If they are not, set `times` (--times)."
    if faulty:
        yield (
            f"Lists whose times have gaps, run backwards or pass ten minutes, so that the scores "
            f"that need them are left empty ({len(faulty)}): {some(faulty)}."
        )


def _number(stamp: str) -> float:
    """NaN for a blank, for text and for a negative code."""
    if stamp.isdecimal():
        return float(stamp)
    if clock := _CLOCK.fullmatch(stamp):
        return 60 * int(clock[1]) + float(clock[2])
    number = re.fullmatch(rf"(\d*[.,]?\d+(?:[eE][-+]?\d+)?) ?{_UNIT}", stamp)
    return float(number[1].replace(",", ".")) if number else nan


def _bin_start(label: str) -> float:
    """Of a bin named by its limits (`0-15`, `16-30`) or by its end (`30 s`)."""
    *before, end = numbers_in(label) or [1]
    fits = end > 0 and end % BIN == 0 and (not before or end - before[-1] in (BIN, BIN - 1))
    return end - BIN if fits else nan


def _bin_starts(labels: set[str]) -> dict[str, float]:
    numbers = {label: numbers_in(label) for label in labels}
    if all(len(own) == 1 for own in numbers.values()):
        values = {label: own[0] for label, own in numbers.items()}
        if set(values.values()) <= {1, 2, 3, 4}:
            return {label: BIN * (value - 1) for label, value in values.items()}
        if 0 in values.values() and not any(value % BIN for value in values.values()):
            return dict(values)
    return {label: _bin_start(label) for label in labels}


def _binned(cells: Cells, starts: dict[str, float]) -> list[float]:
    """A blank continues the bin above, as under a merged cell."""
    seconds: list[float] = []
    for cell in cells:
        seconds.append(starts.get(cell.stamp, nan) if cell.stamp or not seconds else seconds[-1])
    return seconds
