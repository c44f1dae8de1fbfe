"""A cached copy of Prefect's empty database, whose migrations take longer than the server's start.

The cache only saves time: one that is missing, damaged or read-only is done without.
"""

import os
import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

NAME = "prefect.db"


def start_from_cache(home: Path) -> None:
    """Give a Prefect home that has no database the cached one."""
    with suppress(OSError, RuntimeError):
        if _cached().exists() and not (home / NAME).exists() and not _copy(_cached(), home / NAME):
            _cached().unlink()


def save_to_cache(home: Path) -> None:
    """Call it when a new server has started, and has recorded nothing yet."""
    with suppress(OSError, RuntimeError):
        if not _cached().exists():
            _cached().parent.mkdir(parents=True, exist_ok=True)
            _copy(home / NAME, _cached())


def _cached() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(caches or Path.home() / ".cache", "cogvox", f"empty-{version('prefect')}.db")


def _copy(source: Path, target: Path) -> bool:
    """Through SQLite, which includes the write-ahead log and notices damage."""
    draft = target.with_name(f".{uuid4().hex}.draft")
    try:
        with closing(sqlite3.connect(source)) as database:
            database.execute("VACUUM INTO ?", [str(draft)])
        draft.replace(target)
    except sqlite3.Error:
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True
