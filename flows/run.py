"""Running a study once, from Python or the command line."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from cogvox.errors import CogvoxError
from cogvox.flows.request import KEPT_RUNS, Announce, Request, unheard
from cogvox.flows.server import private_server
from cogvox.progress import Progress, unwatched
from cogvox.tasks.compiling import start_compiling_for

if TYPE_CHECKING:
    from xarray import DataTree

    from cogvox.storage.files import Location


def run_study(
    study: "Location | Mapping[str, Any]",
    out: "Location",
    *,
    workers: int | None = None,
    cluster: str | None = None,
    quick: bool = False,
    estimators: Mapping[str, Any] | None = None,
    keep: int = KEPT_RUNS,
    progress: Progress = unwatched,
    announce: Announce = unheard,
) -> "DataTree":
    """Run a study, write its report, tables, maps and models, and return its results.

    Only what is missing from `out` is computed, so the same call resumes or extends a run.

    Parameters
    ----------
    study : path or URL or dict
        A study file, or its sections as a dict. The paths in a dict start at the working folder.
    out : path or URL
        The folder for the results.
    workers : int, optional
        Processes on this machine; by default one per core.
    cluster : str, optional
        Instead of `workers`: a Dask scheduler's address, or a file that describes a job queue.
    quick : bool
        At most 5 repeats, 99 permutations and 50 bootstraps, which count towards the full run.
    estimators : dict, optional
        Your own scikit-learn estimators by name, to run beside the study's models.
    keep : int
        How many runs `out` keeps.
    progress : callable
        Called with a stage's name, the work done and the total.
    announce : callable
        Called with each line for the user, such as the time estimate.

    Returns
    -------
    xarray.DataTree
        As from `open_results`.

    Examples
    --------
    >>> study = {
    ...     "participants": {"table": "people.csv", "id": "ID"},
    ...     "features": {"regions": {"table": "regions.csv"}},
    ...     "analysis": {"targets": ["MMSE"]},
    ... }
    >>> results = cogvox.run_study(study, "quick", quick=True)  # doctest: +SKIP
    """
    request = Request(study, out, workers, cluster, quick, keep, estimators, progress, announce)
    server = private_server()
    inputs = request.read_inputs()
    if not cluster:
        start_compiling_for(inputs[0])

    # Imported only now, while the server starts, so that bad input is reported sooner.
    from prefect import flow, tags
    from prefect.exceptions import Abort, FailedRun, Pause
    from prefect.states import State

    from cogvox.flows.connection import TAG, connected, watch_for_silence
    from cogvox.flows.control import STOPPED, failed, obeying_the_ui
    from cogvox.flows.stages import run_stages
    from cogvox.storage import open_results

    errors: list[CogvoxError] = []

    @flow(name="cogvox study", persist_result=False)
    def study_flow() -> State | None:
        try:
            with nullcontext() if server else obeying_the_ui():
                run_stages(request, inputs=inputs, artifacts=server is None)
        except CogvoxError as error:
            errors.append(error)
            return failed(error)
        return None

    with connected(server), tags(TAG):
        if server is None:
            watch_for_silence()
        try:
            study_flow()
        except (Abort, Pause):
            raise CogvoxError(STOPPED) from None
        except FailedRun:
            raise errors[0] from None
    return open_results(out)
