"""Figures of predictions against the truth: scatter plots for scores, ROC curves for classes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.report.figures import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    add_key,
    colours_of,
    drawn,
    panels,
)


class Scatter(NamedTuple):
    title: str
    observed: np.ndarray
    predicted: np.ndarray
    groups: pd.Categorical | None = None
    """Each point's label, such as the diagnosis. Categories keep their colour everywhere."""
    remark: str = ""
    """A line in the corner, such as the correlation."""


@drawn
def observed_against_predicted(scatters: Sequence[Scatter], *, score: str) -> Figure:
    """One panel each, on common axes, with the identity and the least-squares line."""
    labels = dict.fromkeys(c for s in scatters if s.groups is not None for c in s.groups.categories)
    colours = colours_of(labels) if 1 < len(labels) <= len(COLOURS) else {}
    count = len(scatters)
    figure, axes = panels(
        count,
        columns=2 if count == 4 else 3,
        height=2.5 if count in (1, 2, 4) else 1.75,
    )
    everything = np.concatenate([values for s in scatters for values in (s.observed, s.predicted)])
    margin = 0.05 * np.ptp(everything) or 1
    limits = everything.min() - margin, everything.max() + margin
    handles = {}
    for panel, (title, observed, predicted, groups, remark) in zip(axes, scatters, strict=True):
        size = np.clip(70 / np.sqrt(len(observed)), 1.5, 4)
        dots = dict(linestyle="", marker="o", markersize=size, markeredgewidth=0, alpha=0.7)
        if groups is None or not colours:
            panel.plot(observed, predicted, color=BLUE, **dots)
        else:
            for label, colour in colours.items():
                if (inside := groups == label).any():
                    points = observed[inside], predicted[inside]
                    [handles[label]] = panel.plot(*points, color=colour, **dots)
        panel.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.7)
        if np.ptp(observed) > 0:
            ends = [observed.min(), observed.max()]
            line = np.polyval(np.polyfit(observed, predicted, 1), ends)
            panel.plot(ends, line, color=INK, linewidth=1)
        panel.text(0.04, 0.97, remark, transform=panel.transAxes, va="top")
        panel.set(xlim=limits, ylim=limits, xlabel=f"Observed {score}", ylabel="Predicted")
        panel.set_title(title)
    if handles:
        add_key(
            figure,
            {label: handles[label] for label in labels if label in handles},
            markerscale=5 / size,
        )
    return figure


@drawn
def roc_curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """By label, the false and true positive rates."""
    figure, [panel] = panels(1, height=2.9, width=4.4)
    panel.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.7)
    lines = {
        label: panel.plot(*curves[label], color=colour, clip_on=False)[0]
        for label, colour in colours_of(curves).items()
    }
    panel.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 − specificity", ylabel="Sensitivity")
    panel.set_box_aspect(1)
    add_key(figure, lines)
    return figure
