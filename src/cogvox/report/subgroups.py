"""Whether the main model of each target serves the sexes and the sites alike."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from cogvox.inference.subgroups import FEWEST_EVENTS, FEWEST_PEOPLE
from cogvox.report.figures import BLUE, GREY, drawn, named_rows
from cogvox.report.page import Block, Heading, ReportFigure, Table
from cogvox.report.performance import OPEN_ROWS
from cogvox.report.run import DRAWN_TARGETS, ReportedAnalysis, Run
from cogvox.report.wording import estimate, measure, number, p_text

_MOST_DRAWN = 30


def subgroup_blocks(run: Run) -> Iterator[Block]:
    roles = run.study.participants
    if not (roles.sex or roles.site):
        yield "Name the columns sex and site under [participants] to have those groups compared."
        return
    for place, target in enumerate(run.targets):
        main = run.main(target)
        if len(run.targets) > 1:
            yield Heading(run.names.of(target))
        table = run.table("subgroups", main)
        if main.silent:
            yield "The model predicts the mean, so no groups are compared."
        elif table.empty:
            yield f"No two groups could be compared. {_enough(main)}"
        else:
            is_drawn = 1 < table["group"].nunique() <= _MOST_DRAWN and place < DRAWN_TARGETS
            if is_drawn:
                yield ReportFigure(
                    f"subgroups__{main.target_stem}",
                    _forest(run, main, table),
                    f"Differences between groups: {run.label(main)}",
                    "With 95% intervals. On the dashed line a group is served as the others are.",
                )
            yield _table(run, main, table, folded=is_drawn and len(table) > OPEN_ROWS)


def methods(run: Run) -> Iterator[str]:
    if len(table := run.table("subgroups")):
        yield (
            f"Each group of {run.names.listed(table['column'].unique())} was compared with the "
            "mean of the others, weighted by their people"
            + (", over the same bootstrap resamples." if table["p_value"].notna().any() else ".")
        )


def _enough(analysis: ReportedAnalysis) -> str:
    each = "of each class" if analysis.outcome.classes else "with the event, and as many without"
    events = "" if analysis.outcome.is_quantity else f", {FEWEST_EVENTS} {each}"
    return f"A group needs {FEWEST_PEOPLE} people{events}."


def _contrast(run: Run, row: dict) -> str:
    reference = run.names.split(row["reference"])
    other = run.names.value(*reference) if reference else "the others"
    return f"{run.names.group(row['group'])} against {other}"


def _title(run: Run, analysis: ReportedAnalysis, metric: str) -> str:
    title = analysis.outcome.metric(metric).title
    for endpoint in analysis.outcome.endpoint_names:
        if endpoint.event_class and metric.endswith(endpoint.suffix):
            return (
                f"Calibration intercept: {run.names.alone(analysis.target, endpoint.event_class)}"
            )
    return title


def _table(run: Run, main: ReportedAnalysis, table: pd.DataFrame, *, folded: bool) -> Table:
    rows = [
        {
            "Groups": _contrast(run, row),
            "Metric": _title(run, main, row["metric"]),
            "n": row["n"],
            "In the first": text(row["value"]),
            "In the second": text(row["reference_value"]),
            "Difference [95% CI]": estimate(row, value="difference", in_units=text is measure),
            "Holm's p": p_text(row["p_holm"]),
        }
        for row in table.to_dict("records")
        for text in [measure if main.outcome.metric(row["metric"]).in_units else number]
    ]
    return Table(
        pd.DataFrame(rows),
        f"Differences between groups for {run.names.of(main.target)}: {run.label(main)}",
        "One model, trained on everyone. A higher intercept means that a group's predictions are "
        "lower than they should be. Groups also differ because their people do: a narrow range "
        "of the target lowers r, and rare events lower the Brier score. Holm's p allows for the "
        f"number of groups, and not of metrics. {_enough(main)}"
        + " Beside a small group, an export gives only the ranking."
        * run.is_shared,
        labels=2,
        folded=folded,
        sources=("subgroups",),
    )


@drawn
def _forest(run: Run, main: ReportedAnalysis, table: pd.DataFrame) -> Figure:
    """The headline, the last measure of error, and the last intercept, if the table has them."""
    outcome, contrasts = main.outcome, table.drop_duplicates("group")
    error = [own.name for own in outcome.compared if own.is_error][-1]
    metrics = [outcome.headline.name, error, f"intercept{outcome.endpoint_names[-1].suffix}"]
    metrics = [name for name in metrics if (table["metric"] == name).any()] or metrics[:1]
    labels = [_contrast(run, row) for row in contrasts.to_dict("records")]
    figure, axes, rows = named_rows(labels, len(metrics))
    for panel, metric in zip(axes, metrics, strict=True):
        own = table[table["metric"] == metric].set_index("group").reindex(contrasts["group"])
        panel.axvline(0, color=GREY, linestyle="--", linewidth=0.7)
        panel.hlines(rows, own["ci_low"], own["ci_high"], color=BLUE)
        panel.plot(own["difference"], rows, "o", color=BLUE, markersize=4)
        panel.set(title=_title(run, main, metric), xlabel="Difference")
        panel.locator_params(axis="x", nbins=4)
        panel.spines["left"].set_visible(False)
    return figure
