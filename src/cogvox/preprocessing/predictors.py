"""What a model may see of each row."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np

from cogvox.models.gram import Columns, Gram
from cogvox.models.path.design import Design
from cogvox.preprocessing.coding import filled
from cogvox.preprocessing.corrections import Covariates, FittedCorrection
from cogvox.preprocessing.limits import Limits, Real
from cogvox.preprocessing.terms import Column

_DRAWN_COLUMNS = 1024


class Extractor(Protocol):
    """Makes features from raw rows after learning from training rows, as ICA does."""

    def fit(self, rows: Any) -> Any: ...
    def transform(self, rows: Any) -> np.ndarray: ...
    def get_feature_names_out(self) -> Any: ...
    def state(self) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True)
class Streamed:
    """Some rows of a matrix that is too large to hold."""

    read: Callable[[np.ndarray, slice], np.ndarray]
    rows: np.ndarray
    width: int
    step: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.width

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, self.width, self.step):
            yield self.read(self.rows, slice(start, start + self.step))


@dataclass(frozen=True)
class FeatureSet:
    data: np.ndarray | Streamed
    """(rows, features), or whatever the extractor takes, one item per row."""
    may_be_missing: bool = False
    extractor: Callable[[], Extractor] | None = None
    real: Real | None = None
    """Set for a table of measures, whose cells are held to `Limits` but for these values."""
    gram: Gram | None = None
    """Set if kernels take the features as they are, and do not standardise them."""

    def of_rows(self, rows: np.ndarray, *, is_read_often: bool) -> "FeatureSet":
        data, gram = self.data, self.gram and self.gram[rows]
        if gram and isinstance(data, np.ndarray) and not is_read_often:
            data = Streamed(
                partial(_part, data), np.arange(len(data)), data.shape[1], _DRAWN_COLUMNS
            )
        return replace(self, data=data[rows], gram=gram)


@dataclass(frozen=True)
class Preparation:
    """Extractor, limits, imputation and correction, fitted on the training rows, in that order."""

    extractor: Extractor | None = None
    limits: Limits | None = None
    fill: np.ndarray | None = None
    correction: FittedCorrection | None = None

    def apply(self, data: Any, covariates: Covariates | None) -> np.ndarray:
        """The features of any rows, each of which is treated by itself."""
        values = data if self.extractor is None else self.extractor.transform(data)
        if self.limits is not None:
            values = self.limits.apply(values)
        if self.fill is not None:
            values = filled(values, self.fill)
        if self.correction is None or covariates is None:
            return values
        return self.correction.apply(values, slice(None), covariates)


@dataclass(frozen=True)
class Predictors:
    sets: tuple[FeatureSet, ...]
    person: np.ndarray
    clinical: Mapping[str, Column] = field(default_factory=dict)
    """The columns of the participants table that a learner may name."""
    covariates: Covariates | None = None
    """Of a correction that changes the features. Their numbers may be NaN here."""
    family: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Predictors":
        if rows.all():
            return self
        covariates = self.covariates and self.covariates[rows]
        sets = tuple(own.of_rows(rows, is_read_often=bool(covariates)) for own in self.sets)
        clinical = {name: c._replace(values=c.values[rows]) for name, c in self.clinical.items()}
        family = None if self.family is None else self.family[rows]
        return Predictors(sets, self.person[rows], clinical, covariates, family)

    @property
    def same_in_every_fold(self) -> bool:
        return self.covariates is None and not any(
            features.may_be_missing or features.extractor for features in self.sets
        )

    @property
    def width(self) -> int:
        return sum(features.data.shape[1] for features in self.sets)

    def blocks(self) -> Iterator[np.ndarray]:
        return (block for features in self.sets for block in columns_of(features.data)())

    @cached_property
    def design(self) -> Design:
        def make() -> Design:
            return Design.joining(self.blocks(), len(self.person), self.width)

        # What is kept with maps that are held in memory outlasts a block of units.
        first, *others = self.sets
        if first.gram and isinstance(first.data, np.ndarray) and not others:
            return first.gram.remembered("design", make)
        return make()


def _part(values: np.ndarray, rows: np.ndarray, columns: slice) -> np.ndarray:
    return values[rows, columns]


def columns_of(values: np.ndarray | Streamed) -> Columns:
    return lambda: iter(values if isinstance(values, Streamed) else [values])
