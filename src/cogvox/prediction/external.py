"""How well a frozen model does on another cohort."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogvox.crossval.resampling import Resampler
from cogvox.outcomes.metrics import measured
from cogvox.prediction.schema import Card

RESAMPLES = 1000


def external_metrics(
    card: Card, resampler: Resampler, predictions: pd.DataFrame, groups: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Each group's metrics, with 95% intervals from resampling people. Nothing is refitted."""
    outcome = card.outcome
    metrics = (*outcome.metrics, *outcome.external_metrics)
    names = [metric.name for metric in metrics]
    unit = {
        "predicted": outcome.from_columns(predictions),
        "cuts": np.array(card.cuts),
        "intervals": predictions[["low", "high"]].to_numpy(),
    }

    def by_group(weights: np.ndarray) -> list[np.ndarray]:
        return [
            measured(metrics, outcome.judged(resampler.y, unit, weights * rows))
            for rows in groups.values()
        ]

    rng = np.random.default_rng(resampler.seed)
    value = np.array(by_group(resampler.weights))
    resampled = np.array([by_group(resampler.draw(rng)) for _ in range(RESAMPLES)])
    ci_low, ci_high = np.apply_along_axis(_percentiles, 0, resampled)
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


def _percentiles(resampled: np.ndarray) -> np.ndarray:
    """Not recentred, as a run's are: a frozen model loses nothing by a resample's fewer people.

    Resamples that all agree come from too few people, and are no evidence of certainty.
    """
    known = resampled[~np.isnan(resampled)]
    if len(np.unique(known.round(12))) < 2:
        return np.full(2, np.nan)
    return np.quantile(known, (0.025, 0.975), method="weibull")
