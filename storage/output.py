"""The output folder, which always shows the last complete run.

report.html, metrics.csv, maps/, ...   links to the current run on a disk, else copies of it
.cogvox/
    pointer.json                       which run is current, and which paths are ours
    current                            the one link that all the other links go through
    runs/<id>/                         each written whole before it is published
    unfinished/                        what interrupted runs need in order to resume
    turns/                             who is at work
    cubes/, units/                     working data
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from upath import UPath

from cogvox.errors import CogvoxError, InputError
from cogvox.storage.files import Location, is_local, locate, write_atomic
from cogvox.storage.lock import OutputLock as Turn

STORE = ".cogvox"
CUBE = "cube.zarr"
MANIFEST = "manifest.json"
ALWAYS_WRITTEN = ("report.html", "metrics.csv", "predictions.csv", "results.zarr", CUBE, MANIFEST)
FORMAT = 1


@dataclass(frozen=True)
class Pointer:
    runs: list[str]
    """The published runs that are kept, oldest first. The last is current."""
    cube: str
    """The current cube, relative to the store."""
    paths: list[str]
    """What the current run shows in the output folder: files, and whole Zarr stores."""
    unsettled: list[str]
    """Paths that may still show an earlier run, because publishing has not finished."""
    format: int = FORMAT


def current_run(out: Location) -> UPath:
    """The folder of the last complete run. Its files never change."""
    output = Output(out)
    if not (run := output.current):
        raise InputError(f"{output.folder} holds no results. Give the --out folder of a run.")
    return run


class Output:
    """Anyone may read. All that writes must happen inside `turn`."""

    def __init__(self, folder: Location) -> None:
        try:
            self.folder = locate(folder)
            self.folder.fs  # noqa: B018 (loads the store's library)
        except (ImportError, ValueError) as error:
            raise InputError(
                f"Cannot use {folder}: {error}. For S3, run `pip install s3fs`."
            ) from None
        self.store = self.folder / STORE
        self._runs = self.store / "runs"
        self._unfinished = self.store / "unfinished"

    @property
    def current(self) -> UPath | None:
        pointer = self._read_pointer()
        return self._runs / pointer.runs[-1] if pointer else None

    def shows(self, **manifest: Any) -> bool:
        """Whether the current run is whole, and its manifest has these entries."""
        if not (pointer := self._read_pointer()):
            return False
        run = self._runs / pointer.runs[-1]
        whole = set(pointer.paths) == {*_shown_paths(run), CUBE}
        return whole and manifest.items() <= (_read(run / MANIFEST) or {}).items()

    def check(self) -> None:
        """Refuse, before any work, a folder that results could not be written to."""
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Give a folder for the results.")
        self._refuse_foreign(ALWAYS_WRITTEN)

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
    def turn(self, on_wait: Callable[[str], None]) -> Iterator[Turn]:
        with Turn(self.store / "turns", on_wait) as self._turn:
            yield self._turn

    def reserve(self, needs: dict[str, Any]) -> None:
        """Note what a run is about to compute, so that `prune` spares it if the run dies."""
        self._reservation = self._unfinished / f"{_new_id()}.json"
        earlier = [p for p in self._unfinished.glob("*.json") if _read(p) == needs]
        write_atomic(self._reservation, json.dumps(needs).encode())
        for path in earlier:
            path.unlink()

    @contextmanager
    def new_run(self, cube: UPath) -> Iterator[UPath]:
        """An empty folder, which becomes the current run unless the block raises."""
        run = self._runs / _new_id()
        try:
            if is_local(run):
                run.mkdir(parents=True)
            yield run
            paths = sorted({*_shown_paths(run), CUBE})
            self._refuse_foreign(paths)
            old = self._read_pointer() or Pointer([], "", [], [])
            source = cube.relative_to(self.store).as_posix()
            unchanged = {CUBE} if source == old.cube else set()
            unsettled = {*old.paths, *paths} - unchanged | {*old.unsettled}
            self._turn.confirm()
        except BaseException:
            with suppress(Exception):
                _remove(run)
            raise
        self._write_pointer(Pointer([*old.runs, run.name], source, paths, sorted(unsettled)))
        self.settle()

    def settle(self) -> None:
        """Make the folder show the current run, even if the run that published it was killed."""
        if not (pointer := self._read_pointer()):
            return
        run = self._runs / pointer.runs[-1]
        if not (is_local(self.folder) and self._link(run, pointer)):
            self._copy(run, pointer)
        for path in set(pointer.unsettled) - set(pointer.paths):
            _remove(self.folder / path)
        if pointer.unsettled:
            self._write_pointer(replace(pointer, unsettled=[]))

    def prune(self, keep: int) -> list[dict[str, Any]]:
        """Keep the last runs, and as many unfinished ones. Return what each of them needs."""
        self._turn.confirm()
        pointer = self._read_pointer()
        assert pointer
        self._reservation.unlink(missing_ok=True)
        kept = pointer.runs[-keep:]
        if kept != pointer.runs:
            self._write_pointer(replace(pointer, runs=kept))
        unfinished = sorted(self._unfinished.glob("*.json"), key=str)
        for path in [*(r for r in self._runs.iterdir() if r.name not in kept), *unfinished[:-keep]]:
            _remove(path)
        records = [*(self._runs / run / MANIFEST for run in kept), *unfinished[-keep:]]
        return [needs for path in records if (needs := _read(path))]

    def _link(self, run: UPath, pointer: Pointer) -> bool:
        """Link each file on its own, so that what a user adds to maps/ is never ours to prune."""
        current = self.store / "current"
        try:
            _replace_link(run / CUBE, self.store / pointer.cube)
        except OSError:  # a FAT drive or a Windows share
            return False
        for path in pointer.paths:
            _replace_link(self.folder / path, current / path)
        _replace_link(current, run)
        return True

    def _copy(self, run: UPath, pointer: Pointer) -> None:
        for path in pointer.paths:
            target = self.folder / path
            if path in pointer.unsettled or not target.exists():
                source = self.store / pointer.cube if path == CUBE else run / path
                if path.endswith(".zarr"):
                    _replace_folder(target, source)
                else:
                    write_atomic(target, source.read_bytes())

    def _refuse_foreign(self, paths: Iterable[str]) -> None:
        pointer = self._read_pointer()
        ours = {*pointer.paths, *pointer.unsettled} if pointer else set()
        foreign = [path for path in paths if path not in ours and (self.folder / path).exists()]
        if foreign:
            raise InputError(
                f"{self.folder} already holds {', '.join(foreign)}, which no cogvox run there "
                "wrote. Move that away, or choose another --out folder."
            )

    def _read_pointer(self) -> Pointer | None:
        self.store.fs.invalidate_cache()
        if not (fields := _read(self.store / "pointer.json")):
            return None
        if fields["format"] != FORMAT:
            raise InputError(f"{self.folder} was written by a newer cogvox. Upgrade to read it.")
        return Pointer(**fields)

    def _write_pointer(self, pointer: Pointer) -> None:
        write_atomic(self.store / "pointer.json", json.dumps(asdict(pointer), indent=1).encode())


def _new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid4().hex[:4]}"


def _read(path: UPath) -> dict[str, Any] | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        raise InputError(f"{path} is damaged. Choose another --out folder.") from None


def _shown_paths(run: UPath) -> set[str]:
    paths = set()
    for file in run.fs.find(run.path):
        folder, suffix, _ = file.removeprefix(f"{run.path}/").partition(".zarr/")
        paths.add(folder + suffix.rstrip("/"))
    return paths


def _remove(path: UPath) -> None:
    if is_local(path) and not (os.path.isdir(path.path) and not os.path.islink(path.path)):
        with suppress(FileNotFoundError):
            os.unlink(path.path)
    elif path.exists():
        path.fs.rm(path.path, recursive=True)


def _replace_folder(target: UPath, source: UPath) -> None:
    _remove(target)
    files = source.fs.find(source.path)
    copies = [target / file.removeprefix(f"{source.path}/") for file in files]
    if is_local(target):
        for copy in copies:
            copy.parent.mkdir(parents=True, exist_ok=True)
    source.fs.copy(files, [copy.path for copy in copies])


def _replace_link(link: UPath, target: UPath) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    relative = os.path.relpath(target.path, link.parent.path)
    if os.path.islink(link.path):
        if os.readlink(link.path) == relative:
            return
    elif link.is_dir():  # the output folder was copied by a tool that follows links
        _remove(link)
    draft = link.with_name(f".{uuid4().hex}.draft")
    os.symlink(relative, draft.path)
    os.replace(draft.path, link.path)
