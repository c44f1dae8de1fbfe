"""A model together with what the engine wraps around it: demographics, and probabilities."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import is_classifier

from cogvox.validation.lesson import Learned, Lesson
from cogvox.validation.models import (
    fit_model,
    gives_probabilities,
    inner_demographics,
    scikit_learn,
)


@dataclass(frozen=True)
class Learner:
    model: Any
    """A name in `MODELS`, or a scikit-learn estimator."""
    with_demographics: bool = False
    keeps_inner: bool = False
    """Whether repeats store the inner out-of-fold predictions, for a second stage to learn from."""

    @property
    def classifies(self) -> bool:
        return not isinstance(self.model, str) and is_classifier(self.model)

    def learn(self, lesson: Lesson, *, two_valued: bool) -> Learned:
        if not self.with_demographics:
            learned = fit_model(self.model, lesson)
        elif self.classifies:
            X = np.hstack([lesson.fold.matrix, lesson.fold.demographics])
            learned = scikit_learn(self.model, lesson, X)
        else:
            learned = self._beyond_demographics(lesson)
        if two_valued and self.model != "mean" and not gives_probabilities(self.model):
            return _calibrated(learned, lesson)
        return learned

    def _beyond_demographics(self, lesson: Lesson) -> Learned:
        """Demographics go first, unpenalised: among thousands of voxels they would vanish."""
        first, trained = fit_model("demographics", lesson), lesson.fold.weights > 0
        rest = Lesson(
            lesson.fold,
            (lesson.y - first.predicted) * trained,
            lesson.inner,
            lambda: (first.predicted - inner_demographics(lesson)) * trained,
        )
        second = fit_model(self.model, rest)
        rest.learned.clear()  # a cycle, which would keep the whole fold in memory
        return replace(
            second,
            predicted=first.predicted + second.predicted,
            held_out=lambda: first.predicted + second.held_out(),
            constant=first.constant and second.constant,
            demographics=first.demographics,
        )


def _calibrated(learned: Learned, lesson: Lesson) -> Learned:
    held_out = learned.held_out()
    slope, intercept = platt(lesson.y, held_out, lesson.fold.weights)
    return replace(
        learned,
        predicted=expit(slope * learned.predicted + intercept),
        held_out=cache(lambda: expit(slope * held_out + intercept)),
        constant=learned.constant or slope == 0,
        logistic=(slope, intercept),
    )


def platt(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of a rising logistic curve from scores to classes.

    Platt's softened labels keep it finite when the classes separate. A score that runs against the
    classes gets a slope of 0: out of fold, that is what no signal looks like.
    """
    rows = weights > 0
    y, score, weights = y[rows], score[rows], weights[rows]
    positives, negatives = weights @ y, weights @ (1 - y)
    soft = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    share = weights / weights.sum()
    centre, flat = share @ score, float(logit(share @ soft))
    spread = np.sqrt(share @ (score - centre) ** 2)
    if spread < 1e-12 or share @ (soft * (score - centre)) <= 0:
        return 0.0, flat
    basis = np.array([(score - centre) / spread, np.ones(len(y))])
    curve = np.array([0, flat])
    for _ in range(100):
        fitted = expit(curve @ basis)
        curvature = basis * (share * fitted * (1 - fitted)) @ basis.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(curvature, basis @ (share * (soft - fitted)))
        size = np.abs(step).max()
        curve += step / max(1, size)  # full Newton steps overshoot when one class is rare
        if size < 1e-8:
            break
    return float(curve[0] / spread), float(curve[1] - curve[0] * centre / spread)
