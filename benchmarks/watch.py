"""Running a cogvox command as a user would, and watching its time and memory."""

import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

COGVOX = str(Path(sys.executable).with_name("cogvox"))


@dataclass(frozen=True)
class Watched:
    seconds: float
    lines: list[tuple[float, str]]
    """What it printed, and when."""
    megabytes: Counter[str]
    """The most that the driver, and any one child of each kind, ever held. Linux only."""

    def first(self, start: str) -> float:
        return next(moment for moment, line in self.lines if line.startswith(start))


def watch(*arguments: object) -> Watched:
    start, peaks = time.perf_counter(), Counter[str]()
    with subprocess.Popen([COGVOX, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as run:
        threading.Thread(target=_note_peaks, args=(run, peaks), daemon=True).start()
        lines = [(time.perf_counter() - start, line) for line in run.stdout]
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    return Watched(time.perf_counter() - start, lines, peaks)


def _note_peaks(run: subprocess.Popen, peaks: Counter[str]) -> None:
    while run.returncode is None:
        with suppress(psutil.Error, OSError, IndexError):
            driver = psutil.Process(run.pid)
            for process in (driver, *driver.children()):
                role = "driver" if process is driver else process.cmdline()[-1].rpartition("_")[2]
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks[role] = max(peaks[role], int(status.split("VmHWM:")[1].split()[0]) // 1024)
        time.sleep(0.2)
