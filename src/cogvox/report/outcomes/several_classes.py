"""How several classes are shown: confusion matrices, and each class's ROC curve."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.inference.roc import FALSE_POSITIVE_RATES, mean_roc
from cogvox.outcomes import SeveralClasses
from cogvox.outcomes.ranking import auc
from cogvox.prediction.schema import Card
from cogvox.report.figures import INK, drawn, panels, set_title, short
from cogvox.report.outcomes.view import MOST_PANELS, View, first_of
from cogvox.report.page import ReportFigure, Table
from cogvox.report.predictions import roc_curves
from cogvox.report.run import ReportedAnalysis, Run
from cogvox.report.wording import count_and_share, listed, number, percent

_CALLING = (
    "A person is called the class whose probability is the largest multiple of its base rate."
)
_SHARES = "Each row gives the shares of one class that were called each class."


class SeveralClassesView(View[SeveralClasses]):
    validated = ("accuracy",)

    def figures(self, run: Run, target: str) -> Iterator[ReportFigure]:
        ordered = dict.fromkeys([*run.leads(target), *run.fitted(target=target, subset="all")])
        if not (analyses := [analysis for analysis in ordered if not analysis.silent]):
            return
        lead, shown = analyses[0], analyses[:MOST_PANELS]
        matrices = {run.label(own): self._confusion(run, own) for own in shown}
        yield ReportFigure(
            f"confusion__{lead.target_stem}",
            _confusion_matrices(matrices),
            f"Confusion matrices for {target}",
            f"{_SHARES} They are means over repeats. {_CALLING}{first_of(len(analyses))}",
        )
        yield ReportFigure(
            f"roc__{lead.target_stem}",
            roc_curves(dict(self._curves(run, lead))),
            f"Telling each class from the rest: {run.label(lead)}",
            "ROC curves, averaged over repeats. The dashed line is chance. A class that lies "
            "between two others is the hardest to tell from both.",
        )

    def tables(self, run: Run, target: str) -> Iterator[Table]:
        for lead in run.leads(target):
            if not lead.silent:
                people = self._confusion(run, lead).map("{:.1f}".format).add_prefix("Called ")
                yield Table(
                    people.rename_axis(index=target, columns=None).reset_index(),
                    f"Confusion matrix: {run.label(lead)}",
                    "People, as the mean over repeats. confusion.csv has every analysis.",
                    folded=True,
                )

    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        people = self._confusion(run, lead)
        each = [f"{row[name] / row.sum():.0%} of '{name}'" for name, row in people.iterrows()]
        return (
            f"It recognises {listed(each)}: {percent(run.metric(lead, 'balanced_accuracy'))} on "
            f"average, against {1 / len(each):.0%} by luck."
        )

    def methods(self, target: str) -> Iterator[str]:
        yield (
            f"For {target}, each model was fitted to each class against the rest. A softmax, "
            "fitted to the inner out-of-fold scores, gave the probabilities, and a person was "
            "called the class whose probability was the largest multiple of its base rate in "
            "training. The AUC is the mean over pairs of classes (Hand and Till 2001)."
        )

    def cohort_cells(self, run: Run, target: str, ids: pd.Index) -> Iterator[tuple[str, str]]:
        values = run.observed(target)[ids].dropna()
        for code, label in enumerate(self.outcome.classes):
            yield f"{target}: {label}", count_and_share(values == code)

    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        labels = dict(enumerate(self.outcome.classes))
        return {"Observed": table["observed"].map(labels), "Called": table["predicted"].map(labels)}

    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: np.ndarray | None
    ) -> Iterator[ReportFigure]:
        classes = list(self.outcome.classes)
        rows = pd.crosstab(predictions["observed_class"], predictions["called"])
        matrix = rows.reindex(index=classes, columns=classes, fill_value=0)
        svg = _confusion_matrices({card.labels["model"]: matrix})
        yield ReportFigure("confusion", svg, "Confusion matrix", f"{_SHARES} Every scan counts.")

    def validation_caption(self, card: Card) -> str:
        return f"The AUC is the mean over the pairs of classes that a group has. {_CALLING}"

    def _confusion(self, run: Run, analysis: ReportedAnalysis) -> pd.DataFrame:
        table, classes = run.table("confusion", analysis), list(self.outcome.classes)
        people = table.pivot(index="observed_class", columns="called", values="people")
        return people.loc[classes, classes]

    def _curves(
        self, run: Run, analysis: ReportedAnalysis
    ) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
        observed = run.observed(analysis.target).to_numpy()
        known = ~np.isnan(observed)
        for code, column in enumerate(self.outcome.probability_columns):
            stored = run.array("repeat_estimates", analysis).sel(quantity=column)
            repeats, is_own = stored[:, known].dropna("repeat").values, observed[known] == code
            area = np.mean([auc(is_own, probability) for probability in repeats])
            label = f"{self.outcome.classes[code]}: AUC {number(float(area))}"
            yield label, (FALSE_POSITIVE_RATES, mean_roc(is_own, repeats))


@drawn
def _confusion_matrices(matrices: Mapping[str, pd.DataFrame]) -> Figure:
    """By title, the people of each class (rows) who were called each class (columns)."""
    count = len(next(iter(matrices.values())))
    figure, axes = panels(len(matrices), columns=2, height=0.9 + 0.3 * count, left=1.2, across=3.6)
    for panel, (title, people) in zip(axes, matrices.items(), strict=True):
        shares = people.div(people.sum(axis=1), axis=0).to_numpy(float)
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            if not np.isnan(share):
                colour = "white" if share > 0.55 else INK
                panel.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)
        panel.set_xticks(range(count), [short(label, 36 // count) for label in people.columns])
        panel.set_yticks(range(count), [short(label, 14) for label in people.index])
        panel.set(xlabel="Called", ylabel="Observed")
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0)
        set_title(panel, title)
    return figure
