"""The rule of every command: replace or delete a file only if it is as cogvox wrote it.

The proof is a hash. A run's manifest and a segmentation's record list those of their files. Any
other file gets a receipt: an empty file, in a hidden folder beside it, named after its name and
hash.
"""

from collections.abc import Container, Iterable, Mapping
from itertools import count

from upath import UPath

from cogvox.digest import digest
from cogvox.errors import CogvoxError, InputError
from cogvox.storage.files import write_atomic
from cogvox.storage.folders import content_hash, file_hash, move_file
from cogvox.storage.input_log import some

RECEIPTS = ".cogvox-written"
EDITED = "edited"
_EMPTY = content_hash(b"")


def is_replaceable(found: str | None, written: Container[str | None]) -> bool:
    """Whether a file with the hash `found` is absent, empty or one that was `written`."""
    return found in (None, _EMPTY) or found in written


def refusal(folder: UPath, names: list[str]) -> InputError:
    them = "them" if names[1:] else "it"
    return InputError(
        f"{folder} already holds {some(names)}, which cogvox has no record of writing, or which "
        f"changed since. Nothing is overwritten: move {them} away, or choose another --out."
    )


def refuse_others_files(folder: UPath, names: Iterable[str]) -> None:
    """Call it before the work whose results `write_own_files` will write."""
    folder.fs.invalidate_cache()
    if folder.is_file():
        raise InputError(f"{folder} is a file, where a folder is needed. Choose another --out.")
    if others := [name for name in names if not is_own(folder / name)]:
        raise refusal(folder, others)


def is_own(file: UPath) -> bool:
    """Whether a file that would have a receipt may be replaced."""
    try:
        found = file_hash(file)
    except PermissionError:
        raise in_use(file.parent, [file.name]) from None
    return is_replaceable(found, ()) or _receipt(file, found).exists()


def write_own_files(folder: UPath, contents: Mapping[str, bytes]) -> None:
    refuse_others_files(folder, contents)  # again, since the work may have taken long
    for name, content in contents.items():
        try:
            write_receipt(folder / name, content)
            write_atomic(folder / name, content)
        except PermissionError:
            raise in_use(folder, [name]) from None


def write_receipt(file: UPath, content: bytes) -> None:
    write_atomic(_receipt(file, content_hash(content)), b"")


def in_use(folder: UPath, names: list[str]) -> CogvoxError:
    return CogvoxError(
        f"Could not write {some(names)} in {folder}: another program, such as Excel, has it open, "
        "or you may not write there. Nothing is lost: put that right, and run the same command "
        "again."
    )


def set_aside(folder: UPath, names: list[str], label: str = EDITED) -> UPath:
    """Move files into the first of the folders `label`, `label-2`... that has none of them."""
    places = (folder / (f"{label}-{number}" if number > 1 else label) for number in count(1))
    place = next(p for p in places if not (p.is_file() or any((p / n).exists() for n in names)))
    for name in names:
        try:
            move_file(folder / name, place / name)
        except PermissionError:
            raise in_use(folder, [name]) from None
    return place


def _receipt(file: UPath, found: str | None) -> UPath:
    return file.parent / RECEIPTS / digest(file.name, found)
