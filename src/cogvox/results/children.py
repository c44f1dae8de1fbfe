"""Tables as children of the results."""

import pandas as pd
import xarray as xr

STORED_AS = {name: f"row_{name}" for name in ("id", "metric", "response", "group")}
"""A child of the results would inherit the root's coordinates of these names."""


def as_child(table: pd.DataFrame) -> xr.Dataset:
    columns = {
        STORED_AS.get(name, name): (
            "row",
            column.to_numpy() if column.dtype.kind in "biuf" else _text(column),
        )
        for name, column in table.items()
    }
    return xr.Dataset(columns, attrs={"columns": list(table.columns)})


def _text(column: pd.Series) -> object:
    return column.astype(object).where(column.notna(), "").astype(str).to_numpy(object)
