"""What running costs beside the fitting. These are wall times, so they need a quiet machine."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measure import Row
from benchmarks.watch import COGVOX
from cogvox.flows import run_study
from cogvox.storage.synthetic import write_synthetic_study
from cogvox.tasks.blocks import LONGEST_SECONDS
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.cluster.fan_out import fan_out
from cogvox.tasks.units import STAGE


def rows(*, permutations: int = 299, jobs: int = 50_000) -> Iterator[Row]:
    yield Row(
        "cogvox --help",
        "import prefect",
        _wall_seconds(sys.executable, "-c", "import cogvox.flows; from prefect import flow"),
        _wall_seconds(COGVOX, "--help"),
        target=3,
        remark="wall time; Prefect imported far enough to define a flow",
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_synthetic_study(
            folder / "study", people=200, permutations=permutations, bootstraps=10, conversion=False
        )
        # In this order, a machine that slows or speeds up favours neither side.
        runs = np.array([_run(study, folder / f"{n}", w) for n, w in enumerate((1, 2, 2, 1))])
        (one, whole_one), (two, whole_two) = runs[[0, 3]].mean(axis=0), runs[1:3].mean(axis=0)
        remark = "wall time, the mean of two runs each"
        yield Row("fitting, two workers", "one worker", one, two, target=1.8, remark=remark)
        yield Row("a whole run, two workers", "one worker", whole_one, whole_two, remark=remark)
        yield Row(
            "fixed overhead: a run with nothing to do",
            "the budget",
            10,
            _wall_seconds(COGVOX, "run", str(study), "--out", str(folder / "2")),
            target=1,
            remark="wall time: imports, inputs, Prefect and Dask",
        )
    yield _cost_per_job(jobs)


def _wall_seconds(*command: str) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _run(study: object, out: Path, workers: int) -> tuple[float, float]:
    """Seconds spent fitting, and in all."""
    moments = []

    def note(stage: str, done: float, total: float) -> None:
        if stage == STAGE:
            moments.append(time.perf_counter())

    start = time.perf_counter()
    run_study(str(study), out, workers=workers, progress=note)
    return moments[-1] - moments[0], time.perf_counter() - start


def _cost_per_job(jobs: int) -> Row:
    """The local scheduler shares the driver's process, so one clock covers both."""
    driver = psutil.Process()
    with dask_client(workers=1) as client:
        start, memory = time.process_time(), []
        for done, _ in enumerate(fan_out(client, abs, range(jobs)), 1):
            if done in (jobs // 2, jobs):
                memory.append(driver.memory_info().rss / 2**20)
        each = (time.process_time() - start) / jobs
    return Row(
        f"scheduler and driver, per job, over {jobs:,} jobs of one cheap unit",
        "a block of units",
        LONGEST_SECONDS,
        each,
        remark="CPU time; the ratio estimates how many workers they can keep busy. "
        f"Memory grew by {memory[1] - memory[0]:.0f} MB over the second half",
    )
