"""Calibration plots and decision curves, for a run and for a validation alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.outcomes import Outcome
from cogvox.outcomes.calibration import FEWEST_OF_EACH, EndpointName
from cogvox.report.figures import BLUE, GREY, INK, add_key, as_percent, colours_of, drawn, panels
from cogvox.report.outcomes import run_view
from cogvox.report.outcomes.view import View
from cogvox.report.page import Block, Heading, ReportFigure, Table
from cogvox.report.run import DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.wording import estimate

_LINE = ("slope", "intercept")
_RANDOM_FOLDS = (
    " In cross-validation the intercept is near 0 by construction: only another cohort, or a group "
    "within this one, can test it."
)


class Judged(NamedTuple):
    """One model's predictions."""

    label: str
    calibration: pd.DataFrame
    net_benefit: pd.DataFrame
    """Empty for a score."""
    metric: Callable[[str], Mapping[str, Any]]
    """Its row of metrics.csv."""


def usefulness_blocks(run: Run) -> Iterator[Block]:
    for place, target in enumerate(run.targets):
        everyone = [own for own in run.where(target=target, subset="all") if not own.silent]
        if not everyone:
            continue
        view, compared = run_view(run, target), run.compared(target)
        if len(run.targets) > 1:
            yield Heading(view.name)
        if compared and place < DRAWN_TARGETS:
            models = [_judged(run, own) for own in compared]
            with_features = [_judged(run, own) for own in compared if not own.is_baseline]
            stem = f"__{compared[0].target_stem}"
            yield calibration_figure(view, with_features or models, stem)
            yield from decision_figures(view, models, stem)
        settings = run.study.analysis
        remark = "" if settings.cv == "site" or settings.fold_column else _RANDOM_FOLDS
        yield calibration_table(view, [_judged(run, own) for own in everyone], remark)


def methods(outcome: Outcome) -> Iterator[str]:
    if outcome.is_quantity:
        yield (
            "For a score, the calibration slope is that of the observed on the predicted value, "
            "and the intercept is their mean difference."
        )
        return
    yield (
        "For a risk, the calibration slope is from a logistic regression on its log odds, and the "
        "intercept from the same with the slope held at 1. Net benefit was computed at thresholds "
        "from 1% to 99% (Vickers and Elkin 2006)."
    )
    if outcome.horizons:
        yield (
            "Under censoring those regressions were weighted by the inverse chance of remaining "
            "uncensored, and observed risks are Aalen-Johansen estimates."
        )


def calibration_figure(view: View, models: Sequence[Judged], stem: str = "") -> ReportFigure:
    return ReportFigure(
        f"calibration{stem}",
        _calibration_plots(view, models),
        f"Calibration for {view.name}",
        "People are grouped by their prediction. Calibrated predictions lie on the dashed line. "
        "Bars are rough 95% intervals, which take the rows for independent.",
    )


def decision_figures(
    view: View, models: Sequence[Judged], stem: str = ""
) -> Iterator[ReportFigure]:
    if not view.outcome.is_quantity:
        has_gaps = "people" not in models[0].net_benefit
        yield ReportFigure(
            f"decision_curve{stem}",
            _decision_curves(view, models),
            f"Decision curves for {view.name}",
            "Net benefit is the true positives per person, less the false positives weighted by "
            "the odds of the threshold. At the risk from which you would act, a model is of use "
            "only if its curve is above the others. Small differences can be chance."
            + " An export has no curve where few people are on one side."
            * has_gaps,
        )


def calibration_table(view: View, models: Sequence[Judged], remark: str = "") -> Table:
    rows = [
        {"Model": model.label, "Of": view.endpoint(name)}
        | {f"{own.capitalize()} [95% CI]": _shown(view, model, own, name) for own in _LINE}
        for model, name in product(models, view.outcome.endpoint_names)
    ]
    caption = (
        "A calibrated model has a slope of 1 and an intercept of 0. With a slope below 1 its "
        "predictions are too extreme, and with an intercept above 0 too low."
    )
    if not view.outcome.is_quantity:
        caption += f" Both need {FEWEST_OF_EACH} people with the event, and as many without."
    title = f"Calibration slope and intercept for {view.name}"
    cells = pd.DataFrame(rows).drop(columns=[] if len(rows) > len(models) else "Of")
    return Table(cells, title, caption + remark, cells.shape[1] - 2, len(rows) > 8, ("metrics",))


