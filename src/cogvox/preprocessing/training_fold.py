"""What is learned about the features inside one training fold, and the forms that models want."""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cogvox.models.fixed_effects import Contrasts, FixedEffects
from cogvox.models.gram import Columns, Gram
from cogvox.models.kernels import Kernels, Unscaled
from cogvox.models.linear import moments, placed
from cogvox.models.once import once
from cogvox.models.path.design import Design
from cogvox.preprocessing.coding import fill_values, filled, head_count
from cogvox.preprocessing.corrections import fit_correction
from cogvox.preprocessing.limits import Limits
from cogvox.preprocessing.predictors import (
    FeatureSet,
    Predictors,
    Preparation,
    Streamed,
    columns_of,
)
from cogvox.preprocessing.terms import Terms

T = TypeVar("T")


class TrainingFold:
    """The features of all rows, prepared on the rows with weight. No score enters.

    Each form that a model might want is made once, when first asked for.
    """

    def __init__(
        self,
        predictors: Predictors,
        weights: np.ndarray,
        cohort_weights: np.ndarray | None = None,
        *,
        is_resample: bool = False,
    ) -> None:
        self.predictors, self.weights, self.person = predictors, weights, predictors.person
        self.cohort_weights = weights if cohort_weights is None else cohort_weights
        """Before any row was held out."""
        self.is_resample = is_resample
        self.family = self.person if predictors.family is None else predictors.family
        """The rows that no inner fold may part."""
        self.covariates = predictors.covariates
        if self.covariates is not None:
            confounds, preserve = self.covariates.confounds, self.covariates.preserve
            self.confound_fill = fill_values(confounds, weights)
            if preserve is not None:
                preserve = filled(preserve, fill_values(preserve, weights))
            confounds = filled(confounds, self.confound_fill)
            self.covariates = replace(self.covariates, confounds=confounds, preserve=preserve)
        prepared = [self._prepare(features) for features in predictors.sets]
        self.preparations = [preparation for preparation, _, _ in prepared]
        self.columns = [columns for _, columns, _ in prepared]
        self.widths = [width for _, _, width in prepared]
        self.grams = [None if self.covariates else own.gram for own in predictors.sets]
        """Of the sets that kernels take as they are."""
        self.terms = np.empty((len(weights), 0))
        """(rows, any) what every model fits jointly with the features, unpenalised."""
        self._as_given = predictors.same_in_every_fold
        # Forms of the features are shared with the folds that `given` makes; the rest are not.
        self._of_features: dict[Hashable, Any] = {}
        self._own: dict[Hashable, Any] = {}

    def blocks(self) -> Iterator[np.ndarray]:
        return (block for columns in self.columns for block in columns())

    def terms_of(self, names: tuple[str, ...], *, curved: bool = True) -> tuple[Terms, np.ndarray]:
        """The terms of some clinical columns, and their values (rows, terms)."""

        def make() -> tuple[Terms, np.ndarray]:
            columns = [self.predictors.clinical[name] for name in names]
            return Terms.with_values(columns, self.weights, curved=curved)

        return once(self._own, ("terms", names, curved), make)

    def given(self, names: tuple[str, ...]) -> "TrainingFold":
        """This fold for a joint fit with some clinical columns, on the rows that have them all.

        From a row without an age, a model would learn to read age from the features.
        """

        def make() -> TrainingFold:
            values = [self.predictors.clinical[name].values for name in names]
            is_complete = ~np.isnan(values).any(axis=0)
            complete = self.weights * is_complete
            joint = copy(self)
            joint.terms, joint._own = self.terms_of(names)[1], {}
            # A study's own rows are checked beforehand, but a resample or a site can leave few.
            if head_count(complete) >= max(3, head_count(self.weights) / 4):
                joint.weights, joint.cohort_weights = complete, self.cohort_weights * is_complete
            return joint

        return once(self._own, ("given", names), make)

    def free_of_terms(self, contrasts: Contrasts) -> "TrainingFold":
        """A fold without terms, whose features are these contrasts of this fold's."""

        def of_set(columns: Columns) -> Columns:
            return lambda: map(contrasts.apply, columns())

        def of_gram(gram: Gram) -> Gram:
            rows = np.arange(len(gram.rows))
            return Gram(lambda: contrasts.apply(contrasts.apply(gram.values).T), rows)

        free = copy(self)
        free.grams = [gram and of_gram(gram) for gram in self.grams]
        free.terms, free.columns = self.terms[:, :0], list(map(of_set, self.columns))
        free.weights = self.weights * (contrasts.fixed.shares > 0)
        free.weights[contrasts.spent] = 0
        free._as_given, free._of_features, free._own = False, {}, {}
        return free

    def remembered(self, key: Hashable, make: Callable[[], T]) -> T:
        """What no score enters, kept for the next permutation."""
        return once(self._own, key, make)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """What no term enters either, kept for the joint fits too."""
        return once(self._of_features, key, make)

    @property
    def untrained(self) -> np.ndarray:
        return once(self._own, "untrained", lambda: np.flatnonzero(self.weights == 0))

    @property
    def fixed(self) -> FixedEffects:
        return once(self._own, "fixed", lambda: FixedEffects.of(self.terms, self.weights))

    @property
    def scale(self) -> np.ndarray:
        """Each feature's SD."""

        def make() -> np.ndarray:
            return np.concatenate([moments(block, self.weights)[1] for block in self.blocks()])

        return once(self._own, "scale", make)

    @property
    def matrix(self) -> np.ndarray:
        def make() -> np.ndarray:
            blocks = list(self.blocks())
            return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

        return once(self._of_features, "matrix", make)

    @property
    def design(self) -> Design:
        if self._as_given:
            return self.predictors.design
        shape = len(self.weights), sum(self.widths)
        return once(self._of_features, "design", lambda: Design.joining(self.blocks(), *shape))

    @property
    def kernels(self) -> Kernels:
        def make() -> Kernels:
            key = "kernels", self.weights.tobytes()
            plain = once(self._of_features, key, lambda: self.kernels_of(self.weights))
            return plain.given(self.terms) if self.terms.size else plain

        return once(self._own, "kernels", make)

    def kernels_of(self, weights: np.ndarray) -> Kernels:
        # Nothing here may refer to `self`, or each fold would wait for the cycle collector.
        sets = list(enumerate(zip(self.grams, self.columns, self.widths, strict=True)))
        return Kernels(
            lambda: ((i, own) for i, (gram, columns, _) in sets if not gram for own in columns()),
            weights,
            self.person,
            {
                i: Unscaled(gram.values, columns, width)
                for i, (gram, columns, width) in sets
                if gram
            },
        )

    def _prepare(self, features: FeatureSet) -> tuple[Preparation, Columns, int]:
        values, extractor, fill, limits = features.data, None, None, None
        if features.extractor is not None:
            extractor = features.extractor()
            extractor.fit(values[self.weights > 0])
            values = extractor.transform(values)
        if features.may_be_missing and isinstance(values, np.ndarray):
            if features.real is not None:
                limits = Limits.of(values[self.weights > 0], features.real)
                values = limits.apply(values)
            fill = fill_values(values, self.weights)
            values = filled(values, fill)
        raw, covariates = columns_of(values), self.covariates
        if covariates is None:
            return Preparation(extractor, limits, fill), raw, values.shape[1]
        correction = fit_correction(raw, covariates, self.weights)

        def corrected() -> Iterator[np.ndarray]:
            return (correction.apply(block, part, covariates) for part, block in placed(raw()))

        columns = corrected if isinstance(values, Streamed) else columns_of(next(corrected()))
        return Preparation(extractor, limits, fill, correction), columns, values.shape[1]
