"""The people of a study, joined to their data."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cogvox.study.labels import canonical
from cogvox.study.targets import FollowUp

UNUSED = "unused"
"""The `target`, in `Cohort.excluded`, of a file or ID that belongs to no participant."""
FAILED = "failed measures in"
"""How the reason starts for a row that the quality control of a table left out."""
INELIGIBLE, UNSEGMENTED, RATED_FAIL = (
    "does not meet `where`",
    "failed segmentation of",
    "is Fail in",
)
"""Parts of other reasons, by which the flow diagram sorts them."""
CELL_COLUMNS = ["features", "id", "column", "value", "treatment"]


def rows_left_out(excluded: pd.DataFrame) -> pd.DataFrame:
    """The participants' rows that are out of the whole study."""
    return excluded[excluded["target"] == "all"]


def rows_lacking_a_target(excluded: pd.DataFrame) -> pd.DataFrame:
    """The rows that are in the study, once for each target that they lack."""
    return excluded[~excluded["target"].isin(["all", UNUSED])]


@dataclass(frozen=True)
class Scan:
    """Where one image is: a file, or one volume of a 4D file."""

    path: str
    volume: int | None = None


@dataclass(frozen=True)
class Cohort:
    """Rows that have every feature set and at least one target, sorted by ID."""

    table: pd.DataFrame
    """Indexed by `id`. All the user's columns; those that the study names, as it spells them.

    Targets, age, education and numeric confounds are floats (a class is its place in `classes`);
    the rest, and an education of two labels, is text. A missing value is NaN.
    """
    excluded: pd.DataFrame
    """Columns `id`, `target` and `reason`.

    `target` is `all`, or the one target that the row lacks, or `UNUSED` where the ID is no row's.
    """
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each target of classes, the labels of 0, 1 and so on."""
    follow_ups: dict[str, FollowUp] = field(default_factory=dict)
    """For each time to an event. `table` has its time, and its status in `status_column`."""
    scans: dict[str, list[Scan]] = field(default_factory=dict)
    """For each image feature set, one scan per row of `table`."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For each table feature set, floats with the index of `table`."""
    word_lists: dict[str, list[Any]] = field(default_factory=dict)
    """For each fluency feature set, one person's lists per row of `table`."""
    visits: pd.DataFrame | None = None
    """The whole visit history: `person`, `months`, `diagnosis` and any targets."""
    scan_months: pd.Series | None = None
    """When each row of `table` falls on the clock of `visits`; NaN where it has no date."""
    baseline_targets: tuple[str, ...] = ()
    """The scores that were known at the baseline scan, and so may foretell conversion."""
    absences: dict[str, dict[str, str]] = field(default_factory=dict)
    """By target and then by person of `visits`, why no baseline row of theirs has that target."""
    far_cells: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CELL_COLUMNS))
    """The cells of `tables` beyond the limits that all rows give: `missing`, or else `capped`."""
    notes: tuple[str, ...] = ()
    """What a user should know about the inputs, though it stops nothing."""

    @property
    def left_out(self) -> pd.DataFrame:
        """Those of `excluded` that are out of the whole study."""
        return rows_left_out(self.excluded)

    @property
    def headcount(self) -> str:
        kept = "1 row is" if len(self.table) == 1 else f"{len(self.table)} rows are"
        left_out = "1 is" if len(self.left_out) == 1 else f"{len(self.left_out)} are"
        count = f"{kept} in the study, and {left_out} left out"
        lacking = rows_lacking_a_target(self.excluded).groupby("target").size()
        if lacking.empty:
            return count
        each = (f"{target} is missing for {n}" for target, n in lacking.items())
        return f"{count} of it; among the {len(self.table)}, {', '.join(each)}"

    def labels(self, column: str) -> pd.Series:
        """A column's groups in canonical spelling, even where it is also a target, and so coded."""
        values = self.table[column]
        if column in self.classes:
            values = values.map(dict(enumerate(self.classes[column])))
        return values.map(canonical, na_action="ignore")
