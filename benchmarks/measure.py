"""What all benchmarks share: one way to time, and one kind of result."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    peer_seconds: float
    our_seconds: float
    target: float | None = None
    """The ratio aimed for."""
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.our_seconds


def shown(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def cpu_seconds(work: Callable[[], object], *, runs: int = 3) -> float:
    """The median CPU time of a call. Warm it up first if it compiles."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return sorted(times)[runs // 2]
