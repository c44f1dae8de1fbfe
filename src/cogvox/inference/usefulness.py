"""Whether predictions can be acted on: their calibration in bins, and their net benefit."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cogvox.inference.intervals import wilson
from cogvox.outcomes import Outcome
from cogvox.outcomes.calibration import Endpoint
from cogvox.outcomes.ranking import by_rank

THRESHOLDS = np.arange(1, 100) / 100


def usefulness_tables(
    outcome: Outcome, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> dict[str, pd.DataFrame]:
    """`calibration`; and for events `net_benefit`. Each has rows for every endpoint."""
    endpoints = list(zip(outcome.endpoint_names, outcome.endpoints(y, predicted), strict=True))

    def stacked(table_of: Callable[[Endpoint], pd.DataFrame]) -> pd.DataFrame:
        tables = [(name.columns, table_of(endpoint)) for name, endpoint in endpoints]
        named = (table.assign(**columns)[[*columns, *table]] for columns, table in tables)
        return pd.concat(named, ignore_index=True)

    is_score = outcome.is_quantity
    tables = {"calibration": stacked(lambda own: _calibration(own, weights, is_score=is_score))}
    if not is_score:
        tables["net_benefit"] = stacked(lambda own: net_benefit(own, weights))
    return tables


def net_benefit(endpoint: Endpoint, weights: np.ndarray) -> pd.DataFrame:
    """Of acting on everyone whose risk reaches a threshold (Vickers and Elkin 2006).

    It is the share of true positives, less that of false positives times the threshold's odds.
    """
    odds = THRESHOLDS / (1 - THRESHOLDS)
    acted_on = weights * (endpoint.predicted >= THRESHOLDS[:, None])
    people = acted_on.sum(axis=1)
    cases = np.array([endpoint.observed(own) if own.any() else 0 for own in acted_on])
    overall = endpoint.observed(weights)
    return pd.DataFrame(
        {
            "threshold": THRESHOLDS,
            "people": people,
            "net_benefit": people / weights.sum() * (cases - (1 - cases) * odds) + 0.0,
            "treat_all": overall - (1 - overall) * odds,
        }
    )


def _calibration(endpoint: Endpoint, weights: np.ndarray, *, is_score: bool) -> pd.DataFrame:
    """The mean predicted and the observed in thirds, fifths or tenths, as the data allow."""
    known = weights * ~np.isnan(endpoint.happened)
    cases = known @ np.nan_to_num(endpoint.happened)
    information = weights.sum() / 2 if is_score else min(cases, known.sum() - cases)
    count = 10 if information >= 200 else 5 if information >= 40 else 3
    # Fold means differ in their last digits, which are no ranking.
    bins, rows = by_rank(endpoint.predicted.round(12), count), []
    for number, own in enumerate(np.unique(bins), start=1):
        inside = weights * (bins == own)
        people, observed = inside.sum(), endpoint.observed(inside)
        if is_score:
            variance = np.average((endpoint.happened - observed) ** 2, weights=inside)
            freedom = people - 1 if people >= 2 else np.nan
            limits = observed + np.array([-1, 1]) * stdtrit(freedom, 0.975) * np.sqrt(
                variance / freedom
            )
        else:
            limits = wilson(observed, known[bins == own].sum())
        predicted = np.average(endpoint.predicted, weights=inside)
        rows.append((number, people, predicted, observed, *limits))
    columns = ["bin", "people", "predicted", "observed", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=columns)
