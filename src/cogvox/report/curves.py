"""Learning curves: would more people help?"""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure

from cogvox.outcomes.metrics import Metric
from cogvox.report.figures import add_key, colours_of, drawn, panels
from cogvox.report.outcomes.view import MOST_PANELS, first_of
from cogvox.report.page import Block, ReportFigure, Table
from cogvox.report.run import DRAWN_TARGETS, Run
from cogvox.report.wording import counted, listed, number


def curve_blocks(run: Run) -> Iterator[Block]:
    for place, target in enumerate(run.targets if run.study.analysis.learning_curve else ()):
        metric, name = run.outcome(target).headline, run.names.of(target)
        ordered = [*run.compared(target), *run.leads(target), *run.where(target=target)]
        curves = {
            run.label(own): table[table["metric"] == metric.name]
            for own in ordered
            if own.ran.role != "mean" and len(table := run.table("learning_curve", own))
        }
        if place < DRAWN_TARGETS:
            yield ReportFigure(
                f"learning_curve__{ordered[0].target_stem}",
                _figure(dict(list(curves.items())[:MOST_PANELS]), metric),
                f"Learning curves for {name}",
                "Models learn from a share of the people, and are tested on everyone. Bars are one "
                "SD over draws from this cohort, and no confidence intervals. A curve that still "
                f"rises at its end suggests that more people would help.{first_of(len(curves))}",
            )
        rows = [
            {"Model": label}
            | {f"{100 * own.share:g}%": number(own.value) for own in table.itertuples()}
            for label, table in curves.items()
        ]
        title = f"{metric.title} for {name}, by the share of people trained on"
        yield Table(pd.DataFrame(rows).fillna(""), title, folded=True, sources=("learning_curve",))


def methods(run: Run) -> Iterator[str]:
    if len(table := run.table("learning_curve")):
        drawn_rows = table[table["share"] < 1]
        shares = listed([f"{100 * share:g}%" for share in drawn_rows["share"].unique()])
        yield (
            f"For learning curves, the models were tuned and fitted anew on {shares} of the "
            f"people, in {counted(drawn_rows['draws'].max(), 'random draw')} each, and tested out "
            "of fold on everyone."
        )


@drawn
def _figure(curves: Mapping[str, pd.DataFrame], metric: Metric) -> Figure:
    figure, [panel] = panels(1, height=2.2, width=4.8)
    handles = {}
    for label, colour in colours_of(curves).items():
        own = curves[label]
        points = (own[column].to_numpy() for column in ("people", "value", "sd"))
        handles[label] = panel.errorbar(*points, color=colour, marker="o", ms=4, elinewidth=0.7)
    panel.set(xlabel="People in a training fold", ylabel=metric.title)
    panel.set_xlim(left=0)
    add_key(figure, handles)
    return figure
