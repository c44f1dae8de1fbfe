"""Reading a study file."""

import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails, to_jsonable_python
from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.storage.files import WINDOWS_DEVICE, Location, locate, path_text, read_text, resolve
from cogvox.study.analysis import DEFAULT_MODELS
from cogvox.study.inputs import ImageFeatures
from cogvox.study.section import FeatureSettings, Section, settings_type
from cogvox.study.settings import Study

MAX_BYTES = 2**20
_MINUS_SIGN = re.compile(r"(?<=[=\[, ])−(?=\d)")


def read_study(path: Location, *, estimators: Iterable[str] | None = ()) -> Study:
    """The settings in a study file, checked, with every path absolute.

    `estimators` names the models that are passed from Python, to which the file may refer.
    With None it may refer to any, for callers that fit nothing.
    """
    file = locate(path)
    text = read_text(file, max_bytes=MAX_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    text = _MINUS_SIGN.sub("-", text)
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        line = " in: " + text.split("\n")[int(at[1]) - 1][:80] if at else ""
        raise InputError(
            f"{file} is not valid TOML: {error}{line}\nPut text in straight quotes, "
            "give each key once, and write paths with forward slashes."
        ) from None
    return study_of(document, file.parent, source=file.name, estimators=estimators)


def study_of_dict(sections: Mapping[str, Any], *, estimators: Iterable[str] = ()) -> Study:
    """Its paths, which may be `Path` objects, start at the working folder."""
    document = to_jsonable_python(sections, fallback=str)
    return study_of(document, locate("."), source="the study", estimators=estimators)


def study_of(
    document: dict[str, Any], folder: UPath, *, source: str, estimators: Iterable[str] | None = ()
) -> Study:
    """The settings of a study file that is parsed already, and whose paths start at `folder`."""
    try:
        study = with_paths(Study.model_validate(document), lambda p: path_text(resolve(p, folder)))
    except ValidationError as failure:
        problems = list(dict(_explain(document, error) for error in failure.errors()).values())
    else:
        features = {name: _smoothed_once(own) for name, own in study.features.items()}
        study = study.model_copy(update={"features": features})
        named = (study.analysis.inference or ()) if estimators is None else estimators
        problems = list(study.conflicts(named))
        problems += [
            f"features: the name '{name}' is reserved on Windows. Choose another."
            for name in study.features  # each names a folder
            if sys.platform == "win32" and WINDOWS_DEVICE.match(name)
        ]
        if estimators is not None and not set(study.analysis.models) <= set(DEFAULT_MODELS):
            from cogvox.crossval.analyses import model_problems  # slow to import

            problems += model_problems(study)
    if problems:
        raise InputError(*(f"{source}: {problem}" for problem in problems))
    return study


def _smoothed_once(settings: FeatureSettings) -> FeatureSettings:
    """Maps that SPM, CAT12, Clinica or FSL named as smoothed get no more, unless it is asked."""
    if not isinstance(settings, ImageFeatures) or "smoothing_fwhm" in settings.model_fields_set:
        return settings
    from cogvox.storage.images import layouts, patterns  # slow to import

    name = patterns.TOKEN.sub("x", re.split(r"[/\\]", settings.images)[-1])
    merged = layouts.MERGED.fullmatch(name)
    named = layouts.LAYOUTS[:-2]  # the last two are guesses, for any other name
    layout = next((own for own in named if re.fullmatch(own.files, name)), None)
    is_smoothed = (merged and merged["smoothed"]) or (layout and layout.smoothed)
    return settings.model_copy(update={"smoothing_fwhm": 0.0}) if is_smoothed else settings


def _explain(document: dict[str, Any], error: ErrorDetails) -> tuple[str, str]:
    """The setting at fault, and a sentence about it."""
    steps = list(map(str, error["loc"]))
    place = ".".join(steps)
    if error["type"] == "extra_forbidden":
        keys = _owner(document, steps).model_fields
        hint = suggest(steps[-1], keys) or f" Expected one of {', '.join(keys)}."
        return place, f"unknown key '{place}'.{hint}"
    if error["type"] == "missing":
        return place, f"'{place}' is required. Add it."
    expected = error["msg"].replace("Input", "It").replace("Tuple", "The list")
    expected = expected.removeprefix("Value error, ")
    stop = "" if expected.endswith((".", "?")) else "."
    return place, f"{place} is {error['input']!r:.80}. {expected}{stop}"


def _owner(document: dict[str, Any], steps: list[str]) -> type[Section]:
    """The section that the last step is a key of."""
    if steps[0] == "features":
        return settings_type(document["features"][steps[1]])
    owner: type[Section] = Study
    for step in steps[:-1]:
        if step in owner.model_fields:
            owner = next(_sections_in(owner.model_fields[step].annotation), owner)
    return owner


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    for argument in get_args(annotation):
        yield from _sections_in(argument)
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation


def with_paths(value: Any, change: Callable[[str], str], *, is_path: bool = False) -> Any:
    """Settings with each path in them changed."""
    if isinstance(value, Section):
        update = {k: with_paths(v, change, is_path=k in value.paths) for k, v in value}
        # A key that is updated counts as given, and some defaults depend on what was.
        return value.model_copy(update={k: update[k] for k, v in value if update[k] != v})
    if isinstance(value, dict):
        return {k: with_paths(v, change, is_path=is_path) for k, v in value.items()}
    if isinstance(value, tuple):
        return tuple(with_paths(item, change, is_path=is_path) for item in value)
    return change(value) if is_path and isinstance(value, str) else value
