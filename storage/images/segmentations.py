"""A folder of segmented scans, named as BIDS derivatives."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

import nibabel as nib
import numpy as np
import pandas as pd
from upath import UPath

from cogvox import __version__
from cogvox.digest import digest
from cogvox.segmentation.maps import MAP_KINDS, METHOD_VERSION, MapKind
from cogvox.storage.files import csv_bytes, write_atomic
from cogvox.storage.folders import children, content_hash, file_hashes
from cogvox.storage.images.formats import IMAGE_ENDING, gzipped
from cogvox.storage.images.maps import read_map
from cogvox.storage.own_files import (
    is_replaceable,
    refuse_others_files,
    write_own_files,
    write_receipt,
)
from cogvox.study.cohort import Scan

SPACE = "MNI152NLin2009aSym"
VOLUMES = "volumes.csv"
_RECORD = "_segmentation.json"
_BIDS_TISSUES = {"grey": "GM", "white": "WM"}
_STEPS = 1024
"""Maps are rounded to one part in this, far below their noise, so that they compress."""


@dataclass(frozen=True)
class Record:
    """What became of one scan. It is written last, so it vouches for the files beside it."""

    source: str
    key: str = ""
    """A hash of the scan's voxels, their positions and the method; empty if it is unreadable."""
    status: Literal["ok", "flagged", "failed"] = "failed"
    """`flagged` is a verdict on the scan. `failed` may be the machine's fault, and is retried."""
    problem: str = "it has not been segmented yet."
    note: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    to_scanner: list[list[float]] | None = None
    """The affine from MNI to scanner millimetres, which lays an `affine` map on the scan."""
    hashes: dict[str, str] = field(default_factory=dict)
    """Of each file as it was written, by name."""

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode()


@dataclass(frozen=True)
class Place:
    """Where one scan's files are."""

    folder: UPath
    name: str

    def map(self, kind: MapKind) -> UPath:
        entities = f"space-{SPACE}_label-{_BIDS_TISSUES[kind.tissue]}_desc-{kind.transform}"
        return self.folder / f"{self.name}_{entities}_probseg.nii.gz"

    @property
    def picture(self) -> UPath:
        return self.folder / f"{self.name}_desc-quality_T1w.png"

    @property
    def record(self) -> UPath:
        return self.folder / f"{self.name}{_RECORD}"

    def files(self, record: Record) -> list[UPath]:
        """Those that go with a record. A flagged scan has no maps."""
        maps = [self.map(kind) for kind in MAP_KINDS]
        return {"ok": [*maps, self.picture], "flagged": [self.picture], "failed": []}[record.status]

    def read(self) -> Record | None:
        with suppress(FileNotFoundError, ValueError, TypeError):
            return Record(**json.loads(self.record.read_bytes()))
        return None

    def finished(self, key: str) -> Record | None:
        """The record of the scan with this key, if nothing is left to do for it."""
        record = self.read()
        if record and record.key == key and record.status != "failed":
            return record if all(file.exists() for file in self.files(record)) else None
        return None

    def write(self, record: Record) -> None:
        write_atomic(self.record, record.to_bytes())

    def others_files(self) -> list[str]:
        """Those that `reset` would remove, though they are not as the record says we wrote them."""
        written = record.hashes if (record := self.read()) else {}
        found = file_hashes(self.folder, (file.name for file in self._every_file))
        return [name for name in found if not is_replaceable(found[name], [written.get(name)])]

    def fill(self, record: Record, contents: Mapping[UPath, bytes]) -> Record:
        """Store a scan's files, and then its record. Their hashes go first, in case we die."""
        hashes = {file.name: content_hash(content) for file, content in contents.items()}
        self.write(Record(record.source, record.key, hashes=hashes))
        for file, content in contents.items():
            write_atomic(file, content)
        record = replace(record, hashes=hashes)
        self.write(record)
        return record

    def reset(self, record: Record) -> None:
        """Remove what another version of the scan left, and store a record that has no files."""
        for file in self._every_file:
            file.unlink(missing_ok=True)
        self.write(record)

    @property
    def _every_file(self) -> list[UPath]:
        return [*map(self.map, MAP_KINDS), self.picture]


def scan_key(scan: Scan) -> str:
    image = read_map(scan)
    return digest(METHOD_VERSION, image.digest(), image.volume.grid.affine, image.oriented)


def cached(store: UPath, key: str) -> Place:
    return Place(store / "segmentations", key)


