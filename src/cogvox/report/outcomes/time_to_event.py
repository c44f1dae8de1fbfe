"""How a time to an event is shown: incidence by risk, calibration, accuracy, hazard ratios."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cogvox.outcomes import Outcome, TimeToEvent, risk_tables
from cogvox.outcomes.calibration import EndpointName
from cogvox.outcomes.risk_metrics import FIRST_RISK
from cogvox.prediction.schema import Card
from cogvox.report import risk_figures
from cogvox.report.outcomes.view import MOST_PANELS, View, first_of
from cogvox.report.page import ReportFigure, Table
from cogvox.report.run import ReportedAnalysis, Run, categories
from cogvox.report.wording import (
    estimate,
    listed,
    measure,
    p_text,
)
from cogvox.study.targets import CENSORED, COMPETING, EVENT


class TimeToEventView(View[TimeToEvent]):
    @staticmethod
    def validated(outcome: Outcome) -> tuple[str, ...]:
        return tuple(own.name for own in (*outcome.compared[1:], *outcome.external_metrics))

    @property
    def _time(self) -> str:
        unit = self.outcome.follow_up.unit
        return f"{unit.capitalize() if unit else 'Time'} of follow-up"

    def figures(self, run: Run) -> Iterator[ReportFigure]:
        follow_up, everyone = self.outcome.follow_up, run.where(target=self.target, subset="all")
        leads = run.shown(self.target)
        fullest = _fullest(run, leads[0])
        if not fullest.silent:
            event, rival = map(self.names.event, (follow_up.event, follow_up.competing or ""))
            competing = f", with {rival} competing" if rival else ""
            yield ReportFigure(
                f"incidence__{fullest.target_stem}",
                risk_figures.incidence_curves(run.table("incidence", fullest), self._time),
                f"Incidence by third of predicted risk: {run.label(fullest)}",
                f"The share who have had the event ({event}){competing}. Thirds are of "
                f"the out-of-fold risk by {follow_up.duration(follow_up.horizons[-1])}.",
            )
        baselines = [own for own in everyone if own.is_baseline]
        ordered = list(dict.fromkeys([fullest, *leads, *baselines]))
        curves = {run.label(own): run.table("over_time", own) for own in ordered[:MOST_PANELS]}
        yield ReportFigure(
            f"over_time__{fullest.target_stem}",
            risk_figures.accuracy_over_time(curves, self._time),
            f"AUC and Brier score over time for {self.name}",
            f"Means over repeats. A lower Brier score is better.{first_of(len(ordered))}",
        )

    def tables(self, run: Run) -> Iterator[Table]:
        everyone = run.where(target=self.target, subset="all")
        rows = [
            {"Model": run.label(own)}
            | {
                metric.title: estimate(run.metric(own, metric.name), in_units=metric.in_units)
                for metric in self.outcome.compared[1:]
            }
            for own in everyone
        ]
        unit = self.outcome.follow_up.unit
        yield Table(
            pd.DataFrame(rows),
            f"Accuracy at each horizon{f', in {unit}' if unit else ''}",
            "AUC is the chance that someone who has the event by then was given a higher risk than "
            "someone who does not. Brier is the mean squared error of the risk. Both allow for "
            "censoring.",
            sources=("metrics",),
        )
        for lead in run.shown(self.target):
            yield self._hazard_ratios(run, _fullest(run, lead))

    def _hazard_ratios(self, run: Run, analysis: ReportedAnalysis) -> Table:
        rows = run.table("hazard_ratios", analysis).to_dict("records")
        own: dict[str, Any] = {"term": f"The score from {self.names.of(analysis.features)}, per SD"}
        cells = [
            {
                "Term": self.names.with_unit(self.names.group(str(row["term"]))),
                "Hazard ratio [95% CI]": estimate(row, value="hazard_ratio"),
                "p": p_text(row["p_value"]),
            }
            for row in [*rows, own | _score_ratio(run, analysis)]
        ]
        baseline = (
            "The baseline's are per unit, or against the group that is not listed, from one Cox "
            "model with the score in which each is a straight line; their intervals and p are "
            "Wald's, and are left out if rows are related. "
        )
        return Table(
            pd.DataFrame(cells),
            f"Hazard ratios: {run.label(analysis)}",
            f"{baseline if rows else ''}The score is out of fold. Its interval is from refitted "
            "bootstraps, and its p from permutations."
            + " An export leaves out any column that has a small group."
            * run.is_shared,
            sources=("hazard_ratios", "metrics"),
        )

    def beside_baseline(self, run: Run, joint: ReportedAnalysis) -> str:
        """Without its p, which would be a second verdict on the same question."""
        ratio = estimate(_score_ratio(run, joint), value="hazard_ratio")
        return f"Beside the baseline, its score has a hazard ratio of {ratio} per SD."

    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        follow_up, table = self.outcome.follow_up, run.table("incidence", lead)
        at = table[table["time"] == follow_up.horizons[-1]].set_index("third")["incidence"]
        low, high = at.reindex(["lowest", "highest"])
        if np.isnan([low, high]).any() or run.failed_its_test(lead):
            return ""
        return (
            f"By {follow_up.duration(follow_up.horizons[-1])}, {high:.0%} of the third that "
            f"{self.names.of(lead.features)} alone put at the highest risk had the event, and "
            f"{low:.0%} of the third at the lowest."
        )

    def methods(self, whose: str) -> Iterator[str]:
        follow_up = self.outcome.follow_up
        event, rival = map(self.names.event, (follow_up.event, follow_up.competing or ""))
        yield (
            f"For {whose}, time ran from baseline to {event}. Each model was fitted to "
            "the deviance residuals of a Cox model of its clinical terms, if it had any (a "
            "classifier, to their sign); its inner out-of-fold score then entered a Cox model "
            "beside the baseline (pre-validation; Tibshirani and Efron 2002), with Efron's rule "
            "for ties and a weak ridge. Any penalty was chosen by the squared error, and not the "
            "absolute. This is not a penalised Cox model of the features."
        )
        if follow_up.competing:
            yield (
                f"For {whose}, the competing event ({rival}) had a Cox model of its "
                "own, on the same terms and score, and risks are cumulative incidences."
            )
        yield (
            "Concordance (Harrell et al. 1982) took any competing event as censoring. AUC and "
            f"Brier score at {listed([follow_up.duration(own) for own in follow_up.horizons])} "
            "were weighted by the inverse chance of remaining uncensored."
        )

    def endpoint(self, name: EndpointName) -> str:
        return f"{self.name} by {self.outcome.follow_up.duration(name.horizon or 0)}"

    def direction(self, response: str) -> str:
        return "a higher risk"

    def characteristics(self, run: Run) -> Iterator[tuple[str, pd.Series]]:
        follow_up, first = self.outcome.follow_up, run.where(target=self.target, subset="all")[0]
        status = run.array("estimates", first).sel(quantity="status").to_series()
        yield f"{self.name}: {follow_up.unit or 'time'} followed", run.observed(self.target)
        ends = {EVENT: "events", COMPETING: "competing events", CENSORED: "censored"}
        yield self.name, categories(status, ends).cat.remove_unused_categories()

    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        return {
            "Event at": table["observed"].map("{:.3g}".format),
            "Relative hazard": np.exp(table["predicted"]).map(measure),
        }

    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: pd.Categorical | None
    ) -> Iterator[ReportFigure]:
        y, horizons = predictions[["observed", "status"]].to_numpy(), self.outcome.horizons
        risks, weights = self.outcome.from_columns(predictions)[:, FIRST_RISK:], np.ones(len(y))
        incidence = risk_tables.incidence_table(y, risks[:, -1], weights, horizons)
        svg = risk_figures.incidence_curves(incidence, self._time)
        yield ReportFigure("incidence", svg, "Incidence by third of risk", "Every scan counts.")

    def validation_caption(self, card: Card) -> str:
        unit = self.outcome.follow_up.unit or "the unit of the training times"
        return f"Horizons are in {unit}. Bias is the mean risk less the observed incidence."


def _fullest(run: Run, lead: ReportedAnalysis) -> ReportedAnalysis:
    """No corrected model is fitted beside the baseline."""
    return (run.with_baseline(lead) if lead.correction == "none" else None) or lead


def _score_ratio(run: Run, analysis: ReportedAnalysis) -> dict[str, float]:
    score = run.metric(analysis, "log_hazard_ratio", analysis.null.group)
    ends = {key: np.exp(score[key]) for key in ("ci_low", "ci_high")}
    return {"hazard_ratio": np.exp(score["value"]), "p_value": score["p_value"], **ends}
