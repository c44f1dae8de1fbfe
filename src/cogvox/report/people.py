"""Who was in and out, and what they were like."""

from collections.abc import Iterator

import pandas as pd

from cogvox.report.cohort_table import cohort_table
from cogvox.report.flow import flow_figure, flow_rows
from cogvox.report.page import Block, Table
from cogvox.report.run import Run
from cogvox.report.small_groups import is_small
from cogvox.report.wording import counted
from cogvox.study.cohort import UNUSED, rows_lacking_a_target, rows_left_out

_MOST_REASONS = 12


def people_blocks(run: Run) -> Iterator[Block]:
    excluded, rows = run.table("excluded"), run.participants
    people = run.persons.nunique()
    scans = f", with {counted(len(rows), 'row')} between them" if people < len(rows) else ""
    who = f"{counted(people, 'person', 'people')}{scans}"
    if len(gaps := run.table("gaps")):
        others = run.counted(gaps["id"].nunique() - len(rows), "other row is", "other rows are")
        who += f", the controls. {others} predicted too, and described under The gap"
    opening = "The models were trained on" if len(gaps) else "The study has"
    yield f"{opening} {who}. {_left_out(run, excluded)}"
    yield flow_figure(run_flow(run), run.names)
    if len(participants := excluded[excluded["target"] != UNUSED]):
        yield _reasons(participants)
    yield cohort_table(run)
    yield from (f"Note: {note.replace('`', '')}" for note in run.results.attrs["notes"])


def run_flow(run: Run) -> pd.DataFrame:
    analysed, gaps = {}, run.table("gaps")
    for target in run.targets:
        rows, people = int(run.observed(target).count()), run.people(run.main(target))
        if len(gaps):  # the others are predicted, and their people are not recorded
            rows = people = gaps.loc[gaps["target"] == target, "id"].nunique()
        analysed[target] = rows, people
    flow = flow_rows(run.study, run.table("excluded"), analysed)
    if run.is_shared:
        flow["rows"] = flow["rows"].astype(object).mask(is_small(flow["rows"]), run.count(1))
    return flow


def _left_out(run: Run, excluded: pd.DataFrame) -> str:
    sentences = []
    if out := len(rows_left_out(excluded)):
        sentences.append(f"{run.counted(out, 'row was', 'rows were')} left out.")
    for target, n in rows_lacking_a_target(excluded).groupby("target").size().items():
        rows = run.counted(n, "row that is in the study was", "rows that are in the study were")
        sentences.append(f"{rows} left out of the analyses of {run.names.of(target)}.")
    return " ".join(own[0].upper() + own[1:] for own in sentences) or "Nobody was left out."


def _reasons(excluded: pd.DataFrame) -> Table:
    groups = sorted(excluded.groupby(["reason", "target"])["id"], key=lambda item: -len(item[1]))
    rows = [
        {
            "Reason": reason.replace("`", ""),
            "Left out of": "everything" if target == "all" else target,
            "Who": ", ".join(ids[:3]) + ", …" * (len(ids) > 3),
            "Rows": len(ids),
        }
        for (reason, target), ids in groups[:_MOST_REASONS]
    ]
    shown = f"The {len(rows)} commonest of {len(groups)} reasons. " * (len(rows) < len(groups))
    title = "Why each was left out"
    return Table(pd.DataFrame(rows), title, shown.strip(), 3, folded=True, sources=("excluded",))
