"""What the reports ask of every kind of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from cogvox.crossval.models import MODELS
from cogvox.outcomes import Outcome
from cogvox.outcomes.calibration import EndpointName
from cogvox.prediction.schema import Card
from cogvox.report.names import Names
from cogvox.report.page import ReportFigure, Table
from cogvox.report.run import ReportedAnalysis, Run, categories

MOST_PANELS = 6
Kind = TypeVar("Kind", bound=Outcome)


@dataclass(frozen=True)
class View(ABC, Generic[Kind]):
    outcome: Kind
    target: str
    names: Names

    @staticmethod
    @abstractmethod
    def validated(outcome: Outcome) -> tuple[str, ...]:
        """The metrics that the report of a validation shows besides those of the main table."""

    @property
    def name(self) -> str:
        return self.names.of(self.target)

    def endpoint(self, name: EndpointName) -> str:
        """A title for what is predicted."""
        return self.names.with_unit(self.target)

    def subject(self, response: str) -> str:
        return self.name

    @abstractmethod
    def direction(self, response: str) -> str:
        """What a positive weight goes with."""

    @abstractmethod
    def figures(self, run: Run) -> Iterator[ReportFigure]:
        """Predictions against the truth."""

    @abstractmethod
    def tables(self, run: Run) -> Iterator[Table]:
        """Those that follow the main table."""

    @abstractmethod
    def usefulness(self, run: Run, lead: ReportedAnalysis) -> str:
        """A sentence on what the predictions are good for, in the target's own terms."""

    def beside_baseline(self, run: Run, joint: ReportedAnalysis) -> str:
        """A sentence to follow the verdict on what the features add."""
        return ""

    @abstractmethod
    def methods(self, whose: str) -> Iterator[str]:
        """Sentences on how models' scores became predictions."""

    @abstractmethod
    def characteristics(self, run: Run) -> Iterator[tuple[str, pd.Series]]:
        """For the table of the cohort: numbers, or categories of which each has a row."""

    @abstractmethod
    def prediction_cells(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """The columns `observed` and `predicted` as text, by heading."""

    @abstractmethod
    def validation_figures(
        self, card: Card, predictions: pd.DataFrame, groups: pd.Categorical | None
    ) -> Iterator[ReportFigure]:
        """Of a saved model in another cohort. `groups` labels each row."""

    @abstractmethod
    def validation_caption(self, card: Card) -> str:
        """Explains that validation's metrics."""


class ClassView(View[Kind]):
    def endpoint(self, name: EndpointName) -> str:
        return self.names.alone(self.target, name.event_class or self.outcome.classes[1])

    def direction(self, response: str) -> str:
        return f"those {self.names.who(self.target, response or self.outcome.classes[1])}"

    def characteristics(self, run: Run) -> Iterator[tuple[str, pd.Series]]:
        yield self.name, categories(run.observed(self.target), dict(enumerate(self.labels)))

    @property
    def labels(self) -> list[str]:
        """Of the classes, beside the target's name."""
        return [self.names.value(self.target, label) for label in self.outcome.classes]


def model_title(card: Card) -> str:
    fitted, _, beside = card.labels["model"].partition("+")
    title = MODELS[fitted].title if fitted in MODELS else fitted
    return f"{title} + {beside.replace('+', ' + ')}" if beside else title


def first_of(count: int) -> str:
    return f" These are the first {MOST_PANELS} of {count} analyses." if count > MOST_PANELS else ""
