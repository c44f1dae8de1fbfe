"""How long-running work tells whoever is watching how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with a stage's name, the work done and the total, in any one unit."""


def unwatched(stage: str, done: float, total: float) -> None:
    """The default `Progress`: nobody is looking."""
