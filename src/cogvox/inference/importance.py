"""Which features a model leans on, and how steadily. This is stability, not significance."""

from collections.abc import Callable, Iterable
from math import ceil

import numpy as np
from numba import njit

from cogvox.models.fixed_effects import FixedEffects
from cogvox.models.linear import centre, placed, reciprocal, tiled

TAIL = 0.025


def weight_summaries(
    repeats: Iterable[np.ndarray], bootstraps: Iterable[np.ndarray], *, count: int
) -> dict[str, np.ndarray]:
    """Per feature, from the weights (fits, features) of each of `count` repeats and each bootstrap.

    One pass, which holds only the tails that the percentiles need. Empty if there are no weights.
    """
    fits = 0
    for weights in repeats:
        if not fits:
            width = weights.shape[1]
            total, absolute, positive, negative = np.zeros((4, width))
            depth = ceil(TAIL * count * len(weights)) + 1
            lowest, highest_negated = np.full((2, width, depth), np.inf, np.float32)
        magnitudes = np.abs(weights)
        fits += len(weights)
        total += weights.sum(axis=0)
        absolute += magnitudes.sum(axis=0)
        positive += (weights > 0).sum(axis=0)
        negative += (weights < 0).sum(axis=0)
        _keep_lowest(lowest, magnitudes)
        _keep_lowest(highest_negated, -magnitudes)
    if not fits:
        return {}
    selected = positive + negative
    low, high = (round(share * (fits - 1)) for share in (TAIL, 1 - TAIL))
    return {
        "weight": total / fits,
        "magnitude": absolute / fits,
        "magnitude_low": lowest[:, low].copy(),
        "magnitude_high": -highest_negated[:, fits - 1 - high],
        "selection": selected / fits,
        "sign_consistency": np.maximum(positive, negative) / np.maximum(selected, 1),
        "bootstrap_sd": _standard_deviation(bootstraps, width),
    }


@njit(cache=True)
def _keep_lowest(kept: np.ndarray, values: np.ndarray) -> None:
    """Insert each feature's `values` (any, features) into its ascending row of `kept`."""
    for feature, row in enumerate(kept):
        for value in values[:, feature]:
            place = len(row) - 1
            if value < row[place]:
                while place and value < row[place - 1]:
                    row[place] = row[place - 1]
                    place -= 1
                row[place] = value


def _standard_deviation(resamples: Iterable[np.ndarray], width: int) -> np.ndarray:
    """By Welford's updates."""
    count, (mean, squares) = 0, np.zeros((2, width))
    for count, weights in enumerate((row for rows in resamples for row in rows), start=1):
        deviation = weights - mean
        mean += deviation / count
        squares += deviation * (weights - mean)
    return np.sqrt(squares / (count - 1)) if count > 1 else np.full(width, np.nan)


def haufe_pattern(
    blocks: Callable[[], Iterable[np.ndarray]],
    weights: np.ndarray,
    standardised: np.ndarray,
    terms: np.ndarray | None = None,
) -> np.ndarray:
    """Each standardised feature's covariance with the prediction (Haufe et al. 2014).

    A weight may only cancel noise in its neighbours; the pattern shows where the signal is. The
    covariance is that given the `terms` of a joint fit.
    """
    predicted, inverse_sds = np.zeros(len(weights)), []
    for columns, tile in placed(tiled(blocks())):
        centred, _, scale = centre(tile, weights)
        inverse_sds.append(reciprocal(scale))
        slopes = standardised[columns] * inverse_sds[-1]
        predicted += centred @ slopes.astype(centred.dtype)
    # The shares sum to zero, so any origin gives the same product as the mean.
    shares = FixedEffects.of(terms, weights).residuals(predicted) * weights / weights.sum()
    products = [shares.astype(tile.dtype) @ (tile - tile[0]) for tile in tiled(blocks())]
    return np.concatenate(products) * np.concatenate(inverse_sds)
