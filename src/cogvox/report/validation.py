"""The report of a frozen model on another cohort."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from cogvox.prediction.model import interval_notes
from cogvox.prediction.schema import Card
from cogvox.report.page import Block, Caution, Plate, Section, Table, render
from cogvox.report.predictions import Scatter, observed_against_predicted, roc_curves
from cogvox.report.wording import estimate
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study

_SHOWN = {
    "r": "r",
    "q2": "Q²",
    "mae": "MAE",
    "slope": "slope",
    "auc": "AUC",
    "brier": "Brier",
    **{name: name for name in ("sensitivity", "specificity", "bias", "coverage")},
}
_OF_SCORES = (
    "Bias is the mean of predicted less observed. The slope is that of observed on predicted, and "
    "is 1 for a calibrated model. Q² compares the errors with those of each group's own mean. "
    "Coverage is the share of scores within their 90% interval."
)
_OF_CLASSES = (
    "The cut, a probability of {cut:.3g}, comes from training. Bias is the mean probability less "
    "the share of positives."
)


def metrics_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """One row for each group, as text."""
    cells: dict[str, dict[str, str]] = {}
    for row in metrics[metrics["metric"].isin(_SHOWN)].to_dict("records"):
        own = cells.setdefault(row["group"], {"group": row["group"], "n": str(row["n"])})
        own[_SHOWN[row["metric"]]] = estimate(row, in_units=row["metric"] in ("mae", "bias"))
    return pd.DataFrame(cells.values())


def validation_report(
    card: Card,
    study: Study,
    cohort: Cohort,
    predictions: pd.DataFrame,
    metrics: pd.DataFrame,
    groups: np.ndarray | None,
) -> str:
    """`groups` labels each row of `predictions`, for the figure."""
    caption = _OF_CLASSES.format(cut=card.cuts[0]) if card.cuts else _OF_SCORES
    caption = " ".join([caption, *interval_notes(card, predictions)])
    caption += " Brackets hold 95% intervals, from resampling people."
    table = metrics_table(metrics)
    performance: list[Block] = [
        Table(table, "Performance in this cohort", caption),
        _plate(card, predictions, groups),
    ]
    inputs: list[Block] = [f"{len(predictions)} rows are in, and {len(cohort.left_out)} left out."]
    if len(flagged := predictions.loc[predictions["flags"] != "", ["id", "flags"]]):
        warning = f"Rows with a flag: {len(flagged)}. They count in every figure."
        performance.insert(0, Caution(warning))
        inputs.append(Table(flagged, "Flagged rows", labels=2, folded=True))
    if len(cohort.excluded):
        inputs.append(Table(cohort.excluded, "Left out, or unused", labels=3, folded=True))
    leading = ("auc", "brier") if card.classes else ("r", "q2", "mae")
    return render(
        "validation.html",
        title=f"External validation: {card.labels['target']}",
        sections=[
            Section("performance", "Performance", performance),
            Section("inputs", "Who was scored", [*inputs, *cohort.notes]),
        ],
        card=card,
        study=study,
        people=table["n"][0],
        answers=[(_SHOWN[m], table[_SHOWN[m]][0], card.expected[m]) for m in leading],
    )


def _plate(card: Card, predictions: pd.DataFrame, groups: np.ndarray | None) -> Plate:
    observed, predicted = predictions[["observed", "predicted"]].to_numpy().T
    model, target = card.labels["model"], card.labels["target"]
    if card.classes:
        svg = roc_curves({model: roc_curve(observed, predicted)[:2]})
        return Plate("roc", svg, "ROC curve", f"The positive class is {card.classes[1]}.")
    svg = observed_against_predicted([Scatter(model, observed, predicted, groups)], score=target)
    return Plate("scatter", svg, "Predicted against observed", "The dashed line is the identity.")
