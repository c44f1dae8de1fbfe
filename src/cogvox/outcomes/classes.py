"""What two classes and several classes have in common."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from cogvox.outcomes.outcome import Outcome

FEWEST_OF_A_CLASS = 4


class Classes(Outcome):
    """`y` is each row's place among `classes`, and predictions are probabilities."""

    takes_classifiers: ClassVar = True

    def problems(
        self, name: str, y: np.ndarray, person: np.ndarray, folds: pd.Series | None
    ) -> Iterator[str]:
        for code, label in enumerate(self.classes):
            if (count := len(set(person[y == code]))) < FEWEST_OF_A_CLASS:
                yield (
                    f"Too few people for {name}: {count} are '{label}', where each class "
                    f"needs {FEWEST_OF_A_CLASS}."
                )
            if folds is not None and folds[y == code].nunique() == 1:
                yield (
                    f"For {name}, all who are '{label}' have the same {folds.name}, so "
                    "their fold would be tested without having seen one. Choose other folds."
                )

    def events(self, y: np.ndarray, person: np.ndarray) -> tuple[int, str]:
        fewest = min(len(set(person[y == code])) for code in range(len(self.classes)))
        return fewest, "are in the smallest class"

    def describe(self, y: np.ndarray) -> str:
        *first, last = (f"{(y == code).sum()} are '{n}'" for code, n in enumerate(self.classes))
        return f"{', '.join(first)} and {last}"
