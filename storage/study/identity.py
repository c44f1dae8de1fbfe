"""Whether a study is the one whose results an output folder holds.

A study file where it was before is the same study, however it was edited. Anywhere else it needs
the same data; and unless it moved together with the output folder, the same question.
"""

import os
from contextlib import suppress
from typing import Any

from upath import UPath

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.storage.files import is_local, locate
from cogvox.storage.images.maps import read_map
from cogvox.storage.run.manifest import Manifest
from cogvox.storage.study.shareable import shareable_study
from cogvox.study.cohort import Cohort
from cogvox.study.section import as_list
from cogvox.study.settings import Study

SAMPLE = 16
"""Rows that stand for a cohort. They are chosen by their IDs' hashes, so most outlast new rows."""
EFFORT = {"repeats", "permutations", "bootstraps"}


def study_identity(
    file: UPath, study: Study, cohort: Cohort, out: UPath, earlier: Manifest | None
) -> dict[str, Any]:
    """The manifest's `identity`. It holds no path, and no value of the data."""
    before = earlier.entries.get("identity", {}) if earlier else {}
    places = before["places"] if before.get("file") == file.name else []
    return {
        "file": file.name,
        "places": sorted({*places, _place(file)}),
        "from_out": _place_from(out, file),
        "question": _question(study),
        "sample": {digest(id_): _cells(study, cohort, id_) for id_ in _sample(cohort.table.index)},
    }


def is_in_its_place(file: UPath, manifest: Manifest | None) -> bool:
    """If so, nothing more need be read to know that it is the same study."""
    return not manifest or _place(file) in manifest.entries.get("identity", {}).get("places", ())


def refuse_another_study(
    file: UPath, study: Study, cohort: Cohort, out: UPath, manifest: Manifest | None
) -> None:
    if not manifest or is_in_its_place(file, manifest):
        return
    if "identity" in manifest.entries:
        difference = _difference(file, study, cohort, out, manifest)
    else:
        difference = _difference_from_old(file, study, cohort, manifest)
    if difference:
        raise InputError(
            f"{out} holds the results of another study: {difference}. Choose another --out. To "
            f"put this study in its place, first move everything but .cogvox out of {out.name}."
        )


def _difference(
    file: UPath, study: Study, cohort: Cohort, out: UPath, manifest: Manifest
) -> str | None:
    theirs = manifest.entries["identity"]
    name = theirs["file"]
    if name != file.name and (file.parent / name).exists():
        return f"they come from {name}, not {file.name}"
    if not _same_people(study, cohort, theirs["sample"]):
        return f"they come from a {name} with other participants or scores"
    if theirs["from_out"] == _place_from(out, file):
        return None
    if theirs["question"] != _question(study):
        return f"they come from a {name} with other settings"
    if not _same_features(study, cohort, manifest):
        return f"they come from a {name} with other maps or measures"
    return None


def _difference_from_old(
    file: UPath, study: Study, cohort: Cohort, manifest: Manifest
) -> str | None:
    """Version 0.2.0 recorded the settings and the inputs, but not the study file."""
    theirs = manifest.entries["study"]
    same_table = locate(theirs["participants"]["table"]) == locate(
        as_list(study.participants.table)[0]
    )
    if same_table and all(other == file for other in file.parent.glob("*.toml")):
        return None
    if set(study.analysis.targets).isdisjoint(theirs["analysis"]["targets"]):
        return "they are for other targets"
    if same_table or _same_features(study, cohort, manifest):
        return None
    return "they are of other maps or measures"


def _same_people(study: Study, cohort: Cohort, sample: dict[str, dict[str, str]]) -> bool:
    """Most of the sampled rows that remain must agree in every column that both studies use."""
    agree = []
    for id_ in cohort.table.index:
        if theirs := sample.get(digest(id_)):
            ours = _cells(study, cohort, id_)
            agree.append(all(ours[column] == theirs[column] for column in ours.keys() & theirs))
    return _mostly(agree)


def _same_features(study: Study, cohort: Cohort, manifest: Manifest) -> bool:
    """Judged by the sets that can be: T1 scans are known only by their maps."""
    for name, theirs in manifest.entries["inputs"].items():
        if name in study.features and study.features[name].needs_segmentation:
            continue
        rows = cohort.table.index.get_indexer(_sample(cohort.table.index.intersection([*theirs])))
        agree = []
        for row in rows:
            with suppress(InputError):  # ingest will say what is wrong with the map
                agree.append(_source_digest(cohort, name, row) == theirs[cohort.table.index[row]])
        if (name in cohort.scans or name in cohort.tables) and not _mostly(agree):
            return False
    return True


def _source_digest(cohort: Cohort, name: str, row: int) -> str | None:
    if name in cohort.scans:
        return read_map(cohort.scans[name][row]).digest()
    return digest(cohort.tables[name].iloc[row].to_numpy("f4")) if name in cohort.tables else None


def _mostly(agree: list[bool]) -> bool:
    return sum(agree) > 0.75 * len(agree)


def _sample(ids: Any) -> list[str]:
    return sorted(ids, key=digest)[:SAMPLE]


def _cells(study: Study, cohort: Cohort, id_: str) -> dict[str, str]:
    columns = (column for column in study.columns if column in cohort.table)
    return {column: digest(id_, str(cohort.table.at[id_, column]))[:2] for column in columns}


def _question(study: Study) -> str:
    """The settings, but for titles, folders and how much is computed. Later defaults add none."""
    left_out: Any = dict.fromkeys(("title", "note", "labels", "units", "value_labels"), True)
    left_out["analysis"] = {*EFFORT, "models", "inference", "learning_curve", "primary"}
    return digest(shareable_study(study).model_dump(exclude=left_out, exclude_defaults=True))


def _place(file: UPath) -> str:
    return digest(os.path.realpath(file.path) if is_local(file) else str(file))


def _place_from(out: UPath, file: UPath) -> str:
    if out.protocol == file.protocol:
        with suppress(ValueError):  # on another drive
            return digest(os.path.relpath(file.path, out.path).replace("\\", "/"))
    return _place(file)
