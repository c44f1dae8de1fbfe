"""Quality control of the images, for a person to look at."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from cogvox.report.figures import BLUE, INK, ORANGE, PALE, WIDTH, drawn, panels, wrapped
from cogvox.report.page import Block, ReportFigure, Table
from cogvox.report.run import Run
from cogvox.report.wording import counted

_NAMED = 8
_COLUMNS = 8


def _by_label(run: Run) -> Iterator[tuple[str, str, xr.Dataset]]:
    return ((key, run.names.of(key), own) for key, own in run.children("quality").items())


def flagged_map_warnings(run: Run) -> Iterator[str]:
    """For the top of the report."""
    for _, name, quality in _by_label(run):
        if ids := _flagged(quality).index.tolist():
            more = f" and {len(ids) - _NAMED} more" * (len(ids) > _NAMED)
            yield (
                f"Look at {counted(len(ids), 'map')} of {name} before trusting these results: "
                f"{', '.join(ids[:_NAMED])}{more}. Flagged maps stay in the analysis."
            )


def quality_blocks(run: Run) -> Iterator[Block]:
    for key, name, quality in _by_label(run):
        flags = _flagged(quality)
        if len(flags):
            cells = pd.DataFrame({"ID": flags.index, "Why": flags.to_numpy()})
            title = f"Flagged maps of {name}"
            yield Table(cells, title, "They stay in the analysis.", 2, len(flags) > 2 * _NAMED)
        else:
            yield f"None of the {quality.sizes['subject']:,} maps of {name} was flagged."
        yield ReportFigure(
            f"montage__{key}",
            _montage(quality),
            f"{quality.sizes['shown']} maps of {name}, as the models saw them",
            "Flagged maps come first, named in orange; the others run from the lowest agreement "
            "with the cohort to the highest. All share one grey scale.",
        )
        yield ReportFigure(
            f"outliers__{key}",
            _outliers(quality),
            f"How well each map of {name} fits the cohort",
            "Agreement is a map's correlation with the median map. Clusters of principal "
            "components often mean sites or pipelines. Flagged maps are orange.",
        )


def _flagged(quality: xr.Dataset) -> pd.Series:
    flags = quality["flag"].to_series()[quality["agreement"].to_series().sort_values().index]
    return flags[flags != ""]


@drawn
def _montage(quality: xr.Dataset) -> Figure:
    tiles = np.concatenate([quality["coronal"].values, quality["axial"].values], axis=1)[:, ::-1]
    if tiles.any():  # a small mask fills little of its grid
        tiles = tiles[:, tiles.any(axis=(0, 2))][..., tiles.any(axis=(0, 1))]
    count, height, width = tiles.shape
    font, across = FontProperties(size=6.5, weight="bold"), WIDTH / _COLUMNS
    labels = [wrapped(id_, across - 0.05, font) for id_ in quality["shown"].values]
    lines = 1 + max(label.count("\n") for label in labels)
    rows, above = ceil(count / _COLUMNS), ceil((0.08 + 0.11 * lines) * (width + 2) / across)
    tiles = np.pad(tiles, ((0, rows * _COLUMNS - count), (above, 1), (1, 1)))
    height, width = tiles.shape[1:]
    picture = np.block([list(row) for row in tiles.reshape(rows, _COLUMNS, height, width)])
    figure = Figure(figsize=(WIDTH, WIDTH * len(picture) / picture.shape[1]))
    panel = figure.add_axes((0, 0, 1, 1))
    panel.imshow(
        picture, cmap="gray_r", vmin=0, vmax=np.percentile(tiles, 99.9), interpolation="none"
    )
    panel.set_axis_off()
    flagged = _flagged(quality).index
    for place, id_ in enumerate(quality["shown"].values):
        row, column = divmod(place, _COLUMNS)
        colour, weight = (ORANGE, "bold") if id_ in flagged else (INK, "normal")
        x, y = (column + 0.5) * width - 0.5, row * height + 0.6 * above - 0.5
        panel.text(
            x, y, labels[place], ha="center", va="center", size=6.5, color=colour, weight=weight
        )
    return figure


@drawn
def _outliers(quality: xr.Dataset) -> Figure:
    figure, (left, right) = panels(2, height=1.6)
    agreement, flagged = quality["agreement"].values, quality["flag"].values != ""
    edges = np.histogram_bin_edges(agreement.astype(float), 30)
    for values, colour in ((agreement, PALE), (agreement[flagged], ORANGE)):
        left.stairs(*np.histogram(values, edges), fill=True, color=colour)
    left.set(xlabel="Agreement with the cohort", ylabel="Maps")
    left.locator_params(axis="y", integer=True)
    x, y = quality["components"].values.take([0, 1], axis=1, mode="clip").T
    for rows, colour in ((~flagged, BLUE), (flagged, ORANGE)):
        right.plot(
            x[rows], y[rows], "o", color=colour, markersize=3.5, markeredgewidth=0, alpha=0.7
        )
    right.set(xlabel="Principal component 1", ylabel="Principal component 2")
    return figure
