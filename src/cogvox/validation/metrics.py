"""How good predictions are. Rows have weights, so a bootstrap never copies them."""

import numpy as np

from cogvox.study.analysis import Cut, Sensitivity

REGRESSION = ("r", "q2", "mae", "rmse", "relative_rmse", "slope")
RATES = ("sensitivity", "specificity", "ppv", "npv", "f", "accuracy")
SCREENING = ("screening_sensitivity", "screening_specificity")
CLASSIFICATION = ("auc", "brier", *RATES, *SCREENING, "cut")
SMALLER_IS_BETTER = frozenset({"mae", "rmse", "relative_rmse", "brier"})
_BOUNDS = {
    "r": (-1, 1),
    "q2": (-np.inf, 1),
    "slope": (-np.inf, np.inf),
    **dict.fromkeys(("mae", "rmse", "relative_rmse"), (0, np.inf)),
    **dict.fromkeys(CLASSIFICATION, (0, 1)),
}


def metric_names(*, two_valued: bool) -> tuple[str, ...]:
    return CLASSIFICATION if two_valued else REGRESSION


def metric_range(metric: str) -> tuple[float, float]:
    return _BOUNDS[metric]


def regression_metrics(
    y: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    *,
    constant: np.ndarray | None = None,
    strata: np.ndarray | None = None,
) -> dict[str, float]:
    """`constant` marks the rows whose fit predicted its training mean.

    With `strata`, scores and predictions are measured from their own stratum's means.
    """
    share = weights / weights.sum()
    error = predicted - y
    predicted = levelled(predicted, constant)
    if strata is not None:
        y, predicted, error = (_within(strata, values, weights) for values in (y, predicted, error))
    mse = share @ error**2
    y_spread, predicted_spread = y - share @ y, predicted - share @ predicted
    y_variance = share @ y_spread**2 if np.ptp(y[weights > 0]) > 0 else np.nan
    r = slope = 0.0
    if np.ptp(predicted[weights > 0]) > 0:
        covariance, variance = share @ (y_spread * predicted_spread), share @ predicted_spread**2
        r, slope = covariance / np.sqrt(variance * y_variance), covariance / variance
    return {
        "r": r,
        "q2": 1 - mse / y_variance,
        "mae": share @ np.abs(error),
        "rmse": np.sqrt(mse),
        "relative_rmse": np.sqrt(mse / y_variance),
        "slope": slope,
    }


def classification_metrics(
    y: np.ndarray,
    probability: np.ndarray,
    cuts: np.ndarray,
    weights: np.ndarray,
    *,
    constant: np.ndarray | None = None,
    strata: np.ndarray | None = None,
) -> dict[str, float]:
    """`cuts` (2,) or (2, n) are the `cut_points` that each row is judged by.

    `strata` concern the AUC alone, since no other metric compares one person with another.
    """
    screened = classification_rates(y, probability >= cuts[1], weights)
    return {
        "auc": auc(y, levelled(probability, constant), weights, strata),
        "brier": weights @ (probability - y) ** 2 / weights.sum(),
        **classification_rates(y, probability >= cuts[0], weights),
        "screening_sensitivity": screened["sensitivity"],
        "screening_specificity": screened["specificity"],
        "cut": np.sum(weights * cuts[0]) / weights.sum(),
    }


def _within(strata: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Less each stratum's mean, and exactly 0 if only rounding is left."""
    totals = np.maximum(np.bincount(strata, weights), np.finfo(float).tiny)
    left = values - (np.bincount(strata, weights * values) / totals)[strata]
    return left * (weights @ left**2 > 1e-24 * (weights @ values**2))


def levelled(predicted: np.ndarray, constant: np.ndarray | None) -> np.ndarray:
    """Predictions to correlate or rank, with one value for all fits that predicted their mean.

    Training means differ between folds, against the held-out scores. Left as they are, they would
    give r = -1 and an AUC of 0 under leave-one-out.
    """
    if constant is None or not constant.any():
        return predicted
    return np.where(constant, predicted[constant].mean(), predicted)


def cut_points(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray, rule: Cut = "youden"
) -> np.ndarray:
    """The cut that `rule` chooses, and the screening cut: the highest that misses no positive."""
    if isinstance(rule, Sensitivity):
        cut = _sensitive_cut(y, score, weights, rule.sensitivity)
    elif isinstance(rule, str):
        cut = (youden_cut if rule == "youden" else best_cut)(y, score, weights)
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
        return _ratio(positives @ below, positives.sum() * negatives.sum())
    # Ranked by stratum first, every pair from two strata has a known winner, and is taken off.
    weights = np.ones(len(y)) if weights is None else weights
    rank = np.unique(score, return_inverse=True)[1] + len(y) * strata
    positives, negatives = (np.bincount(strata, weights * (y == label)) for label in (1, 0))
    won = auc(y, rank, weights) * positives.sum() * negatives.sum()
    across = positives @ (np.cumsum(negatives) - negatives)
    return _ratio(won - across, float(positives @ negatives))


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


def best_cut(y: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The highest cut at which calling `score >= cut` positive has the largest F."""
    cuts, positives, negatives = (values[::-1] for values in _by_score(y, score, weights))
    hits, false_alarms = np.cumsum(positives), np.cumsum(negatives)
    f = 2 * hits / (hits + false_alarms + positives.sum())
    return float(cuts[np.argmax(f >= f.max() - 1e-12)])


def classification_rates(
    y: np.ndarray, called: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, float]:
    cell = 2 * (np.asarray(y) == 1) + np.asarray(called, dtype=bool)
    tn, fp, fn, tp = np.bincount(cell, weights, minlength=4).tolist()
    return {
        "sensitivity": _ratio(tp, tp + fn),
        "specificity": _ratio(tn, tn + fp),
        "ppv": _ratio(tp, tp + fp),
        "npv": _ratio(tn, tn + fn),
        "f": _ratio(2 * tp, 2 * tp + fp + fn),
        "accuracy": _ratio(tp + tn, tp + tn + fp + fn),
    }


def _by_score(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, ascending, with the weight of positives and negatives at each."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights)
    counted = weights > 0
    weights, positive = weights[counted], np.asarray(y)[counted] == 1
    scores, rank = np.unique(np.asarray(score)[counted], return_inverse=True)
    return scores, np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else np.nan
