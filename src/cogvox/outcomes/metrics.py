"""What a metric is, and what it is computed from. Each outcome lists its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Predictions:
    """Predictions beside the truth. Rows have weights, so a bootstrap never copies them.

    Each outcome has a subclass, which holds the sums that several of its metrics share.
    """

    y: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray
    cuts: np.ndarray | None = None
    """(rows, any), or one row for all: what each row's class is called by."""
    constant: np.ndarray | None = None
    """The rows whose fit predicted its training mean."""
    strata: np.ndarray | None = None
    """If given, people are compared only with others of their stratum."""
    intervals: np.ndarray | None = None
    """(rows, 2) each row's 90% interval, from a saved model."""

    @cached_property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    @cached_property
    def levelled(self) -> np.ndarray:
        """Predictions to correlate or rank, with one value for all fits that predicted their mean.

        Training means differ between folds, against the held-out scores. Left as they are, they
        would give r = -1 and an AUC of 0 under leave-one-out.
        """
        return _levelled(self.predicted, self.constant)


@dataclass(frozen=True)
class Metric:
    """One number that says how good predictions are. Nothing stored depends on the metrics."""

    name: str
    """As in metrics.csv."""
    title: str
    """As in the report."""
    compute: Callable[[Any], float]
    """From the outcome's own kind of `Predictions`."""
    meaning: str = ""
    """A sentence for the report. A metric that has one is in its main table."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    is_error: bool = False
    """Smaller is better, and its distribution has a long upper tail."""
    in_units: bool = False
    """Whether it has the target's units, and so may need more digits."""
    chance: float | None = None
    """What it falls to without signal, if it is a measure of association."""
    rests_on_events: bool = False
    """If so, a cohort may miss a true signal altogether; see `refitted_interval`."""
    is_tested: bool = True
    """Whether a permutation p means anything for it."""
    is_slow: bool = False
    """If so, it is left out for permutations and for the papers' variants."""
    is_compared: bool = False
    """Whether models are compared by it. The first such metric decides the report's verdicts."""
    has_delong_test: bool = False
    out_of: Callable[[Any], float] | None = None
    """For a rate: how many people it is a share of."""


def measured(
    metrics: Sequence[Metric], predictions: Predictions, *, slow_too: bool = True
) -> np.ndarray:
    """All NaN if no row counts."""
    if not predictions.weights.any():
        return np.full(len(metrics), np.nan)
    return np.array(
        [own.compute(predictions) if slow_too or not own.is_slow else np.nan for own in metrics]
    )


def denominators(metrics: Sequence[Metric], predictions: Predictions) -> np.ndarray:
    """How many people each rate is a share of; NaN for the other metrics."""
    return np.array([own.out_of(predictions) if own.out_of else np.nan for own in metrics])


def mean_prediction(repeats: Mapping[str, np.ndarray]) -> np.ndarray:
    """Over repeats, each `levelled`, so that no row is ranked by the mean of its fold."""
    return np.mean(list(map(_levelled, repeats["predicted"], repeats["constant"])), axis=0)


def _levelled(predicted: np.ndarray, constant: np.ndarray | None) -> np.ndarray:
    if constant is None or not constant.any():
        return predicted
    levelled = predicted.copy()
    levelled[constant] = predicted[constant].mean(axis=0)
    return levelled


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else np.nan


BIAS = Metric(
    "bias", "Bias", lambda found: found.shares @ (found.predicted - found.y), in_units=True
)
"""Of a saved model in another cohort. In cross-validation it is 0 by construction."""
