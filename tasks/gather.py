"""From stored units to every file of a run."""

import json
from collections.abc import Iterator
from functools import partial

import pandas as pd
import xarray as xr
from distributed import Client
from upath import UPath

from cogvox import __version__
from cogvox.imaging.regions import RankBy, peak_clusters, region_table
from cogvox.imaging.space import VoxelSpace
from cogvox.inference.comparisons import comparison_table
from cogvox.inference.results import joined, joined_importances
from cogvox.prediction.schema import PURPOSE
from cogvox.progress import Progress, unwatched
from cogvox.report.record import Record
from cogvox.report.tables import as_child
from cogvox.storage.atlas import read_atlas
from cogvox.storage.exports import write_maps, write_report, write_tables
from cogvox.storage.manifest import write_manifest
from cogvox.storage.model_settings import usual_origin
from cogvox.storage.results import NAME, write_results
from cogvox.storage.shareable import shareable_study, without_folders
from cogvox.study.settings import Study
from cogvox.tasks.fan_out import fan_out
from cogvox.tasks.illustrations import illustrations
from cogvox.tasks.quality import assess_images
from cogvox.tasks.schedule import Schedule
from cogvox.tasks.summaries import Summary, summarise
from cogvox.tasks.workload import NullSize, Workload
from cogvox.validation.analyses import Analysis
from cogvox.validation.engine import METHOD_VERSION
from cogvox.validation.population import shown_labels

STAGE = "Gathering"
_SPARSE_MODELS = ("elastic_net", "rvr")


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
    work = partial(_summarise_and_export, workload, schedule.nulls, origins, run)
    summaries: dict[int, Summary] = {}
    progress(STAGE, 0, len(numbers) + 1)
    for number, summary in fan_out(client, work, numbers):
        summaries[number] = summary
        progress(STAGE, len(summaries), len(numbers) + 1)

    spaces = _spaces(workload)
    results = _results(schedule, settings, [summaries[number] for number in numbers], spaces)
    results.attrs["quick"] = quick
    for name in spaces:
        results[f"quality/{name}"] = assess_images(client, workload.cube.sets[name])
    for name, child in illustrations(schedule).items():
        results[name] = child
    write_results(run / NAME, results)
    write_tables(run, results)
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


def _summarise_and_export(
    workload: Workload,
    nulls: list[dict[str | None, NullSize]],
    origins: dict[str, str],
    run: UPath,
    number: int,
) -> Summary:
    analysis = workload.analyses[number]
    summary = summarise(workload, nulls, number, origins=origins, run=run)
    regions = []
    for name, space in _spaces(workload).items():
        if (importance := summary.importances.get(name)) is not None:
            stem = analysis.name if len(analysis.sets) == 1 else f"{analysis.name}__{name}"
            write_maps(run, stem, space, importance)
            if "pattern" in importance:
                regions.append(_regions(analysis, space, importance).assign(feature_set=name))
    if regions:
        summary.tables["regions"] = pd.concat(regions)
    return summary


def _spaces(workload: Workload) -> dict[str, VoxelSpace]:
    return {name: space for name, stored in workload.cube.sets.items() if (space := stored.space())}


def _regions(analysis: Analysis, space: VoxelSpace, importance: xr.Dataset) -> pd.DataFrame:
    rank_by: RankBy = "magnitude" if analysis.learner.model in _SPARSE_MODELS else "pattern"
    if atlas := analysis.population.study.analysis.atlas:
        table = region_table(space, importance, read_atlas(atlas), rank_by=rank_by)
    else:
        table = peak_clusters(space, importance, rank_by=rank_by)
    return table.assign(ranked_by=rank_by)


def _results(
    schedule: Schedule, settings: Study, summaries: list[Summary], spaces: dict[str, VoxelSpace]
) -> xr.DataTree:
    study, cohort, analyses = schedule.study, schedule.cohort, schedule.workload.analyses
    assessed = [summary.assessed for summary in summaries]
    root = joined(analyses, assessed).merge(
        joined_importances([summary.importances for summary in summaries], spaces)
    )
    notes = [*cohort.notes, *(note for summary in summaries for note in summary.notes)]
    shareable = without_folders(study)
    record = Record(
        analyses={a.name: summary.record for a, summary in zip(analyses, summaries, strict=True)},
        features={name: own for s in reversed(summaries) for name, own in s.features.items()},
        departures=schedule.notes,
    )
    root.attrs = {
        "cogvox": __version__,
        "purpose": PURPOSE,
        "study": settings.model_dump_json(),
        "record": record.model_dump_json(),
        "classes": json.dumps(cohort.classes),
        "strata": study.analysis.permute_within or "none",
        "notes": [shareable(note) for note in dict.fromkeys(notes) if note],
    }
    tables = {
        "comparisons": comparison_table(analyses, assessed),
        "excluded": cohort.excluded.assign(reason=cohort.excluded["reason"].map(shareable)),
        "far_cells": cohort.far_cells,
        "participants": _participants(schedule),
        **dict(_stacked_tables(analyses, summaries)),
    }
    children = {name: as_child(table) for name, table in tables.items()}
    for analysis, summary in zip(analyses, summaries, strict=True):
        if summary.conversion is not None:
            # A child may not reuse the root's dimensions with other labels.
            renamed = summary.conversion.rename(metric="measure", group="outcome")
            children[f"conversion/{analysis.name}"] = renamed
    return xr.DataTree.from_dict({"/": root, **children})


def _participants(schedule: Schedule) -> pd.DataFrame:
    """Columns are named for their roles, since users' names may be anything."""
    cohort = schedule.cohort
    roles = schedule.study.participants.roles
    columns = {
        role: cohort.table[column]
        if role in ("age", "education") and column not in cohort.classes
        else shown_labels(cohort, column)
        for role, column in roles.items()
    }
    return pd.DataFrame(columns, index=cohort.table.index).reset_index()


def _stacked_tables(
    analyses: list[Analysis], summaries: list[Summary]
) -> Iterator[tuple[str, pd.DataFrame]]:
    for name in dict.fromkeys(name for summary in summaries for name in summary.tables):
        parts = [
            summary.tables[name].assign(**analysis.labels)[
                [*analysis.labels, *summary.tables[name].columns]
            ]
            for analysis, summary in zip(analyses, summaries, strict=True)
            if name in summary.tables
        ]
        yield name, pd.concat(parts, ignore_index=True)
