"""How long a run will take: from a few folds timed on its workers, and then from its blocks."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import ceil
from timeit import repeat

import numpy as np
from distributed import Client

from cogvox.crossval.cost import gathering_seconds
from cogvox.crossval.models import decomposition_seconds
from cogvox.progress import Progress, unwatched
from cogvox.report.wording import counted
from cogvox.tasks.blocks import Block, block_units, gathering_jobs
from cogvox.tasks.cluster.fan_out import fan_out
from cogvox.tasks.compiling import wait_for_compiling
from cogvox.tasks.schedule import Schedule
from cogvox.tasks.workload import Workload

PREPARING, FITTING = "Preparing the models", "Fitting"
_WORTH_TIMING, _TIMED_FOR, _TOO_LONG_TO_TIME = 3, 0.25, 20
"""In seconds: for all blocks of a sort; for a timing; and for its first fold."""
_STORING = 1.1
"""What a timing leaves out: writing the units, and the scheduler's share of the cores."""
_STARTING, _REPORT, _FIGURES = 7, 2.5, 0.3
"""Seconds before the first fit, and after the last: in all, and for each analysis of features."""


class Forecast:
    """Blocks of one sort all take the same multiple, their *pace*, of what their cost says."""

    def __init__(self, schedule: Schedule, pace: float = 1) -> None:
        self.schedule, self.pace = schedule, pace
        self.left: defaultdict[Hashable, float] = defaultdict(float)
        for block in schedule.missing:
            self.left[self.sort(block)] += block.seconds
        self._timings: dict[Hashable, np.ndarray] = {}
        """The seconds that were measured, and those that had been expected."""

    def sort(self, block: Block) -> Hashable:
        analyses = [self.schedule.workload.analyses[number] for number in block.analyses]
        first, models = analyses[0], tuple(analysis.model for analysis in analyses)
        return block.kind, models, first.sets, first.correction, type(first.outcome)

    def timed(self, block: Block, seconds: float) -> None:
        """A timing counts for as much as three blocks."""
        self._timings[self.sort(block)] = 3 * np.array([seconds, block.seconds])

    def finished(self, block: Block, seconds: float) -> None:
        sort = self.sort(block)
        earlier = self._timings.get(sort, block.seconds * np.array([self.pace, 1]))
        self._timings[sort] = earlier + np.array([seconds, block.seconds])
        self.left[sort] -= block.seconds

    def _pace(self, sort: Hashable) -> float:
        measured, expected = self._timings.get(sort, (self.pace, 1))
        return float(measured / expected)

    @property
    def fitting_left(self) -> float:
        """In seconds of one worker."""
        return sum(self._pace(sort) * left for sort, left in self.left.items() if left > 1e-6)

    def seconds(self, workers: int) -> float:
        """Of fitting, gathering and the report."""
        workload, blocks = self.schedule.workload, self.schedule.missing
        longest = max((self._pace(self.sort(own)) * own.seconds for own in blocks), default=0)
        once = max((block.cost.once for block in blocks), default=0)
        analyses = workload.analyses
        each = [gathering_seconds(own, features=workload.width(own)) for own in analyses]
        jobs = [sum(each[number] for number in job) for job in gathering_jobs(workload)]
        report = _REPORT + _FIGURES * sum(bool(own.sets) for own in analyses)
        rest = once + max(sum(jobs) / workers, *jobs) + report
        return max(self.fitting_left / workers, longest) + self.pace * rest

    def describe(self, workers: int, *, preparing: float | None = None) -> str:
        """`preparing` is the time to read the features, for a run that has yet to start."""
        if not (blocks := self.schedule.missing):
            gathering = f" The report will take {_roughly(self.seconds(workers))}."
            return f"All units are stored already.{gathering if preparing is None else ''}"
        units = sum(len(block.indices) * len(block.analyses) for block in blocks)
        fits = sum(block.fits for block in blocks)
        before = 0 if preparing is None else self.pace * _STARTING + preparing
        wait = _roughly(before + self.seconds(workers))
        staff = counted(workers, "worker")
        return f"{units:,} units to compute ({fits:,} fits): {wait} on {staff}, with the report."


def timed_forecast(
    client: Client, schedule: Schedule, *, progress: Progress = unwatched
) -> Forecast:
    """It also has one worker compile what the others will only load."""
    if not schedule.missing:
        return Forecast(schedule)
    progress(PREPARING, 0, 1)
    wait_for_compiling()
    [(_, pace)] = fan_out(client, _load_and_pace, [schedule.workload])
    forecast, samples = Forecast(schedule, pace), {}
    for block in reversed(schedule.missing):
        first_fold = block.cost.once + block.cost.of(1) / block.cost.folds
        sort = forecast.sort(block)
        if forecast.left[sort] > _WORTH_TIMING:
            samples[sort] = block if first_fold < _TOO_LONG_TO_TIME else None
    for block, seconds in fan_out(
        client, partial(_time_block, schedule.workload), filter(None, samples.values())
    ):
        forecast.timed(block, _STORING * seconds)
    progress(PREPARING, 1, 1)
    return forecast


def fitting_progress(forecast: Forecast, progress: Progress) -> Callable[[Block, float], None]:
    """Open the stage. Each block that the result is told of corrects the forecast, and is shown."""
    done = 0.0

    def show(block: Block, seconds: float) -> None:
        nonlocal done
        forecast.finished(block, seconds)
        done += seconds
        progress(FITTING, done, done + forecast.fitting_left)

    if forecast.schedule.missing:
        progress(FITTING, 0, forecast.fitting_left)
    return show


def _load_and_pace(workload: Workload) -> float:
    """The time of a decomposition here, over that which the costs assume."""
    for load in {analysis.learner.model.load for analysis in workload.analyses}:
        if load:
            load()
    values = np.random.default_rng(0).normal(size=(300, 300))
    times = repeat(partial(np.linalg.eigh, values @ values.T), number=1, repeat=9)
    return float(np.mean(times[1:])) / decomposition_seconds(len(values))


def _time_block(workload: Workload, block: Block) -> float:
    """What it would take, from the first folds of as many of its units as share them."""
    indices, cost = block.indices, block.cost
    # One fold, of another unit, pays for all that a worker does only once.
    block_units(
        workload, replace(block, indices=range(indices.stop, indices.stop + 1)), lambda: True
    )
    moments = [time.perf_counter()]

    def is_enough() -> bool:
        moments.append(time.perf_counter())
        return len(moments) > 2 and moments[-1] - moments[0] > _TIMED_FOR

    block_units(workload, replace(block, indices=indices[: cost.sharing]), is_enough)
    ending = time.perf_counter() - moments[-1]
    first, *others = (end - start for start, end in pairwise(moments))
    group = first + (cost.folds - 1) * float(np.mean(others or first))
    return ceil(len(indices) / cost.sharing) * group + ending


def _roughly(seconds: float) -> str:
    if seconds < 100:
        return f"about {max(5, 5 * round(seconds / 5))} s"
    if seconds < 5400:
        return f"about {round(seconds / 30) / 2 if seconds < 300 else round(seconds / 60):g} min"
    return f"about {seconds / 3600:.1f} hours"
