"""Drawing a run's figures and writing its report."""

import xarray as xr
from distributed import Client
from upath import UPath

from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress
from cogvox.report.summary import headline_table
from cogvox.storage.files import write_atomic


def write_report(
    client: Client,
    run: UPath,
    results: xr.DataTree,
    spaces: dict[str, VoxelSpace],
    *,
    progress: Progress,
) -> None:
    write_atomic(run / "report.html", headline_table(results).to_html(index=False).encode())
