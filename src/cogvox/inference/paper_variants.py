"""The papers' own significance, intervals and cut points, for comparison with their tables.

All take one repeat's predictions as fixed, and so are overconfident.
"""

import numpy as np
import xarray as xr

from cogvox.inference.performance import known_mean, p_values
from cogvox.validation.engine import Units, each_unit, unit_metrics
from cogvox.validation.metrics import cut_points, metric_names
from cogvox.validation.plans import Sample


def paper_variants(sample: Sample, repeats: Units, *, draws: int = 999) -> xr.Dataset:
    names = metric_names(two_valued=sample.two_valued)
    units, rng = each_unit(repeats), np.random.default_rng(sample.seed)
    if (
        sample.two_valued
    ):  # Clark picks the cut with the best F, on the predictions that it is judged on
        cuts = (cut_points(sample.y, unit["predicted"], sample.weights, "f") for unit in units)
        units = [unit | {"cuts": own} for unit, own in zip(units, cuts, strict=True)]
    scores = np.array([unit_metrics(sample.y, unit, sample.weights) for unit in units])
    middle = np.argsort(scores[:, 0])[len(units) // 2]

    median, y, weights = units[middle], sample.y, sample.weights
    null = np.array([unit_metrics(rng.permutation(y), median, weights) for _ in range(draws)])
    pairs = np.array([unit_metrics(y, median, sample.draw(rng)) for _ in range(draws)])
    low, high = np.quantile(pairs, (0.025, 0.975), axis=0)
    return xr.Dataset(
        {
            "paper_value": ("metric", known_mean(scores)),
            "paper_ci_low": ("metric", low),
            "paper_ci_high": ("metric", high),
            "paper_p_value": ("metric", p_values(scores[middle], null, names)),
        },
        coords={"metric": list(names)},
    )
