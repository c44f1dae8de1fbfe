"""A saved model at work. Every person is treated alone, so a batch cannot change a prediction.

The engine's modules bring in scikit-learn and numba, which a plain model of maps does without.
They are imported where a model turns out to need them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cogvox.imaging.space import VoxelSpace
from cogvox.models.expansion import KernelExpansion
from cogvox.outcomes import Outcome
from cogvox.prediction.novelty import Typical
from cogvox.prediction.parts import Parts
from cogvox.prediction.schema import Card, Margins, SetCard
from cogvox.preprocessing.coding import Coding, filled
from cogvox.preprocessing.limits import Limits
from cogvox.preprocessing.terms import Column, Terms
from cogvox.study.labels import canonical

if TYPE_CHECKING:
    from cogvox.preprocessing.predictors import Extractor, Preparation

Arrays = dict[str, np.ndarray]
_NAMED = 5


class Background(NamedTuple):
    """One person's covariates, as the model takes them."""

    terms: np.ndarray
    confounds: np.ndarray
    site: str
    diagnosis: str
    flags: list[str]


@dataclass(frozen=True, slots=True)
class Prediction:
    """For one person."""

    predicted: np.ndarray
    diagnosis: str
    flags: list[str]
    is_seen: bool = False
    """Whether the model was trained on their data."""


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    start = f"{prefix}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}


class SavedSet:
    """One feature set of a saved model."""

    def __init__(self, card: SetCard, arrays: Arrays, extractor: "Extractor | None") -> None:
        self.card, self.arrays, self.extractor = card, arrays, extractor
        self.seen = set(arrays["seen"].tolist())
        self.typical = Typical(**under("typical", arrays))
        self.space = VoxelSpace.from_settings(card.space, arrays["mask"]) if card.space else None
        self.limits = Limits(**limits) if (limits := under("limits", arrays)) else None
        self.preparation = self._preparation(under("correction", arrays))
        self.names = self.extractor.get_feature_names_out() if self.extractor else card.columns

    @cached_property
    def parts(self) -> Parts:
        """Its regions, or else its named measures."""
        if stored := under("parts", self.arrays):
            return Parts(**stored)
        if self.space:
            return Parts.sectors(self.space)
        if len(self.names):
            return Parts(np.array(self.names, str), np.arange(len(self.names)))
        return Parts.whole(self.card.width)

    def measures(self, row: Any) -> np.ndarray:
        """From one person's float32 row or word lists."""
        return self.extractor.transform([row])[0] if self.extractor else row

    def unshifted(self, measures: np.ndarray) -> np.ndarray:
        """As the scanners of training would have given them."""
        return measures - self.arrays["shift"] if "shift" in self.arrays else measures

    def prepare(self, measures: np.ndarray, background: Background) -> tuple[np.ndarray, list[str]]:
        """One person's features as the model takes them, and what is odd about them."""
        values = self.unshifted(measures)[None]
        flags = [f"{self.card.name}: {why}" for why in self._doubts(values[0])]
        if self.preparation:
            from cogvox.preprocessing.corrections import Covariates

            own = Covariates(background.confounds[None], np.ones(1), np.array([background.site]))
            values = self.preparation.apply(values, own)
        return self.free_of_terms(values[0], background), flags

    def free_of_terms(self, values: np.ndarray, background: Background) -> np.ndarray:
        if (slopes := self.arrays.get("term_slopes")) is None:
            return values
        return (values - np.r_[1, background.terms] @ slopes).astype(values.dtype)

    def has_failed(self, measures: np.ndarray) -> bool:
        """Whether a row of measures is one that training would have left out."""
        return self.limits is not None and bool(
            self.limits.failed(self.unshifted(measures)[None])[0]
        )

    def _doubts(self, row: np.ndarray) -> Iterator[str]:
        if self.limits:
            wild, capped = self.limits.wild(row), self.limits.capped(row)
            for cells, treatment in ((wild, "taken as average"), (capped, "capped")):
                if len(far := np.flatnonzero(cells)):
                    named = ", ".join(f"{self.names[n]} is {row[n]:.4g}" for n in far[:_NAMED])
                    more = f" and {len(far) - _NAMED} more" if len(far) > _NAMED else ""
                    yield f"far outside the training range, and {treatment}: {named}{more}"
            row = np.where(wild | capped, self.typical.mean, row)  # they are named once
        yield from self.typical.doubts(row, self.names)

    def _preparation(self, correction: Arrays) -> "Preparation | None":
        if not correction and "fill" not in self.arrays:
            return None
        from cogvox.preprocessing.corrections import FittedCorrection
        from cogvox.preprocessing.predictors import Preparation

        fitted = FittedCorrection(**correction) if correction else None
        return Preparation(limits=self.limits, fill=self.arrays.get("fill"), correction=fitted)


