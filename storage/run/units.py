"""Finished units, kept so that nothing is computed twice.

    units/<digest>/<series>/<first>-<after last>.npz

The digest covers all that decides an analysis's numbers. A series is its repeats, its bootstraps,
its subsamples, or its permutations within one choice of strata. A file is written once, whole;
files may overlap, and then agree.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.lib.npyio import NpzFile
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import CogvoxError
from cogvox.storage.files import write_atomic
from cogvox.storage.folders import children, remove

FORMAT = 2
SCHEMA = {
    "index": "(unit) the unit's number in its series",
    "predicted": "(unit, row) or (unit, row, any) out-of-fold predictions",
    "cuts": "(unit, row, any) from the row's training fold, what its class is called by",
    "constant": "(unit, row) whether the row's model predicted its training mean",
    "maps": "(unit, fold, feature) weights of each response in turn; a bootstrap has their mean",
    "folds": "(unit, row) repeats and subsamples: the outer fold",
    "others": "(unit, other row) repeats, with train_on: predictions for those not trained on",
    "inner": "(unit, fold, row) repeats, with [conversion]: inner out-of-fold predictions",
    "detail_*": "(unit, fold) repeats: what the model chose, such as its penalty",
    "weights": "(unit, row) bootstraps and subsamples: how much each row counts",
    "givers": "(unit, row) permutations: the row that each row has its score from",
}
_SEAL_BYTES = 32
_FILE = re.compile(r"(\d+)-(\d+)\.npz")


class DamagedUnits(CogvoxError):
    """Stored units could not be read, and have been deleted so that they are computed again."""


@dataclass(frozen=True)
class Series:
    path: UPath

    def spans(self) -> list[range]:
        """The unit numbers in each stored file."""
        self.path.fs.invalidate_cache()
        found = (_FILE.fullmatch(file.name) for file in self.path.glob("*.npz"))
        return [range(*ends) for ends in sorted((int(m[1]), int(m[2])) for m in found if m)]

    def write(self, units: dict[str, np.ndarray]) -> None:
        maps = units.get("maps")
        sparse = maps is not None and np.count_nonzero(maps) < maps.size / 4
        content = io.BytesIO()
        (np.savez_compressed if sparse else np.savez)(content, allow_pickle=False, **units)
        archive, index = content.getvalue(), units["index"]
        write_atomic(self._file(range(index[0], index[-1] + 1)), archive + digest(archive).encode())

    def blocks(self, count: int) -> Iterator[dict[str, np.ndarray]]:
        """All but the maps, of the first `count` units, a file at a time."""
        for stored, rows in self._parts(count):
            yield {name: stored[name][rows] for name in stored if name != "maps"}

    def maps(self, count: int) -> Iterator[np.ndarray]:
        """(fits, features) of each of the first `count` units, if the model has maps."""
        for stored, rows in self._parts(count):
            if "maps" in stored:
                yield from stored["maps"][rows]

    def _parts(self, count: int) -> Iterator[tuple[NpzFile, slice]]:
        """Each file that is needed, with the units that no earlier file gave."""
        reached = given = 0
        for span in self.spans():
            start, stop = max(span.start, reached), min(span.stop, count)
            if start < stop:
                reached, given = stop, given + stop - start
                yield _load(self._file(span)), slice(start - span.start, stop - span.start)
        if given < count:
            raise DamagedUnits(f"Stored units have gone from {self.path}. Run again.")

    def _file(self, span: range) -> UPath:
        return self.path / f"{span.start:07d}-{span.stop:07d}.npz"


def _load(file: UPath) -> NpzFile:
    """The archive's own checksums leave out its table of contents, so a hash follows it."""
    content = file.read_bytes()
    archive, seal = content[:-_SEAL_BYTES], content[-_SEAL_BYTES:]
    if seal != digest(archive).encode():
        file.unlink(missing_ok=True)
        raise DamagedUnits(f"{file} was damaged. Run again to compute it anew.")
    return np.load(io.BytesIO(archive), allow_pickle=False)


def discard_damaged(folder: UPath) -> None:
    for file in folder.glob("*/*.npz"):
        with suppress(DamagedUnits):
            _load(file)


def unit_folder(store: UPath, name: str) -> UPath:
    return store / "units" / name


def prune_units(store: UPath, keep: set[str]) -> None:
    for folder in children(store / "units"):
        if folder.name not in keep:
            remove(folder)
