"""How well a score ranks positives above negatives, and where to cut it."""

import numpy as np

from cogvox.outcomes.metrics import ratio
from cogvox.study.analysis import Cut, Sensitivity


def cut_points(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray, rule: Cut = "youden"
) -> np.ndarray:
    """The cut that `rule` chooses, and the screening cut: the highest that misses no positive."""
    if isinstance(rule, Sensitivity):
        cut = _sensitive_cut(y, score, weights, rule.sensitivity)
    elif isinstance(rule, str):
        cut = (youden_cut if rule == "youden" else best_f_cut)(y, score, weights)
    else:
        cut = rule
    return np.array([cut, score[(weights > 0) & (y == 1)].min(initial=1)])


def auc(
    y: np.ndarray,
    score: np.ndarray,
    weights: np.ndarray | None = None,
    strata: np.ndarray | None = None,
) -> float:
    """The chance that a positive outscores a negative of the same stratum; ties count half."""
    if strata is None:
        _, positives, negatives = _by_score(y, score, weights)
        below = np.cumsum(negatives) - negatives / 2
        return ratio(positives @ below, positives.sum() * negatives.sum())
    # Ranked by stratum first, every pair from two strata has a known winner, and is taken off.
    weights = np.ones(len(y)) if weights is None else weights
    rank = np.unique(score, return_inverse=True)[1] + len(y) * strata
    positives, negatives = (np.bincount(strata, weights * (y == label)) for label in (1, 0))
    won = auc(y, rank, weights) * positives.sum() * negatives.sum()
    across = positives @ (np.cumsum(negatives) - negatives)
    return ratio(won - across, float(positives @ negatives))


def youden_cut(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
    """The cut with the largest sensitivity plus specificity, halfway between two scores."""
    scores, positives, negatives = _by_score(y, score, weights)
    if len(scores) < 2:
        return float(scores[0])
    gain = (np.cumsum(negatives) * positives.sum() - np.cumsum(positives) * negatives.sum())[:-1]
    best = np.flatnonzero(gain >= gain.max() - 1e-9)
    below = best[len(best) // 2]
    return float(scores[below : below + 2].mean())


def _sensitive_cut(y: np.ndarray, score: np.ndarray, weights: np.ndarray, wanted: float) -> float:
    """The highest cut that finds this share of the positives."""
    cuts, positives, _ = (values[::-1] for values in _by_score(y, score, weights))
    return float(cuts[np.argmax(np.cumsum(positives) >= wanted * positives.sum() - 1e-9)])


def best_f_cut(y: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The highest cut at which calling `score >= cut` positive has the largest F."""
    cuts, positives, negatives = (values[::-1] for values in _by_score(y, score, weights))
    hits, false_alarms = np.cumsum(positives), np.cumsum(negatives)
    f = 2 * hits / (hits + false_alarms + positives.sum())
    return float(cuts[np.argmax(f >= f.max() - 1e-12)])


def _by_score(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, ascending, with the weight of positives and negatives at each."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights)
    counted = weights > 0
    weights, positive = weights[counted], np.asarray(y)[counted] == 1
    scores, rank = np.unique(np.asarray(score)[counted], return_inverse=True)
    return scores, np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)


def by_rank(risk: np.ndarray, count: int) -> np.ndarray:
    """Groups of about one size, from 0 for the lowest risks. Equal risks stay together."""
    return np.searchsorted(np.quantile(risk, np.arange(1, count) / count), risk)
