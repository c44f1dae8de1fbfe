"""Quality control of the tables of measures: what was found, and what was done about it."""

from collections.abc import Iterator

import pandas as pd

from cogvox.preprocessing.limits import CAP_RANGES, FAILED_SHARE, WILD_Z
from cogvox.report.page import Block, Table
from cogvox.report.run import Run
from cogvox.study.cohort import FAILED

_MOST_SHOWN = 200
_OPEN_UP_TO = 16


def table_quality_blocks(run: Run) -> Iterator[Block]:
    for name, ran in run.record.features.items():
        if not ran.limited:
            continue
        failed, cells = _failed(run, name), _cells(run, name)
        if len(failed):
            why = failed["reason"].str.partition(f"{FAILED} {name}: ")[2]
            rows = pd.DataFrame({"ID": failed["id"], "Why": why})
            yield Table(
                rows, f"Failed rows of {name}", "They were left out.", 2, len(rows) > _OPEN_UP_TO
            )
        if len(cells):
            yield _cell_table(name, cells)
        if not len(failed) and not len(cells):
            yield f"No row of {name} had failed, and no cell lay beyond its column's limits."


def table_quality_methods(run: Run, name: str) -> Iterator[str]:
    if failed := len(_failed(run, name)):
        yield (
            f"We left out {run.counted(failed, 'row')} in which at least {FAILED_SHARE:.0%} of the "
            f"measures of {run.names.of(name)} were zero or far outside the other rows' range."
        )
    cells = _cells(run, name)
    wild = int((cells["treatment"] == "missing").sum()) if len(cells) else 0
    yield (
        f"In {run.names.of(name)}, limits were fitted to each column in each training fold: an "
        f"isolated value beyond z = {WILD_Z} of a shifted log-normal, or far off a short scale, "
        f"was replaced by the training mean, and others were capped {CAP_RANGES} ranges beyond the "
        "third most extreme values. Fitted to all rows, these limits replace "
        f"{run.counted(wild, 'cell')} and cap {run.count(len(cells) - wild)}."
    )


def _failed(run: Run, name: str) -> pd.DataFrame:
    excluded = run.table("excluded")
    if excluded.empty:
        return excluded
    return excluded[excluded["reason"].str.contains(f"{FAILED} {name}: ", regex=False)]


def _cells(run: Run, name: str) -> pd.DataFrame:
    cells = run.table("far_cells")
    return cells[cells["features"] == name] if len(cells) else cells


def _cell_table(name: str, cells: pd.DataFrame) -> Table:
    shown = cells.head(_MOST_SHOWN)
    rows = pd.DataFrame(
        {
            "ID": shown["id"],
            "Column": shown["column"],
            "Treated as": shown["treatment"],
            "Value": shown["value"].map("{:g}".format),
        }
    )
    caption = "Judged by all rows. Each fold applied the limits of its own training rows."
    if len(shown) < len(cells):
        caption += f" These are the first {len(shown)} of {len(cells):,}."
    return Table(rows, f"Far cells of {name}", caption, 3, len(rows) > _OPEN_UP_TO)
