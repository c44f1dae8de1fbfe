"""How well one analysis predicts, how sure that is, and whether chance could do as well."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import xarray as xr

from cogvox.validation.engine import Units, each_unit, unit_metrics
from cogvox.validation.metrics import CLASSIFICATION, SMALLER_IS_BETTER, metric_names, metric_range
from cogvox.validation.plans import Sample

BY_GROUP = ["group_bootstraps", "group_unrefitted"]
"""For comparisons within strata. They are not stored."""
_TIE = 1e-9
_FALL_TO_CHANCE = ("r", "auc")
"""These vary more between refitted resamples, which may lose the signal, than between cohorts."""


def assess(
    sample: Sample,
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
    `storage.results.SCHEMA` describes the variables, but for those of `BY_GROUP`.
    """
    names = metric_names(two_valued=sample.two_valued)
    repeated, resampled = each_unit(repeats), each_unit(bootstraps) if bootstraps else []

    strata = dict(within or {})
    groups = {**groups, **{name: numbers >= 0 for name, numbers in strata.items()}}

    def by_group(unit: Units, weights: np.ndarray) -> list[np.ndarray]:
        return [
            unit_metrics(sample.y, unit, weights * rows, strata.get(group))
            if weights[rows].any()
            else np.full(len(names), np.nan)
            for group, rows in groups.items()
        ]

    per_repeat = np.array([by_group(unit, sample.weights) for unit in repeated])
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
    low, high = interval(value, narrowed(per_bootstrap, unrefitted, names), names)

    if sample.two_valued:
        low, high = _no_narrower_than_wilson(sample, groups.values(), value, low, high)

    longest = max(map(len, nulls.values()), default=0)
    null = np.full((len(nulls), longest, len(names)), np.nan)
    for row, stored in zip(null, nulls.values(), strict=True):
        row[: len(stored)] = stored
    statistics = (value[list(groups).index((tested or {}).get(name, "all"))] for name in nulls)
    p = np.reshape(
        list(map(partial(p_values, names=names), statistics, nulls.values())), shape[::2]
    )
    counts = np.array([len(stored) for stored in nulls.values()], dtype=float)
    return xr.Dataset(
        {
            "n": ("group", [len(set(sample.person[rows])) for rows in groups.values()]),
            "value": (("group", "metric"), value),
            "ci_low": (("group", "metric"), low),
            "ci_high": (("group", "metric"), high),
            "split_sd": (("group", "metric"), np.sqrt(_known_variance(per_repeat))),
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
        coords={"group": list(groups), "metric": list(names), "strata": list(nulls)},
    )


def p_values(observed: np.ndarray, null: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """(b + 1) / (B + 1) for each metric, where b permutations did at least as well."""
    direction = np.array([-1 if name in SMALLER_IS_BETTER else 1 for name in names])
    # A permutation whose metric is undefined counts against the model.
    as_good = ~(direction * (null - observed) < -_TIE * np.maximum(1, np.abs(observed)))
    untestable = np.isnan(observed) | np.equal(names, "cut")
    return np.where(untestable, np.nan, (as_good.sum(axis=0) + 1) / (len(null) + 1))


def narrowed(resampled: np.ndarray, unrefitted: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """The resamples, with r and AUC shrunk to their mean variance with and without refitting."""
    refitted, fixed = _known_variance(resampled), _known_variance(unrefitted)
    shrinks = np.isin(names, _FALL_TO_CHANCE) & (fixed < refitted)
    factor = np.sqrt((1 + fixed / np.where(shrinks, refitted, 1)) / 2)
    mean = known_mean(resampled)
    return np.where(shrinks, mean + factor * (resampled - mean), resampled)


def interval(value: np.ndarray, resampled: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """95% limits (2, groups, metrics): the resamples' spread about their mean, about the estimate.

    A resample holds a third fewer distinct people, so it scores lower; only its spread is used.
    """
    limits = np.full((2, *value.shape), np.nan)
    for group, metric in np.ndindex(value.shape):
        values = resampled[:, group, metric]
        if len(values := values[~np.isnan(values)]) > 1:
            estimate, (below, above) = value[group, metric], spread(values)
            if names[metric] in SMALLER_IS_BETTER and estimate > 0:
                # A cohort that lacks the rare large errors understates their spread as well.
                above = estimate * np.expm1(min(above / estimate, 5))
            bounds = metric_range(names[metric])
            limits[:, group, metric] = np.clip([estimate + below, estimate + above], *bounds)
    return limits


def _no_narrower_than_wilson(
    sample: Sample,
    groups: Iterable[np.ndarray],
    value: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """If five cases are all missed, every resample misses them too, which is no certainty."""
    found = dict(zip(CLASSIFICATION, value.T, strict=True))
    cases, others = np.transpose(
        [np.bincount(sample.y[r] == 0, sample.weights[r], minlength=2) for r in groups]
    )
    called = np.nansum([found["sensitivity"] * cases, (1 - found["specificity"]) * others], axis=0)
    people = {
        **dict.fromkeys(("sensitivity", "screening_sensitivity"), cases),
        **dict.fromkeys(("specificity", "screening_specificity"), others),
        "ppv": called,
        "npv": cases + others - called,
        "accuracy": cases + others,
    }
    low, high = low.copy(), high.copy()
    for name, count in people.items():
        at, rate, prior = CLASSIFICATION.index(name), found[name], 1.96**2 / np.maximum(count, 1)
        arm = np.sqrt(prior * (rate * (1 - rate) + prior / 4))
        ends = np.clip((rate + prior / 2 + np.outer((-1, 1), arm)) / (1 + prior), 0, 1)
        low[:, at], high[:, at] = np.minimum(low[:, at], ends[0]), np.maximum(high[:, at], ends[1])
    return low, high


def spread(resampled: np.ndarray) -> np.ndarray:
    """The 2.5th and 97.5th percentile less the mean, with the short side widened towards 2 SD.

    Without signal r is skewed downwards, and its short side would stop below 0.
    """
    quantiles = np.quantile(resampled, (0.025, 0.975, 0.25, 0.75), method="weibull")
    # In a small group one wild resample can drag the mean outside all the others.
    arms = np.abs(quantiles[:2] - np.clip(resampled.mean(), *quantiles[2:]))
    return np.maximum(arms, min(2 * resampled.std(ddof=1), arms.max())) * (-1, 1)


def known_mean(values: np.ndarray) -> np.ndarray:
    """The mean along the first axis of what is not NaN, without a warning where nothing is."""
    count = (~np.isnan(values)).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(count, count, np.nan)


def _known_variance(values: np.ndarray) -> np.ndarray:
    return known_mean((values - known_mean(values)) ** 2)
