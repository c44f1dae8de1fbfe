"""A saved model at work. Every person is treated alone, so a batch cannot change a prediction.

The engine's modules bring in scikit-learn and numba, which a plain model of maps does without.
They are imported where a model turns out to need them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from cogvox.imaging.space import VoxelSpace
from cogvox.prediction.novelty import Typical
from cogvox.prediction.schema import Card, SetCard
from cogvox.study.fluency import FluencyFeatures
from cogvox.validation.coding import Coding, filled

if TYPE_CHECKING:
    from cogvox.validation.predictors import Extractor, Preparation

Arrays = dict[str, np.ndarray]


class Background(NamedTuple):
    """One person's covariates, as the model takes them."""

    demographics: np.ndarray
    confounds: np.ndarray
    site: str
    flags: list[str]


@dataclass(frozen=True)
class Outcome:
    predicted: float
    flags: list[str]


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    start = f"{prefix}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}


class SavedSet:
    """One feature set of a saved model."""

    def __init__(self, card: SetCard, arrays: Arrays) -> None:
        self.card, self.arrays = card, arrays
        self.seen = set(arrays["seen"].tolist())
        self.typical = Typical(**under("typical", arrays))
        self.space = VoxelSpace.from_settings(card.space, arrays["mask"]) if card.space else None
        self.extractor = self._extractor(under("extractor", arrays))
        self.preparation = self._preparation(under("correction", arrays))
        self.names = self.extractor.get_feature_names_out() if self.extractor else card.columns

    def prepare(self, row: Any, background: Background) -> tuple[np.ndarray, list[str]]:
        """One person's features as the model takes them, and what is odd about them."""
        values = self.extractor.transform([row]) if self.extractor else row[None]
        flags = [f"{self.card.name}: {why}" for why in self.typical.doubts(values[0], self.names)]
        if self.preparation:
            from cogvox.validation.corrections import Covariates

            own = Covariates(background.confounds[None], np.ones(1), np.array([background.site]))
            values = self.preparation.apply(values, own)
        return values[0], flags

    def _extractor(self, state: Arrays) -> "Extractor | None":
        if self.card.kind == "fluency":
            from cogvox.fluency.scorer import FluencyScorer

            return FluencyScorer.from_state(FluencyFeatures(**self.card.settings), state)
        if state:
            from cogvox.imaging.surface import SurfaceComponents

            return SurfaceComponents.from_state(state)
        return None

    def _preparation(self, correction: Arrays) -> "Preparation | None":
        if not correction and "fill" not in self.arrays:
            return None
        from cogvox.validation.corrections import FittedCorrection
        from cogvox.validation.predictors import Preparation

        fitted = FittedCorrection(**correction) if correction else None
        return Preparation(fill=self.arrays.get("fill"), correction=fitted)


@dataclass(frozen=True, eq=False)
class SavedModel:
    """`cogvox.prediction.schema` says what the card and the arrays hold."""

    card: Card
    arrays: Arrays
    estimator: Any = None

    @cached_property
    def sets(self) -> dict[str, SavedSet]:
        return {
            card.name: SavedSet(card, under(f"sets/{number}", self.arrays))
            for number, card in enumerate(self.card.sets)
        }

    @cached_property
    def sites(self) -> list[str]:
        """Those that are harmonised."""
        return self.arrays.get("sets/0/correction/sites", np.zeros(0)).tolist()

    def backgrounds(self, table: pd.DataFrame) -> list[Background]:
        """From covariates that are typed and spelled as they were in training."""
        card = self.card
        demographics, confounds = (
            filled(Coding(levels).encode(table), self.arrays[fill])
            for levels, fill in (
                (card.demographics, "demographic_fill"),
                (card.confounds, "confound_fill"),
            )
        )
        sites = table[card.site].fillna("") if card.site else [""] * len(table)
        rows = table.to_dict("records") or [{}] * len(table)
        flags = [list(self._doubts(row)) for row in rows]
        return list(map(Background, demographics, confounds, sites, flags))

    def outcome(self, rows: Mapping[str, Any], background: Background) -> Outcome:
        """One person's prediction, from their float32 row or word lists in each feature set."""
        card, score, flags, features = self.card, self.card.intercept, [], []
        for name, saved in self.sets.items():
            values, doubts = saved.prepare(rows[name], background)
            features.append(values)
            flags += doubts
            if "coef" in saved.arrays:
                score += (values * saved.arrays["coef"]).sum()
        if "demographic_coef" in self.arrays:
            score += (background.demographics * self.arrays["demographic_coef"]).sum()
        if self.estimator is not None:
            from cogvox.validation.models import estimator_scores

            features += [background.demographics] * card.estimator_takes_demographics
            score += float(estimator_scores(self.estimator, np.hstack(features)[None])[0])
        if card.logistic:
            score = expit(card.logistic[0] * score + card.logistic[1])
        return Outcome(float(score), flags + background.flags)

    def table(self, ids: Sequence[str], outcomes: Sequence[Outcome]) -> pd.DataFrame:
        """Columns `id`, `predicted`, `low`, `high` and `flags`. A probability has no interval."""
        limits = self.card.limits or (-np.inf, np.inf)
        margin = np.nan if self.card.margin is None else self.card.margin
        predicted = np.clip([outcome.predicted for outcome in outcomes], *limits)
        return pd.DataFrame(
            {
                "id": list(ids),
                "predicted": predicted,
                "low": np.clip(predicted - margin, *limits),
                "high": np.clip(predicted + margin, *limits),
                "flags": ["; ".join(outcome.flags) for outcome in outcomes],
            }
        )

    def _doubts(self, row: dict[str, Any]) -> Iterator[str]:
        for column, value in row.items():
            if pd.isna(value):
                if column in self.card.covariates:
                    yield f"{column} is missing, and was taken as average"
            elif column == self.card.site:
                if self.sites and value not in self.sites:
                    yield f"{column} '{value}' was not learned in training, and is not harmonised"
            elif column in self.card.ranges:
                low, high = self.card.ranges[column]
                if not low <= value <= high:
                    yield f"{column} is {value:g}, but training had {low:g} to {high:g}"
