"""Whether predictions mean what they say: the slope and the intercept of calibration."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from cogvox.models.links import logistic_regression
from cogvox.outcomes.metrics import Metric

FEWEST_OF_EACH = 5
"""Of rows with the event and without it, for a slope or an intercept."""

Risks = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Whether each row had the event, its predicted probability, and its weight."""


@dataclass(frozen=True)
class Endpoint:
    """One thing that is predicted of each row: a score, or the probability of an event."""

    predicted: np.ndarray
    happened: np.ndarray
    """The score, or whether the event happened. NaN for a row that was lost before it could."""
    incidence: Callable[[np.ndarray], float] | None = None
    """From row weights, the share with the event, if it is not the mean of `happened`."""

    def observed(self, weights: np.ndarray) -> float:
        if self.incidence:
            return self.incidence(weights)
        return float(np.average(self.happened, weights=weights))


@dataclass(frozen=True)
class EndpointName:
    suffix: str = ""
    """Of its metrics `slope` and `intercept`."""
    horizon: float | None = None
    event_class: str | None = None

    @property
    def columns(self) -> Mapping[str, Any]:
        """What tells its rows from those of the outcome's other endpoints."""
        named = {"horizon": self.horizon, "class": self.event_class}
        return {column: value for column, value in named.items() if value is not None}


def calibration_metrics(suffix: str, risks: Callable[[Any], Risks]) -> tuple[Metric, Metric]:
    """`risks` takes them from an outcome's own kind of `Predictions`."""
    title = suffix.replace("_", " ")

    def metric(name: str, compute: Callable[..., float]) -> Metric:
        return Metric(
            name + suffix,
            f"Calibration {name}{title}",
            lambda found: compute(*risks(found)),
            is_tested=False,
            is_slow=True,
        )

    return metric("slope", calibration_slope), metric("intercept", calibration_intercept)


def calibration_slope(happened: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> float:
    """Of a logistic regression on the risks' log odds. Below 1, the risks are too extreme."""
    if not (rows := _counted(happened, risk, weights)):
        return np.nan
    happened, odds, share = rows
    cases, others = odds[happened], odds[~happened]
    if cases.min() >= others.max() or cases.max() <= others.min():  # it would be infinite
        return np.nan
    centred = odds - share @ odds
    spread = np.sqrt(share @ centred**2)
    if spread < 1e-9:
        return np.nan
    basis = np.array([centred / spread, np.ones(len(odds))])
    start = np.array([min(spread, 1), logit(share @ happened)])
    return float(logistic_regression(basis, happened, share, start)[0] / spread)


def calibration_intercept(happened: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> float:
    """The same regression's, with its slope held at 1. Above 0, the risks are too low."""
    if not (rows := _counted(happened, risk, weights)):
        return np.nan
    happened, odds, share = rows
    return float(
        logistic_regression(np.ones((1, len(odds))), happened, share, np.zeros(1), odds)[0]
    )


def _counted(happened: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> Risks | None:
    """The rows with weight, with log odds for risks and shares for weights; None if too few."""
    rows = weights > 0
    happened, weights = happened[rows], weights[rows]
    if not FEWEST_OF_EACH <= happened.sum() <= len(happened) - FEWEST_OF_EACH:
        return None
    return happened, logit(np.clip(risk[rows], 1e-6, 1 - 1e-6)), weights / weights.sum()
