"""Three or more classes, such as CN, MCI and AD. The prediction is a probability for each.

A model is fitted to each class against the rest, so each class has its own map. A person is
called the class whose probability is the largest multiple of its base rate. The most probable
class would hardly ever be a rare one; with two classes, Youden's cut aims at the same rule.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import permutations
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy.special import softmax

from cogvox.models.links import Link, multinomial, softened
from cogvox.outcomes.calibration import Endpoint, EndpointName, Risks, calibration_metrics
from cogvox.outcomes.classes import Classes
from cogvox.outcomes.metrics import Metric, Predictions, ratio
from cogvox.outcomes.outcome import Unit
from cogvox.outcomes.ranking import auc


def called(probabilities: np.ndarray, base_rates: np.ndarray) -> np.ndarray:
    """Each row's class, from (..., classes) probabilities and the base rates in training.

    Without signal the two are equal. Their last digits would then tell which class was held out.
    """
    return np.argmax(np.round(probabilities / base_rates, 6), axis=-1)


class ClassPredictions(Predictions):
    @cached_property
    def confusion(self) -> np.ndarray:
        """(observed, called) the weight of people."""
        assert self.cuts is not None
        count = self.predicted.shape[1]
        cells = self.y.astype(int) * count + called(self.predicted, self.cuts)
        return np.bincount(cells, self.weights, minlength=count**2).reshape(count, count)

    @property
    def hand_and_till(self) -> float:
        """The mean AUC over ordered pairs of classes, of those that these people have."""
        is_class = [self.y == code for code in range(self.predicted.shape[1])]
        pairs = [
            auc(is_class[own], self.levelled[:, own], weights, self.strata)
            for own, other in permutations(range(len(is_class)), 2)
            if (weights := self.weights * (is_class[own] | is_class[other])).any()
        ]
        known = [value for value in pairs if not np.isnan(value)]
        return ratio(sum(known), len(known))

    @property
    def balanced_accuracy(self) -> float:
        people = self.confusion.sum(axis=1)
        return float(np.mean(self.confusion.diagonal()[people > 0] / people[people > 0]))

    def risks(self, code: int) -> Risks:
        return self.y == code, self.levelled[:, code], self.weights

    @property
    def brier(self) -> float:
        truth = np.eye(self.predicted.shape[1])[self.y.astype(int)]
        return float(self.shares @ np.sum((self.predicted - truth) ** 2, axis=1))


_OF_ALL_CLASSES = (
    Metric(
        "auc",
        "AUC",
        lambda found: found.hand_and_till,
        "AUC is the mean, over pairs of classes, of the chance that two people are ranked "
        "rightly (Hand and Till 2001), 0.5 by luck.",
        bounds=(0, 1),
        chance=0.5,
        is_compared=True,
    ),
    Metric(
        "balanced_accuracy",
        "Balanced accuracy",
        lambda found: found.balanced_accuracy,
        "Balanced accuracy is the mean, over the classes, of the share that is recognised.",
        bounds=(0, 1),
    ),
    Metric(
        "brier",
        "Brier",
        lambda found: found.brier,
        "Brier is the squared error of the probabilities, summed over the classes.",
        bounds=(0, 2),
        is_error=True,
        is_compared=True,
    ),
    Metric(
        "accuracy",
        "Accuracy",
        lambda found: found.confusion.trace() / found.confusion.sum(),
        bounds=(0, 1),
        out_of=lambda found: found.weights.sum(),
    ),
)


def _suffix(code: int) -> str:
    return f"_of_class_{code}"


@cache
def _metrics(classes: int) -> tuple[Metric, ...]:
    metrics: tuple[Metric, ...] = _OF_ALL_CLASSES
    for code in range(classes):
        metrics += calibration_metrics(_suffix(code), partial(ClassPredictions.risks, code=code))
    return metrics


class SeveralClasses(Classes):
    kind: Literal["several classes"] = "several classes"

    predictions: ClassVar = ClassPredictions
    is_in_papers: ClassVar = False
    missed_by: ClassVar = "of another class"

    @property
    def metrics(self) -> tuple[Metric, ...]:  # type: ignore[override]
        return _metrics(len(self.classes))

    @property
    def endpoint_names(self) -> list[EndpointName]:
        each = enumerate(self.classes)
        return [EndpointName(_suffix(code), event_class=label) for code, label in each]

    def endpoints(self, y: np.ndarray, predicted: np.ndarray) -> list[Endpoint]:
        return [Endpoint(*own) for own in zip(predicted.T, self._indicators(y).T, strict=True)]

    @property
    def response_names(self) -> tuple[str, ...]:
        return self.classes

    @property
    def probability_columns(self) -> list[str]:
        return [f"probability_{label}" for label in self.classes]

    @property
    def shown_columns(self) -> list[str]:
        return self.probability_columns

    def responses(self, y: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return self._indicators(y)

    def _indicators(self, y: np.ndarray) -> np.ndarray:
        return np.eye(len(self.classes))[y.astype(int)]

    def fit_link(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Link:
        return multinomial(self._indicators(y), scores, weights)

    def predict(self, scores: np.ndarray, link: Link | None) -> np.ndarray:
        assert link
        return softmax(link.apply(scores), axis=1)

    def cuts(
        self, y: np.ndarray, inner_predictions: Callable[[], np.ndarray], weights: np.ndarray
    ) -> np.ndarray:
        return weights @ softened(self._indicators(y), weights) / weights.sum()

    def misses(self, y: np.ndarray, repeats: Unit) -> tuple[np.ndarray, np.ndarray]:
        """The error is what the true class's probability lacks of 1."""
        own = np.sum(repeats["predicted"] * self._indicators(y), axis=-1)
        return own - 1, called(repeats["predicted"], repeats["cuts"]) != y

    def what_is_predicted(self, target: str) -> str:
        return f"The probability of each class of {target}"

    def columns(self, predicted: np.ndarray, cuts: np.ndarray) -> dict[str, np.ndarray]:
        each = dict(zip(self.probability_columns, np.moveaxis(predicted, -1, 0), strict=True))
        return {"predicted": called(predicted, cuts).astype(float), **each}

    def from_columns(self, table: pd.DataFrame) -> np.ndarray:
        return table[self.probability_columns].to_numpy()

    def labelled(self, table: pd.DataFrame, cuts: np.ndarray | None = None) -> Mapping[str, Any]:
        names = {"observed": "observed_class", "predicted": "called"}
        return {
            name: np.take(self.classes, table[codes].to_numpy(int))
            for codes, name in names.items()
            if codes in table
        }

    def calling_rule(self, cuts: Sequence[float]) -> str:
        shares = (f"'{name}' {share:.0%}" for name, share in zip(self.classes, cuts, strict=True))
        return (
            "A row is called the class whose probability is the largest multiple of its base rate "
            f"in training: {', '.join(shares)}."
        )

    def tables(
        self, y: np.ndarray, repeats: Unit, weights: np.ndarray, baseline: pd.DataFrame
    ) -> Mapping[str, pd.DataFrame]:
        """The confusion matrix, as the mean over repeats."""
        each = zip(repeats["predicted"], repeats["cuts"], strict=True)
        people = np.mean([ClassPredictions(y, p, weights, cuts).confusion for p, cuts in each], 0)
        pairs = pd.MultiIndex.from_product([self.classes] * 2, names=["observed_class", "called"])
        shares = people / people.sum(axis=1, keepdims=True)
        table = pd.DataFrame({"people": people.ravel(), "share": shares.ravel()}, index=pairs)
        return {"confusion": table.reset_index()}
