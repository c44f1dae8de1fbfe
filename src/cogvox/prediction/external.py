"""How well a saved model does on another cohort."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from cogvox.crossval.resampling import Resampler
from cogvox.inference.intervals import interval
from cogvox.outcomes.metrics import denominators, measured
from cogvox.prediction.schema import Card

RESAMPLES = 1000


def external_metrics(
    card: Card,
    resampler: Resampler,
    predictions: pd.DataFrame,
    groups: Mapping[str, np.ndarray],
    within: Mapping[str, np.ndarray] | None = None,
) -> pd.DataFrame:
    """Each group's metrics, with 95% intervals from resampling people. Nothing is refitted.

    `within` numbers each row's stratum, for further groups that compare people within them.
    """
    strata = dict.fromkeys(groups) | dict(within or {})
    groups = {**groups, **{name: own >= 0 for name, own in (within or {}).items()}}
    outcome = card.outcome
    metrics = (*outcome.metrics, *outcome.external_metrics)
    names = [metric.name for metric in metrics]
    unit = {
        "predicted": outcome.from_columns(predictions),
        "cuts": np.array(card.cuts),
        "intervals": predictions[["low", "high"]].to_numpy(),
    }

    def by_group(weights: np.ndarray, of: Callable[..., np.ndarray] = measured) -> np.ndarray:
        judged = (
            outcome.judged(resampler.y, unit, weights * rows, strata[name])
            for name, rows in groups.items()
        )
        return np.array([of(metrics, own) for own in judged])

    rng, value = np.random.default_rng(resampler.seed), by_group(resampler.weights)
    resampled = np.array([by_group(resampler.draw(rng)) for _ in range(RESAMPLES)])
    ci_low, ci_high = interval(value, resampled, metrics, by_group(resampler.weights, denominators))
    people = [len(set(resampler.person[rows])) for rows in groups.values()]
    return pd.DataFrame(
        {
            **card.labels,
            "group": np.repeat(list(groups), len(names)),
            "metric": names * len(groups),
            "value": value.ravel(),
            "ci_low": ci_low.ravel(),
            "ci_high": ci_high.ravel(),
            "n": np.repeat(people, len(names)),
        }
    )
