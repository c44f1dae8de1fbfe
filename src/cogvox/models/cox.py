"""Cox's proportional hazards model, with row weights and Efron's rule for tied events.

Without a ridge it is R's `survival::coxph`. A row without weight takes no part.
"""

from typing import NamedTuple

import numpy as np

from cogvox.models.linear import centre, reciprocal

_LARGEST_STEP = 2
"""Per SD of a covariate. Full Newton steps overshoot where a few events have extreme values."""


class CoxFit(NamedTuple):
    coef: np.ndarray
    """(k,) log hazard ratios, in the units of the covariates."""
    mean: np.ndarray
    """(k,) the covariates of the person whom the baseline hazard describes."""
    standard_error: np.ndarray
    expected: np.ndarray
    """(n,) each row's cumulative hazard at the end of its follow-up."""
    times: np.ndarray
    """Of the events, ascending."""
    hazard: np.ndarray
    """The baseline's cumulative hazard at each of `times`."""

    def cumulative_hazard(self, at: np.ndarray) -> np.ndarray:
        return np.r_[0, self.hazard][np.searchsorted(self.times, at, side="right")]


def fit_cox(
    time: np.ndarray, event: np.ndarray, X: np.ndarray, weights: np.ndarray, *, ridge: float = 1e-8
) -> CoxFit:
    """Maximise the partial likelihood of X (n, k), less `ridge` / 2 times the squared
    coefficients of the standardised covariates. A constant covariate gets 0.
    """
    rows = np.flatnonzero(weights > 0)
    rows = rows[np.argsort(time[rows], kind="stable")]
    risk_sets = _RiskSets(time[rows], event[rows], weights[rows])
    centred, mean, scale = centre(X[rows].astype(float), weights[rows])
    Z, penalty = centred * reciprocal(scale), ridge * np.eye(X.shape[1])
    beta, information = np.zeros(X.shape[1]), penalty
    for _ in range(50 if X.shape[1] else 0):
        gradient, curvature = risk_sets.derivatives(Z, beta)
        information = curvature + penalty
        step = np.linalg.solve(information, gradient - ridge * beta)
        size = np.abs(step).max()
        beta += step / max(1, size / _LARGEST_STEP)
        if size < 1e-4:  # what is left is of the order of its square
            break
    relative = _relative_hazard(Z, beta)
    increments, exposure, _ = risk_sets.hazards(relative)
    expected = np.zeros(len(time))
    expected[rows] = relative * exposure
    errors = np.sqrt(np.diag(np.linalg.inv(information))) * reciprocal(scale)
    times = time[rows][risk_sets.events]
    return CoxFit(beta * reciprocal(scale), mean, errors, expected, times, increments.cumsum())


def deviance_residuals(event: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """High for an event that came sooner than expected, and low for a long time without one."""
    martingale = event - expected
    deviance = -2 * (martingale + np.log(np.where(event, np.maximum(expected, 1e-300), 1)))
    return np.sign(martingale) * np.sqrt(np.maximum(deviance, 0))


def _relative_hazard(Z: np.ndarray, beta: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(Z @ beta, -50, 50))


class _RiskSets:
    """Who is at risk at each event, among rows that are sorted by time."""

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self.weights, self.is_event, self.events = weights, event, np.flatnonzero(event)
        times = time[self.events]
        self.first_at_risk = np.searchsorted(time, times)
        self.events_by_then = np.searchsorted(times, time, side="right")
        self.tie = np.searchsorted(times, times), np.searchsorted(times, times, side="right")
        tied = self.tie[1] - self.tie[0]
        self.gone = (np.arange(len(times)) - self.tie[0]) / tied
        """For each event, the share of those tied with it that Efron takes to have gone before."""
        self.event_weights = self._over_ties(weights[self.events]) / tied

    def hazards(self, relative: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each event's baseline hazard, each row's sum of those, and each event's risk set."""
        at_risk = self._over_risk_sets(self.weights * relative)
        increments = self.event_weights / at_risk
        exposure = np.r_[0, increments.cumsum()][self.events_by_then]
        exposure[self.events] -= self._over_ties(self.gone * increments)
        return increments, exposure, at_risk

    def derivatives(self, Z: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the log partial likelihood, and the information."""
        relative = _relative_hazard(Z, beta)
        _, exposure, at_risk = self.hazards(relative)
        expected = self.weights * relative * exposure
        means = self._over_risk_sets(Z.T * (self.weights * relative)) / at_risk
        information = (Z.T * expected) @ Z - (means * self.event_weights) @ means.T
        return (self.weights * self.is_event - expected) @ Z, information

    def _over_risk_sets(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of `values` (..., rows) over those at risk."""
        from_each = values[..., ::-1].cumsum(axis=-1)[..., ::-1]
        tied = self._over_ties(values[..., self.events])
        return from_each[..., self.first_at_risk] - self.gone * tied

    def _over_ties(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of `values` (..., events) over the events at its time."""
        running = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
        np.cumsum(values, axis=-1, out=running[..., 1:])
        return running[..., self.tie[1]] - running[..., self.tie[0]]
