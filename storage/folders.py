"""Listing, hashing, copying and removing files, alike on a disk and in an object store.

A file within a folder is named by its relative path, with forward slashes on every system.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import xxhash
from upath import UPath

from cogvox.storage.files import is_local

Result = TypeVar("Result")
_THREADS = 8
_FOLDER = "a folder"


def is_litter(name: str) -> bool:
    """Whether macOS or Windows left this file, or a write of ours that was cut short."""
    return (
        name.casefold() in (".ds_store", "thumbs.db", "desktop.ini")
        or name.startswith("._")
        or name.endswith(".partial")  # Zarr's drafts
        or (name.startswith(".") and name.endswith(".draft"))
    )


def children(folder: UPath) -> list[UPath]:
    """In order of name, without litter. A folder that does not exist has none."""
    folder.fs.invalidate_cache()
    found = folder.iterdir() if folder.is_dir() else ()
    return sorted((path for path in found if not is_litter(path.name)), key=str)


def files_under(folder: UPath) -> list[str]:
    """At any depth, in order, without litter."""
    if is_local(folder):
        root = Path(folder.path)
        names = [file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file()]
    else:
        folder.fs.invalidate_cache()
        prefix = f"{folder.path.rstrip('/')}/"
        found = folder.fs.find(folder.path)
        names = [file.removeprefix(prefix) for file in found if file.startswith(prefix)]
    return sorted(name for name in names if not is_litter(name.rpartition("/")[2]))


def for_each(work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    """Several at a time, since an object store is slow to answer each request."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, items))


def content_hash(content: bytes) -> str:
    """What `xxh128sum` prints for a file with this content."""
    return xxhash.xxh3_128_hexdigest(content)


def file_hash(file: UPath) -> str | None:
    """Its `content_hash`, or None if nothing has that name."""
    if is_local(file) and file.is_dir():
        return _FOLDER
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]
    except (FileNotFoundError, NotADirectoryError):
        return None


def file_hashes(folder: UPath, names: Iterable[str]) -> dict[str, str]:
    """Of those that exist."""
    folder.fs.invalidate_cache()
    names = sorted(names)
    hashes = for_each(file_hash, (folder / name for name in names))
    return {name: found for name, found in zip(names, hashes, strict=True) if found}


def copy_file(source: UPath, target: UPath) -> None:
    """Within one store."""
    if is_local(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.path, target.path)
    else:
        source.fs.cp_file(source.path, target.path)


def move_file(source: UPath, target: UPath) -> None:
    """Within one store, to a name that is free."""
    if is_local(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        os.rename(source.path, target.path)
    else:
        copy_file(source, target)
        source.unlink()


def remove(path: UPath) -> None:
    """A file, a link or a whole folder, if it is there."""
    if not is_local(path):
        path.fs.invalidate_cache()
        with suppress(FileNotFoundError):
            path.fs.rm(path.path, recursive=True)
    elif path.is_symlink() or not path.is_dir():
        Path(path.path).unlink(missing_ok=True)
    else:
        shutil.rmtree(path.path, ignore_errors=True)  # macOS removes `._x` along with `x`
        if path.exists():
            shutil.rmtree(path.path)


def remove_empty_folders(root: UPath, names: Iterable[str]) -> None:
    """Those between `root` and these files, which have gone."""
    if is_local(root):
        folders = {parent for name in names for parent in Path(name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                os.rmdir(Path(root.path, folder))
