"""A draft of a study, and its text as a commented study file."""

import os
from dataclasses import dataclass, field

import tomlkit
from upath import UPath

from cogvox.storage.files import is_local
from cogvox.study.section import FEATURE_SETTINGS

Settings = dict[str, object]

_COMMENTS = {
    "id": "one row for each scan",
    "where": "the rows to keep",
    "person": "keeps a person's rows in one fold",
    "controls": "the diagnosis of healthy people",
    "smoothing_fwhm": "mm; 0 if the maps are smoothed already",
    "voxel_size": "mm; remove to keep the grid",
    "folds": "fewer than 10, because there are few people",
}
_FURTHER_SETTINGS = """\
# models = ["gaussian_process", "elastic_net"]
# repeats = 100
# permutations = 999
# bootstraps = 200

# To run each analysis again without the effect of age:
# [corrections.age]
# confounds = [{age}]
"""


@dataclass
class Draft:
    participants: Settings = field(default_factory=dict)
    name: str = "grey_matter"
    features: Settings = field(default_factory=dict)
    analysis: Settings = field(default_factory=dict)
    other_targets: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)


def render(draft: Draft, folder: UPath) -> str:
    """The draft as a commented study file that lives in `folder`."""
    lines = ["# Written by `cogvox init`. Check its guesses, then: cogvox check STUDY"]
    sections = {
        "participants": draft.participants,
        f"features.{draft.name}": draft.features,
        "analysis": draft.analysis,
    }
    for title, settings in sections.items():
        lines += ["", f"[{title}]"]
        for key, value in settings.items():
            is_path = key in (*FEATURE_SETTINGS, "volume_ids")
            line = f"{key} = {as_toml(_relative(value, folder) if is_path else value)}"
            commented = key in _COMMENTS and not (key == "id" and title != "participants")
            lines.append(f"{line:<30}  # {_COMMENTS[key]}" if commented else line)
    if draft.other_targets:
        lines.append(f"# Other columns that could be targets: {as_toml(draft.other_targets)}")
    age = as_toml(draft.participants.get("age", "Age"))
    return "\n".join([*lines, _FURTHER_SETTINGS.format(age=age)])


def _relative(path: object, folder: UPath) -> object:
    if isinstance(path, list):
        return [_relative(item, folder) for item in path]
    if "://" in str(path) or not is_local(folder):
        return path
    try:
        relative = os.path.relpath(str(path), folder.path).replace(os.sep, "/")
    except ValueError:  # on another drive or share
        return path
    return path if relative.startswith("../../") else relative


def as_toml(value: object) -> str:
    """On one line, as it stands after a key."""
    line = tomlkit.array()
    line.append(value)
    return line.as_string()[1:-1]
