"""Prefect flows: thin, they only order the stages."""

import os
from typing import TYPE_CHECKING, Any

os.environ["DO_NOT_TRACK"] = "1"  # Prefect reports its use on import unless this is set

if TYPE_CHECKING:
    from cogvox.flows.run import run_study

__all__ = ["run_study"]


def __getattr__(name: str) -> Any:
    if name != "run_study":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cogvox.flows.run import run_study

    return run_study
