"""How a score is shown: predicted against observed, and the width of one person's interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cogvox.outcomes import Outcome, Score
from cogvox.prediction.schema import Card
from cogvox.report.outcomes.view import MOST_PANELS, View, first_of, model_title
from cogvox.report.page import ReportFigure, Table
from cogvox.report.predictions import Scatter, observed_against_predicted
from cogvox.report.run import ReportedAnalysis, Run
from cogvox.report.wording import estimate, measure


class ScoreView(View[Score]):
    @staticmethod
    def validated(outcome: Outcome) -> tuple[str, ...]:
        return ("bias", "coverage")

    def figures(self, run: Run) -> Iterator[ReportFigure]:
        leads = run.shown(self.target)
        lead = leads[0]
        everyone = list(dict.fromkeys([*leads, *run.fitted(target=self.target, subset="all")]))
        same = run.fitted(
            target=self.target, features=lead.features, correction=lead.correction, model=lead.model
        )
        for kind, title, analyses in (
            ("scatter", f"Predicted against observed {self.name}", everyone),
            ("subsets", f"{self.name}, trained and tested within subsets", same[1:]),
        ):
            if analyses:
                scatters = [_scatter(run, analysis) for analysis in analyses[:MOST_PANELS]]
                yield ReportFigure(
                    f"{kind}__{lead.target_stem}",
                    observed_against_predicted(scatters, score=self.names.with_unit(self.target)),
                    title,
                    "A point is a row's prediction, averaged over repeats. Perfect predictions "
                    "would lie on the dashed line; the solid one is the least-squares fit."
                    + first_of(len(analyses)),
                    of_individuals=True,
                )

    def tables(self, run: Run) -> Iterator[Table]:
        return _margins(run, run.shown(self.target)[0])

    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        [mean] = run.where(target=lead.target, subset="all", model="mean")
        error, guessed = (measure(run.metric(own, "mae")["value"]) for own in (lead, mean))
        return (
            f"A prediction is off by {error}{self.names.unit(self.target)} on average, against "
            f"{guessed} for guessing the mean."
        )

    def methods(self, whose: str) -> Iterator[str]:
        if limits := self.outcome.limits:
            yield f"Predictions of {whose} were kept between {limits[0]:g} and {limits[1]:g}."

    def direction(self, response: str) -> str:
        return f"a higher {self.name}"

    def characteristics(self, run: Run) -> Iterator[tuple[str, pd.Series]]:
        values = run.observed(self.target)
        yield self.names.with_unit(self.target), values
        for end, limit in zip(("floor", "ceiling"), self.outcome.limits or (), strict=False):
            if (values == limit).any():
                is_there = (values == limit).astype("boolean").mask(values.isna())
                yield f"{self.name} at its {end} of {limit:g}", is_there

    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        return {
            "Observed": table["observed"].map("{:.4g}".format),
            "Predicted": table["predicted"].map(measure),
        }

    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: pd.Categorical | None
    ) -> Iterator[ReportFigure]:
        observed, predicted = predictions[["observed", "predicted"]].to_numpy().T
        scatter = Scatter(model_title(card), observed, predicted, groups)
        svg = observed_against_predicted([scatter], score=self.names.with_unit(self.target))
        caption = "The dashed line is the identity."
        yield ReportFigure("scatter", svg, "Predicted against observed", caption)

    def validation_caption(self, card: Card) -> str:
        return (
            "Bias is the mean of predicted less observed. Q² compares the errors with those of "
            "each group's own mean. Coverage is the share of scores within their 90% interval."
        )


def _scatter(run: Run, analysis: ReportedAnalysis) -> Scatter:
    observed, predicted = (run.array(name, analysis).values for name in ("observed", "predicted"))
    known, diagnosis = ~np.isnan(observed), run.groups("diagnosis")
    return Scatter(
        run.label(analysis),
        observed[known],
        predicted[known],
        None if diagnosis is None else pd.Categorical(diagnosis)[known],
        "no signal" if analysis.silent else f"r = {estimate(run.metric(analysis))}",
    )


def _margins(run: Run, lead: ReportedAnalysis) -> Iterator[Table]:
    table = run.table("intervals", lead)
    if table.empty:
        return
    rows = [
        {
            "Interval by": run.names.group(row["by"]),
            "n": row["n"],
            "From the prediction": f"{measure(row['low'])} to {measure(row['high'])}",
            "Width": measure(row["width"]),
            "Diagnosis alone": " to ".join(filter(None, map(measure, alone))),
            "Its width": measure(alone[1] - alone[0]),
        }
        for row in table.to_dict("records")
        for alone in [(row["diagnosis_low"], row["diagnosis_high"])]
    ]
    reference = (
        " “Diagnosis alone” holds nine in ten of that group's scores without any model: where it "
        "is no wider, the features say no more about one person than their diagnosis does."
    )
    yield Table(
        pd.DataFrame(rows),
        f"90% intervals for one new person: {run.label(lead)}",
        "What the saved model gives, on average over this cohort."
        + (reference if table["diagnosis_low"].notna().any() else ""),
        sources=("intervals",),
    )
