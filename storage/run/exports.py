"""The files made from the results for people and other programs: tables, maps and the report."""

import numpy as np
import xarray as xr
from upath import UPath

from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress
from cogvox.report.tables import MAPS, child_table, importance_table, metric_table, prediction_table
from cogvox.storage.files import write_atomic, write_csv
from cogvox.storage.images.maps import write_map


def write_tables(run: UPath, results: xr.DataTree) -> None:
    write_csv(run / "metrics.csv", metric_table(results))
    write_csv(run / "predictions.csv", prediction_table(results))
    for name in ("comparisons", "excluded"):
        write_csv(run / f"{name}.csv", child_table(results, name))
    names: tuple[str, ...] = "regions", "findings", "misses", "intervals", "confusion"
    names += "incidence", "calibration", "over_time", "hazard_ratios", "gap"
    optional = {name: child_table(results, name) for name in names}
    for name, table in (optional | {"importances": importance_table(results)}).items():
        if len(table) or name in results.children:
            write_csv(run / f"{name}.csv", table)


def write_maps(run: UPath, name: str, space: VoxelSpace, importance: xr.Dataset) -> None:
    for kind in MAPS:
        if kind in importance and not np.isnan(values := importance[kind].to_numpy()).all():
            path = run / "maps" / f"{name}__{kind}.nii.gz"
            write_map(path, space, values, outside=float(kind == "association_p"))


def write_report(
    run: UPath, results: xr.DataTree, spaces: dict[str, VoxelSpace], *, progress: Progress
) -> None:
    from cogvox.report.contents import compose_report  # workers write maps, and need no matplotlib

    page, plates = compose_report(results, spaces, progress=progress)
    for plate in plates:
        write_atomic(run / "figures" / f"{plate.name}.svg", plate.svg.encode())
    write_atomic(run / "report.html", page.encode())
