"""`cogvox segment`."""

from typing import Annotated

import typer

from cogvox.cli.options import Cluster, Out, Workers

Scans = Annotated[
    list[str], typer.Argument(metavar="T1...", help="T1-weighted scans: NIfTI, MGH or Analyze.")
]


def segment(scans: Scans, out: Out, workers: Workers = None, cluster: Cluster = None) -> None:
    """Make grey- and white-matter maps from T1 scans. The same command resumes."""
    from cogvox.segmentation.maps import require_ants

    require_ants()

    from cogvox.cli.terminal import Terminal
    from cogvox.storage.files import locate
    from cogvox.storage.images.segmentations import VOLUMES
    from cogvox.tasks.cluster.client import dask_client, usable_cores
    from cogvox.tasks.segment import segment_scans

    folder = locate(out)
    if not cluster:
        workers = min(workers or usable_cores(), len(scans))
    with (
        Terminal() as terminal,
        dask_client(workers=workers, cluster=cluster, store=folder) as client,
    ):
        records = segment_scans(client, scans, folder, progress=terminal.progress)

    for record in records:
        if record.status != "ok":
            typer.echo(f"{record.status.capitalize()}: {record.source}: {record.problem}", err=True)
        elif record.note:
            typer.echo(f"Note: {record.source}: {record.note}", err=True)
    good = sum(record.status == "ok" for record in records)
    terminal.say(f"Scans with maps: {good} of {len(records)}. Look at the picture of each.")
    terminal.say(f"Volumes and checks: {folder / VOLUMES}")
    if good < len(records):
        raise typer.Exit(1)
