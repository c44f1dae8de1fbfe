"""Conversion to dementia, cognitive reserve and verbal fluency."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cogvox.clinical.findings import PAPER
from cogvox.report.figures import (
    BLUE,
    COLOURS,
    INK,
    ORANGE,
    WIDTH,
    add_key,
    colours_of,
    drawn,
    panels,
    wrapped,
)
from cogvox.report.page import Block, Heading, ReportFigure, Table
from cogvox.report.performance import MOST_PANELS
from cogvox.report.predictions import roc_curves
from cogvox.report.run import DRAWN_TARGETS, ReportedAnalysis, Run, categories
from cogvox.report.wording import estimate, number, p_text

_MEASURES = {
    "auc": "AUC",
    "discriminant_auc": "Discriminant: AUC",
    "discriminant_accuracy": "Discriminant: accuracy",
    "concordance": "Time to conversion: concordance",
    "separate_discriminant_accuracy": "Paper's variant: discriminant with its own folds, accuracy",
    "spearman_days": "Paper's variant: Spearman's ρ with days to conversion",
}
_PREDICTORS = {
    "observed": "observed score",
    "estimated": "estimated score",
    "observed - estimated": "observed − estimated",
    "both": "both scores",
    "two observed": "two observed scores",
    "both - observed": "both − observed",
}
_MOST_TASKS = 8


def conversion_blocks(run: Run) -> Iterator[Block]:
    stored = run.children("conversion")
    for place, target in enumerate(run.targets):
        ordered = dict.fromkeys([*run.leads(target), *run.fitted(target=target)])
        found = {analysis: stored[analysis.name] for analysis in ordered if analysis.name in stored}
        if not found:
            continue
        lead, first = next(iter(found.items()))
        counts = first["analysed"].to_series().to_dict()
        people = {key: run.count(n) for key, n in (counts | {"all": sum(counts.values())}).items()}
        yield Heading(run.names.of(target))
        yield (
            f"Of the {people['all']} analysed with MCI at baseline, {people['progressive']} "
            f"progressed to dementia within {first.attrs['horizon']:g} months and "
            f"{people['stable']} were stable; for {people['unknown']} it is unknown. "
            + first.attrs["note"].replace("`", "")
        )
        if place < DRAWN_TARGETS:
            yield from _conversion_figures(run, found)
        yield from _conversion_tables(run, lead)


def _conversion_figures(
    run: Run, found: dict[ReportedAnalysis, xr.Dataset]
) -> Iterator[ReportFigure]:
    lead, first = next(iter(found.items()))
    target = run.names.of(lead.target)
    if first["roc"].notnull().any():
        lines = [(f"observed {target}", first, "observed")]
        lines += [(run.label(a), data, "estimated") for a, data in found.items() if not a.silent]
        curves = {
            f"{label}: AUC {number(data['auc'].sel(compared=score, statistic='value').item())}": (
                data["false_positive_rate"].values,
                data["roc"].sel(score=score).values,
            )
            for label, data, score in lines[:MOST_PANELS]
        }
        yield ReportFigure(
            f"conversion__{lead.target_stem}",
            roc_curves(curves),
            "Progressive against stable MCI",
            f"ROC curves of the baseline {target}, observed and as estimated by each model.",
        )
    if first["trajectory_mean"].count("month").max() > 1:
        yield ReportFigure(
            f"trajectories__{lead.target_stem}",
            _trajectories(first, run.names.with_unit(lead.target)),
            f"{target} over follow-up",
            "Mean and SD of the observed score, among those who came to each visit.",
        )


@drawn
def _trajectories(conversion: xr.Dataset, target: str) -> Figure:
    figure, [panel] = panels(1, height=1.9)
    months, handles = conversion["month"].values, {}
    for shift, outcome, colour in ((-1, "stable", BLUE), (1, "progressive", ORANGE)):
        course = conversion.sel(outcome=outcome).dropna("month", subset=["trajectory_mean"])
        handles[f"{outcome} MCI"] = panel.errorbar(
            course["month"].values + shift * np.ptp(months) / 120,
            course["trajectory_mean"].values,
            course["trajectory_sd"].values,
            color=colour,
            marker="o",
            markersize=3.5,
            elinewidth=0.7,
        )
    panel.set(xlabel="Months from baseline", ylabel=target)
    panel.locator_params(axis="x", nbins=7, steps=[1, 1.2, 3, 6, 10])
    add_key(figure, handles)
    return figure


def _conversion_tables(run: Run, lead: ReportedAnalysis) -> Iterator[Table]:
    findings = run.table("findings", lead)
    findings = findings[findings["measure"].isin(list(_MEASURES))]
    for paper, part in findings.groupby(findings["variant"] == PAPER):
        rows = [
            {
                "Measure": _MEASURES[row["measure"]],
                "From": _PREDICTORS[row["predictor"]],
                "n": row["n"],
                "Value [95% CI]": "no signal" if silent else estimate(row),
                "p": "" if silent else p_text(row["p_value"]),
            }
            for row in part.to_dict("records")
            for silent in [lead.silent and "estimated" in row["predictor"]]
        ]
        title = "The papers' variants for conversion" if paper else "Foretelling conversion"
        caption = (
            "Given only for comparison with Moradi et al. (2017) and Stonnington et al. (2010)."
            if paper
            else "“Both − observed” is what the estimate adds to the observed score. 0.5 is "
            "chance for AUC and concordance."
        )
        title += f": {run.label(lead)}"
        yield Table(pd.DataFrame(rows), title, caption, 2, bool(paper), sources=("findings",))


def reserve_blocks(run: Run) -> Iterator[Block]:
    rows = []
    leads = (lead for target in run.targets for lead in run.leads(target))
    # Given a prediction that is noise, the slope would only be that of the score on education.
    for lead in (lead for lead in leads if not (lead.silent or run.failed_its_test(lead))):
        found = {row["measure"]: row for row in run.table("findings", lead).to_dict("records")}
        if (slope := found.get("reserve_slope")) and not np.isnan(slope["value"]):
            rows.append(
                {
                    "Target": run.names.of(lead.target),
                    "Model": run.label(lead),
                    "n": slope["n"],
                    "Slope [95% CI]": estimate(slope, in_units=True),
                    "p": p_text(slope["p_value"]),
                    "Paper's ρ": number(found["residual_spearman"]["value"]),
                    "Paper's p": p_text(found["residual_spearman"]["p_value"]),
                }
            )
    if rows:
        yield Table(
            pd.DataFrame(rows),
            "Education and the score, given the prediction",
            "The slope is the change in the score per unit of education among people with the same "
            "prediction: an association, not an effect. The paper's variant (Stonnington et al. "
            "2010) correlates education with the residual, which shrinkage alone can produce.",
            labels=2,
            sources=("findings",),
        )


def fluency_blocks(run: Run) -> Iterator[Block]:
    groups = run.groups("diagnosis")
    if groups is None or groups.nunique() > len(COLOURS):
        groups = pd.Series("everyone", run.participants.index, "category")
    if target := run.classified_target:
        labels = run.observed_labels(target)
        order = {own: own for own in (*labels.cat.categories, *groups.cat.categories)}
        groups = categories(labels.astype(object).fillna(groups.astype(object)), order)
    counts = {name: lists["correct"].to_pandas() for name, lists in run.children("fluency").items()}
    shown: list[pd.DataFrame] = []
    for name, correct in sorted(counts.items(), key=lambda item: (-item[1].shape[1], item[0])):
        # Sets of different scores often come from the same lists.
        if any(correct.equals(other.reindex(columns=correct.columns)) for other in shown):
            continue
        shown.append(correct)
        yield ReportFigure(
            f"fluency__{name}",
            _boxplots(correct.iloc[:, :_MOST_TASKS], groups),
            f"Correct words in each fluency task ({run.names.of(name)})",
            "Boxes hold the median and quartiles; whiskers reach at most 1.5 times their spread.",
            of_individuals=True,
        )


@drawn
def _boxplots(correct: pd.DataFrame, groups: pd.Series) -> Figure:
    figure, [panel] = panels(1, height=2, width=WIDTH)
    groups = groups.reindex(correct.index)
    colours, handles = colours_of(groups.cat.remove_unused_categories().cat.categories), {}
    step = 0.7 / len(colours)
    for place, (label, colour) in enumerate(colours.items()):
        drawn_parts = panel.boxplot(
            [scores.dropna() for _, scores in correct[groups == label].items()],
            positions=np.arange(correct.shape[1]) + (place - (len(colours) - 1) / 2) * step,
            widths=0.8 * step,
            patch_artist=True,
            manage_ticks=False,
            showcaps=False,
            boxprops=dict(facecolor=colour, alpha=0.7, linewidth=0),
            medianprops=dict(color=INK),
            whiskerprops=dict(color=colour),
            flierprops=dict(markersize=3, markeredgecolor=colour),
        )
        handles[label] = drawn_parts["boxes"][0]
    panel.set_xticks(
        range(correct.shape[1]),
        [wrapped(task, 6.2 / len(correct.columns)) for task in correct.columns],
    )
    panel.set_ylabel("Correct words")
    add_key(figure, handles)
    return figure
