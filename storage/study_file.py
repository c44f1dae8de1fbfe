"""Reading a study file."""

import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cogvox.errors import InputError, suggest
from cogvox.storage.files import Location, locate, read_text
from cogvox.storage.patterns import path_text, resolve
from cogvox.study.inputs import FEATURE_KINDS
from cogvox.study.section import Section
from cogvox.study.settings import Study

MAX_BYTES = 2**20
_UNION_MEMBER = re.compile(r"(constrained-)?str|.*\[.*\]")  # as pydantic names them in errors
_MINUS_SIGN = re.compile(r"(?<=[=\[, ])−(?=\d)")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[1-9¹²³]", re.IGNORECASE)
_PATH_KEYS = {
    *FEATURE_KINDS,
    *("mask", "volume_ids", "standard_sphere", "visits", "image", "labels"),
    *("overrules", "schemes", "spellings", "model_folder"),
}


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
    problems = list(_section_problems(Study, document, ""))
    if not problems:
        study = with_paths(
            Study.model_validate(document), lambda p: path_text(resolve(p, file.parent))
        )
        problems = list(
            study.conflicts((study.analysis.inference or ()) if estimators is None else estimators)
        )
        problems += [
            f"features: the name '{name}' is reserved on Windows. Choose another."
            for name in study.features  # each names a folder
            if sys.platform == "win32" and _WINDOWS_DEVICE.fullmatch(name)
        ]
    if problems:
        raise InputError(*(f"{file.name}: {problem}" for problem in problems))
    return study


def _section_problems(kind: type[Section], document: Any, prefix: str) -> Iterator[str]:
    try:
        kind.model_validate(document)
    except ValidationError as failure:
        errors = failure.errors()
    else:
        return
    # Pydantic reports a bad feature set once for each kind; only the intended kind matters.
    bad_sets = {e["loc"][1]: None for e in errors if e["loc"][:1] == ("features",) and e["loc"][1:]}
    reported = set()
    for error in errors:
        if not (bad_sets and error["loc"][:1] == ("features",)):
            place, message = _explain(kind, error, prefix)
            if place not in reported:
                reported.add(place)
                yield message
    for name in bad_sets:
        yield from _feature_problems(str(name), document["features"][name])


def _feature_problems(name: str, section: Any) -> Iterator[str]:
    if not isinstance(section, dict):
        yield f"features.{name} is not a section. Name the set, as in [features.grey_matter]."
        return
    kinds = [key for key in FEATURE_KINDS if key in section]
    if len(kinds) == 1:
        yield from _section_problems(FEATURE_KINDS[kinds[0]], section, f"features.{name}.")
    else:
        hint = "" if kinds else next(filter(None, (suggest(k, FEATURE_KINDS) for k in section)), "")
        yield f"features.{name} needs exactly one of the keys {', '.join(FEATURE_KINDS)}.{hint}"


def _explain(kind: type[Section], error: ErrorDetails, prefix: str) -> tuple[str, str]:
    """The setting at fault, and a sentence about it."""
    owner = kind
    steps = [str(step) for step in error["loc"] if not _UNION_MEMBER.fullmatch(str(step))]
    for step in steps[:-1]:
        if step in owner.model_fields:
            owner = next(_sections_in(owner.model_fields[step].annotation), owner)
    place = prefix + ".".join(steps)
    if error["type"] == "extra_forbidden":
        keys = owner.model_fields
        hint = suggest(steps[-1], keys) or f" Expected one of {', '.join(keys)}."
        return place, f"unknown key '{place}'.{hint}"
    if error["type"] == "missing":
        return place, f"'{place}' is required. Add it."
    expected = error["msg"].replace("Input", "It").replace("Tuple", "The list")
    return place, f"{place} is {error['input']!r:.80}. {expected.removeprefix('Value error, ')}."


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    for argument in get_args(annotation):
        yield from _sections_in(argument)
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation


def with_paths(value: Any, change: Callable[[str], str], *, is_path: bool = False) -> Any:
    """Settings with each path in them changed."""
    if isinstance(value, Section):
        update = {k: with_paths(v, change, is_path=k in _PATH_KEYS) for k, v in value}
        return value.model_copy(update=update)
    if isinstance(value, dict):
        return {k: with_paths(v, change, is_path=is_path) for k, v in value.items()}
    if isinstance(value, tuple):
        return tuple(with_paths(item, change, is_path=is_path) for item in value)
    return change(value) if is_path and isinstance(value, str) else value
