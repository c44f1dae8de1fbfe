"""Zarr stores that several runs may write at once, on a disk or in an object store.

Zarr either refuses or deletes a node that exists. Here metadata is built in memory and copied file
by file, so a second writer of the same content only replaces files with their equals.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import xarray as xr
import zarr
from upath import UPath
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from cogvox.storage.files import is_local, write_atomic
from cogvox.storage.folders import files_under, for_each

ROOT = "zarr.json"


@contextmanager
def drafted(path: UPath) -> Iterator[MemoryStore]:
    """A store in memory, copied to `path` afterwards. Its root goes last, as proof of the rest."""
    files: dict[str, Any] = {}
    yield MemoryStore(files)
    for key in sorted(files, key=lambda key: key == ROOT):
        write_atomic(path / key, files[key].to_bytes())


def read_files(path: UPath, names: list[str] | None = None) -> dict[str, bytes]:
    """These files of a small store, or all but litter, of which Zarr would warn."""
    names = files_under(path) if names is None else names
    return dict(zip(names, for_each(lambda name: (path / name).read_bytes(), names), strict=True))


def in_memory(files: dict[str, bytes]) -> Any:
    """A store that xarray can open."""
    buffers: dict[str, Any] = {key: Buffer.from_bytes(content) for key, content in files.items()}
    return MemoryStore(buffers, read_only=True)


def is_complete(path: UPath) -> bool:
    path.fs.invalidate_cache()
    return (path / ROOT).exists()


def write_dataset(path: UPath, dataset: xr.Dataset) -> None:
    with drafted(path) as store:
        dataset.to_zarr(store, consolidated=False, zarr_format=3)


def read_dataset(path: UPath, *, only: tuple[str, ...] = ()) -> xr.Dataset:
    """`only` names the arrays to read, with their coordinates."""
    names = [name for name in files_under(path) if not only or name.split("/")[0] in (ROOT, *only)]
    return xr.open_zarr(in_memory(read_files(path, names)), consolidated=False, chunks=None).load()


def open_array(path: UPath, *, writable: bool = False) -> zarr.Array:
    array = zarr.open_array(**_address(path), mode="r+" if writable else "r", zarr_format=3)
    return array.with_config({"write_empty_chunks": True})


def _address(path: UPath) -> dict[str, Any]:
    if is_local(path):
        return {"store": path.path}
    return {"store": str(path), "storage_options": dict(path.storage_options) or None}