def write_tissue_maps(place: Place, maps: Mapping[MapKind, np.ndarray], affine: np.ndarray) -> None:
    for kind, values in maps.items():
        image = nib.Nifti1Image((np.round(values * _STEPS) / _STEPS).astype(np.float32), affine)
        image.set_sform(affine, "mni")
        image.set_qform(affine, "mni")
        image.header.set_xyzt_units("mm")
        image.header["descrip"] = kind.description
        write_atomic(place.map(kind), gzipped(image))


def read_records(folder: UPath) -> dict[str, Record]:
    names = sorted(file.name.removesuffix(_RECORD) for file in _record_files(folder))
    return {name: record for name in names if (record := Place(folder, name).read())}


def _record_files(folder: UPath) -> Iterable[UPath]:
    return (file for file in children(folder) if file.name.endswith(_RECORD))


def assign_places(folder: UPath, scans: Iterable[Record]) -> dict[str, Place]:
    """A place for each source, which no other scan has had, in this run or an earlier one.

    A scan keeps the name that it has, even once its file has moved. A new one is named after its
    file, and where that is not enough, after the folders that tell it from its namesakes.
    """
    keys = {scan.source: scan.key for scan in scans}
    earlier = read_records(folder)
    names = {record.source: name for name, record in earlier.items() if record.source in keys}
    others = {(r.key, _stem(r.source)): n for n, r in earlier.items() if r.source not in keys}
    everyone = {*keys, *(record.source for record in earlier.values())}
    taken = {name.casefold() for name in earlier}
    folder.mkdir(parents=True, exist_ok=True)
    for source, name in _telling_names(everyone).items():
        if source in names or not keys.get(source):
            continue
        if moved := others.pop((keys[source], _stem(source)), None):
            names[source] = moved
            continue
        if name.casefold() in taken or not _claim(Place(folder, name), source):
            name = f"{name}_{digest(source)[:8]}"
        names[source] = name
        taken.add(name.casefold())
    return {source: Place(folder, name) for source, name in names.items()}


def _stem(source: str) -> str:
    return re.sub("(?i)_T1w$", "", IMAGE_ENDING.sub("", PurePosixPath(source).name))


def _telling_names(sources: set[str]) -> dict[str, str]:
    folders = {source: PurePosixPath(source).parts[1:-1] for source in sorted(sources)}
    stems = Counter(_stem(source).casefold() for source in sources)
    uses = Counter((_stem(s).casefold(), part) for s in sources for part in set(folders[s]))
    names = {}
    for source, parts in folders.items():
        stem = _stem(source)
        telling = [part for part in parts if uses[stem.casefold(), part] < stems[stem.casefold()]]
        names[source] = "_".join([*telling[-3:], stem])
    return names


def _claim(place: Place, source: str) -> bool:
    """Take a name, unless another command that writes to the same folder just has."""
    try:
        with place.record.open("xb") as file:
            file.write(Record(source).to_bytes())
    except FileExistsError:
        return False
    return True


def refuse_others_summary(folder: UPath) -> None:
    """Version 0.2.0 left no receipt, but a table that the records reproduce has no edit."""
    if (folder / VOLUMES).is_file():
        write_receipt(folder / VOLUMES, _summary(folder, ()))
    refuse_others_files(folder, [VOLUMES])


def _summary(folder: UPath, unreadable: Iterable[Record]) -> bytes:
    named = read_records(folder)
    names = {record.source: name for name, record in named.items()}
    records = {record.source: record for record in (*named.values(), *unreadable)}
    rows = [
        {"scan": names.get(source, ""), "status": record.status}
        | record.measures
        | {"problem": record.problem, "note": record.note, "source": source}
        for source, record in records.items()
    ]
    volumes = ["grey_ml", "white_ml", "fluid_ml"]
    checks = ["match", "shift_mm", "missing", "contrast", "volume_error"]
    columns = ["scan", "status", *volumes, *checks, "problem", "note", "source"]
    return csv_bytes(pd.DataFrame(rows, columns=columns).round(4))


def write_summary(folder: UPath, unreadable: Iterable[Record]) -> None:
    """The table of every scan in the folder, and the file that makes it a BIDS derivative."""
    write_own_files(folder, {VOLUMES: _summary(folder, unreadable)})
    description = folder / "dataset_description.json"
    if not description.exists():  # the folder may be the user's own dataset
        content = {
            "Name": "Tissue maps",
            "BIDSVersion": "1.9.0",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": "cogvox", "Version": __version__}],
        }
        write_atomic(description, json.dumps(content, indent=2).encode())
