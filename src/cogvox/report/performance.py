"""How well each target was predicted: the tables, and predictions against the truth."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from cogvox.clinical.misses import REPEATEDLY
from cogvox.report.figures import BLUE, GREY, PALE, drawn, named_rows
from cogvox.report.outcomes import run_view
from cogvox.report.outcomes.view import MOST_PANELS
from cogvox.report.page import Block, Heading, ReportFigure, Table
from cogvox.report.run import DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.summary import column_order, score_cells

OPEN_ROWS = 14
"""A longer table starts folded."""
_MOST_MISSES = 20


def performance_blocks(run: Run) -> Iterator[Block]:
    yield "Every prediction is for a person whom the model had not seen in training."
    if len(run.targets) > DRAWN_TARGETS:
        yield f"Only the first {DRAWN_TARGETS} targets have figures; all have tables."
    for place, target in enumerate(run.targets):
        yield Heading(run.names.of(target))
        analyses, leads = run.where(target=target), run.shown(target)
        view = run_view(run, target)
        if place < DRAWN_TARGETS:
            yield from view.figures(run)
            if len(analyses) > MOST_PANELS:
                yield _overview(run, analyses)
        yield from _scores(run, target)
        yield from view.tables(run)
        for lead in leads:
            yield from _breakdown(run, lead, folded=lead is not leads[0])
        for lead in leads:
            yield from _misses(run, lead)


def _scores(run: Run, target: str) -> Iterator[Table]:
    def cells(analyses: list[ReportedAnalysis]) -> pd.DataFrame:
        table = pd.DataFrame(
            {"Model": run.label(a)} | score_cells(run, a, intervals=True) for a in analyses
        )
        return table.fillna("")[sorted(table, key=column_order)]

    everyone, name = run.where(target=target, subset="all"), run.names.with_unit(target)
    meanings = " ".join(own.meaning for own in run.outcome(target).metrics if own.meaning)
    remarks = []
    if any(analysis.null.within for analysis in everyone):
        remarks.append(
            "A result within groups compares only people of the same group, and its p is from "
            "shuffles within them."
        )
    if any(own.ran.role == "joint" and own.null.permutations for own in everyone):
        remarks.append("For a model with a baseline, p tests what the features add to it.")
    if any(analysis.ran.paper for analysis in everyone):
        remarks.append(
            "The paper's correction can write the confounds into the features, and its p would "
            "then confirm a false result; the negative control had the wrong people's features."
        )
    yield Table(
        cells(everyone),
        f"Results for {name}",
        f"{meanings} Brackets are 95% intervals, and p is from "
        "permutations; both are left out where they were not computed. “No signal” means that the "
        f"model predicts the mean. {' '.join(remarks)}",
        sources=("metrics",),
    )
    if within := [analysis for analysis in run.where(target=target) if analysis.subset != "all"]:
        title = f"Results for {name}, trained within subsets"
        yield Table(cells(within), title, folded=True, sources=("metrics",))


def _breakdown(run: Run, lead: ReportedAnalysis, *, folded: bool) -> Iterator[Table]:
    sizes = run.array("n", lead).to_series().dropna()
    rows = [
        {"Group": "Everyone" if group == "all" else run.names.group(group)}
        | score_cells(run, lead, group=group, intervals=True)
        for group in sizes.index
        if group not in {null.group for null in lead.ran.nulls if null.within}
    ]
    if len(rows) > 1:
        yield Table(
            pd.DataFrame(rows).dropna(axis=1).drop(columns="p"),
            f"{run.names.of(lead.target)} within groups: {run.label(lead)}",
            "One model, trained on everyone and scored in each group. If it does well overall but "
            "not within diagnoses or sites, it mostly tells those groups apart."
            + " Small groups are left out, and so is what would give them away."
            * run.is_shared,
            folded=folded or len(rows) > OPEN_ROWS,
            sources=("metrics",),
        )


def _misses(run: Run, lead: ReportedAnalysis) -> Iterator[Table]:
    missed = run.table("misses", lead)
    if missed.empty or lead.silent or run.failed_its_test(lead):
        return
    worst = missed[:_MOST_MISSES]
    cells = {
        "ID": worst["id"],
        **run_view(run, lead.target).prediction_cells(worst),
        "Repeats missed": worst["share_missed"].map("{:.0%}".format),
    }
    yield Table(
        pd.DataFrame(cells),
        f"Repeatedly missed ({len(missed)}): {run.label(lead)}",
        f"Predictions {lead.outcome.missed_by} in at least {REPEATEDLY:.0%} of repeats, worst "
        "first. Check their records. Removing them for being missed would bias the results.",
        folded=True,
        sources=("misses",),
    )


def _overview(run: Run, analyses: list[ReportedAnalysis]) -> ReportFigure:
    return ReportFigure(
        f"overview__{analyses[0].target_stem}",
        _intervals(run, [analysis for analysis in analyses if analysis.ran.role != "mean"]),
        f"All analyses of {run.names.of(analyses[0].target)}",
        "Estimates, with 95% intervals where they were computed. "
        + "Subsets hold different people. " * any(a.subset != "all" for a in analyses)
        + "To judge two models, use the paired comparisons and not the overlap of their intervals.",
    )


@drawn
def _intervals(run: Run, analyses: list[ReportedAnalysis]) -> Figure:
    metric = analyses[0].outcome.headline
    chance = metric.chance or 0
    figure, [panel], rows = named_rows([run.label(analysis) for analysis in analyses])
    panel.axvline(chance, color=GREY, linestyle="--", linewidth=0.7)
    for place, (row, analysis) in enumerate(zip(rows, analyses, strict=True)):
        found, colour = run.metric(analysis), GREY if analysis.is_baseline else BLUE
        if analysis.silent:
            panel.text(chance, row, " no signal", va="center", color=GREY)
        else:
            panel.plot([found["ci_low"], found["ci_high"]], [row, row], color=colour)
            panel.plot(found["value"], row, "o", color=colour, markersize=4)
        if place and analysis.subset != analyses[place - 1].subset:
            panel.axhline((row + rows[place - 1]) / 2, color=PALE, linewidth=0.6)
    panel.set_xlabel(metric.title)
    panel.spines["left"].set_visible(False)
    return figure
