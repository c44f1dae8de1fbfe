"""The look that all figures share, and their way to SVG."""

import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from io import StringIO
from itertools import cycle
from math import ceil
from textwrap import fill
from typing import Any, ParamSpec

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

WIDTH = 7.2
"""Inches: two columns of a journal."""
INK, GREY, PALE = "#1d2733", "#7b8794", "#c9d3dd"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", INK, GREY)
"""After Okabe and Ito: distinct with any colour vision."""
_STYLE = {
    "text.parse_math": False,  # a `$` in a column's name is only a `$`
    "svg.fonttype": "none",
    "svg.hashsalt": "cogvox",
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "lines.linewidth": 1.4,
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}
_LEFT, _RIGHT, _BELOW = 0.55, 0.12, 0.45


def drawn(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that builds a figure return it as SVG, whatever the user's matplotlibrc."""

    @wraps(draw)
    def as_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the reader's fonts draw the text, not ours
            svg = StringIO()
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(*args, **kwargs).savefig(svg, format="svg", metadata=unsigned)
        return svg.getvalue()

    return as_svg


def panels(
    count: int,
    *,
    columns: int = 3,
    height: float = 1.8,
    left: float = _LEFT,
    above: float = 0.4,
    across: float | None = None,
) -> tuple[Figure, list[Axes]]:
    """A grid with fixed margins in inches, since a layout engine would double the drawing time."""
    columns, rows = min(count, columns), ceil(count / columns)
    across = across or (WIDTH / columns if count > 1 or left > _LEFT else 3.4)
    down = _BELOW + height + above
    width, tall = across * columns, down * rows
    figure, axes = Figure(figsize=(width, tall)), []
    for place in range(count):
        row, column = divmod(place, columns)
        x, y = column * across + left, tall - (row + 1) * down + _BELOW
        panel = figure.add_axes(
            (x / width, y / tall, (across - left - _RIGHT) / width, height / tall)
        )
        panel.locator_params(nbins=6, steps=[1, 2, 5, 10])
        axes.append(panel)
    return figure, axes


def add_key(
    figure: Figure, handles: dict[str, Any], *, markerscale: float = 1, longest: int = 24
) -> None:
    """Lengthen the figure at its foot by as many lines as the key needs."""
    labels = [short(label, longest) for label in handles]
    width, height = figure.get_size_inches()
    columns = min(len(labels), int(width / (0.45 + 0.065 * max(map(len, labels)))))
    taller = height + 0.05 + 0.17 * ceil(len(labels) / columns)
    figure.set_figheight(taller)
    for panel in figure.axes:
        x, y, across, up = panel.get_position().bounds
        panel.set_position((x, 1 - (1 - y) * height / taller, across, up * height / taller))
    figure.legend(
        handles.values(),
        labels,
        loc="lower center",
        ncols=columns,
        borderaxespad=0,
        columnspacing=1,
        markerscale=markerscale,
    )


def colours_of(labels: Iterable[str]) -> dict[str, str]:
    return dict(zip(labels, cycle(COLOURS)))


def short(text: object, length: int = 36) -> str:
    """Anyone's text as a label: one line that fits, without the characters that XML forbids."""
    plain = "".join(letter if letter.isprintable() else " " for letter in str(text))
    kept = (length - 1) // 2  # at each end, since IDs often differ only in the last
    return plain if len(plain) <= length else f"{plain[:kept]}…{plain[-kept:]}"


def set_title(panel: Axes, text: str) -> None:
    letters = int(panel.bbox.width / 5.5)
    panel.set_title(fill(short(text, 2 * letters), letters, max_lines=2, placeholder="…"))
