"""How several classes are shown: confusion matrices, and each class's ROC curve."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.inference.roc import FALSE_POSITIVE_RATES, mean_roc
from cogvox.outcomes import Outcome, SeveralClasses
from cogvox.outcomes.ranking import auc
from cogvox.prediction.schema import Card
from cogvox.report.figures import INK, LINE, drawn, panels, wrapped
from cogvox.report.outcomes.view import MOST_PANELS, ClassView, first_of, model_title
from cogvox.report.page import ReportFigure, Table
from cogvox.report.predictions import roc_curves
from cogvox.report.run import ReportedAnalysis, Run
from cogvox.report.wording import listed, number, percent

_CALLING = (
    "A person is called the class whose probability is the largest multiple of its base rate."
)
_SHARES = "Each row gives the shares of one class that were called each class."


class SeveralClassesView(ClassView[SeveralClasses]):
    @staticmethod
    def validated(outcome: Outcome) -> tuple[str, ...]:
        return ("accuracy",)

    def figures(self, run: Run) -> Iterator[ReportFigure]:
        ordered = dict.fromkeys(
            [*run.shown(self.target), *run.fitted(target=self.target, subset="all")]
        )
        if not (analyses := [analysis for analysis in ordered if not analysis.silent]):
            return
        lead, shown = analyses[0], analyses[:MOST_PANELS]
        matrices = {run.label(own): self._confusion(run, own) for own in shown}
        yield ReportFigure(
            f"confusion__{lead.target_stem}",
            _confusion_matrices(matrices),
            f"Confusion matrices for {self.name}",
            f"{_SHARES} They are means over repeats. {_CALLING}{first_of(len(analyses))}",
        )
        yield ReportFigure(
            f"roc__{lead.target_stem}",
            roc_curves(dict(self._curves(run, lead))),
            f"Telling each class from the rest: {run.label(lead)}",
            "ROC curves, averaged over repeats. The dashed line is chance. A class that lies "
            "between two others is the hardest to tell from both.",
        )

    def tables(self, run: Run) -> Iterator[Table]:
        for lead in run.shown(self.target):
            if not (lead.silent or run.is_shared):
                people = (
                    self._confusion(run, lead, "people").map("{:.1f}".format).add_prefix("Called ")
                )
                yield Table(
                    people.rename_axis(index=self.name, columns=None).reset_index(),
                    f"Confusion matrix: {run.label(lead)}",
                    "People, as the mean over repeats.",
                    folded=True,
                    sources=("confusion",),
                )

    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        shares = zip(np.diag(self._confusion(run, lead)), self.outcome.classes, strict=True)
        each = [f"{share:.0%} of {self.names.quoted(self.target, name)}" for share, name in shares]
        return (
            f"It recognises {listed(each)}: {percent(run.metric(lead, 'balanced_accuracy'))} on "
            f"average, against {1 / len(each):.0%} by luck."
        )

    def methods(self, whose: str) -> Iterator[str]:
        yield (
            f"For {whose}, each model was fitted to each class against the rest. A softmax, "
            "fitted to the inner out-of-fold scores, gave the probabilities, and a person was "
            "called the class whose probability was the largest multiple of its base rate in "
            "training. The AUC is the mean over pairs of classes (Hand and Till 2001)."
        )

    def subject(self, response: str) -> str:
        return f"{self.name} ({self.names.quoted(self.target, response)} against the rest)"

    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        labels = dict(enumerate(self.labels))
        return {"Observed": table["observed"].map(labels), "Called": table["predicted"].map(labels)}

    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: pd.Categorical | None
    ) -> Iterator[ReportFigure]:
        classes = list(self.outcome.classes)
        rows = pd.crosstab(predictions["observed_class"], predictions["called"])
        matrix = self._labelled(rows.reindex(index=classes, columns=classes, fill_value=0))
        svg = _confusion_matrices({model_title(card): matrix})
        yield ReportFigure("confusion", svg, "Confusion matrix", f"{_SHARES} Every scan counts.")

    def validation_caption(self, card: Card) -> str:
        return f"The AUC is the mean over the pairs of classes that a group has. {_CALLING}"

    def _confusion(self, run: Run, analysis: ReportedAnalysis, of: str = "share") -> pd.DataFrame:
        table, classes = run.table("confusion", analysis), list(self.outcome.classes)
        matrix = table.pivot(index="observed_class", columns="called", values=of)
        return self._labelled(matrix.loc[classes, classes])

    def _labelled(self, matrix: pd.DataFrame) -> pd.DataFrame:
        return matrix.set_axis(self.labels).set_axis(self.labels, axis=1)

    def _curves(
        self, run: Run, analysis: ReportedAnalysis
    ) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        observed = run.observed(analysis.target).to_numpy()
        known = ~np.isnan(observed)
        for code, column in enumerate(self.outcome.probability_columns):
            stored = run.array("repeat_estimates", analysis).sel(quantity=column)
            repeats, is_own = stored[:, known].dropna("repeat").values, observed[known] == code
            area = np.mean([auc(is_own, probability) for probability in repeats])
            label = f"{self.endpoint(self.outcome.endpoint_names[code])}: AUC {number(float(area))}"
            yield label, (FALSE_POSITIVE_RATES, mean_roc(is_own, repeats))


@drawn
def _confusion_matrices(matrices: Mapping[str, pd.DataFrame]) -> Figure:
    """By title, the people of each class (rows) who were called each class (columns)."""
    labels = next(iter(matrices.values())).index
    count, beside = len(labels), [wrapped(label, 1) for label in labels]
    below = [wrapped(label, 2 / count) for label in labels]
    lines = [max(label.count("\n") for label in own) for own in (beside, below)]
    height = 0.9 + 0.3 * count + LINE * (count * max(lines[0] - 2, 0) + lines[1])
    figure, axes = panels(len(matrices), columns=2, height=height)
    for panel, (title, people) in zip(axes, matrices.items(), strict=True):
        shares = people.div(people.sum(axis=1), axis=0).to_numpy(float)
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            if not np.isnan(share):
                colour = "white" if share > 0.55 else INK
                panel.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)
        panel.set_xticks(range(count), below)
        panel.set_yticks(range(count), beside)
        panel.set(xlabel="Called", ylabel="Observed")
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
        panel.set_title(title)
    return figure
