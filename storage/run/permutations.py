"""permutations.json: the permutations that were added on request, and for which data.

It stands beside the results, so that deleting the work store costs only the time to refit them.
"""

from typing import Literal

import xarray as xr
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.files import write_atomic
from cogvox.storage.run.zarr_stores import is_complete, read_dataset
from cogvox.study.analysis import MAX_UNITS

NAME = "permutations.json"
_MARK = "cogvox_permutations_format"


class AddedPermutations(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    target: str
    model: str
    strata: str | None
    number: int = Field(ge=1, le=MAX_UNITS)
    run: str | None = None
    """The Prefect run that asked. Its retry adds nothing more."""
    data: dict[str, str] = {}
    """For each feature set and correction, a hash of the data and settings that were permuted."""


class _File(BaseModel):
    cogvox_permutations_format: Literal[1] = 1
    requests: list[AddedPermutations]


def read_added(out: UPath) -> list[AddedPermutations] | None:
    """None if there is no such file of ours."""
    if not _is_ours(out / NAME):
        return None
    try:
        return _File.model_validate_json((out / NAME).read_bytes()).requests
    except ValidationError as error:
        raise InputError(
            f"{out / NAME} cannot be read: {error.errors()[0]['msg']}. Mend it; or delete it, and "
            "ask for its permutations again."
        ) from None


def write_added(out: UPath, requests: list[AddedPermutations]) -> None:
    refuse_foreign_file(out)
    write_atomic(out / NAME, _File(requests=requests).model_dump_json(indent=1).encode())


def holds_foreign_file(out: UPath) -> bool:
    return (out / NAME).exists() and not _is_ours(out / NAME)


def refuse_foreign_file(out: UPath) -> None:
    if holds_foreign_file(out):
        raise InputError(
            f"{out / NAME} was not written by cogvox, which needs that name to record added "
            "permutations. Move it away, and ask again."
        )


def published_null_sizes(out: UPath) -> xr.Dataset | None:
    """`permutations` and the attributes of the folder's results, if there are any to be read."""
    if not is_complete(path := out / "results.zarr"):
        return None
    try:
        return read_dataset(path, only=("permutations", "analysis", "strata", "target", "model"))
    except (KeyError, OSError, ValueError, RuntimeError):  # this run will replace them
        return None


def _is_ours(file: UPath) -> bool:
    file.fs.invalidate_cache()
    return file.is_file() and _MARK.encode() in file.read_bytes()
