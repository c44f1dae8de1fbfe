"""Running a cogvox command as a user would, and watching its time and memory."""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

COGVOX = str(Path(sys.executable).with_name("cogvox"))


class Moment(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of all its processes."""


@dataclass
class Watched:
    lines: list[tuple[Moment, str]] = field(default_factory=list)
    """What it printed, and when."""
    megabytes: Counter[str] = field(default_factory=Counter)
    """The most that the driver, and any one worker, ever held. Linux only."""
    cpu_by_process: dict[int, float] = field(default_factory=dict)
    seconds: float = 0

    @property
    def cpu_seconds(self) -> float:
        return sum(self.cpu_by_process.copy().values())

    def first(self, start: str) -> Moment:
        return next(moment for moment, line in self.lines if line.startswith(start))

    def between(self, start: str, end: str) -> Moment:
        return Moment(*(b - a for a, b in zip(self.first(start), self.first(end), strict=True)))

    @property
    def estimate(self) -> str:
        return (
            next(line for _, line in self.lines if "to compute" in line)
            .split(": ")[1]
            .split(" on")[0]
        )


def watch(*arguments: object, **environment: object) -> Watched:
    start, watched = time.perf_counter(), Watched()
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    command = [COGVOX, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as run:
        threading.Thread(target=_note_use, args=(run, watched), daemon=True).start()
        for line in run.stdout:
            watched.lines.append((Moment(time.perf_counter() - start, watched.cpu_seconds), line))
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    watched.seconds = time.perf_counter() - start
    return watched


def _note_use(run: subprocess.Popen, watched: Watched) -> None:
    while run.returncode is None:
        with suppress(psutil.Error, OSError, IndexError):
            driver = psutil.Process(run.pid)
            for process in (driver, *driver.children(recursive=True)):
                watched.cpu_by_process[process.pid] = sum(process.cpu_times()[:2])
                is_worker = "--multiprocessing-fork" in process.cmdline()
                role = "driver" if process is driver else "worker" if is_worker else "other"
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) // 1024
                watched.megabytes[role] = max(watched.megabytes[role], peak)
        time.sleep(0.2)
