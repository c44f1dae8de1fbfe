"""How well one analysis predicts, how sure that is, and whether chance could do as well."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from cogvox.crossval.engine import Units, each_unit
from cogvox.crossval.resampling import Resampler
from cogvox.inference.intervals import (
    known_mean,
    known_variance,
    refitted_interval,
)
from cogvox.outcomes.metrics import Metric, Predictions, denominators, measured
from cogvox.outcomes.outcome import Unit

BY_GROUP = ["group_bootstraps", "group_unrefitted"]
"""For comparisons within strata. They are not stored."""
_TIE = 1e-9


def null_metrics(
    resampler: Resampler, permutations: Units, strata: np.ndarray | None = None
) -> np.ndarray:
    """(permutations, metrics), pooled or within `strata`."""
    return np.array(
        [
            resampler.outcome.score(resampler.y[unit["givers"]], unit, resampler.weights, strata)
            for unit in each_unit(permutations)
        ]
    )


def assess(
    resampler: Resampler,
    repeats: Units,
    bootstraps: Units | None,
    nulls: Mapping[str, np.ndarray],
    groups: Mapping[str, np.ndarray],
    *,
    within: Mapping[str, np.ndarray] | None = None,
    tested: Mapping[str, str] | None = None,
) -> xr.Dataset:
    """The metrics of each group of rows, of which the first is everyone.

    `within` has further groups, whose metrics are taken within their strata.
    `nulls` has the permutations' metrics, (permutations, metrics), for each choice of strata, and
    `tested` the group whose metrics each is compared with, if not everyone.
    The storage of results describes the variables, but for those of `BY_GROUP`.
    """
    outcome, metrics = resampler.outcome, resampler.outcome.metrics
    names = [metric.name for metric in metrics]
    repeated, resampled = each_unit(repeats), each_unit(bootstraps) if bootstraps else []

    strata = dict(within or {})
    groups = {**groups, **{name: numbers >= 0 for name, numbers in strata.items()}}

    def judged(unit: Unit, weights: np.ndarray) -> list[Predictions]:
        return [
            outcome.judged(resampler.y, unit, weights * rows, strata.get(group))
            for group, rows in groups.items()
        ]

    def by_group(unit: Unit, weights: np.ndarray) -> list[np.ndarray]:
        return [measured(metrics, own) for own in judged(unit, weights)]

    per_repeat, people = np.zeros((2, len(repeated), len(groups), len(metrics)))
    for number, unit in enumerate(repeated):
        for place, own in enumerate(judged(unit, resampler.weights)):
            per_repeat[number, place] = measured(metrics, own)
            people[number, place] = denominators(metrics, own)
    shape = (-1, len(groups), len(names))
    per_bootstrap = np.reshape([by_group(unit, unit["weights"]) for unit in resampled], shape)
    # The same resamples without refitting; each repeat's own level is split noise, and is removed.
    unrefitted = np.reshape(
        [
            by_group(repeated[b % len(repeated)], unit["weights"]) - per_repeat[b % len(repeated)]
            for b, unit in enumerate(resampled)
        ],
        shape,
    )
    value = known_mean(per_repeat)
    low, high = refitted_interval(value, per_bootstrap, unrefitted, metrics, people.mean(axis=0))

    longest = max(map(len, nulls.values()), default=0)
    null = np.full((len(nulls), longest, len(names)), np.nan)
    for row, stored in zip(null, nulls.values(), strict=True):
        row[: len(stored)] = stored
    p = np.zeros((len(nulls), len(metrics)))
    for place, (name, stored) in enumerate(nulls.items()):
        group = list(groups).index((tested or {}).get(name, "all"))
        p[place] = p_values(value[group], stored, metrics)
    counts = np.array([len(stored) for stored in nulls.values()], dtype=float)
    return xr.Dataset(
        {
            "n": ("group", [len(set(resampler.person[rows])) for rows in groups.values()]),
            "value": (("group", "metric"), value),
            "ci_low": (("group", "metric"), low),
            "ci_high": (("group", "metric"), high),
            "split_sd": (("group", "metric"), np.sqrt(known_variance(per_repeat))),
            "repeats": (("repeat", "metric"), per_repeat[:, 0]),
            "bootstraps": (("bootstrap", "metric"), per_bootstrap[:, 0]),
            "unrefitted": (("bootstrap", "metric"), unrefitted[:, 0]),
            "null": (("strata", "permutation", "metric"), null),
            "permutations": ("strata", counts),
            "p_value": (("strata", "metric"), p),
            "p_error": (("strata", "metric"), np.sqrt(p * (1 - p) / counts[:, None])),
            "group_bootstraps": (("bootstrap", "group", "metric"), per_bootstrap),
            "group_unrefitted": (("bootstrap", "group", "metric"), unrefitted),
            "constant_share": repeats["constant"].mean(),
        },
        coords={"group": list(groups), "metric": names, "strata": list(nulls)},
    )


def p_values(observed: np.ndarray, null: np.ndarray, metrics: Sequence[Metric]) -> np.ndarray:
    """(b + 1) / (B + 1) for each metric, where b permutations did at least as well."""
    direction = np.array([-1 if metric.is_error else 1 for metric in metrics])
    # A permutation whose metric is undefined counts against the model.
    as_good = ~(direction * (null - observed) < -_TIE * np.maximum(1, np.abs(observed)))
    untestable = np.isnan(observed) | [not metric.is_tested for metric in metrics]
    return np.where(untestable, np.nan, (as_good.sum(axis=0) + 1) / (len(null) + 1))
