"""Who was in and out, and what they were like."""

from collections.abc import Iterator

import pandas as pd

from cogvox.report.outcomes import view_of
from cogvox.report.page import Block, Table
from cogvox.report.run import Run
from cogvox.report.wording import count_and_share, counted, mean_and_range
from cogvox.study.cohort import UNUSED, rows_lacking_a_target, rows_left_out
from cogvox.study.labels import by_severity

_MOST_GROUPS = 6
_MOST_REASONS = 12


def people_blocks(run: Run) -> Iterator[Block]:
    excluded, rows = run.table("excluded"), run.participants
    people = rows["person"].nunique() if "person" in rows else len(rows)
    scans = f", with {counted(len(rows), 'row')} between them" if people < len(rows) else ""
    who = f"{counted(people, 'person', 'people')}{scans}"
    if len(gaps := run.table("gaps")):
        others = counted(gaps["id"].nunique() - len(rows), "other row is", "other rows are")
        who += f" as controls to train on. {others} predicted too, and described under The gap"
    yield f"The study has {who}. {_left_out(excluded)}"
    if len(participants := excluded[excluded["target"] != UNUSED]):
        yield _reasons(participants)
    yield _cohort(run)
    yield from (f"Note: {note.replace('`', '')}" for note in run.results.attrs["notes"])


def _left_out(excluded: pd.DataFrame) -> str:
    sentences = []
    if out := len(rows_left_out(excluded)):
        sentences.append(f"{counted(out, 'row was', 'rows were')} left out.")
    for target, n in rows_lacking_a_target(excluded).groupby("target").size().items():
        rows = counted(n, "row that is in the study was", "rows that are in the study were")
        sentences.append(f"{rows} left out of the analyses of {target}.")
    return " ".join(sentences) or "Nobody was left out."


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
    return Table(
        pd.DataFrame(rows), "Who was left out", f"{shown}excluded.csv has every ID.", labels=3
    )


def _cohort(run: Run) -> Table:
    who = "Controls" if run.study.analysis.train_on == "controls" else "Everyone"
    columns, targets = {who: run.participants.index}, run.targets
    diagnosis = run.groups("diagnosis")
    if diagnosis is not None and 1 < diagnosis.nunique() <= _MOST_GROUPS:
        columns |= {
            name: diagnosis.index[diagnosis == name] for name in by_severity(set(diagnosis))
        }
    elif target := run.classified_target:
        labels = run.observed_labels(target)
        columns |= {label: labels.index[labels == label] for label in run.outcome(target).classes}
        targets = [other for other in targets if other != target]
    cells = pd.DataFrame(
        {name: dict(_describe(run, ids, targets)) for name, ids in columns.items()}
    )
    caption = "Mean (SD) and range, or count (share)." + " Every scan counts." * (
        "person" in run.participants
    )
    return Table(cells.fillna("").reset_index(names=""), "The cohort", caption)


def _describe(run: Run, ids: pd.Index, targets: list[str]) -> Iterator[tuple[str, str]]:
    rows, names = run.participants.loc[ids], run.study.participants.roles
    yield "n", f"{len(rows):,}"
    for role in filter(rows.__contains__, ("age", "education", "sex", "site")):
        if rows[role].dtype.kind == "f":
            yield names[role], mean_and_range(rows[role])
            continue
        labels = sorted(set(run.participants[role]) - {""})
        if len(labels) > _MOST_GROUPS:
            yield f"{names[role]}: how many", str(len(set(rows[role]) - {""}))
        else:
            yield from (
                (f"{names[role]}: {label}", count_and_share(rows[role] == label))
                for label in labels
            )
    for target in targets:
        yield from view_of(run.outcome(target)).cohort_cells(run, target, ids)
