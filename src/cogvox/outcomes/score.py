"""A score, such as the MMSE: a quantity that is predicted on its own scale."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from cogvox.models.links import Link
from cogvox.outcomes.metrics import BIAS, Metric, Predictions
from cogvox.outcomes.outcome import Outcome, Unit

FAR_OFF = 2
"""A score is missed by an error of more than this many of the repeat's RMSEs."""


class Agreement(NamedTuple):
    r: float
    slope: float
    mae: float
    mse: float
    variance: float
    """Of the observed scores; NaN if they are all the same."""


class ScorePredictions(Predictions):
    @cached_property
    def agreement(self) -> Agreement:
        """With strata, scores and predictions are measured from their own stratum's means."""
        shares, counted = self.shares, self.weights > 0
        y, predicted, error = self.y, self.levelled, self.predicted - self.y
        if self.strata is not None:
            y, predicted, error = map(self._within_strata, (y, predicted, error))
        y_spread, predicted_spread = y - shares @ y, predicted - shares @ predicted
        y_variance = shares @ y_spread**2 if np.ptp(y[counted]) > 0 else np.nan
        r = slope = 0.0
        if np.ptp(predicted[counted]) > 0:
            covariance = shares @ (y_spread * predicted_spread)
            variance = shares @ predicted_spread**2
            r, slope = covariance / np.sqrt(variance * y_variance), covariance / variance
        return Agreement(r, slope, shares @ np.abs(error), shares @ error**2, y_variance)

    @property
    def unexplained(self) -> float:
        return self.agreement.mse / self.agreement.variance

    @property
    def coverage(self) -> float:
        assert self.intervals is not None
        low, high = self.intervals.T
        return np.average((low <= self.y) & (self.y <= high), weights=self.weights)

    def _within_strata(self, values: np.ndarray) -> np.ndarray:
        """Less each stratum's mean, and exactly 0 if only rounding is left."""
        strata, weights = self.strata, self.weights
        assert strata is not None
        totals = np.maximum(np.bincount(strata, weights), np.finfo(float).tiny)
        left = values - (np.bincount(strata, weights * values) / totals)[strata]
        return left if weights @ left**2 > 1e-24 * (weights @ values**2) else np.zeros(len(left))


class Score(Outcome):
    kind: Literal["score"] = "score"
    limits: tuple[float, float] | None = None
    """The score's known range, within which predictions are kept."""

    predictions: ClassVar = ScorePredictions
    is_quantity: ClassVar = True
    missed_by: ClassVar = f"off by over {FAR_OFF} RMSEs"
    metrics: ClassVar = (
        Metric(
            "r",
            "r",
            lambda found: found.agreement.r,
            "r is the correlation of predicted with observed scores; cross-validation pushes it "
            "below 0 for a model that has learned next to nothing.",
            bounds=(-1, 1),
            chance=0,
        ),
        Metric(
            "q2",
            "Q²",
            lambda found: 1 - found.unexplained,
            "Q² is the share of variance explained, below 0 if the mean does better.",
            bounds=(-np.inf, 1),
            is_compared=True,
        ),
        Metric(
            "mae",
            "MAE",
            lambda found: found.agreement.mae,
            "MAE is the mean absolute error.",
            bounds=(0, np.inf),
            is_error=True,
            in_units=True,
            is_compared=True,
        ),
        Metric(
            "rmse",
            "RMSE",
            lambda found: np.sqrt(found.agreement.mse),
            bounds=(0, np.inf),
            is_error=True,
            in_units=True,
        ),
        Metric(
            "relative_rmse",
            "Relative RMSE",
            lambda found: np.sqrt(found.unexplained),
            bounds=(0, np.inf),
            is_error=True,
        ),
        Metric("slope", "Calibration slope", lambda found: found.agreement.slope),
        Metric(
            "intercept",
            "Calibration intercept",
            lambda found: -BIAS.compute(found),
            in_units=True,
            is_tested=False,
        ),
    )
    external_metrics: ClassVar = (
        BIAS,
        Metric(
            "coverage",
            "Coverage",
            lambda found: found.coverage,
            bounds=(0, 1),
            out_of=lambda found: found.weights.sum(),
        ),
    )

    def needs_link(self, *, has_probabilities: bool) -> bool:
        return False

    def predict(self, scores: np.ndarray, link: Link | None) -> np.ndarray:
        """Only a model that was adapted to a clinic has a link: an offset and a slope."""
        return self.bounded((scores if link is None else link.apply(scores))[:, 0])

    def bounded(self, values: np.ndarray) -> np.ndarray:
        return values if self.limits is None else np.clip(values, *self.limits)

    def misses(self, y: np.ndarray, repeats: Unit) -> tuple[np.ndarray, np.ndarray]:
        error = repeats["predicted"] - y
        rmse = np.sqrt(np.mean(error**2, axis=1, keepdims=True))
        return error, np.abs(error) > FAR_OFF * rmse

    def problems(
        self, name: str, y: np.ndarray, person: np.ndarray, folds: pd.Series | None
    ) -> Iterator[str]:
        if np.ptp(y) == 0:
            yield f"{name} is {y[0]:g} for everyone, so there is nothing to predict."

    def describe(self, y: np.ndarray) -> str:
        spread = f"mean {y.mean():.3g}, SD {y.std():.3g}"
        if self.limits is None:
            return spread
        floor, ceiling = ((y == limit).mean() for limit in self.limits)
        return f"{spread}; {floor:.0%} at the floor, {ceiling:.0%} at the ceiling"

    def what_is_predicted(self, target: str) -> str:
        return target
