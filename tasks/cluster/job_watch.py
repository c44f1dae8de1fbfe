"""Replacing the jobs of a queue that have ended, which dask-jobqueue does not notice.

A job shows that it lives through its workers, and before they join through a heartbeat file.
Until it starts, only the queue knows of it.
"""

import getpass
import shlex
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Scheduler, SchedulerPlugin

from cogvox.tasks.cluster.fan_out import GAVE_UP, RESUME

MAX_CRASHES = 3
"""A block may crash this many workers, as in Dask."""
MAX_FRUITLESS = 10
"""Jobs are replaced this many times in a row without a block being finished."""
SQUEUE_SECONDS = 60


def job_of(worker: str) -> str:
    """Dask names the workers of the job `job3` `job3-0`, `job3-1` and so on."""
    return worker.partition("-")[0]


def heartbeat_command(file: Path, *, silence: float) -> str:
    """A line of shell that makes the file grow for as long as its job script runs."""
    beat = f"kill -0 $$ && echo >> {shlex.quote(str(file))}"
    return f"(while {beat}; do sleep {max(1, int(silence / 5))}; done > /dev/null 2>&1 &)"


class BlockRecord(SchedulerPlugin):
    """Keeps Dask from blaming a block for a lost worker, until the block has crashed several.

    A worker that crashed comes back under its name. One whose job ended does not.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.finished: Counter[str] = Counter()
        """The number of blocks that each job has finished."""
        self._crashes: Counter[object] = Counter()
        self._names: dict[str, str] = {}
        self._interrupted: dict[str, set[object]] = {}
        self._allow_failures()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        name = self._names[worker] = str(scheduler.workers[worker].name)
        self._crashes.update(self._interrupted.pop(name, ()))
        self._allow_failures()

    def log_event(self, topic: str, msg: Any) -> None:
        if topic in self._names and isinstance(msg, dict) and msg.get("action") == "remove-worker":
            self._interrupted[self._names[topic]] = msg["processing-tasks"]

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if (start, finish) == ("processing", "memory"):
            self.finished[job_of(self._names[kwargs["worker"]])] += 1
            if self._crashes.pop(key, 0):
                self._allow_failures()

    def _allow_failures(self) -> None:
        suspect = any(crashes >= MAX_CRASHES for crashes in self._crashes.values())
        self._scheduler.allowed_failures = MAX_CRASHES if suspect else sys.maxsize


@dataclass
class JobSigns:
    """What has been seen of one job. Times are this machine's, and None means never."""

    beats: int = 0
    alive_at: float | None = None
    staffed_at: float | None = None
    """When its first worker joined, or when it last had them all."""
    queued: bool | None = None
    """Whether the queue lists it. One that was never listed may be in another cluster's queue."""

    def observe(self, now: float, *, beats: int, workers: int, expected: int) -> None:
        if workers or beats > self.beats:
            self.alive_at, self.beats = now, beats
        if workers == expected or (workers and self.staffed_at is None):
            self.staffed_at = now

    def has_ended(self, now: float, *, silence: float) -> bool:
        if self.alive_at is None:
            return self.queued is False
        # A worker that crashed is given longer, to be started again within its job.
        short_handed = self.staffed_at is not None and now - self.staffed_at > 4 * silence
        return short_handed or now - self.alive_at > silence


class JobWatch:
    """Cancels the jobs that have ended. The adaptive cluster then submits others."""

    def __init__(self, cluster: Any, heartbeats: Path, *, workers_per_job: int, silence: float):
        self._cluster = cluster
        self._heartbeats = heartbeats
        self._workers_per_job = workers_per_job
        self._silence = silence
        self._blocks = BlockRecord(cluster.scheduler)
        self._signs: dict[str, JobSigns] = {}
        self._asked_at = self._replaced_at = 0.0
        self._fruitless = self._finished = 0
        cluster.scheduler.add_plugin(self._blocks)

    @contextmanager
    def running(self) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(min(1, self._silence / 5)):
                # The cluster raises this for a job that was refused, which the next look finds.
                with suppress(OSError, RuntimeError, ValueError):
                    self._look()

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join(5)

    def _look(self) -> None:
        ids, workers, finished = self._cluster.sync(self._snapshot)
        if finished.total() > self._finished:
            self._fruitless, self._finished = 0, finished.total()
        now = time.monotonic()
        is_new = bool(ids.keys() - self._signs.keys())
        self._signs = {job: self._signs.get(job, JobSigns()) for job in ids}
        for job, signs in self._signs.items():
            signs.observe(
                now, beats=self._beats(job), workers=workers[job], expected=self._workers_per_job
            )
        if is_new or now - self._asked_at > SQUEUE_SECONDS:
            self._asked_at = now
            self._ask_queue(ids)

        ended = [
            j for j, signs in self._signs.items() if signs.has_ended(now, silence=self._silence)
        ]
        waited = now - self._replaced_at
        if ended and waited > self._fruitless * self._silence / 3:
            if not any(finished[job] for job in ended):
                self._fruitless += 1
            if self._fruitless >= MAX_FRUITLESS and not workers:
                self._cluster.sync(self._give_up, ids[ended[-1]])
            self._cancel(ended)
        elif (refused := [job for job in ids if not ids[job]]) and waited > 4 * self._silence:
            self._cancel(refused)  # the queue was full or away

    def _cancel(self, jobs: list[str]) -> None:
        self._replaced_at = time.monotonic()
        self._cluster.sync(self._cluster.scale_down, jobs)

    async def _snapshot(self) -> tuple[dict[str, str | None], Counter[str], Counter[str]]:
        """Each job's ID in the queue, its number of workers and its number of finished blocks."""
        ids = {name: job.job_id for name, job in self._cluster.workers.items()}
        return ids, Counter(map(job_of, self._cluster.observed)), self._blocks.finished.copy()

    async def _give_up(self, job_id: str) -> None:
        self._cluster.scheduler.set_metadata(
            [GAVE_UP],
            f"{MAX_FRUITLESS} times in a row, a job ended before it had finished any work. The log "
            f"of job {job_id} says why: its workers may be unable to start, or need a longer "
            f"walltime or more memory. {RESUME}",
        )

    def _beats(self, job: str) -> int:
        try:
            return len((self._heartbeats / job).read_bytes())  # NFS caches a size, until it is read
        except OSError:
            return 0

    def _ask_queue(self, ids: dict[str, str | None]) -> None:
        waiting = {job: signs for job, signs in self._signs.items() if signs.alive_at is None}
        if not waiting or self._cluster.job_cls.config_name != "slurm":
            return
        try:
            user = getpass.getuser()
            command = ["squeue", "--all", "--noheader", "--format=%i", f"--user={user}"]
            answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
        except (OSError, KeyError, subprocess.SubprocessError):
            return
        for job, signs in waiting.items():
            if ids[job] in answer.stdout.split():
                signs.queued = True
            elif signs.queued:
                signs.queued = False
