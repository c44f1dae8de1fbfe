"""Every file that cogvox reads or writes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xarray import DataTree

    from cogvox.storage.files import Location


def open_results(out: "Location") -> "DataTree":
    """The last complete run in the `--out` folder or URL `out`, or a `results.zarr` itself."""
    from cogvox.storage.results import read_results  # Zarr is slow to import, and not always needed

    return read_results(out)
