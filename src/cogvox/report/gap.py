"""The report on a model that was trained on controls: how far the others depart from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.report.figures import GREY, add_key, colours_of, drawn, panels
from cogvox.report.page import Block, ReportFigure, Table
from cogvox.report.run import DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.wording import estimate, listed, measure, p_phrase, p_text

METHOD = (
    "Models were trained and scored on the controls alone. Everyone else was dealt into the same "
    "folds by diagnosis and target, and predicted by that fold's model. The gap is the predicted "
    "less the observed value, averaged over repeats. Each group's gap was compared with the "
    "controls' by least squares, with the target and the baseline as covariates and HC3 standard "
    "errors, clustered by person or family."
)


def gap_answer(run: Run, lead: ReportedAnalysis) -> str:
    """To follow the answer on accuracy; empty unless the model was trained on controls."""
    if (table := run.table("gap", lead)).empty:
        return ""
    _, *others = table.to_dict("records")
    opening = "That is in the controls, the only people trained on."
    found = [
        f"{estimate(row, value='difference', in_units=True)} in {_name(run, row)} "
        f"({p_phrase(row['p_value'])})"
        for row in others
        if not np.isnan(row["p_value"])
    ]
    if not found:
        return f"{opening} No group could be compared with them."
    return (
        f"{opening} At equal {_covariates(run, table)}, the gap (predicted less observed) differs "
        f"from theirs by {listed(found)}."
    )


def gap_blocks(run: Run) -> Iterator[Block]:
    for place, target in enumerate(run.targets):
        for lead in run.leads(target):
            if (table := run.table("gap", lead)).empty:
                continue
            rows = run.table("gaps", lead)
            title = f"The gap in {run.names.with_unit(target)} ({run.label(lead)})"
            caption = (
                "The gap is predicted less observed. Each difference is from the controls, in the "
                f"first row, at equal {_covariates(run, table)}; the p-values are not "
                "adjusted for their number. It is blank for a group that is too small, or that "
                "those columns alone tell from the controls."
            )
            if unknown := (rows["diagnosis"] == "").sum():
                caption += f" Not compared, for want of a diagnosis: {run.counted(unknown, 'row')}."
            cells = pd.DataFrame(_cells(run, row) for row in table.to_dict("records"))
            yield Table(cells, title, caption, sources=("gap",))
            if place < DRAWN_TARGETS:
                names = {row["diagnosis"]: _name(run, row) for row in table.to_dict("records")}
                yield ReportFigure(
                    f"gap_{lead.target_stem}_{lead.features}",
                    _figure(rows, names, run.names.with_unit(target)),
                    title,
                    "Predictions lean towards the mean, so the gap tends to fall from left to "
                    "right. Compare groups at the same place along the axis.",
                    of_individuals=True,
                )


def _covariates(run: Run, table: pd.DataFrame) -> str:
    return run.names.listed(table["adjusted_for"].iloc[0].split(", "))


def _name(run: Run, row: dict[str, Any]) -> str:
    return run.names.alone(run.study.participants.diagnosis or "", row["diagnosis"])


def _cells(run: Run, row: dict[str, Any]) -> dict[str, str]:
    spread = f" ({measure(row['sd_gap'])})" if row["n"] > 1 else ""
    return {
        "Group": _name(run, row),
        "n": str(row["n"]),
        "Mean gap (SD)": measure(row["mean_gap"]) + spread,
        "Adjusted difference [95% CI]": estimate(row, value="difference", in_units=True),
        "p": p_text(row["p_value"]),
    }


@drawn
def _figure(rows: pd.DataFrame, names: dict[str, str], target: str) -> Figure:
    figure, [panel] = panels(1, height=2.4, width=5)
    panel.axhline(0, color=GREY, linewidth=0.6)
    handles = {}
    for group, colour in colours_of(names).items():
        own = rows[rows["diagnosis"] == group]
        handles[names[group]] = panel.scatter(
            own["observed"], own["gap"], 12, colour, lw=0, alpha=0.7
        )
    panel.set(xlabel=f"Observed {target}", ylabel="Gap")
    add_key(figure, handles)
    return figure
