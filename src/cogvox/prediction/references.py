"""What a saved model keeps of its training people as a whole, to set new people against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogvox.crossval.rows import AnalysisRows, shown_labels
from cogvox.models.linear import placed, tiled
from cogvox.outcomes.follow_up import has_event_by
from cogvox.prediction.demographics import FEWEST_WITH_A_LABEL, Demographics, label_key
from cogvox.prediction.norms import FEWEST_PEOPLE, Norms
from cogvox.prediction.parts import Parts
from cogvox.prediction.schema import CENTILES, Group, References
from cogvox.prediction.shift import Population
from cogvox.preprocessing.coding import round_step
from cogvox.preprocessing.predictors import Streamed, columns_of
from cogvox.study.labels import NUMBER, by_severity, column_key

HEAD_SIZES = ("etiv", "tiv", "icv", "estimatedtotalintracranialvol", "intracranialvolume")
_MOST_IN_POPULATION = 500
"""More would cost a large matrix, and add little."""


@dataclass(frozen=True)
class TrainingPeople:
    """Each person counts by one row."""

    people: AnalysisRows

    def card(self, out_of_fold: np.ndarray) -> References:
        controls = self.people.study.participants.controls
        is_control = np.asarray(self.people.resampler.is_control)
        wanted = len(self.people.positions) if self._controls is None else np.sum(is_control == 1)
        return References(
            norms=self._of_norms.card,
            population=self._of_population.card,
            controls=controls and label_key(controls),
            norms_are_of_controls=self._controls is not None,
            has_patients=self._controls is not None and not np.all(is_control == 1),
            has_every_row=bool(len(self._norm_rows) == wanted),
            groups=self._groups(out_of_fold),
        )

    def arrays(self, values: np.ndarray | Streamed, parts: Parts | None) -> dict[str, object]:
        """By their names in the model, for one feature set."""
        rows, sample = self._norm_rows, self._sample
        terms = self._of_norms.terms(self._table.iloc[rows])
        who = self._of_population
        found: dict[str, object] = {
            "norms": Norms.of(_blocks(values[rows]), terms),
            "population": Population.of(
                _blocks(values[sample]), who, who.terms(self._table.iloc[sample])
            ),
        }
        if parts:
            found["parts"] = parts
        if parts and len(parts.names):
            means = [parts.means(block, own) for own, block in placed(_blocks(values[rows]))]
            found["part_norms"] = Norms.of([np.array(sum(means), np.float32)], terms)
        return found

    def score_norms(self, out_of_fold: np.ndarray) -> Norms | None:
        """From one repeat, since the mean of several varies less than a new person's prediction."""
        if (rows := self._controls) is None or not self.people.outcome.is_quantity:
            return None
        terms = self._of_norms.terms(self._table.iloc[rows])
        return Norms.of([out_of_fold[0, rows, None].astype(np.float32)], terms)

    @cached_property
    def _everyone(self) -> np.ndarray:
        return self._hiding_the_rest(self._one_each(np.ones(len(self.people.positions), bool)))

    @cached_property
    def _controls(self) -> np.ndarray | None:
        if (is_control := self.people.resampler.is_control) is None:
            return None
        rows = self._hiding_the_rest(self._one_each(is_control == 1))
        return rows if len(rows) >= FEWEST_PEOPLE else None

    @property
    def _norm_rows(self) -> np.ndarray:
        return self._everyone if self._controls is None else self._controls

    @property
    def _sample(self) -> np.ndarray:
        if len(self._everyone) <= _MOST_IN_POPULATION:
            return self._everyone
        rng = np.random.default_rng(self.people.resampler.seed)
        return np.sort(rng.choice(self._everyone, _MOST_IN_POPULATION, replace=False))

    def _hiding_the_rest(self, rows: np.ndarray) -> np.ndarray:
        """Fewer rows, if only a few others are left, in all or of one sex or site. The model has
        everyone's mean too, and the difference between the two would give those few away.
        """
        roles, kept = self.people.study.participants, np.zeros(len(self._table), bool)
        kept[rows] = True
        labels = [self.people.labels(column) for column in (roles.site, roles.sex) if column]
        cells = [own == label for own in labels for label in np.unique(own)]
        for cell in (*cells, np.ones_like(kept)):
            rest, inside = np.sum(cell & ~kept), np.flatnonzero(cell & kept)
            if 0 < rest < FEWEST_WITH_A_LABEL <= len(inside):
                kept[inside[: FEWEST_WITH_A_LABEL - rest]] = False
        return np.flatnonzero(kept) if kept.any() else rows

    def _one_each(self, wanted: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(wanted)
        return np.sort(rows[np.unique(self.people.resampler.person[rows], return_index=True)[1]])

    @cached_property
    def _table(self) -> pd.DataFrame:
        people, roles = self.people, self.people.study.participants
        numbers = [
            c for c in (roles.age, *self._head_sizes) if c and people.table[c].dtype == float
        ]
        labels = {c: people.labels(c) for c in (roles.sex, roles.site, roles.diagnosis) if c}
        return people.table[numbers].assign(**labels)

    @property
    def _head_sizes(self) -> list[str]:
        return [c for c in self.people.study.covariates if column_key(c) in HEAD_SIZES][:1]

    @cached_property
    def _of_norms(self) -> Demographics:
        diagnosis = self.people.study.participants.diagnosis
        table = self._table.drop(columns=[diagnosis], errors="ignore")
        return Demographics.of(table.iloc[self._norm_rows])

    @cached_property
    def _of_population(self) -> Demographics:
        return Demographics.of(self._table.iloc[self._sample])

    def _groups(self, out_of_fold: np.ndarray) -> dict[str, list[Group]]:
        """How the predictions for each group were spread, as the mean over repeats."""
        outcome = self.people.outcome
        columns = outcome.columns(out_of_fold, np.ones(len(outcome.classes)))
        groups = {}
        for place, name in enumerate(outcome.shown_columns):
            members = ((label, self._one_each(own)) for label, own in self._members(place))
            usable = [(label, rows) for label, rows in members if len(rows) >= FEWEST_PEOPLE]
            step = round_step(np.ptp(columns[name]) or 1) / 10
            groups[name] = [
                _group(label, columns[name][:, rows], step)
                for label, rows in usable or [("Everyone", self._everyone)]
            ]
        return groups

    def _members(self, place: int) -> Iterator[tuple[str, np.ndarray]]:
        people, outcome, y = self.people, self.people.outcome, self.people.y
        if outcome.horizons:
            yield "Still free of it", y[:, 0] > outcome.horizons[place]
            yield "Had it by then", has_event_by(y, outcome.horizons[place])
        elif column := people.target if outcome.classes else people.study.participants.diagnosis:
            labels = shown_labels(people.cohort, column).iloc[people.positions]
            for label in by_severity(labels.dropna().unique()):
                name = f"{column} {label}" if NUMBER.fullmatch(label) else label
                yield name, (labels == label).to_numpy()


def _group(label: str, predicted: np.ndarray, step: float) -> Group:
    """From (repeats, people), with centiles that are rounded to `step`."""
    centiles = np.percentile(predicted, CENTILES, axis=1).mean(axis=1)
    return Group(label=label, people=predicted.shape[1], centiles=np.round(centiles / step) * step)


def _blocks(values: np.ndarray | Streamed) -> Iterator[np.ndarray]:
    return (np.asarray(tile, np.float32) for tile in tiled(columns_of(values)()))
