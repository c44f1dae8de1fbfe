"""Serving one study: on a schedule, and with a form for more permutations."""

import asyncio
import multiprocessing
import os
import signal
import threading
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

from prefect import Flow, flow, get_client
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterState,
    FlowRunFilterStateType,
)
from prefect.client.schemas.objects import StateType
from prefect.runner import Runner
from prefect.schedules import Cron, Schedule
from prefect.states import Crashed
from pydantic import Field
from tzlocal import get_localzone_name

from cogvox.digest import digest
from cogvox.errors import CogvoxError, InputError
from cogvox.flows.connection import HEARTBEAT_SECONDS, TAG, connected, watch_for_silence
from cogvox.flows.request import Request
from cogvox.flows.server import lasting_server
from cogvox.flows.stages import run_stages
from cogvox.storage.files import locate
from cogvox.storage.output import Output
from cogvox.study.analysis import MAX_UNITS
from cogvox.study.settings import Study
from cogvox.tasks.schedule import MorePermutations


def serve_study(request: Request, *, cron: str | None, port: int, homes: Path) -> None:
    """Serve until interrupted. A server of our own keeps its history in a folder in `homes`."""
    schedule = _schedule(cron) if cron else None
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"  # in each run's process
    out = Output(request.out).folder
    name = f"{out.name}-{digest(str(out))[:6]}"
    with lasting_server(homes / name, port) as server:
        study, _ = request.read_inputs()
        with connected(server):
            watch_for_silence()
            if server:
                _crash_abandoned_runs()
            runner = Runner(
                name=name,
                limit=1,  # runs take turns at the output folder in any case
                query_seconds=1 if server else None,
                pause_on_shutdown=False,
                heartbeat_seconds=HEARTBEAT_SECONDS,
            )
            whole, permutations = _flows(request, study)
            ids: Any = [
                runner.add_flow(whole, name=name, tags=[TAG], schedule=schedule),
                runner.add_flow(permutations, name=name, tags=[TAG]),
            ]
            signal.signal(signal.SIGINT, runner.handle_sigterm)  # cancels any run, then stops
            address = server.address if server else os.environ["PREFECT_API_URL"]
            for line in _welcome(address, server.login if server else None, ids, schedule):
                request.announce(line)
            asyncio.run(runner.start())


def _schedule(cron: str) -> Schedule:
    try:
        return Cron(cron, timezone=get_localzone_name())
    except ValueError:
        raise InputError(
            f"'{cron}' is not a cron expression. Give minute, hour, day, month and weekday, "
            "in quotes: --cron '0 2 * * *' is every night at 02:00."
        ) from None


def _flows(request: Request, study: Study) -> tuple[Flow[Any, None], Flow[Any, None]]:
    """The paths are not parameters, so the UI can run this study and no other."""
    targets: Any = Literal[study.analysis.targets]
    models: Any = Literal[study.analysis.models]

    @flow(name="cogvox study", persist_result=False)
    def whole() -> None:
        """Bring the results up to date with the study's files."""
        _run(request, None)

    @flow(name="cogvox permutations", flow_run_name="{number} for {target}", persist_result=False)
    def permutations(
        target: targets = study.analysis.targets[0],
        model: models = study.analysis.models[0],
        number: Annotated[int, Field(ge=1, le=MAX_UNITS)] = 1000,
        strata: str = "",
    ) -> None:
        """Add permutations to a null distribution, and update the p-values and the report.

        Args:
            target: The score or outcome to shuffle.
            model: The model to refit on each shuffle.
            number: How many permutations to add to those already done.
            strata: A column to shuffle within, such as the site. Empty keeps the study's setting.
        """
        _run(request, MorePermutations(target, model, number, strata.strip() or None))

    return whole, permutations


def _run(request: Request, more: MorePermutations | None) -> None:
    """Each run has a process of its own, which must not outlive a server that is killed."""
    if parent := multiprocessing.parent_process():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to handle

        def follow() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=follow, daemon=True).start()
    try:
        run_stages(request, more=more)
    except CogvoxError as error:
        request.announce(f"The run failed: {error}")
        raise
    request.announce(f"The report is {locate(request.out) / 'report.html'}")


def _crash_abandoned_runs() -> None:
    """Our server has just started, so nothing that it remembers as running still is."""
    active = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    abandoned = FlowRunFilter(state=FlowRunFilterState(type=FlowRunFilterStateType(any_=active)))
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=abandoned):
            state: Any = Crashed(message="cogvox serve was stopped. Finished work is kept.")
            client.set_flow_run_state(run.id, state, force=True)


def _welcome(
    address: str, login: str | None, ids: list[UUID], schedule: Schedule | None
) -> list[str]:
    site = address.rstrip("/").removesuffix("/api")
    study, permutations = (f"{site}/v2/deployments/deployment/{id_}" for id_ in ids)
    when = f"'{schedule.cron}' ({schedule.timezone})" if schedule else "none; add one with --cron"
    return [
        f"Prefect UI:        {site}",
        f"Password:          {login or 'that of your own Prefect server'}",
        f"The study:         {study}",
        f"More permutations: {permutations}/run",
        f"Schedule:          {when}",
        "Press Ctrl-C to stop.",
    ]
