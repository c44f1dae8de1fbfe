"""The look that all figures share, and their way to SVG."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from io import StringIO
from itertools import cycle
from math import ceil
from typing import Any, ParamSpec

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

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
LINE = 0.135
"""The height of a line of text, in inches."""
_BESIDE, _BELOW = 0.8, 0.5
"""What a panel's ticks and axis labels take, in inches."""


def drawn(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that builds a figure return it as SVG, whatever the user's matplotlibrc."""

    @wraps(draw)
    def as_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the reader's fonts draw the text, not ours
            svg = StringIO()
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure = draw(*args, **kwargs)
            _wrap_labels(figure)
            figure.savefig(svg, format="svg", metadata=unsigned)
        return svg.getvalue()

    return as_svg


def panels(
    count: int, *, columns: int = 3, height: float = 1.8, width: float | None = None
) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each `height` inches high. The figure grows to hold whatever labels."""
    columns, rows = min(count, columns), ceil(count / columns)
    size = width or (WIDTH if count > 1 else WIDTH / 2), rows * (height + _BELOW)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[place]) for place in range(count)]
    for panel in axes:
        panel.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return figure, axes


def named_rows(labels: Sequence[str], count: int = 1) -> tuple[Figure, list[Axes], list[float]]:
    """Panels side by side with a row for each label, from the top; and where those rows are."""
    texts = [wrapped(label, 3 if count == 1 else 2) for label in labels]
    heights = [_lines(text) * LINE + 0.04 for text in texts]
    places = [sum(heights[:row]) + height / 2 for row, height in enumerate(heights)]
    figure, axes = panels(count, columns=count, height=max(sum(heights), 0.4), width=WIDTH)
    for panel in axes:
        panel.set(ylim=(sum(heights), 0), yticks=[])
    axes[0].set_yticks(places, texts)
    axes[0].tick_params(axis="y", length=0)
    return figure, axes, places


def add_key(figure: Figure, handles: dict[str, Any], *, markerscale: float = 1) -> None:
    """Lengthen the figure at its foot by as many lines as the key needs."""
    width = figure.get_figwidth()
    labels = [wrapped(label, width - 0.6) for label in handles]
    widest = max(_inches(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), int(width / (0.45 + widest))))
    lines = sorted(map(_lines, labels), reverse=True)[: ceil(len(labels) / columns)]
    figure.set_figheight(figure.get_figheight() + 0.1 + LINE * sum(lines) + 0.04 * len(lines))
    figure.legend(
        handles.values(),
        labels,
        loc="outside lower center",
        ncols=columns,
        columnspacing=1,
        markerscale=markerscale,
    )


def colours_of(labels: Iterable[str]) -> dict[str, str]:
    return dict(zip(labels, cycle(COLOURS)))


def as_percent(share: float, _: object) -> str:
    """A formatter of ticks."""
    return f"{100 * share:.3g}%"


def wrapped(text: object, inches: float, font: FontProperties | None = None) -> str:
    """Anyone's text in lines of at most that width, without the characters that XML forbids."""
    lines: list[str] = []
    for paragraph in str(text).split("\n"):
        plain = "".join(letter if letter.isprintable() else " " for letter in paragraph)
        lines.append("")
        fits = _inches(plain, font) <= inches
        for word in [plain] if fits else re.findall(r"[^\s_]*[\s_]*", plain):
            for piece in [word] if fits or _inches(word.rstrip(), font) <= inches else word:
                if not fits and lines[-1] and _inches((lines[-1] + piece).rstrip(), font) > inches:
                    lines.append("")
                lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def _inches(text: str, font: FontProperties | None = None) -> float:
    """With a little to spare, since the reader's fonts draw it."""
    size = text_to_path.get_text_width_height_descent(text, font or FontProperties(), ismath=False)
    return 1.06 * size[0] / 72


def _lines(text: str) -> int:
    return text.count("\n") + bool(text)


def _wrap_labels(figure: Figure) -> None:
    """Titles and axis labels, of a figure from `panels`. It grows by their further lines."""
    axes = [panel for panel in figure.axes if panel.get_subplotspec()]
    if not (axes and (grid := axes[0].get_gridspec())):
        return
    ticks = [line for own in axes[0].get_yticklabels() for line in own.get_text().split("\n")]
    left = max([0, *(_inches(line) - 0.3 for line in ticks)])
    labelled = sum(bool(len(panel.get_yticks())) for panel in axes[: grid.ncols])
    across = (figure.get_figwidth() - labelled * left) / grid.ncols - _BESIDE
    up, bold = figure.get_figheight() / grid.nrows - _BELOW, FontProperties(size=8.5, weight="bold")
    lines = []
    for panel in axes:
        title, below = wrapped(panel.get_title("left"), across, bold), panel.get_xlabel()
        panel.set_title(title)
        panel.set(xlabel=wrapped(below, across), ylabel=wrapped(panel.get_ylabel(), min(up, 1.9)))
        lines.append(1.1 * _lines(title) + max(_lines(panel.get_xlabel()) - 1, 0))
    figure.set_figheight(figure.get_figheight() + grid.nrows * max(lines) * LINE)
