"""Does one model serve the sexes and the sites alike?"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.crossval.resampling import Resampler
from cogvox.inference.comparisons import FINDINGS, holm
from cogvox.inference.intervals import difference_test, known_variance
from cogvox.outcomes import Outcome

FEWEST_PEOPLE, FEWEST_EVENTS = 20, 10
"""Of a group that is compared; and of each of its classes, or with and without an event."""
_COLUMNS = ["column", "group", "reference", "n", "metric", "value", "reference_value", *FINDINGS]


def _compared_metrics(outcome: Outcome) -> list[str]:
    """How well a model ranks a group, how far off it is there, and whether it leans one way."""
    names = [outcome.headline, *outcome.compared]
    intercepts = (f"intercept{own.suffix}" for own in outcome.endpoint_names)
    return list(dict.fromkeys([*(metric.name for metric in names), *intercepts]))


def subgroup_differences(
    resampler: Resampler, assessed: xr.Dataset, columns: Mapping[str, Mapping[str, np.ndarray]]
) -> pd.DataFrame:
    """Each sex or site less the mean of the others, weighted by their people.

    `columns` has the rows of each group of `assessed`. Of two groups only the second is listed.
    Holm's p is within a column and a metric.
    """
    rows = [
        (column, *row)
        for column, groups in columns.items()
        for row in _differences(resampler.outcome, assessed, _large_groups(resampler, groups))
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(p_holm=table.groupby(["column", "metric"])["p_value"].transform(holm))


def _large_groups(resampler: Resampler, groups: Mapping[str, np.ndarray]) -> dict[str, int]:
    """Each with the size of its smallest class."""
    classes, sizes = resampler.outcome.groups(resampler.y), {}
    for name, inside in groups.items():
        each = [len(set(resampler.cluster[inside & (classes == own)])) for own in set(classes)]
        if sum(each) >= FEWEST_PEOPLE and min(each) >= FEWEST_EVENTS:
            sizes[name] = min(each)
    return sizes


def _differences(outcome: Outcome, assessed: xr.Dataset, sizes: dict[str, int]) -> Iterator[tuple]:
    if len(names := list(sizes)) < 2:
        return
    metrics = _compared_metrics(outcome)
    found = assessed.sel(group=names, metric=metrics)
    counts, values = found["n"].to_numpy(), found["value"].to_numpy()
    resampled = [found[name].to_numpy() for name in ("group_bootstraps", "group_unrefitted")]
    for place in range(len(names) == 2, len(names)):
        others = [own for own in range(len(names)) if own != place]
        shares = counts[others] / counts[others].sum()
        rest = shares @ values[others]
        gaps = [own[:, place] - shares @ own[:, others] for own in resampled]
        # As between models: refitted resamples vary too much, and stored predictions too little.
        errors = np.sqrt(np.mean([known_variance(gap) for gap in gaps], axis=0))
        smallest = min(sizes[names[place]], sum(sizes[names[own]] for own in others))
        freedom = np.minimum((~np.isnan(gaps[0])).sum(axis=0), smallest) - 1
        reference = names[others[0]] if len(others) == 1 else "others"
        for metric, value, other, error, own in zip(
            metrics, values[place], rest, errors, freedom, strict=True
        ):
            if not np.isnan(gap := value - other):
                labels = names[place], reference, counts[place], metric
                yield *labels, value, other, gap, error, *difference_test(gap, error, own)
