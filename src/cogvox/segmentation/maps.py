"""The maps that segmentation makes, and what it needs. Light enough to import anywhere."""

from importlib.util import find_spec
from itertools import product
from typing import NamedTuple

from cogvox.errors import CogvoxError

METHOD_VERSION = 1
"""Raise it whenever the same scan would give other maps or another verdict."""


class MapKind(NamedTuple):
    tissue: str
    transform: str

    @property
    def description(self) -> str:
        """What a map's header says, so that a model can tell maps of another origin."""
        return f"cogvox {self.tissue} {self.transform}"


MAP_KINDS = tuple(
    MapKind(*pair) for pair in product(("grey", "white"), ("modulated", "unmodulated", "affine"))
)


def require_ants() -> None:
    if find_spec("ants") is None:
        raise CogvoxError(
            "Segmenting T1 scans needs the t1 extra. In a clone of cogvox, run: "
            'pip install ".[t1]". It holds back SciPy, so consider an environment of its own.'
        )
