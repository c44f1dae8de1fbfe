"""The 95% interval of a metric, and of a difference, from resamples of people.

Runs, validations and the discriminant of conversion all take theirs from here.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from cogvox.outcomes.metrics import Metric


def refitted_interval(
    value: np.ndarray,
    resampled: np.ndarray,
    unrefitted: np.ndarray,
    metrics: Sequence[Metric],
    people: np.ndarray | None = None,
) -> np.ndarray:
    """`interval`, for a cross-validation whose resamples were refitted.

    With few events, a cohort that misses a true signal scores below chance, which says nothing
    more than a score at chance would. Its upper limit is therefore taken from chance.
    """
    limits = interval(value, narrowed(resampled, unrefitted, metrics), metrics, people)
    for place, metric in enumerate(metrics):
        if metric.rests_on_events and metric.chance:
            raised = limits[1, ..., place] + np.maximum(metric.chance - value[..., place], 0)
            limits[1, ..., place] = np.minimum(raised, metric.bounds[1])
    return limits


def narrowed(
    resampled: np.ndarray, unrefitted: np.ndarray, metrics: Sequence[Metric]
) -> np.ndarray:
    """The resamples, with r and AUC shrunk to their mean variance with and without refitting.

    What can fall to chance varies more between refitted resamples, which may lose the signal,
    than between cohorts.
    """
    refitted, fixed = known_variance(resampled), known_variance(unrefitted)
    shrinks = np.array([metric.chance is not None for metric in metrics]) & (fixed < refitted)
    factor = np.sqrt((1 + fixed / np.where(shrinks, refitted, 1)) / 2)
    mean = known_mean(resampled)
    return np.where(shrinks, mean + factor * (resampled - mean), resampled)


def interval(
    value: np.ndarray,
    resampled: np.ndarray,
    metrics: Sequence[Metric],
    people: np.ndarray | None = None,
) -> np.ndarray:
    """Low and high limits (2, ..., metrics): the resamples' spread, about the estimate.

    A refitted resample holds a third fewer distinct people, so it scores lower; only its spread
    is used. `value` is (..., metrics), `resampled` (resamples, ..., metrics), and `people` has,
    like `value`, the denominator of each rate.
    """
    limits = np.full((2, *value.shape), np.nan)
    for place in np.ndindex(value.shape):
        metric, estimate, values = metrics[place[-1]], value[place], resampled[:, *place]
        if len(values := values[~np.isnan(values)]) < 2:
            continue
        below, above = _spread(values)
        if metric.is_error and estimate > 0:
            # A cohort that lacks the rare large errors understates their spread as well.
            above = estimate * np.expm1(min(above / estimate, 5))
        low, high = estimate + below, estimate + above
        if metric.out_of and people is not None:
            # If five cases are all missed, every resample misses them too, which is no certainty.
            least, most = wilson(float(estimate), float(people[place]))
            low, high = min(low, least), max(high, most)
        elif np.ptp(values) < 1e-12 and np.isclose(estimate, metric.bounds, atol=1e-12).any():
            continue  # likewise, an AUC of 1 in every resample only shows that people are few
        limits[:, *place] = np.clip([low, high], *metric.bounds)
    return limits


def difference_test(difference: float, error: float, freedom: int) -> tuple[float, float, float]:
    """The 95% limits of a paired difference with this standard error, and its two-sided p."""
    if freedom < 1:
        return np.nan, np.nan, np.nan
    margin = stdtrit(freedom, 0.975) * error
    # Without any spread, the two always predict the same.
    p = 1.0 if error < 1e-12 else float(2 * stdtr(freedom, -abs(difference) / error))
    return difference - margin, difference + margin, p


def wilson(rate: float, people: float) -> np.ndarray:
    """The 95% limits of a share of so many people."""
    prior = 1.96**2 / max(people, 1)
    arm = np.sqrt(prior * (rate * (1 - rate) + prior / 4))
    return (rate + prior / 2 + np.array([-arm, arm])) / (1 + prior)


def _spread(resampled: np.ndarray) -> np.ndarray:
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


def known_variance(values: np.ndarray) -> np.ndarray:
    return known_mean((values - known_mean(values)) ** 2)
