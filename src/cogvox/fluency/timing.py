"""Scores of time, from the words' onsets or from their 15-second bins."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isnan, nan

from cogvox.fluency.entries import key
from cogvox.fluency.labels import Item
from cogvox.fluency.lexical import mean

BIN = 15
MINUTE = 60
BIN_SCORES = {start: f"words_{start}_{start + BIN}" for start in range(0, MINUTE, BIN)}
ONSET_SCORES = ("first_latency", "interval_mean", "interval_within", "interval_switch")
TIME_SCORES = (*BIN_SCORES.values(), *ONSET_SCORES)


class TimedCell(str):
    """A cell of words, with what its file says of their time."""

    heading = stamp = ""
    """The column of the time, and its text there."""
    second = nan
    """From the start of the task: the onset, or else the start of the bin."""
    exact = False


def with_times(items: Sequence[Item], cells: Sequence[str]) -> list[Item]:
    """Give each entry the time of its cell. Only a cell's first entry has an exact onset."""
    # However cells are cut into entries, both hold the same letters in the same order.
    starts = [0, *accumulate(len(key(cell)) for cell in cells)]
    timed, at, offset, position = [], 0, 0, 0
    for item in items:
        first = item.position != position
        if first:
            at, offset, position = offset, offset + len(key(item.typed)), item.position
        number = min(bisect_right(starts, at), len(cells)) - 1
        if isinstance(cell := cells[number], TimedCell):
            exact = cell.exact and first and at == starts[number]
            item = item._replace(second=cell.second, exact=exact)
        timed.append(item)
    return timed


def time_scores(items: Sequence[Item], switches: Sequence[bool] | None) -> dict[str, float]:
    """Correct words in each bin, and seconds before and between responses, errors included.

    `switches` says for each item after the first whether it starts a cluster, if that is known.
    """
    correct = [item.second for item in items if item.label == "correct"]
    scores: dict[str, float] = {}
    if not any(map(isnan, correct)):
        for start, name in BIN_SCORES.items():
            scores[name] = sum(start <= second < start + BIN for second in correct)
        scores[BIN_SCORES[MINUTE - BIN]] += correct.count(MINUTE)  # the last bin includes its end
    onsets = [item.second if item.exact else nan for item in items]
    gaps = [later - earlier for earlier, later in pairwise(onsets)]
    scores["first_latency"] = onsets[0] if onsets else nan
    scores["interval_mean"] = mean([gap for gap in gaps if not isnan(gap)])
    if switches is not None:
        known = [pair for pair in zip(gaps, switches, strict=True) if not isnan(pair[0])]
        scores["interval_within"] = mean([gap for gap, switch in known if not switch])
        scores["interval_switch"] = mean([gap for gap, switch in known if switch])
    return scores
