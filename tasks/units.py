"""Computing the missing units on the cluster. Workers store them; the driver only counts."""

from functools import partial

from distributed import Client

from cogvox.crossval.engine import cross_validate
from cogvox.crossval.patients import repeats_with_others
from cogvox.crossval.resampling import FREELY, series_name
from cogvox.progress import Progress, unwatched
from cogvox.storage.run.units import discard_damaged, unit_folder
from cogvox.tasks.blocks import Block
from cogvox.tasks.cluster.fan_out import fan_out
from cogvox.tasks.schedule import Schedule
from cogvox.tasks.workload import Workload

STAGE = "Fitting"


def compute_units(client: Client, schedule: Schedule, *, progress: Progress = unwatched) -> None:
    """Ad hoc permutations are noted once they are stored, so that a retry only completes them."""
    if schedule.missing:
        _compute_blocks(client, schedule, progress)
    schedule.ad_hoc.save()


def _compute_blocks(client: Client, schedule: Schedule, progress: Progress) -> None:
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
    shuffle = analyses[0].null(block.strata).shuffle if block.kind == "permutation" else FREELY
    if block.kind == "repeat" and analyses[0].predicts_others:
        computed = repeats_with_others(analyses, workload.feature_set, block.indices)
    else:
        computed = cross_validate(
            analyses[0].rows.resampler,
            workload.predictors(*analyses),
            [analysis.learner for analysis in analyses],
            block.kind,
            block.indices,
            shuffle,
        )
    for number, units in zip(block.analyses, computed, strict=True):
        workload.series(number, series_name(block.kind, shuffle)).write(units)
