"""From a model's scores to probabilities: logistic curves that can only rise."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax


class Link(NamedTuple):
    """A slope and an intercept for each response."""

    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """The linear predictor of scores (n, responses)."""
        return scores * np.array(self.slopes) + np.array(self.intercepts)

    @property
    def is_flat(self) -> bool:
        return not any(self.slopes)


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
    curve = logistic_regression(basis, soft, share, np.array([0, flat]))
    return float(curve[0] / spread), float(curve[1] - curve[0] * centre / spread)


def logistic_regression(
    basis: np.ndarray,
    y: np.ndarray,
    share: np.ndarray,
    start: np.ndarray,
    offset: np.ndarray | float = 0,
) -> np.ndarray:
    """The coefficients of `basis` (terms, n) by Newton's method. `y` must not be separable."""
    curve, ridge = start.astype(float), 1e-12 * np.eye(len(basis))
    for _ in range(100):
        fitted = expit(curve @ basis + offset)
        curvature = basis * (share * fitted * (1 - fitted)) @ basis.T + ridge
        step = np.linalg.solve(curvature, basis @ (share * (y - fitted)))
        size = np.abs(step).max()
        curve += step / max(1, size)  # full Newton steps overshoot when one class is rare
        if size < 1e-8:
            break
    return curve


def multinomial(indicators: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Link:
    """`platt` for several classes: a softmax in which each class has its own score's slope.

    `indicators` and `scores` are (n, classes). A class that lies between two others, as MCI does,
    gets no signal of its own from a linear model, and is told by its intercept.
    """
    rows = weights > 0
    indicators, scores, weights = indicators[rows], scores[rows], weights[rows]
    soft, share = softened(indicators, weights), weights / weights.sum()
    centre = share @ scores
    spread = np.sqrt(share @ (scores - centre) ** 2)
    standardised = (scores - centre) / np.maximum(spread, 1e-12)
    rising = (spread >= 1e-12) & (share @ (soft * standardised) > 0)
    while True:
        slopes, intercepts = _softmax_regression(soft, standardised * rising, share)
        if slopes.min() >= 0:
            break
        rising[slopes.argmin()] = False
    slopes = slopes / np.maximum(spread, 1e-12)
    return Link(tuple(slopes.tolist()), tuple((intercepts - slopes * centre).tolist()))


def softened(indicators: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt's labels, (n, classes): one more person of the class might have been of another."""
    doubt = (indicators @ (1 / (weights @ indicators + 2)))[:, None]
    return np.where(indicators == 1, 1 - doubt, doubt / (indicators.shape[1] - 1))


def _softmax_regression(
    soft: np.ndarray, scores: np.ndarray, share: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and intercepts by Newton's method. A column of zeros gets a slope of exactly 0."""
    count = soft.shape[1]
    basis = np.hstack([scores, np.ones_like(scores)])
    of_one_class = np.tile(np.eye(count), (2, 2))
    curve = np.r_[np.zeros(count), np.log(share @ soft)]
    for _ in range(100):
        fitted = softmax(scores * curve[:count] + curve[count:], axis=1)
        moved = basis * np.tile(fitted, 2)
        curvature = (moved.T * share) @ basis * of_one_class - (moved.T * share) @ moved
        gradient = share @ (basis * np.tile(soft - fitted, 2))
        step = np.linalg.solve(curvature + 1e-9 * np.eye(2 * count), gradient)
        size = np.abs(step).max()
        curve += step / max(1, size)
        if size < 1e-6:
            break
    return curve[:count], curve[count:]
