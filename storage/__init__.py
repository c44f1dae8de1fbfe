"""Every file that cogvox reads or writes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xarray import DataTree

    from cogvox.storage.files import Location


def open_results(out: "Location") -> "DataTree":
    """Open the results of the last complete run.

    Parameters
    ----------
    out : path or URL
        The `--out` folder of a run, a copy of it, or a `results.zarr` itself.

    Returns
    -------
    xarray.DataTree
        All that the run found, as labelled arrays. `results.cogvox` offers them as tables.

    Examples
    --------
    >>> results = cogvox.open_results("out")
    >>> results.cogvox.metrics["model"].unique().tolist()
    ['gaussian_process', 'mean']
    """
    # Zarr is slow to import, and not always needed.
    from cogvox.report import accessor  # noqa: F401 (registers `results.cogvox`)
    from cogvox.storage.run.results import read_results

    return read_results(out)
