"""Figures of risks against what happened."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from cogvox.outcomes.risk_tables import THIRDS, round_times
from cogvox.report.figures import (
    BLUE,
    GREY,
    ORANGE,
    add_key,
    as_percent,
    colours_of,
    drawn,
    panels,
    wrapped,
)

_OF_THIRDS = dict(zip(THIRDS, (BLUE, GREY, ORANGE), strict=True))


@drawn
def incidence_curves(table: pd.DataFrame, time_label: str) -> Figure:
    """From `incidence_table`, with the numbers at risk below."""
    figure = Figure(figsize=(5.4, 3.6))
    panel = figure.add_axes((0.2, 0.34, 0.76, 0.62))
    end = table["time"].max()
    ticks, below = round_times(end), panel.get_xaxis_transform()
    panel.text(-0.06, -0.27, "At risk", transform=panel.transAxes, ha="right", weight="bold")
    for row, (third, own) in enumerate(list(table.groupby("third", sort=False))[::-1]):
        colour, height = _OF_THIRDS[third], -0.35 - 0.075 * row
        panel.step(own["time"], own["incidence"], where="post", color=colour, clip_on=False)
        name = f"{third.capitalize()} third"
        panel.text(-0.06, height, name, transform=panel.transAxes, ha="right", color=colour)
        for time, count in own.set_index("time")["at_risk"][ticks].dropna().items():
            panel.text(time, height, f"{count:,.0f}", transform=below, ha="center", color=colour)
    panel.set(
        xlim=(0, end), xticks=ticks, xlabel=wrapped(time_label, 4), ylabel="Cumulative incidence"
    )
    panel.set_ylim(bottom=0)
    panel.yaxis.set_major_formatter(as_percent)
    return figure


@drawn
def accuracy_over_time(curves: Mapping[str, pd.DataFrame], time_label: str) -> Figure:
    """By label, tables from `over_time_table`."""
    figure, axes = panels(2)
    handles = {}
    for panel, (column, title) in zip(
        axes, {"auc": "AUC", "brier": "Brier score"}.items(), strict=True
    ):
        for label, colour in colours_of(curves).items():
            own = curves[label]
            [handles[label]] = panel.plot(own["time"], own[column], ".-", color=colour)
        panel.set(xlabel=time_label, ylabel=title)
        panel.set_xlim(left=0)
    add_key(figure, handles)
    return figure
