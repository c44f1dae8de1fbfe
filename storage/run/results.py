"""results.zarr: all that a run found, as labelled arrays that plain xarray opens.

The root has the variables of `SCHEMA`. Its children are the tables `comparisons`, `regions`,
`excluded`, `participants`, `findings`, `misses`, `intervals` and `confusion`, along `row`;
`conversion/<analysis>`; and by feature set `quality`, `mean_maps`, `fluency` and `components`. The
attribute `record` is what ran, as the JSON of `cogvox.results.record.Record`.
"""

from contextlib import suppress

import numpy as np
import xarray as xr
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.files import Location, locate
from cogvox.storage.folders import content_hash
from cogvox.storage.run.manifest import read_manifest
from cogvox.storage.run.output import Output
from cogvox.storage.run.zarr_stores import drafted, in_memory, is_complete, read_files

FORMAT = 1
NAME = "results.zarr"

_METRICS, _GROUPS = ("analysis", "metric"), ("analysis", "group", "metric")
_NULLS, _MAP = ("analysis", "strata", "metric"), ("analysis", "feature")
SCHEMA: dict[str, tuple[tuple[str, ...], str]] = {
    "observed": (("analysis", "id"), "the score, or the class's place among the classes"),
    "predicted": (("analysis", "id"), "out of fold, mean over repeats"),
    "repeat_predicted": (("analysis", "repeat", "id"), "out of fold"),
    "estimates": (("analysis", "quantity", "id"), "further predictions, such as probabilities"),
    "repeat_estimates": (("analysis", "quantity", "repeat", "id"), "the same, in each repeat"),
    "n": (("analysis", "group"), "people"),
    "value": (_GROUPS, "pooled over a repeat's folds, then averaged over repeats"),
    "ci_low": (_GROUPS, "95% interval, from refitted bootstraps"),
    "ci_high": (_GROUPS, "95% interval, from refitted bootstraps"),
    "split_sd": (_GROUPS, "SD over repeats: noise from the folds, not uncertainty"),
    "repeats": (("analysis", "repeat", "metric"), "each repeat's value"),
    "bootstraps": (("analysis", "bootstrap", "metric"), "each resample's value, refitted"),
    "unrefitted": (("analysis", "bootstrap", "metric"), "the resample's shift without refitting"),
    "null": (("analysis", "strata", "permutation", "metric"), "refitted, and within its strata"),
    "permutations": (("analysis", "strata"), "the size of the null distribution"),
    "p_value": (_NULLS, "(b + 1) / (B + 1), where b of B permutations did as well"),
    "p_error": (_NULLS, "the Monte Carlo standard error of p_value"),
    "paper_value": (_METRICS, "the papers' variant: cut points chosen on the test predictions"),
    "paper_ci_low": (_METRICS, "the papers' variant: one repeat's pairs resampled"),
    "paper_ci_high": (_METRICS, "the papers' variant: one repeat's pairs resampled"),
    "paper_p_value": (_METRICS, "the papers' variant: scores shuffled against fixed predictions"),
    "constant_share": (("analysis",), "the share of fits that predicted the training mean"),
    "details": (("analysis", "detail"), "the median over fits of what the model chose"),
    "weight": (_MAP, "mean over fits, in SDs of the score per SD of the feature"),
    "magnitude": (_MAP, "mean absolute weight; for a forest, mean importance where it was kept"),
    "magnitude_low": (_MAP, "2.5th percentile of the absolute weight over fits"),
    "magnitude_high": (_MAP, "97.5th percentile of the absolute weight over fits"),
    "selection": (_MAP, "the share of fits with a weight other than 0"),
    "sign_consistency": (_MAP, "of those fits, the share with the commoner sign"),
    "bootstrap_sd": (_MAP, "SD of the weight over bootstraps"),
    "pattern": (_MAP, "Haufe pattern: the feature's covariance with the prediction"),
    "association": (_MAP, "the feature's own correlation with the score, given the confounds"),
    "association_p": (_MAP, "family-wise p of that correlation; not a test of any weight"),
}


def write_results(path: UPath, results: xr.DataTree) -> None:
    root = results.to_dataset()
    for name, variable in root.data_vars.items():
        dimensions, meaning = SCHEMA[str(name)]
        root[name] = variable.transpose(*dimensions).assign_attrs(description=meaning)
    stored = results.copy()
    stored.dataset = root.assign_attrs(format=FORMAT)
    with drafted(path) as store:
        stored.map_over_datasets(_plain_text).to_zarr(store, consolidated=False, zarr_format=3)


def read_results(out: Location) -> xr.DataTree:
    path = locate(out)
    if path.suffix == ".zarr" and is_complete(path):
        return _open(path, read_files(path))
    for folder in Output(path).result_folders():
        with suppress(FileNotFoundError):  # a run may be publishing or pruning
            if files := _as_written(folder):
                return _open(folder / NAME, files)
    raise InputError(
        f"{path / NAME} is not as its run wrote it: files are lost, edited or from another run. "
        "Copy the results again, or run the study again. To open it as it is, give its own path."
    )


def _as_written(folder: UPath) -> dict[str, bytes] | None:
    """The files of a run's results, unless the manifest shows that they are not all its own."""
    path, manifest = folder / NAME, read_manifest(folder)
    if not (manifest and manifest.lists_files):
        return read_files(path) if is_complete(path) else None
    hashes = manifest.files_in(NAME)
    files = read_files(path, list(hashes))
    return files if all(content_hash(files[name]) == hashes[name] for name in files) else None


def _open(path: UPath, files: dict[str, bytes]) -> xr.DataTree:
    with xr.open_datatree(in_memory(files), engine="zarr", consolidated=False) as results:
        if results.attrs.get("format") != FORMAT:
            raise InputError(f"{path} is not results that this version can read. Upgrade cogvox.")
        return results.load().map_over_datasets(_plain_text)


def _plain_text(dataset: xr.Dataset) -> xr.Dataset:
    """Text as Python strings, the one form that Zarr, xarray and pandas all take."""
    text = {
        name: (variable.dims, np.array(variable.values.tolist(), object), variable.attrs)
        for name, variable in dataset.variables.items()
        if variable.dtype.kind in "OUT" or str(variable.dtype) == "str"
    }
    coordinates = {name: text.pop(name) for name in dataset.coords if name in text}
    return dataset.assign_coords(coordinates).assign(text)
