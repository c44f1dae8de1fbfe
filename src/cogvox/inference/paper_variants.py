"""The papers' own significance, intervals and cut points, for comparison with their tables.

All take one repeat's predictions as fixed, and so are overconfident.
"""

import numpy as np
import xarray as xr

from cogvox.crossval.engine import Units, each_unit
from cogvox.crossval.resampling import Resampler
from cogvox.inference.intervals import known_mean
from cogvox.inference.performance import p_values

_VARIABLES = ("paper_value", "paper_ci_low", "paper_ci_high", "paper_p_value")


def paper_variants(resampler: Resampler, repeats: Units, *, draws: int = 999) -> xr.Dataset:
    """All NaN for an outcome that the papers do not have."""
    metrics = resampler.outcome.metrics
    found = np.full((len(_VARIABLES), len(metrics)), np.nan)
    if resampler.outcome.is_in_papers:
        found = _variants(resampler, repeats, draws)
    return xr.Dataset(
        {name: ("metric", values) for name, values in zip(_VARIABLES, found, strict=True)},
        coords={"metric": [metric.name for metric in metrics]},
    )


def _variants(resampler: Resampler, repeats: Units, draws: int) -> np.ndarray:
    outcome, y, weights = resampler.outcome, resampler.y, resampler.weights
    units = [outcome.as_in_papers(y, unit, weights) for unit in each_unit(repeats)]
    scores = np.array([outcome.score(y, unit, weights) for unit in units])
    middle = np.argsort(scores[:, 0])[len(units) // 2]

    median, rng = units[middle], np.random.default_rng(resampler.seed)
    null = np.array([outcome.score(rng.permutation(y), median, weights) for _ in range(draws)])
    pairs = np.array([outcome.score(y, median, resampler.draw(rng)) for _ in range(draws)])
    low, high = np.quantile(pairs, (0.025, 0.975), axis=0)
    return np.array(
        [known_mean(scores), low, high, p_values(scores[middle], null, outcome.metrics)]
    )
