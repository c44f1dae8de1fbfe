"""`cogvox serve`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from cogvox.cli.options import Cluster, Keep, Out, StudyFile, Workers
from cogvox.flows.request import KEPT_RUNS, Request


def serve(
    study: StudyFile,
    out: Out,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPR", help="When to run, such as '0 2 * * *'.")
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    keep: Keep = KEPT_RUNS,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 4200,
) -> None:
    """Serve a study in the Prefect UI: on a schedule, and with a form for more permutations."""
    from cogvox.flows.serve import serve_study

    request = Request(study, out, workers, cluster, keep=keep, announce=_log)
    serve_study(request, cron=cron, port=port, homes=Path(typer.get_app_dir("cogvox"), "servers"))


def _log(line: str) -> None:
    typer.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {line}")
