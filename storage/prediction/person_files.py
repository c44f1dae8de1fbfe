"""Whose file is whose, among the files and folders that a user gives a saved model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.files import path_text
from cogvox.storage.images.formats import IMAGE_ENDING, image_files
from cogvox.storage.images.layouts import LAYOUTS, list_folder, pieces_of
from cogvox.storage.images.patterns import TOKEN
from cogvox.storage.input_log import InputLog, some
from cogvox.study.labels import column_key, identifier

_TISSUE_PREFIX = re.compile(r"s?\d*_?(mwmwp[12]r|m?0?w(r?c|p)[12](r(?=sub-))?)_?(?=.)")
_USE_A_STUDY = "Name the files as in training, or give a study file that says where they are."


def files_by_id(
    paths: Sequence[UPath], pattern: str, id_columns: Sequence[str], log: InputLog
) -> dict[str, str]:
    """The files named like those of training, for a model that takes several of each person."""
    found: dict[str, str] = {}
    files = (file for path in paths for file in (_listed(path) if path.is_dir() else [path]))
    for file in map(path_text, files):
        id_ = _id_by_pattern(file, pattern, id_columns)
        if id_ and found.setdefault(id_, file) != file:
            log.problems.append(f"{found[id_]} and {file} both fit {pattern}. {_USE_A_STUDY}")
    if not found:
        raise InputError(f"The model needs files named like {pattern}. {_USE_A_STUDY}")
    return found


def images_by_id(
    paths: Sequence[UPath], pattern: str, id_columns: Sequence[str], log: InputLog
) -> dict[str, str]:
    """For a model that takes one image of each person: any file, and a folder's likeliest ones."""
    files: list[str] = []
    for path in paths:
        if path.is_dir():
            images = [path_text(file) for file in _listed(path) if IMAGE_ENDING.search(file.name)]
            chosen = [f for f in images if _id_by_pattern(f, pattern, id_columns)]
            if not (chosen := chosen or _commonest_kind(images)):
                raise InputError(f"{path} holds no grey-matter maps (.nii, .nii.gz, .mgz or .img).")
            if others := sorted(set(images) - set(chosen)):
                log.notes.append(f"Not used, as images of another kind: {some(others)}.")
            files += chosen
        else:
            files.append(path_text(image_files(path)[0]))
    if not files:
        raise InputError("The model needs each person's image. Give the files, or their folder.")
    ids = {f: _id_by_pattern(f, pattern, id_columns) or _id_by_name(f) for f in files}
    counts = Counter(map(identifier, ids.values()))
    return {id_ if counts[identifier(id_)] == 1 else file: file for file, id_ in ids.items()}


def owners(names: Iterable[str], ids: Iterable[str]) -> dict[str, str | None]:
    """For each name, the ID that it is, or else the one that stands whole within it."""
    known = {identifier(id_): id_ for id_ in ids}
    found = {}
    for name in names:
        key = identifier(name)
        # The 1 of `run-1` is nobody's ID: only a name's first number can be.
        first = re.findall(r"\d+", key.rpartition("/")[2])[:1]
        pieces = [p for p in pieces_of([key]) & known.keys() if not p.isdigit() or p in first]
        longest = key if key in known else max(pieces, key=len, default="")
        found[name] = known.get(longest) if all(piece in longest for piece in pieces) else None
    return found


def _listed(folder: UPath) -> list[UPath]:
    """A pair of files counts once."""
    return list(dict.fromkeys(image_files(folder / name)[0] for name in list_folder(folder)))


def _commonest_kind(files: list[str]) -> list[str]:
    *named, _, anything = (
        [file for file in files if re.fullmatch(layout.files, file.rpartition("/")[2])]
        for layout in LAYOUTS
    )
    return next((kind for kind in named if kind), anything)


def _id_by_name(file: str) -> str:
    stem = IMAGE_ENDING.sub("", file.rpartition("/")[2])
    return stem[prefix.end() :] if (prefix := _TISSUE_PREFIX.match(stem)) else stem


def _id_by_pattern(file: str, pattern: str, id_columns: Sequence[str]) -> str | None:
    """Read the ID off a path that ends as the pattern does, or as its last part does."""
    file, pattern = (unicodedata.normalize("NFC", text) for text in (file, pattern))
    wanted = ["id"] if "{id}" in pattern else list(map(column_key, id_columns))
    for ending in (pattern, pattern.rpartition("/")[2]):
        parts, places = [], {}
        for token in TOKEN.split(IMAGE_ENDING.sub("", ending)):
            if token.startswith("{") and (field := column_key(token)) in wanted:
                group = f"part{wanted.index(field)}"
                parts.append(f"(?P={group})" if field in places else f"(?P<{group}>[^/]+?)")
                places[field] = group
            elif token == "**/":
                parts.append("(?:.*/)?")
            else:
                parts.append("[^/]*" if token[:1] in ("{", "*") else re.escape(token))
        match = re.search(f"(?:^|/){''.join(parts)}$", IMAGE_ENDING.sub("", file), re.IGNORECASE)
        if match and len(places) == len(wanted):
            return "_".join(match[places[field]] for field in wanted)
    return None
