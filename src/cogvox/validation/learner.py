"""A model together with what the engine wraps around it: demographics, and probabilities."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from cogvox.models.platt import platt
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
