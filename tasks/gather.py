"""From stored units to every file of a run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
import xarray as xr
from distributed import Client
from upath import UPath

from cogvox.crossval.engine import METHOD_VERSION
from cogvox.crossval.nulls import NullSize
from cogvox.imaging.regions import Parcellation, RankBy, is_sparse, peak_clusters, region_table
from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress, unwatched
from cogvox.results.finished import FinishedAnalysis
from cogvox.results.record import FeatureRecord
from cogvox.results.summary import Summary
from cogvox.results.tree import results_tree
from cogvox.storage.features import kind_of
from cogvox.storage.images.atlas import read_atlas
from cogvox.storage.prediction.model_settings import usual_origin
from cogvox.storage.run.manifest import write_manifest
from cogvox.storage.run.readable import write_maps, write_report
from cogvox.storage.run.results import NAME, write_results
from cogvox.storage.run.scratch import ScratchCopies
from cogvox.storage.study.shareable import shareable_cohort, shareable_study
from cogvox.study.labels import file_stem
from cogvox.tasks.blocks import gathering_jobs
from cogvox.tasks.cluster.fan_out import fan_out
from cogvox.tasks.final_model import summarise_and_save
from cogvox.tasks.illustrations import illustrations
from cogvox.tasks.quality import assess_images
from cogvox.tasks.schedule import Schedule
from cogvox.tasks.workload import Workload

STAGE = "Gathering"


def gather_results(
    client: Client,
    schedule: Schedule,
    run: UPath,
    *,
    quick: bool = False,
    home: UPath | None = None,
    progress: Progress = unwatched,
) -> None:
    """`home` is the study file's folder. Paths are recorded from there, and never in full."""
    settings = shareable_study(schedule.study, home)
    workload = schedule.workload
    numbers = range(len(workload.analyses))
    origins = {name: usual_origin(scans) for name, scans in schedule.cohort.scans.items()}
    spaces, atlases = _spaces(workload), {}
    if named := schedule.study.analysis.atlas:  # here, since workers may have no internet
        atlases = {name: read_atlas(named).within(space) for name, space in spaces.items()}
    save = partial(summarise_and_save, origins=origins, atlases=atlases, run=run, shared={})
    work = partial(_summarise_together, workload, schedule.nulls, save, atlases, run)
    summaries: dict[int, Summary] = {}
    progress(STAGE, 0, len(numbers) + 1)
    for together, found in fan_out(client, work, gathering_jobs(workload)):
        summaries |= zip(together, found, strict=True)
        progress(STAGE, len(summaries), len(numbers) + 1)

    def describe(name: str, ran: FeatureRecord) -> Iterable[str]:
        return kind_of(schedule.study.features[name]).describe(name, ran, spaces.get(name))

    ordered = [summaries[number] for number in numbers]
    results = results_tree(
        workload.analyses,
        ordered,
        spaces,
        describe,
        study=settings,
        cohort=shareable_cohort(schedule.study, schedule.cohort),
        departures=schedule.notes,
        quick=quick,
    )
    for name in spaces:
        results[f"quality/{name}"] = assess_images(client, workload.cube.sets[name])
    for name, child in illustrations(schedule).items():
        results[name] = child
    write_results(run / NAME, results)
    progress(STAGE, 1, 1)
    write_report(run, results, spaces, progress=progress)
    write_manifest(
        run,
        digest=schedule.digest,
        quick=quick,
        method_version=METHOD_VERSION,
        seed=schedule.study.analysis.seed,
        study=settings.model_dump(mode="json"),
        inputs={
            name: dict(zip(schedule.cohort.table.index, stored.source_digests, strict=True))
            for name, stored in workload.cube.sets.items()
        },
        cube=workload.cube.path.name,
        analyses=[analysis.name for analysis in workload.analyses],
        unit_folders=workload.folders,
    )


def _summarise_together(
    workload: Workload,
    nulls: list[dict[str | None, NullSize]],
    save: Callable[[Workload, FinishedAnalysis], Summary],
    atlases: Mapping[str, Parcellation],
    run: UPath,
    numbers: list[int],
) -> list[Summary]:
    with ScratchCopies() as copies:
        own = replace(workload, copies=copies)
        return [
            _with_maps(own, number, save(own, own.finished(number, nulls[number])), atlases, run)
            for number in numbers
        ]


def _with_maps(
    workload: Workload,
    number: int,
    summary: Summary,
    atlases: Mapping[str, Parcellation],
    run: UPath,
) -> Summary:
    """Writes its maps, and adds their table of regions."""
    analysis = workload.analyses[number]
    spaces, regions = _spaces(workload), []
    for (name, response), importance in summary.importances.items():
        if space := spaces.get(name):
            parts = [analysis.name] if len(analysis.sets) == 1 else [analysis.name, name]
            write_maps(run, file_stem(*parts, response=response), space, importance)
            if "pattern" in importance:
                table = _regions(space, importance, atlases.get(name)).assign(feature_set=name)
                regions.append(table.assign(response=response) if response else table)
    if regions:
        summary.tables["regions"] = pd.concat(regions)
    return summary


def _spaces(workload: Workload) -> dict[str, VoxelSpace]:
    return {name: space for name, stored in workload.cube.sets.items() if (space := stored.space())}


def _regions(space: VoxelSpace, importance: xr.Dataset, atlas: Parcellation | None) -> pd.DataFrame:
    rank_by: RankBy = "magnitude" if is_sparse(importance["selection"]) else "pattern"
    if atlas:
        table = region_table(space, importance, atlas, rank_by=rank_by)
    else:
        table = peak_clusters(space, importance, rank_by=rank_by)
    return table.assign(ranked_by=rank_by)
