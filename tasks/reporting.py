"""Drawing a run's figures and writing its report."""

import xarray as xr
from distributed import Client
from upath import UPath

from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress
from cogvox.storage.files import write_atomic


def write_report(
    client: Client,
    run: UPath,
    results: xr.DataTree,
    spaces: dict[str, VoxelSpace],
    *,
    progress: Progress,
) -> None:
    """The driver draws: a worker would spend longer importing matplotlib than it could save."""
    from cogvox.report.contents import compose_report  # workers import this module too

    page, plates = compose_report(results, spaces, progress=progress)
    for plate in plates:
        write_atomic(run / "figures" / f"{plate.name}.svg", plate.svg.encode())
    write_atomic(run / "report.html", page.encode())
