"""The results of each analysis as a dataset, and all of them joined into one."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.imaging.space import VoxelSpace
from cogvox.inference.performance import BY_GROUP, assess
from cogvox.study.analysis import LABELS
from cogvox.validation.analyses import Analysis
from cogvox.validation.engine import Units


def assess_analysis(
    analysis: Analysis,
    repeats: Units,
    bootstraps: Units | None,
    permuted: Mapping[str | None, np.ndarray],
) -> xr.Dataset:
    """`permuted` has the permutations' metrics, by the column of their strata."""
    people, sample = analysis.population, analysis.population.sample
    nulls = {strata: analysis.null(strata) for strata in (analysis.strata, *permuted)}
    found = assess(
        sample,
        repeats,
        bootstraps,
        {strata or "none": metrics for strata, metrics in permuted.items()},
        people.groups,
        within={n.group: n.shuffle.strata for n in nulls.values() if n.shuffle.strata is not None},
        tested={strata or "none": null.group for strata, null in nulls.items()},
    )
    details = {
        name.removeprefix("detail_"): np.median(values)
        for name, values in repeats.items()
        if name.startswith("detail_")
    }
    return found.assign_coords(
        id=people.table.index.to_numpy(object), detail=np.array([*details], object)
    ).assign(
        observed=("id", sample.y),
        predicted=("id", repeats["predicted"].mean(axis=0)),
        repeat_predicted=(("repeat", "id"), repeats["predicted"].astype(np.float32)),
        details=("detail", np.array([*details.values()], float)),
    )


def joined(analyses: Sequence[Analysis], parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Stack along `analysis`. Labels keep the order in which they first appear; gaps are NaN."""
    parts = [part.drop_vars(BY_GROUP) for part in parts]
    order = {
        name: list(dict.fromkeys(label for part in parts for label in part.indexes[name]))
        for name in parts[0].indexes
    }
    longest = {name: max(part.sizes[name] for part in parts) for name in parts[0].dims}
    aligned = [
        part.reindex(order).pad(
            {
                name: (0, size - part.sizes[name])
                for name, size in longest.items()
                if name not in order
            }
        )
        for part in parts
    ]
    labels = {
        label: ("analysis", [analysis.labels[label] for analysis in analyses]) for label in LABELS
    }
    stacked = xr.concat(aligned, "analysis", data_vars="all", join="exact").sortby("id")
    return stacked.assign_coords({"analysis": [analysis.name for analysis in analyses], **labels})


def joined_importances(
    parts: Sequence[Mapping[str, xr.Dataset]], spaces: Mapping[str, VoxelSpace]
) -> xr.Dataset:
    """Every feature set end to end along `feature`, with NaN where an analysis lacks it."""
    names: dict[str, dict[str, None]] = {}
    for name, found in (item for part in parts for item in part.items()):
        names.setdefault(name, {}).update(dict.fromkeys(found.attrs["names"] or ()))
    if not names:
        return xr.Dataset()
    features = pd.concat(
        pd.DataFrame(spaces[name].coordinates(), columns=[*"xyz"]).assign(feature_set=name)
        if name in spaces
        else pd.DataFrame({"feature_set": name, "feature_name": list(own)})
        for name, own in names.items()
    )
    features = features.reindex(columns=["feature_set", "feature_name", *"xyz"])
    features["feature_name"] = features["feature_name"].astype(object).fillna("")
    variables: dict[str, np.ndarray] = {}
    for row, part in enumerate(parts):
        for name, found in part.items():
            places = np.flatnonzero(features["feature_set"] == name)
            if own := found.attrs["names"]:  # a target is not among its own demographics
                places = places[pd.Index(list(names[name])).get_indexer(own)]
            for variable, values in found.items():
                if variable not in variables:
                    variables[str(variable)] = np.full((len(parts), len(features)), np.nan, "f4")
                variables[str(variable)][row, places] = values
    return xr.Dataset(
        {name: (("analysis", "feature"), values) for name, values in variables.items()},
        coords={name: ("feature", column.to_numpy()) for name, column in features.items()},
    )
