"""The tables of a time to an event: incidence, accuracy over time, hazard ratios."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cogvox.models.cox import fit_cox
from cogvox.outcomes.follow_up import cumulative_incidence, has_event_by, numbers_at_risk
from cogvox.outcomes.ranking import by_rank
from cogvox.outcomes.risk_metrics import RiskPredictions
from cogvox.study.targets import EVENT, FEWEST_AT_HORIZON

THIRDS = ("lowest", "middle", "highest")
_CURVE_POINTS = 120


def incidence_table(
    y: np.ndarray, risk: np.ndarray, weights: np.ndarray, horizons: tuple[float, ...]
) -> pd.DataFrame:
    """The cumulative incidence and the number at risk, by `third` of `risk` and by `time`."""
    end = max(np.quantile(y[:, 0], 0.95), *horizons)
    times = np.union1d(
        np.union1d(np.linspace(0, end, _CURVE_POINTS + 1), round_times(end)), horizons
    )
    thirds = by_rank(risk, len(THIRDS))
    return pd.concat(
        pd.DataFrame(
            {
                "third": THIRDS[third],
                "time": times,
                "incidence": cumulative_incidence(y, weights * (thirds == third), times),
                "at_risk": numbers_at_risk(y, weights * (thirds == third), times),
            }
        )
        for third in np.unique(thirds)
    )


def round_times(end: float) -> np.ndarray:
    """Up to eight, from 0, at which numbers at risk are shown. They suit years and months."""
    steps = np.outer(10.0 ** np.arange(-3, 6), (1, 2, 5)).ravel()
    if 24 <= end <= 160:
        steps = np.array([6, 12, 24])
    return np.arange(0, end + 1e-9, steps[end / steps < 8][0])


def over_time_table(repeats: list[RiskPredictions]) -> pd.DataFrame:
    """AUC and Brier score at each of the predictions' horizons, as means over the repeats.

    Times before the first few events are left out: there an AUC is one person's rank.
    """
    rows = [
        (time, own.auc_at(place), own.brier_at(place))
        for own in repeats
        for place, time in enumerate(own.horizons)
        if has_event_by(own.y, time).sum() >= FEWEST_AT_HORIZON
    ]
    return (
        pd.DataFrame(rows, columns=["time", "auc", "brier"]).groupby("time", as_index=False).mean()
    )


def hazard_ratio_table(
    y: np.ndarray, baseline: pd.DataFrame, score: np.ndarray, weights: np.ndarray
) -> pd.DataFrame:
    """Of each column of `baseline`, per unit, in one Cox model with the out-of-fold `score`.

    Rows that lack a value are left out, as in R. Wald's intervals take the rows for independent.
    """
    complete = weights * baseline.notna().all(axis=1).to_numpy()
    X = np.column_stack([baseline.fillna(0), score])
    fit = fit_cox(y[:, 0], y[:, 1] == EVENT, X, complete)
    coef, error = fit.coef[:-1], fit.standard_error[:-1]
    # A group without any event has no finite estimate.
    coef = np.where((error > 0) & (error * X[:, :-1].std(axis=0) < 10), coef, np.nan)
    margin = ndtri(0.975) * error
    return pd.DataFrame(
        {
            "term": baseline.columns,
            "hazard_ratio": np.exp(coef),
            "ci_low": np.exp(coef - margin),
            "ci_high": np.exp(coef + margin),
            "p_value": 2 * ndtr(-np.abs(coef) / error),
        }
    )
