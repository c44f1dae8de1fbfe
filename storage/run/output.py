"""The output folder, which shows the last complete run as ordinary files.

report.html, metrics.csv, maps/, ...   copies of the current run
cube.zarr                              its cube, of which no other copy is kept between runs
manifest.json                          which study this is, and which files are ours
.cogvox/                               the work store: to lose it costs only time
    pointer.json                       which run is current, and which the folder shows
    runs/<id>/                         each written whole before it is published
    unfinished/                        what interrupted runs need in order to resume
    turns/                             who is at work
    cubes/, resampled/, units/         working data
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from uuid import uuid4

from upath import UPath

from cogvox.errors import CogvoxError, InputError
from cogvox.storage.files import Location, is_local, locate, write_atomic
from cogvox.storage.folders import children, copy_file, file_hashes, files_under, for_each, remove
from cogvox.storage.own_files import is_replaceable, refusal
from cogvox.storage.run.lock import OutputLock
from cogvox.storage.run.manifest import (
    CUBE,
    MANIFEST,
    Manifest,
    newer_version,
    read_manifest,
    seal_manifest,
)
from cogvox.storage.run.old_output import old_files, replace_links
from cogvox.storage.run.publication import Publication

STORE = ".cogvox"
README = "README.txt"
ALWAYS_WRITTEN = (
    *("report.html", "metrics.csv", "predictions.csv", "comparisons.csv", "excluded.csv"),
    *("results.zarr/zarr.json", f"{CUBE}/zarr.json", MANIFEST),
)
FORMAT = 2
_README_TEXT = files(__package__) / "templates" / README


@dataclass(frozen=True)
class Pointer:
    runs: list[str] = field(default_factory=list)
    """The complete runs that are kept, oldest first. The last is current."""
    shown: str | None = None
    """The last run that was published to the end."""
    format: int = FORMAT

    @property
    def is_publishing(self) -> bool:
        return bool(self.runs) and self.shown != self.runs[-1]

    @property
    def maybe_shown(self) -> list[str]:
        """The runs of which the folder may hold files."""
        return self.runs[self.runs.index(self.shown) :] if self.shown in self.runs else self.runs


class Output:
    """Anyone may read. All that writes must happen inside `turn`."""

    def __init__(self, folder: Location, announce: Callable[[str], None] = print) -> None:
        """`announce` is told of files that are set aside."""
        try:
            self.folder = locate(folder)
            self.folder.fs  # noqa: B018 (loads the store's library)
        except (ImportError, ValueError) as error:
            raise InputError(
                f"Cannot use {folder}: {error}. For S3, run `pip install s3fs`."
            ) from None
        self.store = self.folder / STORE
        self._announce = announce
        self._runs = self.store / "runs"
        self._unfinished = self.store / "unfinished"
        self._reservation: UPath | None = None

    @property
    def current(self) -> UPath | None:
        """The work store's copy of the last complete run. Its files never change."""
        runs = self._read_pointer().runs
        return self._runs / runs[-1] if runs else None

    def result_folders(self) -> list[UPath]:
        """Where the last complete run may be read, the safest place first."""
        pointer, shown = self._read_pointer(), read_manifest(self.folder)
        places = [self._runs / run for run in pointer.runs[-1:]] + [self.folder]
        if shown and shown.entries.get("run") not in (None, *pointer.runs):  # copied here
            places = places if pointer.is_publishing else places[::-1]
        if places := [place for place in places if (place / "results.zarr").exists()]:
            return places
        raise InputError(f"{self.folder} holds no results. Give the --out folder of a run.")

    def manifest(self) -> Manifest | None:
        """Of the results that a new run would replace. None if the user has taken them away."""
        stored = read_manifest(run) if (run := self.current) else None
        if stored and self._read_pointer().is_publishing:
            return stored
        remains = any((self.folder / name).exists() for name in ALWAYS_WRITTEN)
        return read_manifest(self.folder) or (stored if remains else None)

    def check(self) -> None:
        """Refuse, before any work, a folder that results could not be written to."""
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Give a folder for the results.")
        if others := self._others_files(ALWAYS_WRITTEN):
            raise refusal(self.folder, others)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a full disk or a store that is away into a plain message."""
        try:
            yield
        except Exception as error:
            library = type(error).__module__.partition(".")[0]
            if not (isinstance(error, OSError) or library in ("aiohttp", "botocore")):
                raise
            raise CogvoxError(
                f"Could not read or write a file for the run in {self.folder}: {error}\n"
                "Finished work is kept: put that right, and run the same command again."
            ) from error

    @contextmanager
    def turn(self, on_wait: Callable[[str], None]) -> Iterator[OutputLock]:
        self._turn = OutputLock(self.store / "turns", on_wait)
        with self._turn:
            yield self._turn

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """Ready for work: no links, no publication half done, and the cube in the work store."""
        replace_links(self.folder, self.store)
        if self._read_pointer().is_publishing:
            self.show()
        if (manifest := read_manifest(self.folder)) and manifest.lists_files:
            self._recall_cube(manifest)
        try:
            yield
        except InputError:  # after other faults, the next run may resume from these cubes
            self._drop_cubes()
            raise
        self._drop_cubes()

    def show(self, **entries: Any) -> bool:
        """Make the folder show the current run, if that is whole and its manifest has `entries`."""
        run = self.current
        manifest = read_manifest(run) if run else None
        if not (run and manifest and entries.items() <= manifest.entries.items()):
            return False
        cube = self._cube(manifest)
        stored = file_hashes(run, files_under(run)) | _as_published(cube)
        if not (manifest.lists_files and manifest.files.items() <= stored.items()):
            return False
        self._publish(run, manifest)
        return True

    def is_whole(self) -> bool:
        """Whether the folder has every file of its manifest, as written."""
        manifest = read_manifest(self.folder)
        return bool(manifest and file_hashes(self.folder, manifest.files) == manifest.files)

    def reserve(self, needs: dict[str, Any]) -> None:
        """Note what a run is about to compute, so that `prune` spares it if the run dies."""
        self._reservation = self._unfinished / f"{_new_id()}.json"
        earlier = [path for path in children(self._unfinished) if _read(path) == needs]
        write_atomic(self._reservation, json.dumps(needs).encode())
        for path in earlier:
            path.unlink()

    @contextmanager
    def new_run(self, cube: UPath, **entries: Any) -> Iterator[UPath]:
        """An empty folder, which is published unless the block raises.

        The block writes a manifest, to which `entries` are added.
        """
        run = self._runs / _new_id()
        try:
            if is_local(run):
                run.mkdir(parents=True)
            yield run
            self._turn.confirm()  # a run that took over may have pruned this one
            readme = "README-cogvox.txt" if self._others_files([README]) else README
            write_atomic(run / readme, _README_TEXT.read_bytes())
            hashes = file_hashes(run, set(files_under(run)) - {MANIFEST}) | _as_published(cube)
            if others := self._others_files(hashes):
                raise refusal(self.folder, others)
            manifest = seal_manifest(run, run=run.name, **entries, files=hashes)
            self._turn.confirm()
        except BaseException:
            with suppress(Exception):
                remove(run)
            raise
        pointer = self._read_pointer()
        self._write_pointer(replace(pointer, runs=[*pointer.runs, run.name]))
        self._publish(run, manifest)

    def prune(self, keep: int) -> list[dict[str, Any]]:
        """Keep the last runs, and as many unfinished ones. Return what each of them needs."""
        self._turn.confirm()
        if self._reservation:
            self._reservation.unlink(missing_ok=True)
        pointer = self._read_pointer()
        kept = pointer.runs[-keep:]
        if kept != pointer.runs:
            self._write_pointer(replace(pointer, runs=kept))
        unfinished = children(self._unfinished)
        for path in [*(r for r in children(self._runs) if r.name not in kept), *unfinished[:-keep]]:
            remove(path)
        records = [*(self._runs / run / MANIFEST for run in kept), *unfinished[-keep:]]
        return [needs for path in records if (needs := _read(path))]

    def _drop_cubes(self) -> None:
        """Once the folder shows a cube, remove the work store's. Its quality checks stay."""
        manifest = read_manifest(self.folder)
        if manifest and manifest.lists_files and not self._read_pointer().is_publishing:
            cube = self._cube(manifest)
            for path in children(cube.parent):
                if path.stem != cube.stem or path.name == cube.name:
                    remove(path)

    def _publish(self, run: UPath, manifest: Manifest) -> None:
        def source(name: str) -> UPath:
            top, _, rest = name.partition("/")
            return self._cube(manifest) / rest if top == CUBE else run / name

        self._turn.confirm()
        Publication(self.folder, manifest.files, source, self._written()).carry_out(self._announce)
        if (pointer := self._read_pointer()).is_publishing:
            self._write_pointer(replace(pointer, shown=run.name))

    def _cube(self, manifest: Manifest) -> UPath:
        return self.store / "cubes" / manifest.entries["cube"]

    def _recall_cube(self, manifest: Manifest) -> None:
        """Workers read a copy, which nobody edits under them. `build_cube` checks its chunks."""
        cube, shown, listed = self._cube(manifest), self.folder / CUBE, manifest.files_in(CUBE)
        root = {"zarr.json": listed.get("zarr.json")}
        if not (cube / "zarr.json").exists() and file_hashes(shown, root) == root:
            present = listed.keys() & files_under(shown)
            for names in (present - root.keys(), root):
                for_each(lambda name: copy_file(shown / name, cube / name), names)

    def _written(self) -> dict[str, set[str]]:
        """For each result that the folder may hold, the hashes that it had when it was written."""
        written = defaultdict(set)
        runs = [self._runs / run for run in self._read_pointer().maybe_shown]
        manifests = [(run, manifest) for run in runs if (manifest := read_manifest(run))]
        old_run = next((run for run, manifest in manifests if not manifest.lists_files), None)
        for manifest in filter(None, [read_manifest(self.folder), *(m for _, m in manifests)]):
            is_old = not manifest.lists_files
            listed = old_files(self.folder, manifest, old_run) if is_old else manifest.files
            for name, found in listed.items():
                written[name].add(found)
        return dict(written)

    def _others_files(self, names: Iterable[str]) -> list[str]:
        """Those that are in the way, and were never results."""
        found = file_hashes(self.folder, set(names) - self._written().keys())
        if found:  # another run may have begun to publish them meanwhile
            found = {name: found[name] for name in found.keys() - self._written().keys()}
        return sorted(name for name in found if not is_replaceable(found[name], ()))

    def _read_pointer(self) -> Pointer:
        """One that is lost or damaged only means that the kept runs are forgotten."""
        self.store.fs.invalidate_cache()
        if not (fields := _read(self.store / "pointer.json")):
            return Pointer()
        if fields["format"] > FORMAT:
            raise newer_version(self.folder)
        if fields["format"] == 1:
            return Pointer(fields["runs"], shown=fields["runs"][-1])
        return Pointer(**fields)

    def _write_pointer(self, pointer: Pointer) -> None:
        write_atomic(self.store / "pointer.json", json.dumps(asdict(pointer), indent=1).encode())


def _as_published(cube: UPath) -> dict[str, str]:
    return {f"{CUBE}/{name}": found for name, found in file_hashes(cube, files_under(cube)).items()}


def _new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid4().hex[:4]}"


def _read(path: UPath) -> dict[str, Any] | None:
    try:
        return json.loads(path.fs.cat_file(path.path))  # one request, as a run may replace it
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
