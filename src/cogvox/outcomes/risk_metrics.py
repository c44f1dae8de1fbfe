"""How well risks foretell an event under censoring.

Predictions are (n, 2 + horizons): the log relative hazard, the features' part in it, then risks.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from cogvox.models.cox import fit_cox
from cogvox.outcomes.calibration import Risks, calibration_metrics
from cogvox.outcomes.follow_up import censoring_weights, has_event_by
from cogvox.outcomes.metrics import Metric, Predictions, ratio
from cogvox.outcomes.ranking import auc
from cogvox.study.targets import EVENT

FIRST_RISK = 2


@dataclass(frozen=True)
class RiskPredictions(Predictions):
    """Someone who died first is censored for the concordance, and otherwise had no event."""

    horizons: tuple[float, ...] = ()

    @cached_property
    def known(self) -> np.ndarray:
        """(horizons, n) the weight of each row, which also stands for those who were lost."""
        return self.weights * censoring_weights(self.y, self.weights, np.array(self.horizons))

    def concordance(self) -> float:
        from cogvox.models.concordance import concordant_pairs  # a saved model needs no compiler

        time, event = self.y[:, 0], self.y[:, 1] == EVENT
        pairs = concordant_pairs(time, event, self.levelled[:, 0], self.weights, self.strata)
        return ratio(*pairs.sum(axis=1))

    def log_hazard_ratio(self) -> float:
        """Per SD of the features' score, beside the baseline's and any strata; 0 if it is flat."""
        time, event, score = self.y[:, 0], self.y[:, 1] == EVENT, self.predicted[:, 1]
        spread = np.sqrt(self.shares @ (score - self.shares @ score) ** 2)
        if not self.weights @ event:
            return np.nan
        if spread < 1e-12:
            return 0.0
        columns = [score / spread, self.predicted[:, 0] - score]
        if self.strata is not None:
            columns += [self.strata == stratum for stratum in np.unique(self.strata)[1:]]
        X = np.column_stack(columns).round(12)
        return float(fit_cox(time, event, X, self.weights, ridge=1e-3).coef[0])

    def risks(self, place: int) -> Risks:
        cases = has_event_by(self.y, self.horizons[place])
        return cases, self.levelled[:, FIRST_RISK + place], self.known[place]

    def auc_at(self, place: int) -> float:
        return auc(*self.risks(place), self.strata) if self.known[place].any() else np.nan

    def brier_at(self, place: int) -> float:
        errors = has_event_by(self.y, self.horizons[place]) - self.predicted[:, FIRST_RISK + place]
        return ratio(self.known[place] @ errors**2, self.known[place].sum())

    def bias_at(self, place: int) -> float:
        cases, known = has_event_by(self.y, self.horizons[place]), self.known[place]
        return self.shares @ self.predicted[:, FIRST_RISK + place] - ratio(
            known @ cases, known.sum()
        )


@cache
def risk_metrics(horizons: tuple[float, ...]) -> tuple[Metric, ...]:
    metrics = [
        Metric(
            "concordance",
            "Concordance",
            RiskPredictions.concordance,
            "Concordance is the chance that, of two people, the one at higher risk has the event "
            "first, 0.5 by luck.",
            bounds=(0, 1),
            chance=0.5,
            rests_on_events=True,
            is_compared=True,
        )
    ]
    for place, horizon in enumerate(horizons):
        metrics += [
            Metric(
                f"auc_at_{horizon:g}",
                f"AUC at {horizon:g}",
                partial(RiskPredictions.auc_at, place=place),
                bounds=(0, 1),
                chance=0.5,
                rests_on_events=True,
                is_compared=True,
            ),
            Metric(
                f"brier_at_{horizon:g}",
                f"Brier at {horizon:g}",
                partial(RiskPredictions.brier_at, place=place),
                bounds=(0, 1),
                is_error=True,
                in_units=True,
                is_compared=True,
            ),
            *calibration_metrics(f"_at_{horizon:g}", partial(RiskPredictions.risks, place=place)),
        ]
    per_sd = Metric("log_hazard_ratio", "Log hazard ratio", RiskPredictions.log_hazard_ratio)
    return (*metrics, per_sd)


def bias_metrics(horizons: tuple[float, ...]) -> tuple[Metric, ...]:
    return tuple(
        Metric(
            f"bias_at_{horizon:g}",
            f"Bias at {horizon:g}",
            partial(RiskPredictions.bias_at, place=place),
            bounds=(-1, 1),
            in_units=True,
        )
        for place, horizon in enumerate(horizons)
    )
