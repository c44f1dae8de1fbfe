"""The cube: every feature of every row, in a Zarr store that never changes once it is complete.

cubes/<digest>.zarr/
    zarr.json        written last, with the hash of every other file. Without it, no cube
    <feature set>/   a group with the arrays of `SCHEMA`
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
import zarr
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import CogvoxError, InputError
from cogvox.imaging.space import VoxelSpace
from cogvox.storage.folders import file_hashes, files_under
from cogvox.storage.run.zarr_stores import ROOT, drafted, is_complete, open_array, write_dataset

FORMAT = 1
CHUNK_COLUMNS = 8192
BAND_BYTES = 2**26
"""A band of rows is one chunk high, so it has one writer, who holds it in memory."""

SCHEMA: dict[str, tuple[tuple[str, ...], Any, str]] = {
    "features": (("subject", "feature"), np.float32, "as measured: not centred, scaled or imputed"),
    "subject": (("subject",), object, "the row's ID"),
    "row_digest": (("subject",), object, "hash of the row's features"),
    # Tables only
    "feature": (("feature",), object, "the column's name"),
    # Images only
    "mask": (("i", "j", "k"), bool, "the voxels that are features, in C order"),
    "source_digest": (("subject",), object, "hash of the original image's voxels"),
    "agreement": (("subject",), np.float32, "correlation with the cohort's median map"),
    "gaps_inside": (("subject",), np.int64, "voxels inside the brain that held no number"),
    "oriented": (("subject",), bool, "whether the image's header said which side is left"),
}


@dataclass(frozen=True)
class StoredFeatures:
    """One feature set. It holds no data, so it travels cheaply."""

    path: UPath
    shape: tuple[int, int]
    columns_digest: str
    """The same for two sets whose columns mean the same."""
    space_settings: dict[str, Any] | None = None

    def read(self, rows: np.ndarray | None = None, columns: slice = slice(None)) -> np.ndarray:
        array = open_array(self.path / "features")
        try:
            values = _selected(array, rows, columns)
        except ValueError:  # a chunk was cut short
            raise self._damaged() from None
        # Zarr reads a lost chunk as NaN, which in a table may also be a missing value.
        probes = (values[:, :: array.chunks[1]], values[:, -1:])
        if any(np.isnan(p).any() for p in probes) and array.nchunks_initialized < array.nchunks:
            raise self._damaged()
        return values

    def _damaged(self) -> CogvoxError:
        return CogvoxError(
            f"{self.path.parent} has lost files, or parts of them. Run its study again, which "
            "rebuilds it."
        )

    def variable(self, name: str) -> np.ndarray:
        """One of the small arrays of `SCHEMA`."""
        return np.asarray(open_array(self.path / name)[...]).astype(SCHEMA[name][1])

    @property
    def row_digests(self) -> np.ndarray:
        return self.variable("row_digest")

    @property
    def source_digests(self) -> np.ndarray:
        return self.variable("source_digest" if self.space_settings else "row_digest")

    def names(self) -> list[str] | None:
        return None if self.space_settings else self.variable("feature").tolist()

    def space(self) -> VoxelSpace | None:
        if not self.space_settings:
            return None
        return VoxelSpace.from_settings(self.space_settings, self.variable("mask"))

    def bands(self) -> Iterator[slice]:
        height = self._chunks[0]
        return (slice(start, start + height) for start in range(0, self.shape[0], height))

    def begin(self) -> None:
        """Writing goes: `begin`, `write_band` for each of `bands` in any process, `finish`."""
        dimensions, dtype, meaning = SCHEMA["features"]
        with drafted(self.path / "features") as store:
            zarr.create_array(
                store,
                shape=self.shape,
                chunks=self._chunks,
                dtype=dtype,
                compressors=None,  # masked floats hardly shrink
                fill_value=np.nan,
                dimension_names=dimensions,
                attributes={"description": meaning},
            )

    def write_band(self, band: slice, values: np.ndarray) -> list[str]:
        """Returns the rows' digests."""
        open_array(self.path / "features", writable=True)[band] = values
        return [digest(row) for row in values]

    def finish(self, **variables: Any) -> None:
        arrays = {}
        for name, values in variables.items():
            dimensions, dtype, meaning = SCHEMA[name]
            arrays[name] = (dimensions, np.asarray(values, dtype), {"description": meaning})
        attributes = {}
        if self.space_settings:
            space = VoxelSpace.from_settings(self.space_settings, variables["mask"])
            attributes["affine"] = space.affine.tolist()
        write_dataset(self.path, xr.Dataset(arrays, attrs=attributes))

    @property
    def block_columns(self) -> int:
        """The width of a block of all rows that takes little memory, in whole chunks."""
        return 2 ** int(np.log2(max(BAND_BYTES // (4 * self.shape[0]), 256)))

    @property
    def _chunks(self) -> tuple[int, int]:
        rows, columns = self.shape
        height = min(max(1, BAND_BYTES // (4 * columns)), rows, 256)
        return height, min(columns, CHUNK_COLUMNS, self.block_columns)


def _selected(array: zarr.Array, rows: np.ndarray | None, columns: slice) -> np.ndarray:
    if rows is None:
        return np.asarray(array[:, columns])
    if len(rows) and np.ptp(rows) < 4 * len(rows):  # Zarr reads a slice far faster
        values = np.asarray(array[rows.min() : rows.max() + 1, columns])
        return values[rows - rows.min()] if (np.diff(rows) != 1).any() else values
    return np.asarray(array.oindex[rows, columns])


@dataclass(frozen=True)
class Cube:
    path: UPath
    sets: dict[str, StoredFeatures]

    def mark_complete(self) -> None:
        sets = {
            name: {key: value for key, value in vars(features).items() if key != "path"}
            for name, features in self.sets.items()
        }
        files = file_hashes(self.path, set(files_under(self.path)) - {ROOT})
        with drafted(self.path) as store:
            zarr.create_group(store, attributes={"format": FORMAT, "sets": sets, "files": files})


def is_intact(path: UPath) -> bool:
    """Whether a cube is complete and each of its files is as written. It reads them all."""
    try:
        files = json.loads((path / ROOT).read_bytes())["attributes"]["files"]
    except (FileNotFoundError, ValueError, KeyError):  # those of 0.2.0 list no files
        return False
    return file_hashes(path, files) == files


def cube_path(store: UPath, *contents: Any) -> UPath:
    return store / "cubes" / f"{digest(FORMAT, *contents)}.zarr"


def open_cube(path: UPath) -> Cube:
    if not is_complete(path):
        raise InputError(f"{path} is not a complete cube. Run the study again.")
    attributes = json.loads((path / ROOT).read_bytes())["attributes"]
    if attributes["format"] != FORMAT:
        raise InputError(f"{path} was written by another version of cogvox. Run the study again.")
    sets = {
        name: StoredFeatures(path / name, **fields | {"shape": tuple(fields["shape"])})
        for name, fields in attributes["sets"].items()
    }
    return Cube(path, sets)


def quality_path(features: StoredFeatures) -> UPath:
    """Beside the cube, and pruned with it."""
    cube = features.path.parent
    return cube.with_suffix(".quality") / f"{features.path.name}.zarr"
