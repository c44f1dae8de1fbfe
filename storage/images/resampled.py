"""A cache of smoothed, resampled maps, so that a growing cohort reads only its new files.

Maps are kept in packs: a file of deflated volumes and, written after it, an index. A pack has a
random name and one writer and never changes, so runs can share the cache and die at any moment.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from uuid import uuid4

import numpy as np
from isal import isal_zlib
from isal.igzip_lib import IsalError
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import CogvoxError
from cogvox.imaging.grid import Grid
from cogvox.storage.files import is_local, locate, write_atomic
from cogvox.storage.folders import children, file_hash, for_each, remove
from cogvox.storage.images.formats import image_files
from cogvox.storage.images.maps import Map
from cogvox.study.cohort import Scan

VERSION = 1
"""Raise it when the packs' layout, or the numbers that resampling gives, change."""
PACK_BYTES = 2**26
HAS_CHANGE_TIME = os.name != "nt"
"""On Windows `st_ctime` is when a file was created."""


@dataclass(frozen=True)
class Entry:
    """What was learned from reading one scan, and where its resampled volume is."""

    stamp: str
    source_digest: str
    shape: list[int]
    affine: list[list[float]]
    oriented: bool
    gaps_inside: int
    pack: str
    offset: int
    length: int

    @property
    def grid(self) -> Grid:
        return Grid(tuple(self.shape), np.array(self.affine))


@dataclass(frozen=True)
class ResampledMaps:
    """The cache for one smoothing and voxel size."""

    folder: UPath

    @classmethod
    def under(
        cls, store: UPath, smoothing_fwhm: float, voxel_size: float | None
    ) -> "ResampledMaps":
        recipe = digest(VERSION, float(smoothing_fwhm), float(voxel_size or 0))
        return cls(store / "resampled" / recipe)

    def entries(self) -> list[Entry]:
        names = {path.name for path in children(self.folder)}
        found = []
        for pack in sorted(name for name in names if f"{name}.json" in names):
            # An index lost to pruning or a power cut only means reading its scans again.
            with suppress(FileNotFoundError, ValueError):
                index = json.loads((self.folder / f"{pack}.json").read_bytes())
                found += [Entry(**entry) for entry in index]
        return found

    def add(self, maps: Iterable[tuple[str, Map, np.ndarray]]) -> list[Entry]:
        """Keep each stamped map's resampled volume."""
        entries: list[Entry] = []
        pack, content = uuid4().hex, bytearray()
        for stamp, image, resampled in maps:
            deflated = isal_zlib.compress(resampled.tobytes(order="F"), 1)
            grid = image.volume.grid
            entries.append(
                Entry(
                    stamp=stamp,
                    source_digest=image.digest(),
                    shape=list(grid.shape),
                    affine=grid.affine.tolist(),
                    oriented=image.oriented,
                    gaps_inside=image.gaps_inside(),
                    pack=pack,
                    offset=len(content),
                    length=len(deflated),
                )
            )
            content += deflated
            if len(content) >= PACK_BYTES:
                self._write(pack, content, entries)
                pack, content = uuid4().hex, bytearray()
        if content:
            self._write(pack, content, entries)
        return entries

    def volumes(self, entries: Sequence[Entry], shape: tuple[int, ...]) -> Iterator[np.ndarray]:
        for pack, run in groupby(entries, lambda entry: entry.pack):
            try:
                with (self.folder / pack).open("rb") as stream:
                    for entry in run:
                        stream.seek(entry.offset)
                        content = isal_zlib.decompress(stream.read(entry.length))
                        yield np.frombuffer(content, np.float32).reshape(shape, order="F")
            except (FileNotFoundError, IsalError):  # type: ignore[misc]
                self.remove(pack)
                raise CogvoxError(
                    f"The cached maps in {self.folder / pack} were damaged and are now removed. "
                    "Run the same command again."
                ) from None

    def keep_only(self, stamps: set[str]) -> None:
        """A pack that also holds other maps is written anew without them."""
        packs = defaultdict(list)
        for entry in self.entries():
            packs[entry.pack].append(entry)
        wanted = set(stamps)
        for pack in {path.name.removesuffix(".json") for path in children(self.folder)}:
            kept = [entry for entry in packs[pack] if entry.stamp in wanted]
            wanted -= {entry.stamp for entry in kept}
            if kept and kept == packs[pack]:
                continue
            if kept:
                self._repack(pack, kept)
            self.remove(pack)

    def remove(self, pack: str) -> None:
        for name in (f"{pack}.json", pack):
            remove(self.folder / name)

    def _repack(self, old: str, kept: list[Entry]) -> None:
        packed = (self.folder / old).read_bytes()
        pack, content, entries = uuid4().hex, bytearray(), []
        for entry in kept:
            entries.append(replace(entry, pack=pack, offset=len(content)))
            content += packed[entry.offset : entry.offset + entry.length]
        self._write(pack, content, entries)

    def _write(self, pack: str, content: bytearray, entries: list[Entry]) -> None:
        index = [asdict(entry) for entry in entries if entry.pack == pack]
        write_atomic(self.folder / pack, bytes(content))
        write_atomic(self.folder / f"{pack}.json", json.dumps(index).encode())


def prune_resampled(store: UPath, needed: Mapping[ResampledMaps, Sequence[Scan]]) -> None:
    """Keep these scans, each once, and nothing else. No other run may be at work in the store."""
    for cache, scans in needed.items():
        cache.keep_only(set(stamp_scans(scans)))
    for folder in children(store / "resampled"):
        if folder.name not in {cache.folder.name for cache in needed}:
            remove(folder)


def stamp_scans(scans: Sequence[Scan]) -> list[str]:
    """For each scan, a hash that changes whenever its files do."""
    files = {path: image_files(locate(path)) for path in {scan.path for scan in scans}}
    versions = _versions({file for group in files.values() for file in group})
    return [
        digest(scan.path, scan.volume, [versions.get(file) for file in files[scan.path]])
        for scan in scans
    ]


def _versions(files: set[UPath]) -> dict[UPath, str | None]:
    """What the store says of each, or else its hash. None for one that cannot be read."""
    versions = {file: _local_version(file) for file in files if is_local(file)}
    remote = defaultdict(list)
    for file in files - versions.keys():
        remote[file.parent].append(file)
    for folder, members in remote.items():
        folder.fs.invalidate_cache()
        listing = {}
        with suppress(OSError):
            listing = {info["name"]: info for info in folder.fs.ls(folder.path, detail=True)}
        for file in members:
            info = listing.get(file.path, {})
            versions[file] = info.get("ETag") or info.get("etag")
    unknown = [file for file, version in versions.items() if not version]
    return versions | dict(zip(unknown, for_each(_hash_if_readable, unknown), strict=True))


def _local_version(file: UPath) -> str | None:
    """Programs can set the time of modification, but not that of the inode's last change."""
    with suppress(OSError):
        if HAS_CHANGE_TIME:
            status = os.stat(file.path)
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return None


def _hash_if_readable(file: UPath) -> str | None:
    with suppress(OSError):
        return file_hash(file)
    return None
