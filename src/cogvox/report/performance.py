"""How well each target was predicted: the tables, and predictions against the truth."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogvox.clinical.misses import FAR_OFF, REPEATEDLY
from cogvox.inference.roc import FALSE_POSITIVE_RATES, mean_roc
from cogvox.report.figures import BLUE, GREY, PALE, drawn, panels, short
from cogvox.report.page import Block, Heading, Plate, Table
from cogvox.report.predictions import Scatter, observed_against_predicted, roc_curves
from cogvox.report.run import DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.summary import column_order, score_cells
from cogvox.report.wording import METRIC_NAMES, cut_rule, estimate, measure, number
from cogvox.validation.metrics import SCREENING

MOST_PANELS = 6
OPEN_ROWS = 14
"""A longer table starts folded."""
_MOST_MISSES = 20
_RATES = ("f", "sensitivity", "specificity", "npv", "ppv", "accuracy")
_MEANINGS = {
    "r": "r is the correlation of predicted with observed scores; Q² the share of variance "
    "explained, below 0 if the mean does better; MAE the mean absolute error. "
    "Cross-validation pushes r below 0 for a model that has learned next to nothing.",
    "auc": "AUC is the chance that a positive person is ranked above a negative one, 0.5 by luck; "
    "Brier the mean squared error of the probability.",
}


def performance_blocks(run: Run) -> Iterator[Block]:
    yield "Every prediction is for a person whom the model had not seen in training."
    if len(run.targets) > DRAWN_TARGETS:
        yield f"Only the first {DRAWN_TARGETS} targets have figures; all have tables."
    for place, target in enumerate(run.targets):
        yield Heading(target)
        analyses, leads = run.where(target=target), run.leads(target)
        if place < DRAWN_TARGETS:
            yield from _roc(run, target) if target in run.classes else _scatters(run, target)
            if len(analyses) > MOST_PANELS:
                yield _overview(run, analyses)
        yield from _scores(run, target)
        if target in run.classes:
            yield from _rates(run, target)
        for lead in leads:
            yield from _breakdown(run, lead, folded=lead is not leads[0])
        yield from _margins(run, leads[0])
        for lead in leads:
            yield from _misses(run, lead)


def _scores(run: Run, target: str) -> Iterator[Table]:
    def cells(analyses: list[ReportedAnalysis]) -> pd.DataFrame:
        table = pd.DataFrame(
            {"Model": run.label(a)} | score_cells(run, a, intervals=True) for a in analyses
        )
        return table.fillna("")[sorted(table, key=column_order)]

    everyone = run.where(target=target, subset="all")
    remarks = []
    if any(analysis.null.within for analysis in everyone):
        remarks.append(
            "A result within groups compares only people of the same group, and its p is from "
            "shuffles within them."
        )
    if any(analysis.ran.paper for analysis in everyone):
        remarks.append(
            "The paper's correction can write the confounds into the features, and its p would "
            "then confirm a false result; the negative control had the wrong people's features."
        )
    yield Table(
        cells(everyone),
        f"Results for {target}",
        f"{_MEANINGS[run.main_metric(target)]} Brackets are 95% intervals, and p is from "
        "permutations; both are left out where they were not computed. “No signal” means that the "
        f"model predicts the mean. {' '.join([*remarks, 'metrics.csv has every metric.'])}",
    )
    if within := [analysis for analysis in run.where(target=target) if analysis.subset != "all"]:
        yield Table(cells(within), f"Results for {target}, trained within subsets", folded=True)


def _breakdown(run: Run, lead: ReportedAnalysis, *, folded: bool) -> Iterator[Table]:
    sizes = run.array("n", lead).to_series().dropna()
    rows = [
        {"Group": "Everyone" if group == "all" else group.replace("=", ": ", 1)}
        | score_cells(run, lead, group=group, intervals=True)
        for group in sizes.index
        if group not in {null.group for null in lead.ran.nulls if null.within}
    ]
    if len(rows) > 1:
        yield Table(
            pd.DataFrame(rows).dropna(axis=1).drop(columns="p"),
            f"{lead.target} within groups: {run.label(lead)}",
            "One model, trained on everyone and scored in each group. If it does well overall but "
            "not within diagnoses or sites, it mostly tells those groups apart.",
            folded=folded or len(rows) > OPEN_ROWS,
        )


def _rates(run: Run, target: str) -> Iterator[Table]:
    def cells(names: tuple[str, ...], text: Callable[[dict[str, Any]], str]) -> pd.DataFrame:
        return pd.DataFrame(
            {"Model": run.label(analysis)}
            | {METRIC_NAMES[name]: text(run.metric(analysis, name)) for name in names}
            for analysis in informative
        )

    informative = [a for a in run.where(target=target, subset="all") if not a.silent]
    if informative:
        yield Table(
            cells(("cut", "sensitivity", "specificity", "ppv", "npv"), estimate),
            f"Calling people '{run.classes[target][1]}'",
            f"The cut is the probability from which a person is called so. It "
            f"{cut_rule(run.study.analysis.cut)}, and this is its mean over the folds.",
        )
        yield Table(
            cells(("f", "accuracy", *SCREENING), estimate),
            "Further rates, and the screening cut",
            "The screening cut is the highest that misses no positive in training, so it can still "
            "miss a new person.",
            folded=True,
        )
        yield Table(
            cells(("auc", "cut", *_RATES, *SCREENING), lambda row: number(row["paper_value"])),
            "The paper's variant: the cut with the best F, on the people it is judged on",
            "As Table 4 of Clark et al. (2016). Optimistic, and given only for comparison.",
            folded=True,
        )


def _margins(run: Run, lead: ReportedAnalysis) -> Iterator[Table]:
    table = run.table("intervals", lead)
    if table.empty:
        return
    rows = [
        {
            "Interval by": row["by"].replace("=", ": ", 1),
            "n": row["n"],
            "From the prediction": f"{measure(row['low'])} to {measure(row['high'])}",
            "Width": measure(row["width"]),
            "Diagnosis alone": " to ".join(filter(None, map(measure, alone))),
            "Its width": measure(alone[1] - alone[0]),
        }
        for row in table.to_dict("records")
        for alone in [(row["diagnosis_low"], row["diagnosis_high"])]
    ]
    reference = (
        " “Diagnosis alone” holds nine in ten of that group's scores without any model: where it "
        "is no wider, the features say no more about one person than their diagnosis does."
    )
    yield Table(
        pd.DataFrame(rows),
        f"90% intervals for one new person: {run.label(lead)}",
        "What the saved model gives, on average over this cohort." + reference * (len(rows) > 1),
    )


def _misses(run: Run, lead: ReportedAnalysis) -> Iterator[Table]:
    missed = run.table("misses", lead)
    if missed.empty or lead.silent:
        return
    worst, classes = missed[:_MOST_MISSES], run.classes.get(lead.target)
    cells = {
        "ID": worst["id"],
        "Observed": worst["observed"].map(lambda y: classes[int(y)] if classes else f"{y:.4g}"),
        "Probability" if classes else "Predicted": worst["predicted"].map(measure),
        "Repeats missed": worst["share_missed"].map("{:.0%}".format),
    }
    how = "on the wrong side of the base rate" if classes else f"off by over {FAR_OFF} RMSEs"
    yield Table(
        pd.DataFrame(cells),
        f"Repeatedly missed ({len(missed)}): {run.label(lead)}",
        f"Predictions {how} in at least {REPEATEDLY:.0%} of repeats, worst first; misses.csv has "
        "all. Check their records. Removing them for being missed would bias the results.",
        folded=True,
    )


def _scatters(run: Run, target: str) -> Iterator[Plate]:
    leads = run.leads(target)
    lead = leads[0]
    everyone = list(dict.fromkeys([*leads, *run.fitted(target=target, subset="all")]))
    same = run.fitted(target=target, features=lead.features, correction="none", model=lead.model)
    for kind, title, analyses in (
        ("scatter", f"Predicted against observed {target}", everyone),
        ("subsets", f"{target}, trained and tested within subsets", same[1:]),
    ):
        if analyses:
            scatters = [_scatter(run, analysis) for analysis in analyses[:MOST_PANELS]]
            yield Plate(
                f"{kind}__{lead.target_stem}",
                observed_against_predicted(scatters, score=target),
                title,
                "A point is a row's prediction, averaged over repeats. Perfect predictions would "
                "lie on the dashed line; the solid one is the least-squares fit."
                + _first_of(len(analyses)),
            )


def _scatter(run: Run, analysis: ReportedAnalysis) -> Scatter:
    observed, predicted = (run.array(name, analysis).values for name in ("observed", "predicted"))
    known, diagnosis = ~np.isnan(observed), run.groups("diagnosis")
    return Scatter(
        run.label(analysis),
        observed[known],
        predicted[known],
        None if diagnosis is None else pd.Categorical(diagnosis)[known],
        "no signal" if analysis.silent else f"r = {estimate(run.metric(analysis))}",
    )


def _roc(run: Run, target: str) -> Iterator[Plate]:
    ordered = [
        *run.leads(target),
        *(a for a in run.where(target=target, subset="all") if a.is_baseline),
    ]
    ordered += run.fitted(target=target, subset="all")
    analyses = [analysis for analysis in dict.fromkeys(ordered) if not analysis.silent]
    curves = {}
    for analysis in analyses[:MOST_PANELS]:
        observed = run.observed(target).to_numpy()
        known = ~np.isnan(observed)
        repeats = run.array("repeat_predicted", analysis)[:, known].dropna("repeat").values
        label = f"{run.label(analysis)}: AUC {number(run.metric(analysis)['value'])}"
        curves[label] = FALSE_POSITIVE_RATES, mean_roc(observed[known], repeats)
    if curves:
        negative, positive = run.classes[target]
        yield Plate(
            f"roc__{analyses[0].target_stem}",
            roc_curves(curves),
            f"Telling '{positive}' from '{negative}'",
            "ROC curves, averaged over repeats. The dashed line is chance."
            + _first_of(len(analyses)),
        )


def _first_of(count: int) -> str:
    return f" These are the first {MOST_PANELS} of {count} analyses." * (count > MOST_PANELS)


def _overview(run: Run, analyses: list[ReportedAnalysis]) -> Plate:
    return Plate(
        f"overview__{analyses[0].target_stem}",
        _intervals(run, [analysis for analysis in analyses if analysis.model != "mean"]),
        f"All analyses of {analyses[0].target}",
        "Estimates, with 95% intervals where they were computed. "
        + "Subsets hold different people. " * any(a.subset != "all" for a in analyses)
        + "To judge two models, use the paired comparisons and not the overlap of their intervals.",
    )


@drawn
def _intervals(run: Run, analyses: list[ReportedAnalysis]) -> Figure:
    metric = run.main_metric(analyses[0].target)
    chance = 0.5 if metric == "auc" else 0
    figure, [panel] = panels(1, height=0.17 * len(analyses), left=3.2, above=0.05)
    panel.axvline(chance, color=GREY, linestyle="--", linewidth=0.7)
    for row, analysis in enumerate(analyses):
        found, colour = run.metric(analysis), GREY if analysis.is_baseline else BLUE
        label = short(run.label(analysis), 62)
        panel.text(
            -0.02, row, label, ha="right", va="center", transform=panel.get_yaxis_transform()
        )
        if analysis.silent:
            panel.text(chance, row, " no signal", va="center", color=GREY)
        else:
            panel.plot([found["ci_low"], found["ci_high"]], [row, row], color=colour)
            panel.plot(found["value"], row, "o", color=colour, markersize=4)
        if row and analysis.subset != analyses[row - 1].subset:
            panel.axhline(row - 0.5, color=PALE, linewidth=0.6)
    panel.set(ylim=(len(analyses) - 0.5, -0.5), yticks=[], xlabel=METRIC_NAMES[metric])
    panel.spines["left"].set_visible(False)
    return figure
