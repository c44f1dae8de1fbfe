"""How well a frozen model does on another cohort."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogvox.prediction.schema import Card
from cogvox.validation.metrics import classification_metrics, regression_metrics
from cogvox.validation.plans import Sample

RESAMPLES = 1000


def external_metrics(
    card: Card, sample: Sample, predictions: pd.DataFrame, groups: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Each group's metrics, with 95% intervals from resampling people. Nothing is refitted."""
    y, (predicted, low, high) = sample.y, predictions[["predicted", "low", "high"]].to_numpy().T
    covered = (low <= y) & (y <= high)

    def metrics(weights: np.ndarray) -> dict[str, float]:
        bias = {"bias": np.average(predicted - y, weights=weights)}
        if card.cuts:
            return classification_metrics(y, predicted, np.array(card.cuts), weights) | bias
        coverage = {"coverage": np.average(covered, weights=weights)}
        return regression_metrics(y, predicted, weights) | bias | coverage

    names = list(metrics(sample.weights))

    def by_group(weights: np.ndarray) -> list[list[float]]:
        return [
            list(metrics(inside).values()) if inside.any() else [np.nan] * len(names)
            for inside in (weights * rows for rows in groups.values())
        ]

    rng = np.random.default_rng(sample.seed)
    value = np.array(by_group(sample.weights))
    resampled = np.array([by_group(sample.draw(rng)) for _ in range(RESAMPLES)])
    ci_low, ci_high = np.apply_along_axis(_percentiles, 0, resampled)
    people = [len(set(sample.person[rows])) for rows in groups.values()]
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
