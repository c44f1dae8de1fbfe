"""manifest.json: what a run was, and the hash of each file that it wrote."""

import json
import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any

from upath import UPath

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.prediction.schema import PURPOSE
from cogvox.storage.files import write_atomic
from cogvox.storage.folders import content_hash

MANIFEST = "manifest.json"
CUBE = "cube.zarr"
FORMAT = 2
SCHEMA = {
    "digest": "the same for two runs that would publish the same results",
    "quick": "whether it was a --quick run",
    "study": "the settings that ran, with no absolute path",
    "inputs": "by feature set and ID, a hash of the map or the row",
    "cube": "the cube's name in the work store",
    "unit_folders": "the stored units of each of `analyses`",
    "run": "the run's name in the work store",
    "identity": "what tells this study from another: see `study_identity`",
    "files": "the XXH3-128 hash of every other file of the run",
    "seal": "a hash of the other entries, which shows whether this file was edited",
}
_PACKAGES = ("cogvox", "numpy", "scipy", "numba", "scikit-learn", "nibabel", "dask", "prefect")


@dataclass(frozen=True)
class Manifest:
    entries: dict[str, Any]

    @property
    def lists_files(self) -> bool:
        """Those of version 0.2.0 do not."""
        return "files" in self.entries

    @property
    def files(self) -> dict[str, str]:
        """The hash of each file as it was written. An edited manifest no longer knows its own."""
        listed = self.entries.get("files", {})
        sealed = self.entries.get("seal") == _seal(self.entries)
        own = content_hash(_text(self.entries)) if sealed else ""
        return {name: listed[name] for name in listed if _is_inside(name)} | {MANIFEST: own}

    def files_in(self, folder: str) -> dict[str, str]:
        """Those of one folder, named from there."""
        prefix = f"{folder}/"
        return {n.removeprefix(prefix): h for n, h in self.files.items() if n.startswith(prefix)}


def write_manifest(run: UPath, **entries: Any) -> None:
    manifest = {
        "format": FORMAT,
        "purpose": PURPOSE,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    }
    write_atomic(run / MANIFEST, _text(manifest | entries))


def seal_manifest(folder: UPath, **more: Any) -> Manifest:
    """Add the last entries."""
    entries = json.loads((folder / MANIFEST).read_bytes()) | more
    entries["seal"] = _seal(entries)
    write_atomic(folder / MANIFEST, _text(entries))
    return Manifest(entries)


def read_manifest(folder: UPath) -> Manifest | None:
    """None if there is none, or it is damaged or another program's."""
    try:
        entries = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    if not (isinstance(entries, dict) and {"format", "cube", "unit_folders"} <= entries.keys()):
        return None
    if entries["format"] > FORMAT:
        raise newer_version(folder)
    return Manifest(entries) if _is_inside(entries["cube"]) else None


def newer_version(folder: UPath) -> InputError:
    return InputError(f"{folder} was written by a newer cogvox. Upgrade to read it.")


def _text(entries: dict[str, Any]) -> bytes:
    return json.dumps(entries, indent=1).encode()


def _seal(entries: dict[str, Any]) -> str:
    return digest({key: value for key, value in entries.items() if key != "seal"})


def _is_inside(name: str) -> bool:
    """A folder may come from anyone, and its manifest must not reach out of it."""
    path = PureWindowsPath(name)  # which knows both kinds of slash
    return bool(path.parts) and not path.anchor and ".." not in path.parts
