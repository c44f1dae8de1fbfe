"""Compiling the elastic net in another process, while the first run after an install gets ready."""

import atexit
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cogvox.tasks.cluster.child import Child, follow_parent

if TYPE_CHECKING:
    from cogvox.study.settings import Study

_started: list[Child] = []


def start_compiling_for(study: "Study") -> None:
    from cogvox.crossval.models import MODELS

    if any(MODELS[name].load for name in study.analysis.models if name in MODELS):
        start_compiling()


@cache
def start_compiling() -> None:
    """Unless that was done before. If this misjudges or fails, a worker compiles instead."""
    from cogvox.models.path.following import follow_path

    source = Path(follow_path.py_func.__code__.co_filename)
    compiled = Path(follow_path.stats.cache_path).glob(f"{source.stem}.*.nbc")
    if not any(file.stat().st_mtime >= source.stat().st_mtime for file in compiled):
        child = Child("cogvox.tasks.compiling", {}, environment=os.environ)
        _started.append(child)
        atexit.register(child.stop)


def wait_for_compiling() -> None:
    for child in _started:
        child.process.wait()


if __name__ == "__main__":
    follow_parent()
    from cogvox.models.path.solver import load_solver

    load_solver()
