"""What the engine hands to a model, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from cogvox.models.linear import Linear
from cogvox.validation.folds import inner_folds, split_weights
from cogvox.validation.predictors import TrainingFold

INNER_FOLDS = 10


@dataclass(frozen=True)
class Learned:
    """A fitted model. What costs extra is a function, called only by the units that need it."""

    predicted: np.ndarray
    """For all rows."""
    held_out: Callable[[], np.ndarray]
    """Each training row's prediction by a model that did not see that person."""
    constant: bool = False
    """It found no signal, and predicts the training mean."""
    details: dict[str, float] = field(default_factory=dict)
    linear: Callable[[], Linear] | None = None
    """The model on the prepared features, if it is linear."""
    estimator: Any = None
    """Or else the fitted scikit-learn estimator."""
    demographics: Linear | None = None
    """A model on the demographics, whose predictions are added."""
    logistic: tuple[float, float] | None = None
    """The slope and intercept that turned the sum into a probability."""


@dataclass(frozen=True)
class InnerFolds:
    """Dealt when first used, since many fits never need them."""

    fold: TrainingFold
    y: np.ndarray
    entropy: tuple[int, ...]

    @cached_property
    def numbers(self) -> np.ndarray:
        rng = np.random.default_rng(self.entropy)
        return inner_folds(self.y, self.fold.person, self.fold.weights, INNER_FOLDS, rng)

    @cached_property
    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Training and held-out row weights, both (inner folds, rows)."""
        return split_weights(self.fold.weights, self.numbers)

    def own(self, predicted: np.ndarray) -> np.ndarray:
        """From (inner folds, rows), each training row's value in the fold that held it out."""
        return predicted[self.numbers, np.arange(len(self.y))]


@dataclass(frozen=True)
class Lesson:
    """One training fold and one target. The scores of held-out rows have been erased."""

    fold: TrainingFold
    y: np.ndarray
    inner: InnerFolds
    inner_offsets: Callable[[], np.ndarray] | None = None
    """What to add to `y` in each inner fit, where the target itself was fitted."""
    learned: dict[str, Learned] = field(default_factory=dict)
    """Finished fits, which a blend reuses."""

    @classmethod
    def of(cls, fold: TrainingFold, y: np.ndarray, entropy: tuple[int, ...]) -> Self:
        y = np.where(fold.weights > 0, y, 0)
        return cls(fold, y, InnerFolds(fold, y, entropy))

    @cached_property
    def inner_y(self) -> np.ndarray:
        """(inner folds, rows)"""
        offsets = 0 if self.inner_offsets is None else self.inner_offsets()
        return np.broadcast_to(self.y + offsets, self.inner.weights[0].shape)

    def held_out_from(self, inner_predicted: np.ndarray) -> np.ndarray:
        """Out-of-fold predictions of `y`, from each inner fit's predictions of its own target."""
        return self.inner.own(inner_predicted + self.y - self.inner_y)

    def refitted(self, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Out-of-fold predictions, from `predict(y, weights)` in every inner fold."""
        fits = map(predict, self.inner_y, self.inner.weights[0])
        return self.held_out_from(np.array(list(fits)))
