"""An interval for one person, from the errors that cross-validation made."""

import numpy as np

COVERAGE = 0.9


def conformal_margin(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """The ⌈0.9 (n + 1)⌉-th smallest error of n people in a repeat, averaged over repeats.

    `predicted` is (repeats, rows), out of fold. Its mean over repeats is a better model than the
    one that is saved, and its errors would be too small. Each person's `weights` sum to 1.
    """
    people = round(weights.sum())
    level = min(1, COVERAGE * (people + 1) / people - 1e-12)
    errors = np.abs(predicted - y)
    return float(np.quantile(errors, level, 1, method="inverted_cdf", weights=weights).mean())
