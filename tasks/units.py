"""Computing the missing units on the cluster. Workers store them; the driver only counts."""

from functools import partial

from distributed import Client

from cogvox.progress import Progress, unwatched
from cogvox.storage.units import discard_damaged, unit_folder
from cogvox.tasks.blocks import Block
from cogvox.tasks.fan_out import fan_out
from cogvox.tasks.fingerprints import series_name
from cogvox.tasks.schedule import Schedule
from cogvox.tasks.workload import Workload
from cogvox.validation.engine import cross_validate

STAGE = "Fitting"


def compute_units(client: Client, schedule: Schedule, *, progress: Progress = unwatched) -> None:
    if not schedule.missing:
        return
    done, total = 0.0, sum(block.seconds for block in schedule.missing)
    progress(STAGE, 0, total)
    for block, _ in fan_out(client, partial(compute_block, schedule.workload), schedule.missing):
        progress(STAGE, done := done + block.seconds, total)
    progress(STAGE, total, total)


def discard_damaged_units(client: Client, schedule: Schedule) -> None:
    """Where one file is damaged, others often are."""
    folders = (unit_folder(schedule.workload.store, name) for name in set(schedule.unit_folders))
    for _ in fan_out(client, discard_damaged, folders):
        pass


def compute_block(workload: Workload, block: Block) -> None:
    analyses = [workload.analyses[number] for number in block.analyses]
    people = analyses[0].population
    strata = people.numbered(block.strata)
    computed = cross_validate(
        people.sample,
        workload.predictors(analyses[0]),
        [analysis.learner for analysis in analyses],
        block.kind,
        block.indices,
        strata,
    )
    for number, units in zip(block.analyses, computed, strict=True):
        workload.series(number, series_name(block.kind, strata)).write(units)
