"""The files made from the results for people and other programs: tables, maps and the report."""

import numpy as np
import xarray as xr
from upath import UPath

from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress
from cogvox.report.tables import MAPS
from cogvox.storage.files import write_atomic, write_csv
from cogvox.storage.images.maps import write_map


def write_maps(run: UPath, name: str, space: VoxelSpace, importance: xr.Dataset) -> None:
    for kind in MAPS:
        if kind in importance and not np.isnan(values := importance[kind].to_numpy()).all():
            path = run / "maps" / f"{name}__{kind}.nii.gz"
            write_map(path, space, values, outside=float(kind == "association_p"))


def write_report(
    folder: UPath, results: xr.DataTree, spaces: dict[str, VoxelSpace], *, progress: Progress
) -> None:
    """With its figures, and the tables as CSV files."""
    # Workers write maps, and need no matplotlib.
    from cogvox.report.contents import compose_report
    from cogvox.report.files import csv_tables
    from cogvox.report.run import Run

    run = Run(results)
    for name, table in csv_tables(run).items():
        write_csv(folder / f"{name}.csv", table)
    page, figures = compose_report(run, spaces, progress=progress)
    for figure in figures:
        write_atomic(folder / "figures" / f"{figure.name}.svg", figure.svg.encode())
    write_atomic(folder / "report.html", page.encode())
