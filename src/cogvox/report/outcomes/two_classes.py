"""How two classes are shown: ROC curves, and the rates at the cut."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from cogvox.inference.roc import FALSE_POSITIVE_RATES, mean_roc
from cogvox.outcomes import Outcome, TwoClasses
from cogvox.prediction.schema import Card
from cogvox.report.outcomes.view import MOST_PANELS, ClassView, first_of, model_title
from cogvox.report.page import ReportFigure, Table
from cogvox.report.predictions import roc_curves
from cogvox.report.run import ReportedAnalysis, Run
from cogvox.report.wording import cut_rule, estimate, measure, number, percent

_RATES = ("f", "sensitivity", "specificity", "npv", "ppv", "accuracy")
_SCREENING = ("screening_sensitivity", "screening_specificity")


class TwoClassesView(ClassView[TwoClasses]):
    @staticmethod
    def validated(outcome: Outcome) -> tuple[str, ...]:
        return ("sensitivity", "specificity", "bias")

    def figures(self, run: Run) -> Iterator[ReportFigure]:
        ordered = [
            *run.shown(self.target),
            *(a for a in run.where(target=self.target, subset="all") if a.is_baseline),
        ]
        ordered += run.fitted(target=self.target, subset="all")
        analyses = [analysis for analysis in dict.fromkeys(ordered) if not analysis.silent]
        curves = {}
        for analysis in analyses[:MOST_PANELS]:
            observed = run.observed(self.target).to_numpy()
            known = ~np.isnan(observed)
            repeats = run.array("repeat_predicted", analysis)[:, known].dropna("repeat").values
            label = f"{run.label(analysis)}: AUC {number(run.metric(analysis)['value'])}"
            curves[label] = FALSE_POSITIVE_RATES, mean_roc(observed[known], repeats)
        if curves:
            negative, positive = (
                self.names.quoted(self.target, own) for own in self.outcome.classes
            )
            yield ReportFigure(
                f"roc__{analyses[0].target_stem}",
                roc_curves(curves),
                f"Telling {positive} from {negative}",
                "ROC curves, averaged over repeats. The dashed line is chance."
                + first_of(len(analyses)),
            )

    def tables(self, run: Run) -> Iterator[Table]:
        def cells(names: tuple[str, ...], text: Callable[[dict[str, Any]], str]) -> pd.DataFrame:
            return pd.DataFrame(
                {"Model": run.label(analysis)}
                | {
                    self.outcome.metric(name).title: text(run.metric(analysis, name))
                    for name in names
                }
                for analysis in informative
            )

        informative = [a for a in run.where(target=self.target, subset="all") if not a.silent]
        if informative:
            yield Table(
                cells(("cut", "sensitivity", "specificity", "ppv", "npv"), estimate),
                f"Calling people {self.names.quoted(self.target, self.outcome.classes[1])}",
                f"The cut is the probability from which a person is called so. It "
                f"{cut_rule(self.outcome.cut)}, and this is its mean over the folds.",
                sources=("metrics",),
            )
            yield Table(
                cells(("f", "accuracy", *_SCREENING), estimate),
                "Further rates, and the screening cut",
                "The screening cut is the highest that misses no positive in training, so it can "
                "still miss a new person.",
                folded=True,
                sources=("metrics",),
            )
            yield Table(
                cells(("auc", "cut", *_RATES, *_SCREENING), lambda row: number(row["paper_value"])),
                "The paper's variant: the cut with the best F, on the people it is judged on",
                "As Table 4 of Clark et al. (2016). Optimistic, and given only for comparison.",
                folded=True,
                sources=("metrics",),
            )

    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        negative, positive = (self.names.who(self.target, own) for own in self.outcome.classes)
        found, cleared = (percent(run.metric(lead, m)) for m in ("sensitivity", "specificity"))
        return (
            f"Cut at a probability of {measure(run.metric(lead, 'cut')['value'])}, it recognises "
            f"{found} of those {positive} and {cleared} of those {negative}."
        )

    def methods(self, whose: str) -> Iterator[str]:
        yield (
            f"For {whose}, probabilities came from the training folds, and the cut "
            f"{cut_rule(self.outcome.cut)}."
        )

    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        return {
            "Observed": table["observed"].map(dict(enumerate(self.labels))),
            "Probability": table["predicted"].map(measure),
        }

    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: pd.Categorical | None
    ) -> Iterator[ReportFigure]:
        curve = roc_curve(predictions["observed"], predictions["predicted"])[:2]
        caption = f"The positives are {self.direction('')}."
        yield ReportFigure("roc", roc_curves({model_title(card): curve}), "ROC curve", caption)

    def validation_caption(self, card: Card) -> str:
        return (
            f"The cut, a probability of {card.cuts[0]:.3g}, comes from training. Bias is the mean "
            "probability less the share of positives."
        )
