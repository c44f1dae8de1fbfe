"""A saved model's test of a cohort's shift. It keeps no rows, so a cohort may be of any size."""

from collections.abc import Iterator, Mapping
from threading import Lock

import numpy as np
import pandas as pd

from cogvox.prediction.demographics import Demographics, label_key
from cogvox.prediction.model import SavedModel, under
from cogvox.prediction.schema import Card
from cogvox.prediction.shift import (
    FEWEST_PEOPLE,
    Comparison,
    Population,
    Shift,
    level_and_profile,
    tamed,
)


def comparisons(model: SavedModel, table: pd.DataFrame, rows: np.ndarray) -> dict[str, Comparison]:
    """By feature set; none if the model is too old to have a population."""
    if not (references := model.card.references):
        return {}
    who = Demographics(references.population)
    return {
        name: Comparison(Population(**under("population", saved.arrays)), who, table, rows)
        for name, saved in model.sets.items()
    }


def diagnosed_as_control(card: Card, table: pd.DataFrame) -> np.ndarray:
    """1, 0, or NaN where the table or the model cannot tell."""
    diagnosis = table.get(card.roles.get("diagnosis"))
    if diagnosis is None or not (card.references and card.references.controls):
        return np.full(len(table), np.nan)
    return np.where(diagnosis.isna(), np.nan, diagnosis.map(label_key) == card.references.controls)


class CohortCheck:
    """`table` has the covariates of all rows, and `rows` picks one for each person."""

    def __init__(self, model: SavedModel, table: pd.DataFrame, rows: np.ndarray) -> None:
        self._people = len(rows)
        if model.card.knows_only_controls:  # patients are meant to differ from them
            rows = rows[diagnosed_as_control(model.card, table)[rows] != 0]
        self.model, self.rows, self._lock = model, rows, Lock()
        self._is_counted = np.isin(np.arange(len(table)), rows)
        self._sets = comparisons(model, table, rows) if len(rows) >= FEWEST_PEOPLE else {}
        self._totals = {name: np.zeros(own.varies.sum()) for name, own in self._sets.items()}
        self._squares = {name: np.zeros((len(table), 2)) for name in self._sets}

    def add(self, number: int, measures: Mapping[str, np.ndarray]) -> None:
        if not self._is_counted[number]:
            return
        for name, comparison in self._sets.items():
            values = self.model.sets[name].unshifted(measures[name])
            residual = tamed(comparison.residual(number, values))
            with self._lock:  # a cube is predicted on several threads
                self._totals[name] += residual
                self._squares[name][number] = level_and_profile(residual)

    def omissions(self) -> Iterator[str]:
        """Says so if the people would suffice for the test, but their controls do not."""
        card = self.model.card
        if card.references and len(self.rows) < FEWEST_PEOPLE <= self._people:
            yield (
                "A change of scanner would go unnoticed: the model knows only controls, and under "
                f"{FEWEST_PEOPLE} people here have its {card.roles['diagnosis']} for them, "
                f"'{card.references.controls}'."
            )

    def shifts(self) -> dict[str, Shift]:
        """Of the feature sets that are evidently shifted."""
        adaptation, sets, found = self.model.card.adaptation, len(self._sets), {}
        adapted_on = adaptation.people if adaptation else 0
        for name, comparison in self._sets.items():
            squares, total = self._squares[name][self.rows], self._totals[name]
            shift = comparison.judge(self.rows, total, squares.sum(axis=0), adapted_on=adapted_on)
            if shift.is_evident(sets):
                found[name] = shift
            # The spread of training says nothing of that of an adapted model's clinic.
            elif not adaptation and (spread := comparison.spread(squares[:, 1], sets)):
                found[name] = shift._replace(spread=spread)
        return found


def shift_warnings(model: SavedModel, shifts: Mapping[str, Shift]) -> Iterator[str]:
    adapted = model.card.adaptation
    reference = "the clinic that the model was adapted to" if adapted else "training"
    remedy = "Adapt the original model to it" if adapted else "Adapt the model to it"
    for name, shift in shifts.items():
        allowed = f", allowing for {', '.join(shift.allowed_for)}" if shift.allowed_for else ""
        how = f"differs from {reference} by {shift.size:.2f} SDs"
        if shift.spread:
            how = f"varies {shift.spread:.2f} times as widely as in {reference}"
        yield (
            f"This cohort is shifted as a whole: {name} {how}{allowed}. Another scanner or "
            "pipeline does that, and so does another kind of patient. Every prediction may be "
            f"biased, and every interval too narrow. {remedy} with `cogvox adapt`."
        )
