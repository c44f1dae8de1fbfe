"""A model together with what the engine wraps around it: clinical columns, and probabilities."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from cogvox.models.platt import platt
from cogvox.validation.estimators import gives_probabilities, scikit_learn
from cogvox.validation.joint import Adjustment, fit_baseline, fit_jointly
from cogvox.validation.lesson import Learned, Lesson
from cogvox.validation.models import fit_model

WITHOUT_FEATURES = ("mean", "baseline")


@dataclass(frozen=True)
class Learner:
    model: Any
    """A name in `MODELS` or `WITHOUT_FEATURES`, or a scikit-learn estimator."""
    adjustment: Adjustment = field(default_factory=Adjustment)
    candidates: tuple[str, ...] = ()
    """Clinical columns that an estimator takes as further features, as Clark's ensemble does."""
    keeps_inner: bool = False
    """Whether repeats store the inner out-of-fold predictions, for a second stage to learn from."""

    @property
    def classifies(self) -> bool:
        return not isinstance(self.model, str) and is_classifier(self.model)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every clinical column that it reads."""
        return *self.adjustment.columns, *self.adjustment.preserved, *self.candidates

    def learn(self, lesson: Lesson, *, two_valued: bool) -> Learned:
        needs_curve = two_valued and self.model != "mean"
        if self.model in WITHOUT_FEATURES:
            learned = fit_baseline(lesson, self.adjustment.baseline)
        elif self.adjustment.columns:
            fit = partial(fit_model, self.model)
            learned = fit_jointly(fit, lesson, self.adjustment, classifies=self.classifies)
        else:
            learned = self._fit_plainly(lesson)
            needs_curve = needs_curve and not gives_probabilities(self.model)
        return _calibrated(learned, lesson) if needs_curve else learned

    def _fit_plainly(self, lesson: Lesson) -> Learned:
        if not self.candidates:
            return fit_model(self.model, lesson)
        _, candidates = lesson.fold.terms_of(self.candidates, curved=False)
        return scikit_learn(self.model, lesson, np.hstack([lesson.fold.matrix, candidates]))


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
