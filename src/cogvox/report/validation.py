"""The report of a frozen model on another cohort."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogvox.outcomes import Outcome
from cogvox.prediction.model import interval_notes
from cogvox.prediction.schema import Card
from cogvox.report.outcomes import view_of
from cogvox.report.page import Block, Caution, Section, Table, render
from cogvox.report.verdicts import Verdict
from cogvox.report.wording import estimate
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study


def metrics_table(outcome: Outcome, metrics: pd.DataFrame) -> pd.DataFrame:
    """One row for each group, as text."""
    shown = [metric.name for metric in outcome.metrics if metric.meaning]
    shown += view_of(outcome).validated
    cells: dict[str, dict[str, str]] = {}
    for row in metrics[metrics["metric"].isin(shown)].to_dict("records"):
        metric = outcome.metric(row["metric"])
        own = cells.setdefault(row["group"], {"group": row["group"], "n": str(row["n"])})
        own[metric.title] = estimate(row, in_units=metric.in_units)
    return pd.DataFrame(cells.values())


def validation_report(
    card: Card,
    study: Study,
    cohort: Cohort,
    predictions: pd.DataFrame,
    metrics: pd.DataFrame,
    groups: np.ndarray | None,
    verdict: Verdict,
    warnings: Sequence[str],
) -> str:
    """`groups` labels each row of `predictions`, for the figure."""
    view = view_of(card.outcome)
    caption = " ".join([view.validation_caption(card), *interval_notes(card, predictions)])
    caption += " Brackets hold 95% intervals, from resampling people."
    table = metrics_table(card.outcome, metrics)
    performance: list[Block] = [
        Table(table, "Performance in this cohort", caption),
        *view.validation_figures(card, predictions, groups),
    ]
    inputs: list[Block] = [f"{len(predictions)} rows are in, and {len(cohort.left_out)} left out."]
    if len(flagged := predictions.loc[predictions["flags"] != "", ["id", "flags"]]):
        warning = f"Rows with a flag: {len(flagged)}. They count in every figure."
        performance.insert(0, Caution(warning))
        inputs.append(Table(flagged, "Flagged rows", labels=2, folded=True))
    if len(cohort.excluded):
        inputs.append(Table(cohort.excluded, "Left out, or unused", labels=3, folded=True))
    leading = [metric for metric in card.outcome.metrics if metric.meaning]
    judged = table.set_index("group").loc[verdict.judged]
    among = "" if verdict.judged == "all" else " in the controls"
    answers = [(m.title + among, judged[m.title], card.performance.get(m.name)) for m in leading]
    for row in table[table["group"].str.fullmatch(r"within [^=]*")].to_dict("records"):
        answers.insert(1, (f"{leading[0].title} {row['group']}", row[leading[0].title], None))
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
        answers=answers,
        verdict=verdict,
        warnings=[own.replace("`", "") for own in warnings],
    )
