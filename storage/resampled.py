"""A cache of smoothed, resampled maps, so that a growing cohort reads only its new files.

Maps are kept in packs: a file of deflated volumes and, written after it, an index. A pack has a
random name and one writer and never changes, so runs can share the cache and die at any moment.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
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
from cogvox.storage.image_formats import image_files
from cogvox.storage.images import Map
from cogvox.study.cohort import Scan

VERSION = 1
"""Raise it when the packs' layout, or the numbers that resampling gives, change."""
PACK_BYTES = 2**26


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
        self.folder.fs.invalidate_cache()
        names = {path.name for path in self.folder.glob("*")}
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

    def remove(self, pack: str) -> None:
        for name in (f"{pack}.json", pack):
            (self.folder / name).unlink(missing_ok=True)

    def _write(self, pack: str, content: bytearray, entries: list[Entry]) -> None:
        index = [asdict(entry) for entry in entries if entry.pack == pack]
        write_atomic(self.folder / pack, bytes(content))
        write_atomic(self.folder / f"{pack}.json", json.dumps(index).encode())


def prune_resampled(store: UPath, needed: set[str]) -> None:
    """Remove the packs that hold none of the needed source digests, and any unfinished ones."""
    for folder in list((store / "resampled").glob("*")):
        cache = ResampledMaps(folder)
        used = {entry.pack for entry in cache.entries() if entry.source_digest in needed}
        for pack in {path.name.removesuffix(".json") for path in folder.glob("*")} - used:
            cache.remove(pack)


def stamp_scans(scans: Sequence[Scan]) -> list[str]:
    """For each scan, a hash that changes with its files' names, sizes and times or ETags."""
    files = {path: image_files(locate(path)) for path in {scan.path for scan in scans}}
    versions = _versions({file for group in files.values() for file in group})
    return [
        digest(scan.path, scan.volume, [versions.get(file) for file in files[scan.path]])
        for scan in scans
    ]


def _versions(files: set[UPath]) -> dict[UPath, str]:
    """Files that cannot be reached are left out; reading them will say why."""
    versions = {}
    remote = defaultdict(list)
    for file in files:
        if is_local(file):
            with suppress(OSError):
                status = os.stat(file.path)
                versions[file] = f"{status.st_size} {status.st_mtime_ns}"
        else:
            remote[file.parent].append(file)
    for folder, members in remote.items():
        folder.fs.invalidate_cache()
        listing = {}
        with suppress(OSError):
            listing = {info["name"]: info for info in folder.fs.ls(folder.path, detail=True)}
        for file in members:
            with suppress(OSError):
                info = listing.get(file.path, {})
                versions[file] = str(info if info.get("size") else file.fs.info(file.path))
    return versions