@dataclass(frozen=True, eq=False)
class SavedModel:
    """`cogvox.prediction.schema` says what the card and the arrays hold."""

    card: Card
    arrays: Arrays
    estimators: Sequence[Any] = ()
    """If it is made of scikit-learn estimators, one for each response."""
    extractors: Mapping[str, "Extractor"] = field(default_factory=dict)
    """By feature set, where features are made of the rows as they are read."""

    @cached_property
    def sets(self) -> dict[str, SavedSet]:
        return {
            card.name: SavedSet(
                card, under(f"sets/{number}", self.arrays), self.extractors.get(card.name)
            )
            for number, card in enumerate(self.card.sets)
        }

    @cached_property
    def expansion(self) -> KernelExpansion | None:
        return KernelExpansion(**own) if (own := under("expansion", self.arrays)) else None

    @cached_property
    def terms(self) -> Terms:
        points = (
            tuple(range(len(levels))) or self.card.knots.get(name, ())
            for name, levels in self.card.terms.items()
        )
        return Terms(tuple(points), self.arrays["term_fill"])

    @cached_property
    def is_constant(self) -> bool:
        """Whether it has features, and yet gives nothing any weight."""
        card = self.card
        names = "term_coef", "expansion/duals", *(f"sets/{n}/coef" for n in range(len(card.sets)))
        weighs = any(self.arrays[name].any() for name in names if name in self.arrays)
        weighs |= bool(self.estimators) and any(card.estimator_shares)
        weighs |= card.outcome.models_baseline  # then the link knows
        return bool(card.sets) and (not weighs or bool(card.link and card.link.is_flat))

    @property
    def is_linear(self) -> bool:
        return not self.estimators and all("coef" in own.arrays for own in self.sets.values())

    def backgrounds(self, table: pd.DataFrame) -> list[Background]:
        """From covariates that are typed and spelled as they were in training."""
        card, coding = self.card, Coding(self.card.terms)
        columns = [Column(coding.places(table, n), bool(own)) for n, own in card.terms.items()]
        terms = self.terms.expand(columns, len(table))
        confounds = filled(Coding(card.confounds).encode(table), self.arrays["confound_fill"])
        rows = table.to_dict("records") or [{}] * len(table)
        sites, diagnoses = (
            [_label(row.get(column)) for row in rows] for column in (card.site, card.diagnosis)
        )
        flags = [list(self._doubts(row)) for row in rows]
        # Most models have neither, and a large cohort would hold an empty array for each row.
        numbers = (own if own.size else [np.zeros(0)] * len(table) for own in (terms, confounds))
        return list(map(Background, *numbers, sites, diagnoses, flags))

    def scores(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """What the link takes, from (rows, any) of each prepared set and then of the terms."""
        card, (*features, terms) = self.card, inputs
        scores = np.tile(card.intercepts, (len(terms), 1))
        for saved, values in zip(self.sets.values(), features, strict=True):
            if "coef" in saved.arrays:
                scores += (values[:, None] * saved.arrays["coef"]).sum(axis=2)
        if "term_coef" in self.arrays:
            scores += (terms[:, None] * self.arrays["term_coef"]).sum(axis=2)
        if self.expansion:
            scores += self.expansion.scores(np.hstack(features))
        if self.estimators:
            from cogvox.crossval.estimators import estimator_scores

            given = np.hstack(list(inputs) if card.estimator_takes_terms else features)
            own = np.column_stack([estimator_scores(e, given) for e in self.estimators])
            scores += own * card.estimator_shares
        return np.hstack([scores, terms]) if card.outcome.models_baseline else scores

    def score_person(
        self, measures: Mapping[str, np.ndarray], background: Background
    ) -> tuple[np.ndarray, list[str]]:
        """Their `scores`, and what is odd about their measures."""
        prepared = [saved.prepare(measures[name], background) for name, saved in self.sets.items()]
        scores = self.scores([*(values[None] for values, _ in prepared), background.terms[None]])
        return scores[0], [flag for _, flags in prepared for flag in flags]

    def predict_person(self, rows: Mapping[str, np.ndarray], background: Background) -> Prediction:
        """From their `measures` in each feature set."""
        card = self.card
        scores, flags = self.score_person(rows, background)
        outcome: Outcome = card.outcome
        predicted = outcome.predict(scores[None], card.link)[0]
        if self.is_constant:
            flags.append("the model found no signal, and predicts the same for everyone")
        if card.score_range and not card.score_range[0] <= predicted <= card.score_range[1]:
            low, high = card.score_range
            flags.append(f"the prediction is outside the scores of training, {low:g} to {high:g}")
        if card.adaptation and card.adaptation.score_range:
            low, high = card.adaptation.score_range
            if not low <= scores[0] <= high:
                flags.append(
                    "unlike the people that the model was adapted to: without their offset and "
                    f"slope it predicts {scores[0]:.3g}, and for such people {low:g} to {high:g}"
                )
        return Prediction(predicted, background.diagnosis, flags + background.flags)

    def table(self, ids: Sequence[str], predictions: Sequence[Prediction]) -> pd.DataFrame:
        """Columns `id`, `predicted`, `low`, `high` and `flags`, and those that explain them.

        A probability has no interval, but the class that it is `called`. Where an interval is
        that of a diagnosis, `diagnosis_low` and `diagnosis_high` need no model.
        """
        card, cuts = self.card, np.array(self.card.cuts)
        predicted = np.array([own.predicted for own in predictions])
        columns = card.outcome.columns(predicted, cuts)
        table = pd.DataFrame({"id": list(ids), "predicted": columns["predicted"]})
        table[["low", "high"]] = np.nan
        table["flags"] = ["; ".join(own.flags) for own in predictions]
        table = table.assign(**columns)
        if card.margins:
            diagnoses = [own.diagnosis for own in predictions]
            limits, alone = intervals(card.margins, predicted, diagnoses, card.outcome)
            table[["low", "high"]] = limits
            if not np.isnan(alone).all():
                table[["diagnosis_low", "diagnosis_high"]] = alone
        return table.assign(**card.outcome.labelled(table, cuts))

    def _doubts(self, row: dict[str, Any]) -> Iterator[str]:
        card = self.card
        for column, value in row.items():
            if column not in (*card.covariates, *card.ranges):
                continue
            if pd.isna(value):
                if column in card.covariates:
                    yield f"{column} is missing, and was taken as average"
            elif column == card.site:
                learned = self.arrays["sets/0/correction/sites"]
                if len(learned) and canonical(value) not in learned:
                    yield f"{column} '{value}' was not learned in training, and is not harmonised"
            elif card.is_site(column) and value not in (card.terms | card.confounds)[column]:
                yield f"{column} '{value}' was not in training, and was taken as average"
            elif column in card.ranges:
                low, high = card.ranges[column]
                if not low <= value <= high:
                    yield f"{column} is {value:g}, but training had {low:g} to {high:g}"
        local_ranges = card.adaptation.ranges if card.adaptation else {}
        for column, (low, high) in local_ranges.items():
            if pd.notna(value := row.get(column, np.nan)) and not low <= value <= high:
                local = f"{low:g} to {high:g}"
                yield f"{column} is {value:g}, but the model was adapted to people of {local}"


def intervals(
    margins: Margins,
    predicted: np.ndarray,
    diagnoses: Sequence[str],
    outcome: Outcome,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's 90% interval, and that of its diagnosis alone or NaN; both (rows, 2)."""
    ends = [np.interp(predicted, margins.predicted, end) for end in (margins.low, margins.high)]
    errors, alone = np.column_stack(ends), np.full((len(predicted), 2), np.nan)
    for row, diagnosis in enumerate(diagnoses):
        if group := margins.by_diagnosis.get(diagnosis):
            errors[row], alone[row] = group.errors, group.scores
    return outcome.bounded(predicted[:, None] + errors), outcome.bounded(alone)


def interval_notes(card: Card, predictions: pd.DataFrame) -> list[str]:
    """Says whose intervals are those of their diagnosis, if the model has any."""
    if not (card.margins and card.diagnosis):
        return []
    given = predictions["diagnosis_low"].count() if "diagnosis_low" in predictions else 0
    note = f"Intervals are by {card.diagnosis} for {given} of {len(predictions)} rows."
    if given < len(predictions):
        known = ", ".join(f"'{label}'" for label in card.margins.by_diagnosis)
        note += (
            f" The others have none of {known}: theirs follow the predicted score, and hold less "
            "often for the impaired."
        )
    return [note]


def lack_of_references(card: Card) -> str:
    return (
        f"This model was saved by cogvox {card.cogvox} without norms or training groups. So its "
        "pages have no centiles, deviation map or groups, and a change of scanner would go "
        "unnoticed. Run its study again to get them."
    )


def _label(value: Any) -> str:
    return "" if pd.isna(value) else canonical(value)
