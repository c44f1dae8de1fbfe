"""One ROC curve for all the repeats of a cross-validation."""

import numpy as np
from sklearn.metrics import roc_curve

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)


def mean_roc(y: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The mean sensitivity at `FALSE_POSITIVE_RATES`, of scores (repeats, n)."""
    curves = [np.interp(FALSE_POSITIVE_RATES, *roc_curve(y, score)[:2]) for score in repeats]
    return np.mean(curves, axis=0)
