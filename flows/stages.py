"""The stages of a run, in order. Each is a Prefect task; the many jobs within are Dask's."""

from dataclasses import replace
from functools import partial
from typing import Any

from distributed import Client
from prefect import get_run_logger

from cogvox.errors import InputError
from cogvox.flows.artifacts import progress_artifacts, result_artifacts
from cogvox.flows.control import stage
from cogvox.flows.request import Request
from cogvox.storage.run.cube import Cube
from cogvox.storage.run.output import Output
from cogvox.storage.run.units import DamagedUnits, prune_units
from cogvox.storage.study.identity import EFFORT, refuse_another_study, study_identity
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.tasks.ad_hoc import MorePermutations, check_permutations
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.forecast import fitting_progress, timed_forecast
from cogvox.tasks.gather import gather_results
from cogvox.tasks.ingest import build_cube, prune_maps
from cogvox.tasks.quality import inspect_maps
from cogvox.tasks.schedule import Schedule, schedule_study
from cogvox.tasks.segment import segment_cohort
from cogvox.tasks.units import compute_units, discard_damaged_units


def run_stages(
    request: Request,
    *,
    inputs: tuple[Study, Cohort] | None = None,
    more: MorePermutations | None = None,
    artifacts: bool = True,
) -> None:
    """Bring the output folder up to date. `inputs` spares reading them again. Call it in a flow."""
    request = _shown_in_prefect(request, artifacts=artifacts)
    announce, progress = request.announce, request.progress
    output = Output(request.out, announce)
    store, file = output.store, request.file
    study, cohort = _checked_inputs(request, inputs, output, more)
    with (
        output.explained(),
        output.turn(lambda who: announce(f"Waiting for another run here, {who}.")) as turn,
        output.prepared(),
    ):
        if turn.waited:  # the run before this one may have seen newer files
            study, cohort = _checked_inputs(request, None, output, more)
        earlier = output.manifest()
        refuse_another_study(file, study, cohort, output.folder, earlier)
        identity = study_identity(file, study, cohort, output.folder, earlier)
        reasons = " (excluded.csv says why)" if len(cohort.left_out) else ""
        for line in (f"{cohort.headcount}{reasons}.", *cohort.notes):
            announce(line)

        if request.cluster:
            announce(f"Waiting for a worker from {request.cluster}.")
        with dask_client(workers=request.workers, cluster=request.cluster, store=store) as client:
            if study.needs_segmentation:
                said = cohort.notes
                cohort = stage("segment", segment_cohort)(
                    client, study, cohort, store, progress=progress
                )
                for line in cohort.notes[len(said) :]:
                    announce(line)
            cube = stage("build cube", build_cube)(client, study, cohort, store, progress=progress)
            stays = request.quick and _full_run_stays(request, cohort, cube, output)
            if not stays:
                plan = partial(
                    stage("schedule", schedule_study),
                    study,
                    cohort,
                    cube,
                    store,
                    request.estimators,
                )
                schedule = plan(more, output.folder)
                for line in schedule.notes:
                    announce(line)
                try:
                    _compute_and_publish(client, schedule, output, request, identity)
                except DamagedUnits:
                    announce("Some stored work was damaged, and is being computed again.")
                    stage("check units", discard_damaged_units)(client, schedule)
                    # Without `more`, which was noted when its permutations were stored.
                    schedule = plan(None, output.folder)
                    _compute_and_publish(client, schedule, output, request, identity)

        if not stays:
            stage("prune", _prune)(output, request.keep, study, cohort)
        if artifacts:
            stage("show results", result_artifacts)(output.folder)


def _shown_in_prefect(request: Request, *, artifacts: bool) -> Request:
    """Its lines also go to the run's log, and with `artifacts` its progress to the UI."""

    def announce(line: str) -> None:
        get_run_logger().info(line)
        request.announce(line)

    progress = progress_artifacts(request.progress) if artifacts else request.progress
    return replace(request, announce=announce, progress=progress)


def _checked_inputs(
    request: Request,
    inputs: tuple[Study, Cohort] | None,
    output: Output,
    more: MorePermutations | None,
) -> tuple[Study, Cohort]:
    study, cohort = inputs or stage("read inputs", request.read_inputs)()
    check_permutations(study, cohort, output.folder, request.estimators, more)
    return study, cohort


def _full_run_stays(request: Request, cohort: Cohort, cube: Cube, output: Output) -> bool:
    """Whether a quick run finds the study's full results. It refuses to replace fuller ones."""
    earlier = output.manifest()
    if not earlier or earlier.entries["quick"]:
        return False
    study = request.read_full_study()
    full = schedule_study(study, cohort, cube, output.store, request.estimators, out=output.folder)
    if full.digest == earlier.entries["digest"] and (
        output.show(digest=full.digest) or output.is_whole()
    ):
        request.announce(
            "The full results of this study are here already, so --quick has nothing to do."
        )
        return True
    had, quick = earlier.entries["study"]["analysis"], study.analysis.quick()
    if any(had[count] > getattr(quick, count) for count in EFFORT):
        raise InputError(
            f"{output.folder} holds the results of a full run, which are no longer up to date. A "
            "--quick run never replaces them: leave out --quick, or choose another --out."
        )
    return False


def _compute_and_publish(
    client: Client, schedule: Schedule, output: Output, request: Request, identity: dict[str, Any]
) -> None:
    if output.show(digest=schedule.digest, quick=request.quick, identity=identity):
        request.announce("Nothing has changed since the last run.")
        return
    progress, home = request.progress, request.file.parent
    stage("inspect maps", inspect_maps)(client, schedule.cube)
    forecast = stage("time some fits", timed_forecast)(client, schedule, progress=progress)
    request.announce(forecast.describe(max(1, sum(client.nthreads().values()))))

    output.reserve({"unit_folders": schedule.unit_folders})
    on_block = fitting_progress(forecast, progress)
    stage("compute units", compute_units)(client, schedule, on_block=on_block)
    with output.new_run(schedule.cube.path, identity=identity) as run:
        stage("gather results", gather_results)(
            client, schedule, run, quick=request.quick, home=home, progress=progress
        )


def _prune(output: Output, keep: int, study: Study, cohort: Cohort) -> None:
    needs = output.prune(keep)
    prune_units(output.store, {folder for run in needs for folder in run["unit_folders"]})
    prune_maps(study, cohort, output.store)
