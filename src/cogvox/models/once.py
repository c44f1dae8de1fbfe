"""Making something costly once, for all that ask for it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


def once(made: dict[Any, Any], key: Hashable, make: Callable[[], T]) -> T:
    """`made[key]`, which `make` supplies if it is not there yet."""
    if key not in made:
        made[key] = make()
    return made[key]
