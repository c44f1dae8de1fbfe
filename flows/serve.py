"""Serving one study: on a schedule, and with a form for more permutations."""

import asyncio
import re
from pathlib import Path

from cogvox.digest import digest
from cogvox.flows.request import Request
from cogvox.flows.server import keep_prefect_to_itself, lasting_server, users_server
from cogvox.storage.run.output import Output
from cogvox.storage.run.serving import only_server


def serve_study(request: Request, *, cron: str | None, port: int, homes: Path) -> None:
    """Serve until interrupted. A server of our own keeps its history in a folder in `homes`."""
    study, _ = request.read_inputs()
    output = Output(request.out)
    key = f"{output.folder.name}-{digest(str(output.folder))[:6]}"
    with (
        only_server(output, request.announce) as leave_address,
        lasting_server(homes / key, port) as server,
    ):
        site = server.address if server else _site(users_server() or "")
        leave_address(site)
        keep_prefect_to_itself(server)

        from cogvox.flows.connection import connected
        from cogvox.flows.runner import study_runner
        from cogvox.flows.schedules import cron_schedule, described_schedules

        schedule = cron_schedule(cron) if cron else None
        with connected(server):
            runner, ids = study_runner(request, study, key, schedule, is_own_server=bool(server))
            whole, permutations = (f"{site}/v2/deployments/deployment/{id_}" for id_ in ids)
            lines = [
                ("Prefect UI", site),
                ("Password", server.login if server else "that of your own Prefect server"),
                ("The study", whole),
                ("More permutations", f"{permutations}/run"),
                *(("Schedule", when) for when in described_schedules(*ids)),
            ]
            for label, value in lines:
                request.announce(f"{label + ':':<19}{value}")
            request.announce("Press Ctrl-C to stop.")
            asyncio.run(runner.start())


def _site(api: str) -> str:
    """Without any password that the address holds."""
    return re.sub(r"//[^/]*@", "//", api).rstrip("/").removesuffix("/api")
