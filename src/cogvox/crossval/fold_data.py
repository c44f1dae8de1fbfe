"""What the engine hands to a model, and what it gets back."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from cogvox.models.fixed_effects import FixedEffects
from cogvox.models.folds import inner_folds, split_weights
from cogvox.models.kernels import KernelFit, Kernels
from cogvox.models.linear import Linear
from cogvox.outcomes import Outcome
from cogvox.preprocessing.training_fold import TrainingFold

INNER_FOLDS = 10


class KernelScore(NamedTuple):
    """What a `KernelExpansion` needs of one response, with a dual for each of all rows."""

    metric: np.ndarray
    widths: np.ndarray
    duals: np.ndarray
    values: np.ndarray
    """Its value at each row."""


@dataclass(frozen=True)
class FoldFit:
    """A model fitted to one response. What costs extra is a function, called only if needed."""

    predicted: np.ndarray
    """For all rows."""
    inner_predictions: Callable[[], np.ndarray]
    """Each training row's prediction by a model that did not see that person."""
    constant: bool = False
    """It found no signal, and predicts the training mean."""
    details: dict[str, float] = field(default_factory=dict)
    linear: Callable[[], Linear] | None = None
    """The model on the prepared features, if it is linear."""
    estimator: Any = None
    """Or else the fitted scikit-learn estimator."""
    importances: Callable[[], np.ndarray | None] | None = None
    """Where it is not linear: its weights per SD of each feature, if it has any."""
    kernel_score: Callable[[], KernelScore] | None = None
    """The model, if it is made of Gaussian kernels."""
    slopes: Callable[[], np.ndarray] | None = None
    """(rows,) if its weights are the features as they are stored, summed with these. The maps of
    many fits then take one product."""
    share: float = 1.0
    """In a joint fit, what the score of the features is multiplied by."""
    effects: np.ndarray | None = None
    """In a joint fit, the intercept and the terms' slopes, which are added to that score."""

    @classmethod
    def of_kernels(cls, kernels: Kernels, fit: KernelFit, inner: Callable[[], np.ndarray]) -> Self:
        linear = cache(partial(kernels.linear, fit))
        return cls(fit.predicted, inner, fit.constant, fit.details, linear)

    def weight_map(self, data: "FoldData") -> np.ndarray | None:
        """Linear weights in SDs of the response, or an estimator's importances of what it kept."""
        if self.linear:
            weights: np.ndarray | None = self.linear().standardised
        else:
            weights = self.importances() if self.importances else None
        if weights is None:
            importances = getattr(self.estimator, "feature_importances_", None)
            kept = getattr(self.estimator, "selected_", 1)
            return None if importances is None else importances * kept
        return self.in_sds(weights, data)

    def in_sds(self, weights: np.ndarray, data: "FoldData") -> np.ndarray:
        shares = data.fold.fixed.shares
        shifted = data.y - data.y[shares.argmax()]
        sd = np.sqrt(shares @ (shifted - shares @ shifted) ** 2)
        return self.share * weights / (sd or 1)


@dataclass(frozen=True, eq=False)
class Batch:
    """The responses of permutations that share a training fold, which a model may fit at once.

    A response's column depends only on its permutation's number, and so do its last digits.
    """

    responses: np.ndarray
    """(rows, any), erased for the held-out rows, and 0 for a permutation that is not asked for."""
    fits: dict[Hashable, list[Any]] = field(default_factory=dict)
    """Those of every column, by whatever tells one model from another."""


@dataclass(frozen=True)
class InnerFolds:
    """Dealt when first used, since many fits never need them."""

    fold: TrainingFold
    y: np.ndarray
    """What they are stratified by."""
    entropy: tuple[int, ...]

    @cached_property
    def numbers(self) -> np.ndarray:
        rng = np.random.default_rng(self.entropy)
        return inner_folds(self.y, self.fold.family, self.fold.weights, INNER_FOLDS, rng)

    def own(self, predicted: np.ndarray) -> np.ndarray:
        """From (inner folds, rows), each training row's value in the fold that held it out."""
        return predicted[self.numbers, np.arange(len(self.y))]


