"""Two classes, such as stable and progressive MCI. The prediction is the second's probability."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from cogvox.models.links import Link, platt
from cogvox.outcomes.calibration import calibration_metrics
from cogvox.outcomes.classes import Classes
from cogvox.outcomes.metrics import BIAS, Metric, Predictions, ratio
from cogvox.outcomes.outcome import Unit
from cogvox.outcomes.ranking import auc, cut_points
from cogvox.study.analysis import Cut


class Counts(NamedTuple):
    """The weight of true and false negatives and positives."""

    tn: float
    fp: float
    fn: float
    tp: float

    @classmethod
    def of(cls, y: np.ndarray, called: np.ndarray, weights: np.ndarray) -> Self:
        return cls(*np.bincount(2 * (y == 1) + called, weights, minlength=4).tolist())


class TwoClassPredictions(Predictions):
    """Strata concern the AUC alone, since no other metric compares one person with another."""

    @cached_property
    def at_cut(self) -> Counts:
        return Counts.of(self.y, self.predicted >= self.cut(0), self.weights)

    @cached_property
    def at_screening_cut(self) -> Counts:
        return Counts.of(self.y, self.predicted >= self.cut(1), self.weights)

    def cut(self, which: int) -> np.ndarray:
        assert self.cuts is not None
        return self.cuts[..., which]


def _rate(
    name: str, title: str, fraction: Callable[[Counts], tuple[float, float]], at: str = "at_cut"
) -> Metric:
    """`fraction` gives those who are called rightly, and all of whom they are a share."""
    return Metric(
        name,
        title,
        lambda found: ratio(*fraction(getattr(found, at))),
        bounds=(0, 1),
        out_of=lambda found: fraction(getattr(found, at))[1],
    )


def _sensitivity(counts: Counts) -> tuple[float, float]:
    return counts.tp, counts.tp + counts.fn


def _specificity(counts: Counts) -> tuple[float, float]:
    return counts.tn, counts.tn + counts.fp


def _f(found: TwoClassPredictions) -> float:
    counts = found.at_cut
    return ratio(2 * counts.tp, 2 * counts.tp + counts.fp + counts.fn)


AUC = Metric(
    "auc",
    "AUC",
    lambda found: auc(found.y, found.levelled, found.weights, found.strata),
    "AUC is the chance that a positive person is ranked above a negative one, 0.5 by luck.",
    bounds=(0, 1),
    chance=0.5,
    is_compared=True,
    has_delong_test=True,
)
RATES = (
    _rate("sensitivity", "Sensitivity", _sensitivity),
    _rate("specificity", "Specificity", _specificity),
    _rate("ppv", "PPV", lambda counts: (counts.tp, counts.tp + counts.fp)),
    _rate("npv", "NPV", lambda counts: (counts.tn, counts.tn + counts.fn)),
    Metric("f", "F", _f, bounds=(0, 1)),
    _rate("accuracy", "Accuracy", lambda counts: (counts.tp + counts.tn, sum(counts))),
)


class TwoClasses(Classes):
    kind: Literal["two classes"] = "two classes"
    classes: tuple[str, ...] = ("0", "1")
    cut: Cut = "youden"

    predictions: ClassVar = TwoClassPredictions
    missed_by: ClassVar = "on the wrong side of the base rate"
    metrics: ClassVar = (
        AUC,
        Metric(
            "brier",
            "Brier",
            lambda found: found.weights @ (found.predicted - found.y) ** 2 / found.weights.sum(),
            "Brier is the mean squared error of the probability.",
            bounds=(0, 1),
            is_error=True,
            is_compared=True,
        ),
        *RATES,
        _rate("screening_sensitivity", "Screening sensitivity", _sensitivity, "at_screening_cut"),
        _rate("screening_specificity", "Screening specificity", _specificity, "at_screening_cut"),
        Metric(
            "cut",
            "Cut",
            lambda found: np.sum(found.weights * found.cut(0)) / found.weights.sum(),
            bounds=(0, 1),
            is_tested=False,
        ),
        *calibration_metrics("", lambda found: (found.y == 1, found.levelled, found.weights)),
    )
    external_metrics: ClassVar = (BIAS,)

    def needs_link(self, *, has_probabilities: bool) -> bool:
        return not has_probabilities

    def fit_link(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Link:
        slope, intercept = platt(y, scores[:, 0], weights)
        return Link((slope,), (intercept,))

    def predict(self, scores: np.ndarray, link: Link | None) -> np.ndarray:
        return scores[:, 0] if link is None else expit(link.apply(scores)[:, 0])

    def cuts(
        self, y: np.ndarray, inner_predictions: Callable[[], np.ndarray], weights: np.ndarray
    ) -> np.ndarray:
        return cut_points(y, inner_predictions(), weights, self.cut)

    def as_in_papers(self, y: np.ndarray, unit: Unit, weights: np.ndarray) -> Unit:
        """Clark picks the cut with the best F, on the predictions that it is judged on."""
        return unit | {"cuts": cut_points(y, unit["predicted"], weights, "f")}

    def misses(self, y: np.ndarray, repeats: Unit) -> tuple[np.ndarray, np.ndarray]:
        """Against 0.5, nearly everyone of a rare class would be missed."""
        predicted = repeats["predicted"]
        return predicted - y, (predicted >= y.mean()) != (y == 1)

    def what_is_predicted(self, target: str) -> str:
        return f"The probability of '{self.classes[1]}'"

    def labelled(self, table: pd.DataFrame, cuts: np.ndarray | None = None) -> Mapping[str, Any]:
        if cuts is None:
            return {}
        return {"cut": cuts[0], "called": np.take(self.classes, table["predicted"] >= cuts[0])}

    def calling_rule(self, cuts: Sequence[float]) -> str:
        return f"A row is called '{self.classes[1]}' from a probability of {cuts[0]:.3g}."
