"""Computing the missing units on the cluster. Workers store them; the driver only counts."""

import time
from collections.abc import Callable
from functools import partial

from distributed import Client

from cogvox.storage.run.units import discard_damaged, unit_folder
from cogvox.tasks.blocks import Block, block_units
from cogvox.tasks.cluster.fan_out import fan_out
from cogvox.tasks.schedule import Schedule
from cogvox.tasks.workload import Workload


def compute_units(
    client: Client, schedule: Schedule, *, on_block: Callable[[Block, float], None] | None = None
) -> None:
    """`on_block` is told of each finished block, and the seconds that it took.

    Ad hoc permutations are noted once they are stored, so that a retry only completes them.
    """
    if schedule.missing:
        work = partial(compute_block, schedule.workload)
        for block, seconds in fan_out(client, work, schedule.missing):
            if on_block:
                on_block(block, seconds)
    schedule.ad_hoc.save()


def discard_damaged_units(client: Client, schedule: Schedule) -> None:
    """Where one file is damaged, others often are."""
    folders = (unit_folder(schedule.workload.store, name) for name in set(schedule.unit_folders))
    for _ in fan_out(client, discard_damaged, folders):
        pass


def compute_block(workload: Workload, block: Block) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    name, computed = block_units(workload, block)
    for number, units in zip(block.analyses, computed, strict=True):
        workload.series(number, name).write(units)
    return time.perf_counter() - start
