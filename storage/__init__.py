"""Every file that cogvox reads or writes."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from upath import UPath
    from xarray import DataTree


def open_results(out: "str | os.PathLike[str] | UPath") -> "DataTree":
    """The last complete run in the `--out` folder or URL `out`, or a `results.zarr` itself."""
    from cogvox.storage.results import read_results  # Zarr is slow to import, and not always needed

    return read_results(out)
