"""Is it real, how sure is it, and is one model better than another?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cogvox.inference.intervals import narrowed
from cogvox.report.figures import BLUE, ORANGE, PALE, drawn, panels
from cogvox.report.page import Block, Heading, ReportFigure, Table
from cogvox.report.performance import OPEN_ROWS
from cogvox.report.run import ALPHA, DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.wording import counted, estimate, measure, number, p_phrase, p_text
from cogvox.study.analysis import LABELS

_MOST_ROWS = 3


def significance_blocks(run: Run) -> Iterator[Block]:
    for place, target in enumerate(run.targets):
        if len(run.targets) > 1:
            yield Heading(run.names.of(target))
        if place < DRAWN_TARGETS:
            yield from _distributions(run, target)
        yield from _requested(run, target)
        yield from _comparisons(run, target)
        yield from _paper_variants(run, target)


def _distributions(run: Run, target: str) -> Iterator[ReportFigure]:
    ordered = dict.fromkeys([*run.shown(target), *run.fitted(target=target, correction="none")])
    shown = [a for a in ordered if a.subset == "all" and not a.silent][:_MOST_ROWS]
    drawable = [
        (analysis, name, values)
        for analysis in shown
        for name in ("null", "bootstraps")
        if len(values := _resampled(run, analysis, name)) > 1
    ]
    explained = {
        "null": "For the null distribution the scores were shuffled between people, within any "
        "groups that the axis names, and the models refitted; ± is the Monte Carlo error of p, "
        "which more permutations shrink.",
        "bootstraps": "For the bootstrap, people were resampled and the models refitted; the "
        "values are centred and scaled as for the 95% interval, which is the bar.",
    }
    if drawable:
        caption = " ".join(dict.fromkeys(explained[name] for _, name, _ in drawable))
        yield ReportFigure(
            f"distributions__{shown[0].target_stem}",
            _histograms(run, drawable),
            f"Chance and uncertainty for {run.names.of(target)}",
            f"The orange line is the estimate. {caption}",
        )


def _resampled(run: Run, analysis: ReportedAnalysis, name: str) -> np.ndarray:
    metric = analysis.outcome.headline
    stored = run.array(name, analysis).sel(metric=[metric.name])
    if name == "null":
        values = stored.reindex(strata=[analysis.null.strata]).values
    else:
        unrefitted = run.array("unrefitted", analysis).sel(metric=[metric.name])
        values = narrowed(stored.values, unrefitted.values, (metric,))
    return values[~np.isnan(values)]


@drawn
def _histograms(run: Run, drawable: list[tuple[ReportedAnalysis, str, np.ndarray]]) -> Figure:
    figure, axes = panels(len(drawable), columns=2, height=1.15)
    for panel, (analysis, name, values) in zip(axes, drawable, strict=True):
        found, place = run.metric(analysis), ""
        if name == "null":
            null = analysis.null
            found, place = (
                run.test(analysis, null),
                f" {run.names.group(null.group)}" if null.within else "",
            )
            error = f" ± {measure(found['p_error'])}"
            title = f"{counted(len(values), 'permutation')}: {p_phrase(found['p_value'])}{error}"
            _histogram(panel, values)
        else:
            title = f"{counted(len(values), 'bootstrap')}: {estimate(found)}"
            _histogram(panel, values - values.mean() + found["value"])
            limits = found["ci_low"], found["ci_high"]
            panel.plot(limits, [0, 0], color=BLUE, linewidth=3, clip_on=False, zorder=3)
        panel.axvline(found["value"], color=ORANGE)
        panel.set_title(f"{run.label(analysis)}\n{title}")
        panel.set(xlabel=analysis.outcome.headline.title + place, ylabel="Count")
    return figure


def _histogram(panel: Axes, values: np.ndarray) -> None:
    bins = int(np.clip(1.5 * np.sqrt(len(values)), 5, 40))
    # numpy cannot bin values that differ only by rounding, as a perfect classifier's AUCs do.
    panel.stairs(*np.histogram(values.round(6), bins), fill=True, color=PALE)
    panel.locator_params(axis="y", nbins=3, integer=True)


def _requested(run: Run, target: str) -> Iterator[Table]:
    rows = [
        {
            "Model": run.label(analysis),
            "Shuffled": run.names.group(null.group) if null.within else "over everyone",
            "n": f"{found['n']:.0f}",
            "Added": f"{null.requested:,}",
            "In all": f"{null.permutations:,}",
            f"{analysis.outcome.headline.title} there": estimate(found),
            "p": p_text(found["p_value"]),
        }
        for analysis in run.where(target=target)
        for null in analysis.ran.nulls
        if null.requested
        for found in [run.test(analysis, null)]
    ]
    if rows:
        title = f"Permutations of {run.names.of(target)} that were added on request"
        caption = "They are beyond those of the study file."
        yield Table(pd.DataFrame(rows), title, caption, labels=2, sources=("metrics",))


def _beside(ours: float, paper: str) -> str:
    """An overconfident figure must never be the only one."""
    return "" if np.isnan(ours) else paper


def _comparisons(run: Run, target: str) -> Iterator[Table]:
    table = run.table("comparisons")
    metric = run.outcome(target).compared[0]
    by_labels = {analysis.labels: analysis for analysis in run.analyses}
    everyone: list[dict[str, str]] = []
    within: list[dict[str, str]] = []
    for row in table[(table["target"] == target) & (table["metric"] == metric.name)].to_dict(
        "records"
    ):
        reference = tuple(row.get(f"reference_{label}", row[label]) for label in LABELS)
        verdict = "better" if row["difference"] > 0 else "worse"
        if not row["p_holm"] <= ALPHA:
            verdict = "untested" if np.isnan(row["p_holm"]) else "unclear"
        (everyone if row["subset"] == "all" else within).append(
            {
                "Model": run.label(by_labels[tuple(row[label] for label in LABELS)]),
                "Against": run.label(by_labels[reference]._replace(subset="all")),
                "Compared": ""
                if row["compared_group"] == "all"
                else run.names.group(row["compared_group"]),
                "Verdict": verdict,
                f"{metric.title} difference": estimate(row, value="difference"),
                "Holm's p": p_text(row["p_holm"]),
                "Paper's p": _beside(row["p_holm"], p_text(row["paper_p_value"])),
            }
        )
    paper = (
        "DeLong's test on fixed predictions" if metric.has_delong_test else "a test across repeats"
    )
    variant = f" The paper's variant of p, {paper}, is overconfident and only for comparison."
    yield Table(
        pd.DataFrame(everyone),
        f"Paired comparisons for {run.names.of(target)}",
        "Both models saw the same people, folds and resamples. Holm's p allows for the number of "
        "comparisons, of which a model's gains over a baseline are counted apart; the 95% interval "
        "does not. “Unclear” does not mean equal."
        + (variant if any(row["Paper's p"] for row in everyone) else ""),
        labels=_labels(everyone),
        folded=len(everyone) > OPEN_ROWS,
        sources=("comparisons",),
    )
    if within:
        title = f"Paired comparisons for {run.names.of(target)} within subsets"
        yield Table(
            pd.DataFrame(within),
            title,
            labels=_labels(within),
            folded=True,
            sources=("comparisons",),
        )


def _labels(rows: list[dict[str, str]]) -> int:
    return 4 if any(row["Compared"] for row in rows) else 3


def _paper_variants(run: Run, target: str) -> Iterator[Table]:
    name, rows = run.outcome(target).headline.title, []
    for analysis in run.fitted(target=target):
        if analysis.outcome.is_in_papers and not analysis.silent:
            ours = run.metric(analysis)
            paper = {key.removeprefix("paper_"): ours[key] for key in ours if "paper_" in key}
            if np.isnan(ours["ci_low"]):
                paper["ci_low"] = np.nan
            # The paper's shuffles ignore strata, so they are no variant of a test within them.
            p = np.nan if analysis.null.within else ours["p_value"]
            rows.append(
                {
                    "Model": run.label(analysis),
                    f"{name} [95% CI]": estimate(ours),
                    "p": p_text(p),
                    f"Paper's {name} [95% CI]": estimate(paper),
                    "Paper's p": _beside(p, p_text(paper["p_value"])),
                    "SD over repeats": number(ours["split_sd"]),
                }
            )
    if rows:
        yield Table(
            pd.DataFrame(rows),
            f"The papers' variants for {run.names.of(target)}",
            "Moradi et al. (2017) resample and shuffle against one run's fixed predictions, which "
            "is overconfident. The SD over repeats is noise from the folds, not uncertainty. Use "
            "these only to compare with published tables. Each is shown only beside ours.",
            folded=True,
            sources=("metrics",),
        )
