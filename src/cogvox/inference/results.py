"""The results of each analysis as a dataset, and all of them joined into one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import Units
from cogvox.imaging.space import VoxelSpace
from cogvox.inference.performance import BY_GROUP, assess
from cogvox.study.analysis import LABELS


class MapKey(NamedTuple):
    """Which of an analysis's importances."""

    feature_set: str
    response: str = ""


def assess_analysis(
    analysis: Analysis,
    repeats: Units,
    bootstraps: Units | None,
    permuted: Mapping[str | None, np.ndarray],
) -> xr.Dataset:
    """`permuted` has the permutations' metrics, by the column of their strata."""
    people, resampler = analysis.rows, analysis.rows.resampler
    nulls = {strata: analysis.null(strata) for strata in (analysis.strata, *permuted)}
    found = assess(
        resampler,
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
    outcome = analysis.outcome.with_uncertainty(bootstraps or {})
    columns, observed = outcome.columns, outcome.observed(resampler.y)
    each = columns(repeats["predicted"], repeats["cuts"])
    mean = columns(repeats["predicted"].mean(axis=0), repeats["cuts"].mean(axis=0))
    mean = observed | mean
    each |= {name: np.broadcast_to(own, each["predicted"].shape) for name, own in observed.items()}
    further = [name for name in mean if name not in ("observed", "predicted")]
    shape = (len(further), *each["predicted"].shape)
    return found.assign_coords(
        id=people.table.index.to_numpy(object),
        detail=np.array([*details], object),
        quantity=np.array(further, object),
    ).assign(
        observed=("id", mean["observed"]),
        predicted=("id", mean["predicted"]),
        repeat_predicted=(("repeat", "id"), each["predicted"].astype(np.float32)),
        estimates=(("quantity", "id"), np.reshape([mean[n] for n in further], shape[::2])),
        repeat_estimates=(
            ("quantity", "repeat", "id"),
            np.reshape([each[name] for name in further], shape).astype(np.float32),
        ),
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
    if not stacked.sizes["quantity"]:
        stacked = stacked.drop_dims("quantity")
    return stacked.assign_coords({"analysis": [analysis.name for analysis in analyses], **labels})


def joined_importances(
    parts: Sequence[Mapping[MapKey, xr.Dataset]], spaces: Mapping[str, VoxelSpace]
) -> xr.Dataset:
    """Every feature set end to end along `feature`, with NaN where an analysis lacks it.

    A set comes once more for each named response, such as a class.
    """
    names: dict[MapKey, dict[str, None]] = {}
    for key, found in (item for part in parts for item in part.items()):
        names.setdefault(key, {}).update(dict.fromkeys(found.attrs["names"] or ()))
    if not names:
        return xr.Dataset()
    tables = {
        key: pd.DataFrame(spaces[key.feature_set].coordinates(), columns=[*"xyz"])
        if key.feature_set in spaces
        else pd.DataFrame({"feature_name": list(own)})
        for key, own in names.items()
    }
    features = pd.concat(table.assign(**key._asdict()) for key, table in tables.items())
    labelled = ["feature_set", "response"] if features["response"].any() else ["feature_set"]
    features = features.reindex(columns=[*labelled, "feature_name", *"xyz"])
    features["feature_name"] = features["feature_name"].astype(object).fillna("")
    starts = dict(zip(tables, np.cumsum([0, *map(len, tables.values())]), strict=False))
    variables: dict[str, np.ndarray] = {}
    for row, part in enumerate(parts):
        for key, found in part.items():
            places = starts[key] + np.arange(len(tables[key]))
            if own := found.attrs["names"]:  # a target is not among its own demographics
                places = places[pd.Index(list(names[key])).get_indexer(own)]
            for variable, values in found.items():
                if variable not in variables:
                    variables[str(variable)] = np.full((len(parts), len(features)), np.nan, "f4")
                variables[str(variable)][row, places] = values
    return xr.Dataset(
        {name: (("analysis", "feature"), values) for name, values in variables.items()},
        coords={name: ("feature", column.to_numpy()) for name, column in features.items()},
    )
