"""A feature set's settings on their way into a saved model, and out again on another machine."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from upath import UPath

from cogvox.prediction.model import Arrays, SavedSet
from cogvox.segmentation.maps import MAP_KINDS
from cogvox.storage.files import locate, write_atomic
from cogvox.storage.image_formats import naming
from cogvox.storage.patterns import split_pattern
from cogvox.storage.word_vectors import model_by_hash
from cogvox.study.cohort import Scan
from cogvox.study.inputs import FEATURE_KINDS, Features

PER_PERSON = ("images", "t1", "stats", "surface")
"""The kinds of feature set that have files for each person."""
_OF_THE_COHORT = {"mask", "volume_ids", "where", "on", "date", "id_pattern", "overrules", "drop"}
_ATTACHED = ("schemes", "spellings", "standard_sphere")
_NIFTI_HEADER_BYTES = 348


def kind_of(settings: Features) -> str:
    return next(key for key, kind in FEATURE_KINDS.items() if isinstance(settings, kind))


def portable(settings: Features) -> tuple[dict[str, Any], Arrays]:
    """The settings without the training cohort's paths, and the other files that they name."""
    kind = kind_of(settings)
    files: Arrays = {}
    fields = settings.model_dump(mode="json", exclude=_OF_THE_COHORT)

    def attach(path: str) -> str:
        name = f"files/{len(files)}{''.join(locate(path).suffixes[-2:])}"
        files[name] = np.frombuffer(locate(path).read_bytes(), np.uint8)
        return name

    def without_folder(pattern: str) -> str:
        return split_pattern(pattern)[1] if kind in PER_PERSON and "{" in pattern else "{id}"

    if fields.get("model_folder"):
        fields["model_folder"] = model_by_hash(fields["model_folder"])
    fields[kind] = _each(without_folder, fields[kind])
    return fields | {key: _each(attach, fields[key]) for key in _ATTACHED if key in fields}, files


def restored(saved: SavedSet, scratch: UPath) -> Features:
    """The settings of training, with the files that they name unpacked under `scratch`."""
    fields = saved.card.settings
    if saved.card.kind == "fluency":  # a model that names no rule learned its words unaccented
        fields = {"accents": "ignore"} | fields

    def unpack(name: str) -> str:
        content = saved.arrays[name].tobytes()
        path = scratch / f"{len(list(scratch.iterdir()))}{''.join(UPath(name).suffixes)}"
        write_atomic(path, content)
        return str(path)

    unpacked = {key: _each(unpack, fields[key]) for key in _ATTACHED if key in fields}
    return FEATURE_KINDS[saved.card.kind](**fields | unpacked)


def _each(change: Any, paths: Any) -> Any:
    if isinstance(paths, dict):
        return {key: change(path) for key, path in paths.items()}
    return list(map(change, paths)) if isinstance(paths, list) else change(paths)


def map_origin(scan: Scan) -> str:
    """What `cogvox segment` wrote in a map's header, or nothing for a map from elsewhere."""
    path = locate(scan.path)
    with naming(scan.path), path.fs.open(path.path, compression="infer") as stream:
        header = stream.read(_NIFTI_HEADER_BYTES)
    return next((k.description for k in MAP_KINDS if k.description.encode() in header), "")


def usual_origin(scans: Sequence[Scan]) -> str:
    return Counter(map(map_origin, scans[:: 1 + len(scans) // 16])).most_common(1)[0][0]
