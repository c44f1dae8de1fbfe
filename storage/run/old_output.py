"""An output folder of version 0.2.0, whose results were links and had no recorded hashes."""

import os
import re
import shutil
from itertools import product
from pathlib import Path

from upath import UPath

from cogvox.storage.files import is_local
from cogvox.storage.folders import children, file_hashes, files_under, remove
from cogvox.storage.run.manifest import CUBE, MANIFEST, Manifest
from cogvox.storage.run.publication import UNVOUCHED

_TABLES = "metrics predictions comparisons excluded regions findings misses intervals importances"
_ARRAYS = "subject feature features row_digest mask source_digest agreement gaps_inside oriented"
_TOP_FILES = ("report.html", *(f"{name}.csv" for name in _TABLES.split()), MANIFEST)
_FOLDERS = ("maps", "models", "figures")
_ZARR_FILE = re.compile(r"(.*/)?(zarr\.json|c(/\d+)*)")


def replace_links(folder: UPath, store: UPath) -> None:
    """Put a copy in the place of each link into the work store, and drop those that are dead."""
    if not is_local(folder):
        return
    current = store / "current"
    for place in (folder, *(folder / name for name in _FOLDERS)):
        for link in (Path(path.path) for path in children(place) if path.is_symlink()):
            if f"{store.name}/{current.name}/" in link.readlink().as_posix():
                _replace_link(link)
    for path in (current, *(run / CUBE for run in children(store / "runs") if run.is_dir())):
        remove(path)  # links, or copies if a tool has followed them


def old_files(folder: UPath, manifest: Manifest, run: UPath | None) -> dict[str, str]:
    """What stands in for the manifest's `files`. `run` is its folder in the work store, if any.

    Only the cube is taken to be as written: it is made from the inputs, and large.
    """
    listed = run or folder
    analyses = tuple(manifest.entries.get("analyses", ()))
    names = [*_TOP_FILES, *_zarr_files(listed, "results.zarr")]
    for part in _FOLDERS:
        own = (n for n in files_under(listed / part) if n.startswith(analyses) or n[-4:] == ".svg")
        names += (f"{part}/{name}" for name in own)
    present = (name for name in names if (listed / name).exists())
    groups = [CUBE, *(f"{CUBE}/{name}" for name in manifest.entries.get("inputs", ()))]
    cube = [f"{group}/zarr.json" for group in groups]
    for group, array in product(groups[1:], _ARRAYS.split()):
        cube += _zarr_files(folder, f"{group}/{array}")
    return dict.fromkeys(present, UNVOUCHED) | file_hashes(folder, cube)


def _zarr_files(folder: UPath, name: str) -> list[str]:
    return [f"{name}/{file}" for file in files_under(folder / name) if _ZARR_FILE.fullmatch(file)]


def _replace_link(link: Path) -> None:
    draft = link.with_name(f".{link.name}.draft")
    if link.is_dir():
        shutil.copytree(link, draft, dirs_exist_ok=True)
        link.unlink()
        os.replace(draft, link)
    elif link.exists():
        shutil.copyfile(link, draft)
        os.replace(draft, link)
    else:
        link.unlink()
