"""What the commands that run a study print."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd

LINE_SECONDS = 30
WARM_UP = 0.04


class Terminal:
    """Progress bars on a terminal; in a log file, a plain line now and then."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_interactive,
        )
        self._bar: TaskID | None = None
        self._stage = ""
        self._opened = self._started = self._printed = self._head_start = 0.0

    def __enter__(self) -> "Terminal":
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def progress(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        if is_new := stage != self._stage or self._bar is None:
            if self._bar is not None:
                self._bars.remove_task(self._bar)
            self._bar = self._bars.add_task(stage, left="")
            self._stage, self._opened, self._started, self._head_start = stage, now, now, done
        assert self._bar is not None
        left = ""
        if done < WARM_UP * total and now - self._opened < LINE_SECONDS * 2:
            # The first jobs also import and compile, which says nothing about the rest.
            self._started, self._head_start = now, done
        elif self._head_start < done < total:
            # The mean pace of the whole stage: blocks finish too seldom for a recent pace.
            seconds = (now - self._started) * (total - done) / (done - self._head_start)
            left = f"{timedelta(seconds=round(seconds))} left"
        self._bars.update(self._bar, completed=done, total=total, left=left)
        if self._bars.disable and (is_new or now - self._printed > LINE_SECONDS):
            self._printed = now
            self.say(f"{stage}: {done / total:.0%}, {left}" if left else f"{stage}...")

    def table(self, rows: "pd.DataFrame") -> None:
        table = Table(*map(str, rows.columns), box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for row in rows.itertuples(index=False):
            table.add_row(*row)
        # As wide as it needs to be: a number that is cut short is worse than a long line.
        Console(markup=False, highlight=False, emoji=False, width=1000).print("", table, "")
