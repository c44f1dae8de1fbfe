"""What a model may see of each row, and what is learned about it inside a training fold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from cogvox.models.kernels import Kernels
from cogvox.models.path.design import Design
from cogvox.validation.coding import fill_values, filled
from cogvox.validation.corrections import Covariates, FittedCorrection, fit_correction

Columns = Callable[[], Iterator[np.ndarray]]
"""Yields (rows, any) blocks in column order, anew on each call."""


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


@dataclass(frozen=True)
class Preparation:
    """What one feature set's training rows taught, in the order in which it is applied."""

    extractor: Extractor | None = None
    fill: np.ndarray | None = None
    correction: FittedCorrection | None = None

    def apply(self, data: Any, covariates: Covariates | None) -> np.ndarray:
        """The features of any rows, each of which is treated by itself."""
        values = data if self.extractor is None else self.extractor.transform(data)
        if self.fill is not None:
            values = filled(values, self.fill)
        if self.correction is None or covariates is None:
            return values
        return self.correction.apply(values, slice(None), covariates)


@dataclass(frozen=True)
class Predictors:
    sets: tuple[FeatureSet, ...]
    person: np.ndarray
    demographics: np.ndarray
    """(rows, any), with NaN where missing."""
    covariates: Covariates | None = None
    """Of the correction, if there is one. Confounds may be NaN here."""

    def __getitem__(self, rows: np.ndarray) -> "Predictors":
        if rows.all():
            return self
        covariates = self.covariates and Covariates(
            *(None if part is None else part[rows] for part in vars(self.covariates).values())  # type: ignore[arg-type]
        )
        sets = tuple(replace(features, data=features.data[rows]) for features in self.sets)
        return Predictors(sets, self.person[rows], self.demographics[rows], covariates)

    @property
    def same_in_every_fold(self) -> bool:
        return self.covariates is None and not any(
            features.may_be_missing or features.extractor for features in self.sets
        )

    @cached_property
    def design(self) -> Design:
        blocks = (block for features in self.sets for block in _columns(features.data)())
        width = sum(features.data.shape[1] for features in self.sets)
        return Design.joining(blocks, len(self.person), width)


class TrainingFold:
    """The features of all rows, prepared by what the rows with weight teach. No score enters.

    Each form that a model might want is made once, when first asked for.
    """

    def __init__(self, predictors: Predictors, weights: np.ndarray) -> None:
        self.predictors, self.weights, self.person = predictors, weights, predictors.person
        self.covariates = predictors.covariates
        if self.covariates is not None:
            self.confound_fill = fill_values(self.covariates.confounds, weights)
            confounds = filled(self.covariates.confounds, self.confound_fill)
            self.covariates = replace(self.covariates, confounds=confounds)
        prepared = [self._prepare(features) for features in predictors.sets]
        self.preparations = [preparation for preparation, _, _ in prepared]
        self.columns = [columns for _, columns, _ in prepared]
        self.widths = [width for _, _, width in prepared]

    def blocks(self) -> Iterator[np.ndarray]:
        return (block for columns in self.columns for block in columns())

    @cached_property
    def demographic_fill(self) -> np.ndarray:
        return fill_values(self.predictors.demographics, self.weights)

    @cached_property
    def demographics(self) -> np.ndarray:
        return filled(self.predictors.demographics, self.demographic_fill)

    @cached_property
    def matrix(self) -> np.ndarray:
        blocks = list(self.blocks())
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    @cached_property
    def design(self) -> Design:
        if self.predictors.same_in_every_fold:
            return self.predictors.design
        return Design.joining(self.blocks(), len(self.weights), sum(self.widths))

    @cached_property
    def kernels(self) -> Kernels:
        return self.kernels_of(self.weights)

    def kernels_of(self, weights: np.ndarray) -> Kernels:
        sets = self.columns  # not `self`, or each fold would wait for the cycle collector
        return Kernels(
            lambda: ((index, block) for index, columns in enumerate(sets) for block in columns()),
            weights,
            self.person,
        )

    def _prepare(self, features: FeatureSet) -> tuple[Preparation, Columns, int]:
        values, extractor, fill = features.data, None, None
        if features.extractor is not None:
            extractor = features.extractor()
            extractor.fit(values[self.weights > 0])
            values = extractor.transform(values)
        if features.may_be_missing and isinstance(values, np.ndarray):
            fill = fill_values(values, self.weights)
            values = filled(values, fill)
        raw, covariates = _columns(values), self.covariates
        if covariates is None:
            return Preparation(extractor, fill), raw, values.shape[1]
        correction = fit_correction(raw, covariates, self.weights)

        def corrected() -> Iterator[np.ndarray]:
            start = 0
            for block in raw():
                part = slice(start, start := start + block.shape[1])
                yield correction.apply(block, part, covariates)

        columns = corrected if isinstance(values, Streamed) else _columns(next(corrected()))
        return Preparation(extractor, fill, correction), columns, values.shape[1]


def _columns(values: np.ndarray | Streamed) -> Columns:
    return lambda: iter(values if isinstance(values, Streamed) else [values])
