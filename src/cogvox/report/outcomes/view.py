"""What the reports ask of every kind of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from cogvox.outcomes import Outcome
from cogvox.prediction.schema import Card
from cogvox.report.page import ReportFigure, Table
from cogvox.report.run import ReportedAnalysis, Run

MOST_PANELS = 6
Kind = TypeVar("Kind", bound=Outcome)


@dataclass(frozen=True)
class View(ABC, Generic[Kind]):
    outcome: Kind

    validated: ClassVar[tuple[str, ...]] = ()
    """The metrics that the report of a validation shows besides those of the main table."""

    @abstractmethod
    def figures(self, run: Run, target: str) -> Iterator[ReportFigure]:
        """Predictions against the truth."""

    @abstractmethod
    def tables(self, run: Run, target: str) -> Iterator[Table]:
        """Those that follow the main table."""

    @abstractmethod
    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        """A sentence on what the predictions are good for, in the target's own terms."""

    def beside_baseline(self, run: Run, joint: ReportedAnalysis) -> str:
        """A sentence to follow the verdict on what the features add."""
        return ""

    @abstractmethod
    def methods(self, target: str) -> Iterator[str]:
        """Sentences on how models' scores became predictions."""

    @abstractmethod
    def cohort_cells(self, run: Run, target: str, ids: pd.Index) -> Iterator[tuple[str, str]]:
        """The target's rows in the table of the cohort, for a group of people."""

    @abstractmethod
    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """The columns `observed` and `predicted` as text, by heading."""

    @abstractmethod
    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: np.ndarray | None
    ) -> Iterator[ReportFigure]:
        """Of a saved model in another cohort. `groups` labels each row."""

    @abstractmethod
    def validation_caption(self, card: Card) -> str:
        """Explains that validation's metrics."""


def first_of(count: int) -> str:
    return f" These are the first {MOST_PANELS} of {count} analyses." if count > MOST_PANELS else ""
