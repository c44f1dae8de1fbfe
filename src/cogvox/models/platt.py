"""Platt scaling: from a model's scores to probabilities."""

import numpy as np
from scipy.special import expit, logit


def platt(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of a rising logistic curve from scores to classes.

    Platt's softened labels keep it finite when the classes separate. A score that runs against the
    classes gets a slope of 0: out of fold, that is what no signal looks like.
    """
    rows = weights > 0
    y, score, weights = y[rows], score[rows], weights[rows]
    positives, negatives = weights @ y, weights @ (1 - y)
    soft = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    share = weights / weights.sum()
    centre, flat = share @ score, float(logit(share @ soft))
    spread = np.sqrt(share @ (score - centre) ** 2)
    if spread < 1e-12 or share @ (soft * (score - centre)) <= 0:
        return 0.0, flat
    basis = np.array([(score - centre) / spread, np.ones(len(y))])
    curve = np.array([0, flat])
    for _ in range(100):
        fitted = expit(curve @ basis)
        curvature = basis * (share * fitted * (1 - fitted)) @ basis.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(curvature, basis @ (share * (soft - fitted)))
        size = np.abs(step).max()
        curve += step / max(1, size)  # full Newton steps overshoot when one class is rare
        if size < 1e-8:
            break
    return float(curve[0] / spread), float(curve[1] - curve[0] * centre / spread)
