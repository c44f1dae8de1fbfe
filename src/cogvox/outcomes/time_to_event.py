"""Time to an event, such as dementia, with censoring and perhaps a competing event, such as death.

Any model serves through one reduction, the pre-validated score of Tibshirani and Efron (2002).
The model is fitted to the deviance residuals of a Cox model of the baseline. Its inner out-of-fold
score then joins the baseline in a Cox model for each cause, and those give the risks.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogvox.models.cox import deviance_residuals, fit_cox
from cogvox.outcomes import risk_tables
from cogvox.outcomes.calibration import Endpoint, EndpointName
from cogvox.outcomes.follow_up import cumulative_incidence, has_event_by
from cogvox.outcomes.hazards import RIDGE, Hazards
from cogvox.outcomes.metrics import Metric, mean_prediction
from cogvox.outcomes.outcome import Outcome, Unit
from cogvox.outcomes.risk_metrics import FIRST_RISK, RiskPredictions, bias_metrics, risk_metrics
from cogvox.study.targets import CENSORED, COMPETING, EVENT, FollowUp, horizon_problems

FEWEST_EVENTS = 8
FEWEST_BOOTSTRAPS = 10
_CURVE_TIMES = 8
_SPREAD_BINS = 5

Spread = tuple[tuple[float, ...], tuple[float, ...]]
"""Some risks, and the SD of such a risk between refits; both on the log(-log(1 - risk)) scale."""


class TimeToEvent(Outcome):
    """`y` is (n, 2): the time, and the status then. `risk_metrics` says what predictions hold."""

    kind: Literal["time to an event"] = "time to an event"
    follow_up: FollowUp
    spreads: tuple[Spread, ...] = ()
    """For each horizon, once bootstraps have shown them."""

    takes_classifiers: ClassVar = True
    # Deviance residuals fall in two humps, and their absolute error rewards fitting the larger.
    tunes_by_squares: ClassVar = True
    is_in_papers: ClassVar = False
    models_baseline: ClassVar = True
    missed_by: ClassVar = "in the lowest third of risk, of an event by the first horizon,"

    @property
    def horizons(self) -> tuple[float, ...]:
        return self.follow_up.horizons

    @property
    def metrics(self) -> tuple[Metric, ...]:  # type: ignore[override]
        return risk_metrics(self.horizons)

    @property
    def external_metrics(self) -> tuple[Metric, ...]:  # type: ignore[override]
        return bias_metrics(self.horizons)

    @property
    def predictions(self) -> Any:  # type: ignore[override]
        return partial(RiskPredictions, horizons=self.horizons)

    @property
    def shown_columns(self) -> list[str]:
        return [f"risk_at_{horizon:g}" for horizon in self.horizons]

    @property
    def _times(self) -> np.ndarray:
        """The horizons, then the times of the curves of AUC and Brier score."""
        curve = np.linspace(0, max(self.horizons), _CURVE_TIMES + 1)[1:-1]
        return np.r_[self.horizons, curve]

    def responses(self, y: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        event = y[:, 1] == EVENT
        fit = fit_cox(y[:, 0], event, terms, weights, ridge=RIDGE)
        return deviance_residuals(event, fit.expected)[:, None]

    def ordering(self, y: np.ndarray) -> np.ndarray:
        """Events, the early ones last, come after the others, the long-followed ones first."""
        return (y[:, 1] == EVENT) - y[:, 0] / (1.001 * y[:, 0].max() or 1)

    def expected(self, y: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return terms @ fit_cox(y[:, 0], y[:, 1] == EVENT, terms, weights, ridge=RIDGE).coef

    def groups(self, y: np.ndarray) -> np.ndarray:
        return (y[:, 1] == EVENT).astype(int)

    def fit_link(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Hazards:
        return Hazards.of(y, scores, weights, self._times)

    def predict(self, scores: np.ndarray, link: Any) -> np.ndarray:
        return link.predict(scores, self._times)

    def for_metrics(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[..., : FIRST_RISK + len(self.horizons)]

    def with_uncertainty(self, bootstraps: Unit) -> Self:
        """A risk's interval is from how it varies between models that are refitted to resamples."""
        if len(bootstraps.get("index", ())) < FEWEST_BOOTSTRAPS:
            return self
        drawn = bootstraps["weights"] > 0
        enough = drawn.sum(axis=0) > 2
        spreads = []
        for risks in np.moveaxis(self.for_metrics(bootstraps["predicted"]), -1, 0)[FIRST_RISK:]:
            values = np.where(drawn, _cloglog(risks), np.nan)[:, enough]
            mean, variance = np.nanmean(values, axis=0), np.nanvar(values, axis=0, ddof=1)
            bins = np.array_split(np.argsort(mean), _SPREAD_BINS)
            sds = tuple(float(np.sqrt(variance[own].mean())) for own in bins)
            spreads.append((tuple(float(mean[own].mean()) for own in bins), sds))
        return self.model_copy(update={"spreads": tuple(spreads)})

    @property
    def endpoint_names(self) -> list[EndpointName]:
        return [EndpointName(f"_at_{horizon:g}", horizon=horizon) for horizon in self.horizons]

    def endpoints(self, y: np.ndarray, predicted: np.ndarray) -> list[Endpoint]:
        def by(horizon: float, risk: np.ndarray) -> Endpoint:
            is_lost = (y[:, 1] == CENSORED) & (y[:, 0] <= horizon)
            return Endpoint(
                risk,
                np.where(is_lost, np.nan, has_event_by(y, horizon)),
                lambda weights: cumulative_incidence(y, weights, np.array([horizon])).item(),
            )

        return list(map(by, self.horizons, predicted[:, FIRST_RISK:].T))

    def misses(self, y: np.ndarray, repeats: Unit) -> tuple[np.ndarray, np.ndarray]:
        risk, is_early = repeats["predicted"][..., FIRST_RISK], has_event_by(y, self.horizons[0])
        return risk - is_early, is_early & (risk < np.quantile(risk, 1 / 3, axis=1, keepdims=True))

    def problems(
        self, name: str, y: np.ndarray, person: np.ndarray, folds: pd.Series | None
    ) -> Iterator[str]:
        event = y[:, 1] == EVENT
        if (count := len(set(person[event]))) < FEWEST_EVENTS:
            yield (
                f"Too few events for {name}: {count}, where cross-validation needs {FEWEST_EVENTS}."
            )
        elif folds is not None and folds[event].nunique() == 1:
            yield (
                f"For {name}, every event has the same {folds.name}, so its fold would be tested "
                "without having seen one. Choose other folds."
            )
        else:
            yield from horizon_problems(name, y[:, 0], y[:, 1], self.horizons)

    def events(self, y: np.ndarray, person: np.ndarray) -> tuple[int, str]:
        first = self.horizons[0]
        count = len(set(person[has_event_by(y, first)]))
        return count, f"had one by {self.follow_up.duration(first)}"

    def describe(self, y: np.ndarray) -> str:
        events, competing = ((y[:, 1] == status).sum() for status in (EVENT, COMPETING))
        others = f", {competing} had a competing event" if competing else ""
        return (
            f"{events} had the event{others} and {len(y) - events - competing} were censored, "
            f"after a median of {self.follow_up.duration(np.median(y[:, 0]))}"
        )

    def what_is_predicted(self, target: str) -> str:
        return (
            f"The risk of {target} by {' and '.join(map(self.follow_up.duration, self.horizons))}"
        )

    def observed(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"observed": y[:, 0], "status": y[:, 1]}

    def columns(self, predicted: np.ndarray, cuts: np.ndarray) -> dict[str, np.ndarray]:
        columns = {"predicted": predicted[..., 0], "score": predicted[..., 1]}
        for place, name in enumerate(self.shown_columns):
            columns[name] = risk = predicted[..., FIRST_RISK + place]
            if self.spreads:
                arm = ndtri(0.95) * np.interp(_cloglog(risk), *self.spreads[place])
                for end, side in (("low", -1), ("high", 1)):
                    columns[f"{name}_{end}"] = 1 - (1 - risk) ** np.exp(side * arm)
        return columns

    def from_columns(self, table: pd.DataFrame) -> np.ndarray:
        return table[["predicted", "score", *self.shown_columns]].to_numpy()

    def tables(
        self, y: np.ndarray, repeats: Unit, weights: np.ndarray, baseline: pd.DataFrame
    ) -> Mapping[str, pd.DataFrame]:
        mean = self.for_metrics(mean_prediction(repeats))
        each = zip(repeats["predicted"], repeats["constant"], strict=True)
        curves = [
            RiskPredictions(y, own, weights, constant=constant, horizons=tuple(self._times))
            for own, constant in each
        ]
        tables = {
            "incidence": risk_tables.incidence_table(y, mean[:, -1], weights, self.horizons),
            "over_time": risk_tables.over_time_table(curves),
        }
        if baseline.shape[1]:
            tables["hazard_ratios"] = risk_tables.hazard_ratio_table(
                y, baseline, mean[:, 1], weights
            )
        return tables


def _cloglog(risk: np.ndarray) -> np.ndarray:
    """The log of the cumulative hazard. A resample without early events predicts a risk of 0."""
    return np.log(-np.log1p(-np.clip(risk, 1e-4, 1 - 1e-9)))
