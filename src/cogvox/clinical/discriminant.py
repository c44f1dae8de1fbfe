"""Does the estimated score add to the observed one in telling who converts? (Moradi et al. 2017)

A *predictor* is an array (repeats, folds, n, columns), or (1, 1, n, columns) if it is the same in
every fold. It holds what each outer fold may know of each person: so for an estimated score, the
inner out-of-fold estimate of its training rows and the outer estimate of its test rows.
"""

import numpy as np
from scipy import stats

from cogvox.crossval.engine import FoldResult, out_of_fold
from cogvox.crossval.resampling import Resampler
from cogvox.inference.intervals import spread
from cogvox.models.folds import split_weights, stratified_folds
from cogvox.outcomes.metrics import Predictions, measured
from cogvox.outcomes.ranking import best_f_cut
from cogvox.outcomes.two_classes import AUC, RATES, TwoClasses

METRICS = (AUC, *RATES)
BOOTSTRAPS = 200
PAPER_FOLDS = 10


def discriminant_scores(features: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Log likelihood ratios (fits, n) of Gaussian classes with one covariance, for class 1.

    `features` is (fits, n, columns) or (1, n, columns), and `weights` (fits, n) picks each fit's
    training rows. The base rate is left out: it moves against the held-out rows' own, which would
    bias scores pooled over folds. A fit that lacks a class gives NaN.
    """
    features = features - features[:, :1]
    by_class = weights[:, None] * np.stack([y == 0, y == 1])
    totals = by_class.sum(axis=2, keepdims=True)
    means = by_class @ features / np.where(totals > 0, totals, 1)
    within = features - means[:, y]
    covariance = (within * weights[..., None]).mT @ within / np.maximum(totals.sum(1)[:, None], 1)
    difference = (means[:, 1] - means[:, 0])[..., None]
    # The small ridge serves a column that is constant, or that separates the classes perfectly.
    ridge = (1e-9 * difference**2 + 1e-9 * covariance + 1e-100) * np.eye(features.shape[2])
    direction = np.linalg.solve(covariance + ridge, difference)
    scores = ((features - means.mean(axis=1, keepdims=True)) @ direction)[..., 0]
    return np.where((totals > 0).all(axis=1), scores, np.nan)


def cross_validate(
    features: np.ndarray, y: np.ndarray, folds: np.ndarray, weights: np.ndarray
) -> Predictions:
    """One repeat, whose `features` are (folds, n, columns), with cuts from inside the folds."""
    drawn = weights > 0
    # All folds in one product, which is far faster than a fit in each.
    training, _ = split_weights(weights, folds)
    scores = discriminant_scores(features[: len(training)], y, training)[:, drawn]

    def fit_fold(number: int, training: np.ndarray) -> list[FoldResult]:
        return [
            FoldResult(scores[number], np.array([best_f_cut(y[drawn], scores[number], training)]))
        ]

    [unit] = out_of_fold(folds, weights, fit_fold)
    lacks_a_class = np.isnan(unit["predicted"]).any()
    return TwoClasses().judged(y, unit, np.zeros(len(y)) if lacks_a_class else weights)


def evaluate(
    predictor: np.ndarray, y: np.ndarray, folds: np.ndarray, *, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """METRICS of each repeat of `folds` (repeats, n), and of each bootstrap resample of people.

    Resamples are the same for all predictors of the same people.
    """

    def unit(index: int, weights: np.ndarray) -> np.ndarray:
        repeat = index % len(folds)
        found = cross_validate(predictor[repeat % len(predictor)], y, folds[repeat], weights)
        return measured(METRICS, found)

    rng, people = np.random.default_rng(seed), Resampler(y, np.arange(len(y)), TwoClasses())
    return (
        np.array([unit(index, np.ones(len(y))) for index in range(len(folds))]),
        np.array([unit(index, people.draw(rng)) for index in range(BOOTSTRAPS)]),
    )


def summarise(
    repeats: np.ndarray, resamples: np.ndarray, *, difference: bool = False
) -> tuple[float, float, float, float]:
    """One metric's mean, 95% interval and, for a difference, its p-value against 0."""
    repeats, resamples = repeats[~np.isnan(repeats)], resamples[~np.isnan(resamples)]
    if not len(repeats):
        return np.nan, np.nan, np.nan, np.nan
    value, p_value = repeats.mean(), np.nan
    if len(resamples) < BOOTSTRAPS / 2:
        return value, np.nan, np.nan, np.nan
    if difference:
        error, freedom = resamples.std(ddof=1), len(resamples) - 1
        offsets = stats.t.ppf([0.025, 0.975], freedom) * error
        p_value = 2 * stats.t.sf(abs(value) / max(error, 1e-12), freedom)
    else:
        offsets = spread(resamples)
    low, high = np.clip(value + offsets, -1 if difference else 0, 1)
    return value, low, high, p_value


def paper_accuracy(predictor: np.ndarray, y: np.ndarray, folds: np.ndarray, *, seed: int) -> float:
    """The paper's way: new folds over the finished estimates, and a cut at equal likelihood."""
    rng, rows = np.random.default_rng(seed), np.arange(len(y))
    accuracies = []
    for repeat, outer in enumerate(folds):
        features = predictor[repeat % len(predictor)]
        finished = features[outer % len(features), rows]
        fresh = stratified_folds(y, None, PAPER_FOLDS, rng)
        scores = discriminant_scores(finished[None], y, split_weights(np.ones(len(y)), fresh)[0])
        accuracies.append(np.mean((scores[fresh, rows] >= 0) == y))
    return float(np.mean(accuracies))
