"""Which features a model leans on, and how steadily. This is stability, not significance."""

from collections.abc import Callable, Iterable

import numpy as np

from cogvox.models.linear import centre, reciprocal, tiles


def weight_summaries(fits: np.ndarray, bootstraps: np.ndarray | None) -> dict[str, np.ndarray]:
    """Per feature, from the weights of all fits (fits, features) and of the bootstraps."""
    magnitudes = np.abs(fits.T, order="C")
    magnitudes.sort(axis=1)
    low, high = np.rint(np.array([0.025, 0.975]) * (len(fits) - 1)).astype(int)
    positive, negative = (fits > 0).sum(axis=0), (fits < 0).sum(axis=0)
    selected = positive + negative
    spread = np.full(fits.shape[1], np.nan)
    if bootstraps is not None and len(bootstraps) > 1:
        spread = bootstraps.std(axis=0, ddof=1)
    return {
        "weight": fits.mean(axis=0),
        "magnitude": magnitudes.mean(axis=1),
        "magnitude_low": magnitudes[:, low].copy(),
        "magnitude_high": magnitudes[:, high].copy(),
        "selection": selected / len(fits),
        "sign_consistency": np.maximum(positive, negative) / np.maximum(selected, 1),
        "bootstrap_sd": spread,
    }


def haufe_pattern(
    blocks: Callable[[], Iterable[np.ndarray]], weights: np.ndarray, standardised: np.ndarray
) -> np.ndarray:
    """Each standardised feature's covariance with the prediction (Haufe et al. 2014).

    A weight may only cancel noise in its neighbours; the pattern shows where the signal is.
    """

    def z_tiles() -> Iterable[np.ndarray]:
        for block in blocks():
            for columns in tiles(block):
                centred, _, scale = centre(block[:, columns], weights)
                yield centred * reciprocal(scale).astype(centred.dtype)

    predicted, start = np.zeros(len(weights)), 0
    for z in z_tiles():
        predicted += z @ standardised[start : (start := start + z.shape[1])].astype(z.dtype)
    shares = predicted * weights / weights.sum()
    return np.concatenate([shares.astype(z.dtype) @ z for z in z_tiles()])
