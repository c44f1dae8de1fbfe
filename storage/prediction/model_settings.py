"""A feature set's settings on their way into a saved model, and out again on another machine."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from upath import UPath

from cogvox.prediction.model import Arrays, SavedSet, under
from cogvox.prediction.schema import Card, SetCard
from cogvox.segmentation.maps import MAP_KINDS
from cogvox.storage.features import FeatureKind, kind_of
from cogvox.storage.features.word_vectors import model_by_hash
from cogvox.storage.files import locate, write_atomic
from cogvox.storage.images.formats import naming
from cogvox.storage.images.patterns import split_pattern
from cogvox.study.cohort import Scan
from cogvox.study.section import FEATURE_SETTINGS, FeatureSettings

_NIFTI_HEADER_BYTES = 348


def portable(settings: FeatureSettings) -> tuple[dict[str, Any], Arrays]:
    """The settings without the training cohort's paths, and the other files that they name."""
    files: Arrays = {}
    fields = settings.model_dump(mode="json", exclude=set(settings.of_the_cohort))

    def attach(path: str) -> str:
        name = f"files/{len(files)}{''.join(locate(path).suffixes[-2:])}"
        files[name] = np.frombuffer(locate(path).read_bytes(), np.uint8)
        return name

    def without_folder(pattern: str) -> str:
        names_files = kind_of(settings).given_as == "files" and "{" in pattern
        return split_pattern(pattern)[1] if names_files else "{id}"

    if fields.get("model_folder"):
        fields["model_folder"] = model_by_hash(fields["model_folder"])
    fields[settings.key] = _each(without_folder, fields[settings.key])
    return fields | {key: _each(attach, fields[key]) for key in settings.attached}, files


def saved_kind(card: SetCard) -> FeatureKind:
    """With the settings of training, whose attached files are still in the model."""
    return kind_of(FEATURE_SETTINGS[card.kind](**card.settings))


def restored(saved: SavedSet, scratch: UPath) -> FeatureSettings:
    """Settings that read just what the model takes, with their files unpacked under `scratch`."""

    def unpack(name: str) -> str:
        content = saved.arrays[name].tobytes()
        path = scratch / f"{len(list(scratch.iterdir()))}{''.join(UPath(name).suffixes)}"
        write_atomic(path, content)
        return str(path)

    kind, fields = saved_kind(saved.card), saved.card.settings
    unpacked = {key: _each(unpack, fields[key]) for key in kind.settings.attached}
    return type(kind.settings)(**{**fields, **unpacked, **kind.asking_for(saved)})


def restored_extractors(card: Card, arrays: Arrays) -> dict[str, Any]:
    states = (under(f"sets/{number}/extractor", arrays) for number in range(len(card.sets)))
    return {
        own.name: saved_kind(own).restored_extractor(state)
        for own, state in zip(card.sets, states, strict=True)
        if state
    }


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
