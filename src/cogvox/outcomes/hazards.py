"""From a model's score and the baseline's terms to each person's risk by each time."""

from typing import NamedTuple, Self

import numpy as np

from cogvox.models.cox import CoxFit, fit_cox
from cogvox.study.targets import COMPETING, EVENT

RIDGE = 1.0
"""A prior SD of 1 for a log hazard ratio per SD. It tames splines, and sites without events."""
_STEPS = 100
"""Baseline hazards are kept at so many times, and so hold nobody's own time."""


class Hazards(NamedTuple):
    """A Cox model for the event and, if something competes with it, another for that."""

    mean: tuple[float, ...]
    """Of the score, then of each term."""
    coef: tuple[tuple[float, ...], ...]
    """For each cause, likewise."""
    times: tuple[float, ...]
    baseline: tuple[tuple[float, ...], ...]
    """For each cause, the average person's cumulative hazard at `times`."""

    @classmethod
    def of(cls, y: np.ndarray, X: np.ndarray, weights: np.ndarray, wanted: np.ndarray) -> Self:
        """X has the inner out-of-fold score, then the terms. Risks are at `wanted` times."""

        def fit(cause: int, X: np.ndarray) -> CoxFit:
            return fit_cox(y[:, 0], y[:, 1] == cause, X, weights, ridge=RIDGE)

        fits = [fit(EVENT, X)]
        if fits[0].coef[0] < 0:  # out of fold, that is what no signal looks like
            X = np.column_stack([np.zeros(len(X)), X[:, 1:]])
            fits = [fit(EVENT, X)]
        times = wanted
        if weights @ (y[:, 1] == COMPETING):
            fits.append(fit(COMPETING, X))
            times = np.union1d(wanted, np.linspace(0, wanted.max(), _STEPS + 1)[1:])
        times = np.sort(times)
        return cls(
            tuple(fits[0].mean.tolist()),
            tuple(tuple(own.coef.tolist()) for own in fits),
            tuple(times.tolist()),
            tuple(tuple(own.cumulative_hazard(times).tolist()) for own in fits),
        )

    @property
    def is_flat(self) -> bool:
        return not np.any(self.coef)

    def predict(self, X: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """(n, 2 + times) the event's log relative hazard, the score's part in it, and the risks.

        X may have further terms, which are not the baseline's.
        """
        centred, coef = X[:, : len(self.mean)] - self.mean, np.array(self.coef)
        log_relative = (centred[:, None] * coef).sum(axis=2)
        relative = np.exp(np.clip(log_relative, -50, 50))
        steps = np.diff(self.baseline, prepend=0)
        # Within each step, the two causes share those who leave as their hazards do.
        own = relative[:, :1] * steps[0]
        either = own + relative[:, 1:2] * steps[1] if len(steps) > 1 else own
        free = np.exp(-either.cumsum(axis=1))
        leaving = -np.diff(free, prepend=1)
        risk = np.cumsum(leaving * own / np.maximum(either, np.finfo(float).tiny), axis=1)
        at_wanted = risk[:, np.searchsorted(self.times, wanted)]
        return np.column_stack([log_relative[:, 0], centred[:, 0] * coef[0, 0], at_wanted])
