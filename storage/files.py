"""Whole files, on a disk or in an object store: read within a limit, written all at once."""

import io
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from uuid import uuid4

import pandas as pd
from upath import UPath

from cogvox.errors import InputError, suggest

Location = str | os.PathLike[str] | UPath
Result = TypeVar("Result")

MAX_BYTES = 256 * 2**20
WINDOWS_DEVICE = re.compile(r"(?i:con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)")
"""Windows takes a name that starts so for a device, whatever its ending."""
_FORMULA = re.compile(r"[=+\-@\t\r]")


def is_location(value: object) -> bool:
    return isinstance(value, str | os.PathLike | UPath)


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file", "local")


def locate(path: Location) -> UPath:
    """A path or URL that means the same in every process."""
    located = UPath(path)
    return (
        UPath(os.path.abspath(os.path.expanduser(located.path))) if is_local(located) else located
    )


def resolve(path: str, folder: UPath) -> UPath:
    """A path as a user wrote it: a URL, absolute, or relative to a folder; with either slash."""
    if re.search("[\b\t\n\f\r]", path):
        raise InputError(
            f"Cannot use the path {path!r}: between double quotes, a backslash and a letter stand "
            "for another character. Write forward slashes, or put the path in single quotes."
        )
    plain = path.replace("\\", "/")
    stands_alone = "://" in plain or os.path.isabs(os.path.expanduser(plain))
    try:
        return locate(plain if stands_alone else folder / plain)
    except ValueError as error:
        raise InputError(f"Cannot use the path '{path}': {error}") from None


def path_text(path: UPath) -> str:
    """A path with forward slashes, on Windows too. Patterns and scans hold paths in this form."""
    return path.as_posix() if is_local(path) else str(path)


def read_text(file: UPath, *, max_bytes: int = MAX_BYTES) -> str:
    """In the encoding of its byte-order mark, or else UTF-8, or else Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import

    content = read_bytes(file, max_bytes=max_bytes)
    if not content:
        return ""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    return io.StringIO(decoded.unicode_markup, newline=None).read()


def read_bytes(file: UPath, *, max_bytes: int = MAX_BYTES) -> bytes:
    if not file.is_file():
        siblings = [f.name for f in file.parent.iterdir()] if file.parent.is_dir() else []
        raise InputError(f"There is no file {file}.{suggest(file.name, siblings)}")
    if (size := file.stat().st_size) > max_bytes:
        raise InputError(f"{file} has {size:,} bytes; the limit is {max_bytes:,}.")
    return file.read_bytes()


def write_atomic(path: UPath, content: bytes) -> None:
    if not is_local(path):
        path.write_bytes(content)  # an object appears whole or not at all
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        draft.write_bytes(content)
        patiently(lambda: os.replace(draft.path, path.path))
    finally:
        draft.unlink(missing_ok=True)


def patiently(action: Callable[[], Result]) -> Result:
    """Windows refuses to replace or delete a file while another process reads it."""
    for _ in range(20):
        with suppress(PermissionError):
            return action()
        time.sleep(0.1)
    return action()


def write_csv(path: UPath, table: pd.DataFrame) -> None:
    write_atomic(path, csv_bytes(table))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table without its index, written so that no spreadsheet runs any text in it."""
    safe = table.rename(columns=_defuse)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_defuse)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
