"""What follow-up alone tells, without any model: incidence, and who is lost.

`y` is (n, 2): each row's time, and its status then. At one time, events come before censoring.
"""

import numpy as np

from cogvox.study.targets import CENSORED, EVENT


def cumulative_incidence(y: np.ndarray, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Aalen and Johansen's estimate of the share that has had the event by each time of `at`.

    Without competing events it is one less Kaplan and Meier's. NaN once nobody is followed.
    """
    times, at_risk, (_, events, competing) = _life_table(y, weights)
    free_before = np.r_[1, np.cumprod(1 - (events + competing) / at_risk)]
    incidence = np.r_[0, np.cumsum(free_before[:-1] * events / at_risk)]
    known = (at <= times[-1]) | (free_before[-1] < 1e-12)
    return np.where(known, incidence[np.searchsorted(times, at, side="right")], np.nan)


def numbers_at_risk(y: np.ndarray, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
    return weights @ (y[:, :1] >= at)


def censoring_weights(y: np.ndarray, weights: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    """(horizons, n) the inverse of each row's chance of being followed until its fate was known.

    Those who were lost by the horizon get 0. These are the weights of R's `riskRegression::Score`.
    """
    time, status = y.T
    times, at_risk, (censored, events, competing) = _life_table(y, weights)
    could_be_lost = np.maximum(at_risk - events - competing, np.finfo(float).tiny)
    followed = np.r_[1, np.cumprod(np.maximum(1 - censored / could_be_lost, 0))]
    inverse = np.divide(1, followed, out=np.zeros_like(followed), where=followed > 1e-12)
    until_event = inverse[np.searchsorted(times, time)] * (status != CENSORED)
    until_horizon = inverse[np.searchsorted(times, horizons, side="right")]
    return np.where(time > horizons[:, None], until_horizon[:, None], until_event)


def has_event_by(y: np.ndarray, horizon: float) -> np.ndarray:
    return (y[:, 1] == EVENT) & (y[:, 0] <= horizon)


def _life_table(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct times, the weight at risk at each, and (status, time) the weight that leaves."""
    counted = weights > 0
    times, place = np.unique(y[counted, 0], return_inverse=True)
    cells = y[counted, 1].astype(int) * len(times) + place
    leaving = np.bincount(cells, weights[counted], 3 * len(times)).reshape(3, -1)
    return times, leaving.sum(axis=0)[::-1].cumsum()[::-1], leaving
