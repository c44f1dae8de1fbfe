"""The parts of a report, and the page that holds them. All text is escaped on its way in."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cogvox import __version__


@dataclass(frozen=True)
class ReportFigure:
    """A figure with its caption."""

    name: str
    """The stem of its file under figures/."""
    svg: str
    title: str
    caption: str
    of_individuals: bool = False
    """Whether it shows single people, and so may not be exported."""


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Already written as text."""
    title: str
    caption: str = ""
    labels: int = 1
    """How many columns name the row. The others hold numbers."""
    folded: bool = False
    """Closed on screen until it is asked for."""
    sources: tuple[str, ...] = ()
    """The CSV files that hold its numbers, without their suffix."""

    @property
    def filled(self) -> pd.DataFrame:
        """Without the columns that are blank throughout."""
        return self.cells.loc[:, (self.cells != "").any()]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Caution:
    text: str


@dataclass(frozen=True)
class Viewer:
    """An interactive page of its own, left out of print."""

    html: str
    aspect: float
    """Its width over its height."""
    caption: str


Block = ReportFigure | Table | Heading | Caution | Viewer | str
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list[Block]


def render(template_name: str, **context: Any) -> str:
    """Fill a template. Those that extend `base.html` are given a `title` and `sections`."""
    return _environment().get_template(template_name).render(version=__version__, **context)


def inline_svg(svg: str) -> Markup:
    """An SVG file from `figures.drawn`, whose text matplotlib has escaped, as part of a page."""
    return Markup(svg[svg.index("<svg") :])


def _cell_class(cell: object, is_number: bool) -> Markup:
    """Only a long name may be broken anywhere, or every narrow column's words would be."""
    text = str(cell)
    applies = {
        "number": is_number,
        "prose": not is_number and len(text) > 36,
        "long": any(len(word) > 24 for word in text.split()),
    }
    classes = " ".join(name for name in applies if applies[name])
    return Markup(f' class="{classes}"' if classes else "")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cogvox.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"inline_svg": inline_svg, "kind": lambda block: type(block).__name__}
    environment.filters["cell_class"] = _cell_class
    return environment
