"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CogvoxError(Exception):
    """A failure whose message says what went wrong and what to do."""


class InputError(CogvoxError):
    """One or more problems with the user's files or settings, one per argument.

    Attributes
    ----------
    problems : tuple of str
        The message of each problem.
    """

    @property
    def problems(self) -> tuple[str, ...]:
        return self.args

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {p}" for p in self.problems)])


def suggest(word: str, known: Iterable[str], *, likeness: float = 0.6) -> str:
    """A sentence offering the nearest known word, with a leading space, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=likeness)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
