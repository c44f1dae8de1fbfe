"""Does the estimated score add to the observed one in telling who converts? (Moradi et al. 2017)

A *predictor* is an array (repeats, folds, n, columns), or (1, 1, n, columns) if it is the same in
every fold. It holds what each outer fold may know of each person: so for an estimated score, the
inner out-of-fold estimate of its training rows and the outer estimate of its test rows.
"""

from typing import NamedTuple

import numpy as np

from cogvox.crossval.engine import FoldResult, out_of_fold
from cogvox.crossval.resampling import Resampler
from cogvox.inference.intervals import difference_test, interval, known_mean
from cogvox.models.folds import split_weights, stratified_folds
from cogvox.outcomes.metrics import Predictions, denominators, measured
from cogvox.outcomes.ranking import youden_cut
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
            FoldResult(scores[number], np.array([youden_cut(y[drawn], scores[number], training)]))
        ]

    [unit] = out_of_fold(np.where(drawn, folds, -1), weights, fit_fold)
    lacks_a_class = np.isnan(unit["predicted"]).any()
    return TwoClasses().judged(y, unit, np.zeros(len(y)) if lacks_a_class else weights)


class Evaluated(NamedTuple):
    """`METRICS` along the last axis."""

    repeats: np.ndarray
    resamples: np.ndarray
    people: np.ndarray
    """The denominator of each rate."""


def evaluate(predictor: np.ndarray, y: np.ndarray, folds: np.ndarray, *, seed: int) -> Evaluated:
    """Each repeat of `folds` (repeats, n), and each bootstrap resample of people.

    Resamples are the same for all predictors of the same people.
    """

    def unit(index: int, weights: np.ndarray) -> Predictions:
        repeat = index % len(folds)
        return cross_validate(predictor[repeat % len(predictor)], y, folds[repeat], weights)

    rng, people = np.random.default_rng(seed), Resampler(y, np.arange(len(y)), TwoClasses())
    repeats = [unit(index, np.ones(len(y))) for index in range(len(folds))]
    resamples = (unit(index, people.draw(rng)) for index in range(BOOTSTRAPS))
    return Evaluated(
        np.array([measured(METRICS, own) for own in repeats]),
        np.array([measured(METRICS, own) for own in resamples]),
        np.mean([denominators(METRICS, own) for own in repeats], axis=0),
    )


def summarise(found: Evaluated) -> np.ndarray:
    """(metrics, 4) each one's mean and 95% limits, and no p."""
    value = known_mean(found.repeats)
    low, high = interval(value, _usable(found.resamples), METRICS, found.people)
    return np.column_stack([value, low, high, np.full(len(value), np.nan)])


def compare(first: Evaluated, second: Evaluated) -> np.ndarray:
    """(metrics, 4) the first less the second, its 95% limits and its p."""
    rows = []
    gaps = known_mean(first.repeats - second.repeats), _usable(first.resamples - second.resamples).T
    for difference, resampled in zip(*gaps, strict=True):
        known = resampled[~np.isnan(resampled)]
        error = known.std(ddof=1) if len(known) else np.nan
        low, high, p = difference_test(difference, error, len(known) - 1)
        rows.append([difference, *np.clip([low, high], -1, 1), p])
    return np.array(rows)


def _usable(resamples: np.ndarray) -> np.ndarray:
    """All NaN for a metric that most resamples lack."""
    return np.where(np.isnan(resamples).mean(axis=0) > 0.5, np.nan, resamples)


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
