"""Making the output folder show a run, as ordinary files. It can be repeated after any fault."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from upath import UPath

from cogvox.storage.files import is_local
from cogvox.storage.folders import (
    copy_file,
    file_hashes,
    for_each,
    remove,
    remove_empty_folders,
)
from cogvox.storage.input_log import some
from cogvox.storage.own_files import EDITED, in_use, is_replaceable, set_aside
from cogvox.storage.run.manifest import MANIFEST

UNVOUCHED = "written by 0.2.0"
"""In place of a hash, for a result of which nobody knows whether it was edited."""
OLD_RESULTS = "results-0.2.0"


@dataclass(frozen=True)
class Publication:
    folder: UPath
    wanted: Mapping[str, str]
    """The hash of each file of the run."""
    source: Callable[[str], UPath]
    """Where the work store has each of them."""
    written: Mapping[str, set[str]]
    """For each result that the folder may hold, the hashes that it had when it was written."""

    def carry_out(self, announce: Callable[[str], None]) -> None:
        """Every copy is made before any result is touched, and the manifest is replaced last."""
        found = file_hashes(self.folder, {*self.wanted, *self.written})
        edited = {name for name in found if not self._may_go(name, found[name])}
        # Those of 0.2.0 move whole, even files that are the same as ours, until their manifest has.
        movable = found if MANIFEST in edited else edited
        old = {name for name in movable if UNVOUCHED in self.written.get(name, ())}
        staying = {name: found[name] for name in found.keys() - edited - old}
        due = [name for name, wanted in self.wanted.items() if staying.get(name) != wanted]
        held: list[str] = []
        with self._drafts(due):
            if edited - old:
                place = self._set_aside(edited - old, EDITED)
                names = some(sorted(edited - old))
                announce(f"Changed since cogvox wrote it, and now kept in {place}: {names}.")
            if old:
                place = self._set_aside(old, OLD_RESULTS)
                announce(
                    f"The results of the earlier version, with any edits, are kept in {place}."
                )
            for name in staying.keys() - self.wanted.keys():
                with _noting_if_held(name, held):
                    remove(self.folder / name)
            for_each(lambda name: self._replace(name, held), sorted({*due} - {MANIFEST}))
            if MANIFEST in due and not held:
                self._replace(MANIFEST, held)
        if held:
            raise in_use(self.folder, sorted(held))

    def _may_go(self, name: str, found: str) -> bool:
        return is_replaceable(found, {self.wanted.get(name), *self.written.get(name, ())})

    @contextmanager
    def _drafts(self, due: list[str]) -> Iterator[None]:
        """An object appears whole or not at all, so only a disk needs drafts."""
        if not is_local(self.folder):
            yield
            return
        try:
            for_each(lambda name: copy_file(self.source(name), self._draft(name)), due)
            yield
        finally:
            names = {*self.wanted, *self.written}  # a killed run may have left drafts of others
            for name in names:
                with suppress(OSError):
                    self._draft(name).unlink()
            remove_empty_folders(self.folder, names)

    def _draft(self, name: str) -> UPath:
        file = self.folder / name
        return file.with_name(f".{file.name}.draft")

    def _replace(self, name: str, held: list[str]) -> None:
        with _noting_if_held(name, held):
            if is_local(self.folder):
                os.replace(self._draft(name).path, (self.folder / name).path)
            else:
                copy_file(self.source(name), self.folder / name)

    def _set_aside(self, names: set[str], label: str) -> UPath:
        return set_aside(self.folder, sorted(names, key=lambda n: (n == MANIFEST, n)), label)


@contextmanager
def _noting_if_held(name: str, held: list[str]) -> Iterator[None]:
    """Windows will not move, replace or delete a file that a program has open."""
    try:
        yield
    except PermissionError:
        held.append(name)
