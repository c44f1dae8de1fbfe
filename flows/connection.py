"""Pointing Prefect at a server for a while, quietly, and without changing any profile."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import httpx
from prefect import get_client, settings
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture

from cogvox.errors import CogvoxError
from cogvox.flows.control import STOPPED_EVENT
from cogvox.flows.server import OwnServer
from cogvox.tasks.cluster.logs import silenced

TAG = "cogvox"
HEARTBEAT_SECONDS = 30
_ENDS = ("Completed", "Failed", "Cancelled", "Crashed", "Suspended")


@contextmanager
def connected(server: OwnServer | None) -> Iterator[None]:
    """Use `server`, or else the one at PREFECT_API_URL."""
    address = f"{server.address}/api" if server else os.environ["PREFECT_API_URL"]
    updates: dict[Any, Any] = {
        settings.PREFECT_API_URL: address,
        settings.PREFECT_FLOWS_HEARTBEAT_FREQUENCY: HEARTBEAT_SECONDS,
        settings.PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: False,
    }
    if server:
        server.wait()
        _bypass_proxies()
        updates |= {
            settings.PREFECT_API_AUTH_STRING: server.login,
            settings.PREFECT_LOGGING_TO_API_ENABLED: server.keeps_history,
            # Prefect stores a failed run's exception, even when it is told to store no results.
            settings.PREFECT_LOCAL_STORAGE_PATH: server.child.scratch / "storage",
        }
    elif login := os.environ.get("PREFECT_API_AUTH_STRING"):
        updates[settings.PREFECT_API_AUTH_STRING] = login
    for sender in ("EventsWorker", "APILogWorker"):  # their loggers warn of any backlog at exit
        logging.getLogger(sender).setLevel(logging.ERROR)
    # The logs of runs still reach the server.
    with silenced("prefect"), settings.temporary_settings(updates):
        if not server:
            _check(address)
        try:
            yield
        finally:
            for handler in logging.getLogger("prefect.flow_runs").handlers:
                handler.flush()


def watch_for_silence() -> None:
    """Have the server mark a run of ours as crashed once its heartbeat stops, as after kill -9."""
    automation = AutomationCore(
        name="cogvox: mark silent runs as crashed",
        trigger=EventTrigger(
            match={"prefect.resource.id": "prefect.flow-run.*"},
            match_related={"prefect.resource.id": f"prefect.tag.{TAG}"},
            after={"prefect.flow-run.heartbeat"},
            expect={
                STOPPED_EVENT,
                *(f"prefect.flow-run.{event}" for event in ("heartbeat", *_ENDS)),
            },
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=timedelta(seconds=4 * HEARTBEAT_SECONDS),
        ),
        actions=[
            ChangeFlowRunState(
                name=None, state=StateType.CRASHED, message="Its process is gone.", force=False
            )
        ],
    )
    # Some accounts may start runs but not make automations.
    with get_client(sync_client=True) as client, suppress(httpx.HTTPStatusError):
        if not (made := client.read_automations_by_name(automation.name)):
            client.create_automation(automation)
        elif STOPPED_EVENT not in getattr(made[0].trigger, "expect", [STOPPED_EVENT]):  # of 0.2.0
            automation.enabled = made[0].enabled
            client.update_automation(made[0].id, automation)


def _check(address: str) -> None:
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError) as error:
        raise CogvoxError(
            f"Could not use the Prefect server at {address}: {str(error).splitlines()[0]}\n"
            "Check PREFECT_API_URL and PREFECT_API_AUTH_STRING, or unset them to do without it."
        ) from None


def _bypass_proxies() -> None:
    """Many clusters set a web proxy, which can neither reach loopback nor be shown the secret."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if exempt != "*" and "127.0.0.1" not in exempt.split(","):
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")
