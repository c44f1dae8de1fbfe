"""The flow of participants, from the table to each target's analysis."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cogvox.report.figures import GREY, LINE, WIDTH, drawn, wrapped
from cogvox.report.names import Names
from cogvox.report.page import ReportFigure
from cogvox.study.cohort import FAILED, INELIGIBLE, RATED_FAIL, UNSEGMENTED, rows_left_out
from cogvox.study.settings import Study

_PAD, _GAP = 0.09, 0.22
Box = tuple[str, bool]
"""Its text, and whether it stands aside, for those who leave."""


def flow_rows(
    study: Study, excluded: pd.DataFrame, analysed: Mapping[str, tuple[int, int]]
) -> pd.DataFrame:
    """`step`, `target`, `reason` and `rows`. `analysed` has each target's rows and people.

    Unlike those of excluded.csv, these reasons name no file and no value.
    """
    out = rows_left_out(excluded)["reason"].map(lambda reason: _kind(reason, study))
    first = next(iter(analysed))
    kept = analysed[first][0] + int((excluded["target"] == first).sum())
    rows = [("considered", "", "", kept + len(out))]
    rows += [("left out", "", reason, count) for reason, count in out.value_counts().items()]
    rows.append(("in the study", "", "", kept))
    for target, (count, people) in analysed.items():
        lacking = excluded.loc[excluded["target"] == target, "reason"].map(_why_lacking)
        rows += [("left out", target, reason, n) for reason, n in lacking.value_counts().items()]
        rows += [("analysed", target, "", count), ("people", target, "", people)]
    return pd.DataFrame(rows, columns=["step", "target", "reason", "rows"])


def flow_figure(flow: pd.DataFrame, names: Names, *, verb: str = "Analysed") -> ReportFigure:
    """`rows` may be text, where an export hides a small number."""
    return ReportFigure(
        "flow",
        _diagram(list(_boxes(flow, names, verb))),
        "The flow of participants",
        "Counts are of rows. One that is left out counts under the first reason that applies.",
    )


def _kind(reason: str, study: Study) -> str:
    def lacks(columns: list[str]) -> str:
        return "|".join(rf"(^|; )(no {own}\b|{own} is )" for own in map(re.escape, columns))

    people = study.participants
    needed = [*people.id_columns, people.person, people.site, *study.grouping_columns]
    kinds = {
        "not eligible": re.escape(INELIGIBLE),
        "no ID, or no group to be split by": lacks(list(filter(None, needed))),
        "no value of any target": lacks(list(study.analysis.targets)),
        "failed quality control": "|".join([FAILED, UNSEGMENTED, RATED_FAIL]),
    }
    return next((k for k, own in kinds.items() if re.search(own, reason)), "lacks some features")


def _why_lacking(reason: str) -> str:
    """What the visits tell, unless it names a file or a value."""
    why = reason.partition(": ")[2]
    is_plain = re.fullmatch(r"([A-Za-z ,]|[\d.]+ months)+", why) and " in " not in why
    return why if is_plain else "no usable value"


def _boxes(flow: pd.DataFrame, names: Names, verb: str) -> Iterator[Box]:
    count = {
        (row.step, row.target, row.reason): row.rows
        if isinstance(row.rows, str)
        else f"{row.rows:,}"
        for row in flow.itertuples()
    }

    def leaving(target: str) -> list[str]:
        return [f"• {key[2]}: {n}" for key, n in count.items() if key[:2] == ("left out", target)]

    targets = flow.loc[flow["step"] == "analysed", "target"]
    yield f"In the participants table: {count['considered', '', '']}", False
    if reasons := leaving(""):
        yield "\n".join(["Left out", *reasons]), True
    yield f"In the study: {count['in the study', '', '']}", False
    for target in filter(leaving, targets):
        yield "\n".join([f"Left out for {names.of(target)}", *leaving(target)]), True
    lines = [verb]
    for target in targets:
        rows, people = count["analysed", target, ""], count["people", target, ""]
        lines.append(f"{names.of(target)}: {rows}" + f" rows of {people} people" * (rows != people))
    yield "\n".join(lines), False


@drawn
def _diagram(boxes: list[Box]) -> Figure:
    """In inches, from the top."""
    width, across = 0.8 * WIDTH, 0.46 * WIDTH
    texts = [wrapped(text, across - 2 * _PAD) for text, _ in boxes]
    heights = [(text.count("\n") + 1) * 1.1 * LINE + 2 * _PAD for text in texts]
    figure = Figure(figsize=(width, sum(heights) + _GAP * (len(boxes) + 1)))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(figure.get_figheight(), 0))
    panel.set_axis_off()
    arrow = dict(arrowstyle="-|>", color=GREY, linewidth=0.8, shrinkA=0, shrinkB=0)
    top, middle, last = _GAP, 0.05 + across / 2, None
    for text, height, (_, is_aside) in zip(texts, heights, boxes, strict=True):
        left, centre = width - across - 0.05 if is_aside else 0.05, top + height / 2
        frame: dict[str, Any] = dict(
            facecolor="white" if is_aside else "#f3f7fa", edgecolor=GREY, linewidth=0.7
        )
        panel.add_patch(Rectangle((left, top), across, height, **frame))
        if is_aside:
            panel.text(left + _PAD, centre, text, va="center", linespacing=1.3)
            panel.annotate("", (left, centre), (middle, centre), arrowprops=arrow)
        else:
            panel.text(middle, centre, text, ha="center", va="center", linespacing=1.3)
            if last is not None:
                panel.annotate("", (middle, top), (middle, last), arrowprops=arrow)
            last = top + height
        top += height + _GAP
    return figure
