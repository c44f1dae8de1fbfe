"""The two deployments of a served study, and the runner that starts a process for each run."""

import multiprocessing
import os
import re
import signal
import threading
from typing import Annotated, Any, Literal
from uuid import UUID

from prefect import Flow, flow, get_client
from prefect.client.schemas.filters import (
    FlowFilter,
    FlowFilterName,
    FlowRunFilter,
    FlowRunFilterState,
    FlowRunFilterStateType,
)
from prefect.client.schemas.objects import StateType
from prefect.runner import Runner
from prefect.schedules import Schedule
from prefect.states import Cancelled, Crashed, State
from prefect.types.entrypoint import EntrypointType
from pydantic import Field

from cogvox.flows.connection import HEARTBEAT_SECONDS, TAG, watch_for_silence
from cogvox.flows.deployments import run_deployed
from cogvox.flows.request import Request
from cogvox.flows.schedules import apply_cron, kept_schedules
from cogvox.storage.files import locate
from cogvox.study.analysis import MAX_UNITS
from cogvox.study.settings import Study
from cogvox.tasks.ad_hoc import MorePermutations


def study_runner(
    request: Request, study: Study, key: str, cron: Schedule | None, *, is_own_server: bool
) -> tuple[Runner, list[UUID]]:
    """Also returns the IDs of the deployments. `key` tells this output folder from any other."""
    watch_for_silence()
    if is_own_server:
        _end_abandoned_runs()
    runner = Runner(
        name=_allowed(key),
        limit=1,  # runs take turns at the output folder in any case
        query_seconds=1 if is_own_server else None,
        pause_on_shutdown=False,
        heartbeat_seconds=HEARTBEAT_SECONDS,
    )
    title = study.title or f"Predicting {', '.join(study.analysis.targets)}"
    ids = [_deploy(runner, served, title, key) for served in _flows(request, study)]
    apply_cron(ids[0], cron)
    signal.signal(signal.SIGINT, runner.handle_sigterm)  # cancels any run, then stops
    return runner, ids


def _deploy(runner: Runner, served: Flow[Any, Any], title: str, key: str) -> Any:
    """Prefect cannot rename a deployment, so one that exists keeps its name, and its history."""
    with get_client(sync_client=True) as client:
        others = client.read_deployments(
            flow_filter=FlowFilter(name=FlowFilterName(any_=[served.name]))
        )
    kept: dict[str, Any]
    # 0.2.0 had the key as the name.
    if old := next((other for other in others if key in (other.version, other.name)), None):
        name, kept = old.name, {"paused": old.paused, "schedules": kept_schedules(old.schedules)}
    else:
        name, kept = _allowed(title), {}
        if any(other.name == name for other in others):
            name += f" ({_allowed(key)})"
    tags = list(dict.fromkeys([TAG, *(old.tags if old else ())]))
    # Prefect makes a file's path relative, which on Windows fails between drives.
    by_module = EntrypointType.MODULE_PATH
    return runner.add_flow(
        served, name=name, tags=tags, version=key, entrypoint_type=by_module, **kept
    )


def _allowed(name: str) -> str:
    """Without the characters that Prefect refuses in a name."""
    spelt = name.replace("&", " and ").replace("%", " percent ")
    return " ".join(re.sub(r"[/<>]", "-", spelt).split()).strip("'\" ") or "Study"


def _flows(request: Request, study: Study) -> list[Flow[Any, State | None]]:
    """The paths are not parameters, so the UI can run this study and no other."""
    targets: Any = Literal[study.analysis.targets]
    models: Any = Literal[study.analysis.models]

    def whole() -> State | None:
        return _run(request, None)

    def permutations(
        target: targets = study.analysis.targets[0],
        model: models = study.analysis.models[0],
        number: Annotated[int, Field(ge=1, le=MAX_UNITS)] = 1000,
        strata: str = "",
    ) -> State | None:
        """The form.

        Args:
            target: The score or outcome to shuffle.
            model: The model to refit on each shuffle.
            number: How many permutations to add to those already done.
            strata: A column to shuffle within, such as the site. Empty keeps the study's setting.
        """
        return _run(request, MorePermutations(target, model, number, strata.strip() or None))

    out = locate(request.out)
    updates = f"Bring the results in `{out}` up to date with the study's files."
    adds = f"Add permutations to a null distribution, and update the results in `{out}`."
    return [
        flow(name="cogvox study", description=updates, persist_result=False)(whole),
        flow(name="cogvox permutations", description=adds, persist_result=False)(permutations),
    ]


def _run(request: Request, more: MorePermutations | None) -> State | None:
    """Each run has a process of its own, which must not outlive a server that is killed."""
    if parent := multiprocessing.parent_process():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to handle

        def follow() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=follow, daemon=True).start()
    return run_deployed(request, more)


def _end_abandoned_runs() -> None:
    """Our server has just started, so nothing that it remembers as running still is."""
    active = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    abandoned = FlowRunFilter(state=FlowRunFilterState(type=FlowRunFilterStateType(any_=active)))
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=abandoned):
            ending: Any = Cancelled if run.state_type == StateType.CANCELLING else Crashed
            state = ending(message="cogvox serve was stopped. Finished work is kept.")
            client.set_flow_run_state(run.id, state, force=True)