@dataclass
class FoldData:
    """One training fold and one response, which has been erased for the held-out rows."""

    fold: TrainingFold
    y: np.ndarray
    inner: InnerFolds
    is_control: np.ndarray | None = None
    """1, 0 or NaN for each training row, where there are controls."""
    fits: dict[str, FoldFit] = field(default_factory=dict)
    """Finished fits, which a blend reuses."""
    tunes_by_squares: bool = False
    """As the outcome says."""
    batch: tuple[Batch, int] | None = None
    """One that has `y`, and its column there."""

    @classmethod
    def of(
        cls,
        fold: TrainingFold,
        y: np.ndarray,
        entropy: tuple[int, ...],
        is_control: np.ndarray | None = None,
    ) -> Self:
        y = _erased(y, fold)
        is_control = None if is_control is None else _erased(is_control, fold)
        return cls(fold, y, InnerFolds(fold, y, entropy), is_control)

    def on(self, fold: TrainingFold) -> "FoldData":
        """The same scores and inner folds, for a fold made from this one."""
        return replace(self, fold=fold, fits={})

    @property
    def in_batch(self) -> tuple[Batch, int]:
        return self.batch or (Batch(self.y[:, None]), 0)

    @cached_property
    def inner_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Training and held-out row weights, both (inner folds, rows)."""
        return split_weights(self.fold.weights, self.inner.numbers)

    @cached_property
    def inner_fixed(self) -> list[FixedEffects]:
        return [FixedEffects.of(self.fold.terms, weights) for weights in self.inner_weights[0]]

    def refitted(self, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Out-of-fold predictions, from `predict(weights)` in every inner fold."""
        return self.inner.own(np.array([predict(weights) for weights in self.inner_weights[0]]))


@dataclass(frozen=True)
class OutcomeData:
    """One training fold and one target: `y`, erased likewise, and the outcome's responses."""

    outcome: Outcome
    fold: TrainingFold
    y: np.ndarray
    responses: list[FoldData]
    """They share their inner folds."""

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        fold: TrainingFold,
        y: np.ndarray,
        entropy: tuple[int, ...],
        is_control: np.ndarray | None = None,
    ) -> Self:
        y = _erased(y, fold)
        inner = InnerFolds(fold, _erased(outcome.ordering(y), fold), entropy)
        is_control = None if is_control is None else _erased(is_control, fold)
        return cls(outcome, fold, y, _responses(outcome, y, fold.terms, inner, is_control))

    def given(self, columns: tuple[str, ...]) -> Self:
        """With the responses for a joint fit with these clinical columns."""
        if not (columns and self.outcome.models_baseline):
            return self
        terms, first = self.fold.terms_of(columns)[1], self.responses[0]
        responses = _responses(self.outcome, self.y, terms, first.inner, first.is_control)
        return replace(self, responses=responses)


def join_in_batch(members: Mapping[int, OutcomeData], places: int) -> None:
    """`members` share a fold, and are keyed by their place."""
    rows, count = next((len(data.y), len(data.responses)) for data in members.values())
    batch = Batch(np.zeros((rows, places * count), order="F"))
    for place, data in members.items():
        for column, response in enumerate(data.responses, place * count):
            batch.responses[:, column], response.batch = response.y, (batch, column)


def _responses(
    outcome: Outcome,
    y: np.ndarray,
    terms: np.ndarray,
    inner: InnerFolds,
    is_control: np.ndarray | None,
) -> list[FoldData]:
    fold = inner.fold
    each = _erased(outcome.responses(y, fold.weights, terms), fold).T.copy()
    return [FoldData(fold, own, inner, is_control, {}, outcome.tunes_by_squares) for own in each]


def _erased(values: np.ndarray, fold: TrainingFold) -> np.ndarray:
    values = values.copy()
    values[fold.untrained] = 0
    return values