def _judged(run: Run, analysis: ReportedAnalysis) -> Judged:
    tables = (run.table(name, analysis) for name in ("calibration", "net_benefit"))
    return Judged(run.label(analysis), next(tables), next(tables), partial(run.metric, analysis))


def _shown(view: View, model: Judged, metric: str, endpoint: EndpointName) -> str:
    name = metric + endpoint.suffix
    return estimate(model.metric(name), in_units=view.outcome.metric(name).in_units)


def _what(view: View, endpoint: EndpointName) -> str:
    chance = "risk" if endpoint.horizon else "probability"
    return ("" if view.outcome.is_quantity else f"{chance} of ") + view.endpoint(endpoint)


def _of(endpoint: EndpointName, table: pd.DataFrame) -> pd.DataFrame:
    for column, value in endpoint.columns.items():
        table = table[table[column] == value]
    return table


@drawn
def _calibration_plots(view: View, models: Sequence[Judged]) -> Figure:
    endpoints, is_score = view.outcome.endpoint_names, view.outcome.is_quantity
    count, columns = len(models) * len(endpoints), 3 if len(endpoints) > 2 else 2
    figure, axes = panels(count, columns=columns, height=1.9 if columns > 2 else 2.4)
    for panel, (model, endpoint) in zip(axes, product(models, endpoints), strict=True):
        bins = _of(endpoint, model.calibration)
        values = bins[["predicted", "observed", "ci_low", "ci_high"]].stack().dropna()
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        margin = 0.06 * (high - low) or 1
        limits = (low - margin, high + margin) if is_score else (0, min(high + margin, 1))
        panel.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.7)
        panel.vlines(bins["predicted"], bins["ci_low"], bins["ci_high"], color=BLUE, linewidth=0.7)
        panel.plot(bins["predicted"], bins["observed"], "o-", color=BLUE, ms=4, clip_on=False)
        line = [f"{own} {text}" for own in _LINE if (text := _shown(view, model, own, endpoint))]
        panel.set_title(model.label)
        corner = panel.text(
            0.03, 0.98, "\n".join(line), transform=panel.transAxes, va="top", size=7
        )
        corner.set_bbox(dict(facecolor="white", alpha=0.85, linewidth=0, pad=1))
        what = _what(view, endpoint)
        panel.set(xlim=limits, ylim=limits, xlabel=f"Predicted {what}", ylabel="Observed")
        for axis in () if is_score else (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(as_percent)
    return figure


@drawn
def _decision_curves(view: View, models: Sequence[Judged]) -> Figure:
    endpoints, colours = view.outcome.endpoint_names, colours_of(own.label for own in models)
    figure, axes = panels(len(endpoints), height=2.2, width=None if endpoints[1:] else 4.8)
    handles = {}
    for panel, endpoint in zip(axes, endpoints, strict=True):
        curves = {model.label: _of(endpoint, model.net_benefit) for model in models}
        for label, own in curves.items():
            points = own["threshold"], own["net_benefit"]
            [handles[label]] = panel.plot(*points, color=colours[label])
        rows = pd.concat(curves.values()).sort_values("threshold")
        [handles["Act on everyone"]] = panel.plot(
            rows["threshold"], rows["treat_all"], color=GREY, linestyle="--", linewidth=1
        )
        handles["Act on nobody"] = panel.axhline(0, color=INK, linewidth=0.6)
        top = np.nanmax([0.01, *rows["net_benefit"], *rows["treat_all"]])
        useful = rows.loc[rows["net_benefit"] > 0.02 * top, "threshold"]
        end = min(1.25 * max([0.08, *useful]), 1)
        panel.set(xlim=(0, end), ylim=(-0.2 * top, 1.08 * top), ylabel="Net benefit")
        panel.set_xlabel(f"Threshold for the {_what(view, endpoint)}")
        panel.xaxis.set_major_formatter(as_percent)
    add_key(figure, handles)
    return figure
