"""How well a model predicts everyone after training on only a share of the people."""

import numpy as np
import pandas as pd

from cogvox.crossval.engine import Units, each_unit
from cogvox.crossval.resampling import Resampler
from cogvox.inference.intervals import known_mean, known_variance


def learning_curve(resampler: Resampler, subsamples: Units, repeats: Units) -> pd.DataFrame:
    """A row for each share and metric. `people` is the mean size of a training fold.

    `sd` is over the draws of one cohort, and so is no measure of uncertainty.
    """
    outcome, shares, drawn = resampler.outcome, resampler.shares, each_unit(subsamples)
    by_share = {share: drawn[place :: len(shares)] for place, share in enumerate(shares)}
    parts = []
    for share, units in (by_share | {1.0: each_unit(repeats)}).items():
        values = np.array([outcome.score(resampler.y, own, resampler.weights) for own in units])
        trained = [
            own.get("weights", resampler.weights).sum() * (1 - 1 / len(set(own["folds"])))
            for own in units
        ]
        columns = {
            "share": share,
            "people": np.mean(trained),
            "metric": [metric.name for metric in outcome.metrics],
            "value": known_mean(values),
            "sd": np.sqrt(known_variance(values)) if len(units) > 1 else np.nan,
            "draws": len(units),
        }
        parts.append(pd.DataFrame(columns).dropna(subset="value"))
    return pd.concat(parts)
