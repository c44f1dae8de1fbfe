"""Writing files, on a disk or in an object store, so that nobody sees half of one."""

import os
import re
from uuid import uuid4

import pandas as pd
from upath import UPath

_FORMULA = re.compile(r"[=+\-@\t\r]")


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file", "local")


def locate(path: str | os.PathLike[str] | UPath) -> UPath:
    """A path or URL that means the same in every process."""
    located = UPath(path)
    return (
        UPath(os.path.abspath(os.path.expanduser(located.path))) if is_local(located) else located
    )


def write_atomic(path: UPath, content: bytes) -> None:
    if not is_local(path):
        path.write_bytes(content)  # an object appears whole or not at all
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        draft.write_bytes(content)
        os.replace(draft.path, path.path)
    finally:
        draft.unlink(missing_ok=True)


def write_csv(path: UPath, table: pd.DataFrame) -> None:
    """Write a table without its index, so that no spreadsheet runs any text in it."""
    safe = table.rename(columns=_defuse)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_defuse)
    write_atomic(path, safe.to_csv(index=False, lineterminator="\n").encode())


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
