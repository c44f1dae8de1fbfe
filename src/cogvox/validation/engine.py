"""The one nested cross-validation, behind repeats, permutations and bootstraps alike."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from cogvox.validation.learner import Learner
from cogvox.validation.lesson import Learned, Lesson
from cogvox.validation.metrics import classification_metrics, cut_points, regression_metrics
from cogvox.validation.plans import FREELY, Kind, Plan, Sample, Shuffle
from cogvox.validation.predictors import Predictors, TrainingFold

METHOD_VERSION = 3
"""Part of every stored unit's name. Raise it when any unit's numbers would change."""

Units = dict[str, np.ndarray]
"""Arrays whose first axis is the unit. `storage.units.SCHEMA` says what they hold."""

_MAP_VALUES = 20_000_000
"""A repeat keeps the maps of evenly spaced folds when all of them would exceed this."""


def cross_validate(
    sample: Sample,
    predictors: Predictors,
    learners: Sequence[Learner],
    kind: Kind,
    indices: Sequence[int],
    shuffle: Shuffle = FREELY,
) -> list[Units]:
    """The units of each learner. No unit's numbers depend on what it is computed with."""
    plans = (sample.plan(kind, index, shuffle) for index in indices)
    records: list[list[Units]] = [[] for _ in learners]
    for _, sharing in groupby(plans, lambda plan: plan.folds.tobytes() + plan.weights.tobytes()):
        tallies = [
            [_Tally(kind, plan, sample, learner) for learner in learners] for plan in sharing
        ]
        _fit_folds(predictors, tallies)
        for of_plan in tallies:
            for record, tally in zip(records, of_plan, strict=True):
                record.append(tally.record(shuffle.strata))
    return [
        {"index": np.asarray(indices)}
        | {name: np.array([unit[name] for unit in units]) for name in units[0]}
        for units in records
    ]


def each_unit(units: Units) -> list[Units]:
    return [dict(zip(units, unit, strict=True)) for unit in zip(*units.values(), strict=True)]


def unit_metrics(
    y: np.ndarray, unit: Units, weights: np.ndarray, strata: np.ndarray | None = None
) -> np.ndarray:
    """The metrics of one unit, pooled or within `strata`, in the order of `metric_names`."""
    if strata is not None:
        weights, strata = weights * (strata >= 0), np.maximum(strata, 0)
    predicted, settings = unit["predicted"], {"constant": unit["constant"], "strata": strata}
    if "cuts" in unit:
        found = classification_metrics(y, predicted, unit["cuts"], weights, **settings)
    else:
        found = regression_metrics(y, predicted, weights, **settings)
    return np.array(list(found.values()))


class _Tally:
    """One unit of one learner, filled in fold by fold."""

    def __init__(self, kind: Kind, plan: Plan, sample: Sample, learner: Learner) -> None:
        self.kind, self.plan, self.sample, self.learner = kind, plan, sample, learner
        self.rows = np.flatnonzero(plan.weights > 0)
        self.predicted, self.cuts = np.zeros(len(plan.y)), np.zeros((2, len(plan.y)))
        self.constant = np.zeros(len(plan.y), bool)
        self.per_fold: defaultdict[str, list] = defaultdict(list)

    def add(self, number: int, lesson: Lesson) -> None:
        learned = self.learner.learn(lesson, two_valued=self.sample.two_valued)
        tested = self.plan.folds[self.rows] == number
        self.predicted[self.rows[tested]] = self.sample.bounded(learned.predicted[tested])
        self.constant[self.rows[tested]] = learned.constant
        if self.sample.two_valued:
            cuts = cut_points(lesson.y, learned.held_out(), lesson.fold.weights, self.sample.cut)
            self.cuts[:, self.rows[tested]] = cuts[:, None]
        if self.kind == "permutation":
            return
        every = -(-(self.plan.folds.max() + 1) * sum(lesson.fold.widths) // _MAP_VALUES)
        if every and number % every == 0 and (found := weight_map(learned, lesson)) is not None:
            self.per_fold["maps"].append(found.astype(np.float32))
        if self.kind == "repeat":
            for name, value in learned.details.items():
                self.per_fold[f"detail_{name}"].append(value)
            if self.learner.keeps_inner:
                inner = self.sample.bounded(learned.held_out())
                self.per_fold["inner"].append(np.where(tested, np.nan, inner))

    def record(self, strata: np.ndarray | None) -> Units:
        unit = {name: np.array(values) for name, values in self.per_fold.items()}
        unit |= {"predicted": self.predicted, "constant": self.constant}
        if self.sample.two_valued:
            unit["cuts"] = self.cuts
        if self.kind == "permutation":
            return {"metrics": unit_metrics(self.plan.y, unit, self.plan.weights, strata)}
        if self.kind == "repeat":
            return unit | {"folds": self.plan.folds}
        if "maps" in unit:
            unit["maps"] = unit["maps"].mean(axis=0, keepdims=True)
        return unit | {"weights": self.plan.weights}


def _fit_folds(predictors: Predictors, tallies: list[list[_Tally]]) -> None:
    """Run plans that have the same folds and weights, so that each fold is prepared once."""
    shared = tallies[0][0].plan
    drawn = shared.weights > 0
    predictors, folds = predictors[drawn], shared.folds[drawn]
    for number in np.unique(folds).tolist():
        fold = TrainingFold(predictors, shared.weights[drawn] * (folds != number))
        for of_plan in tallies:
            plan = of_plan[0].plan
            is_control = None if plan.is_control is None else plan.is_control[drawn]
            lesson = Lesson.of(fold, plan.y[drawn], (*plan.entropy, 1 + number), is_control)
            for tally in of_plan:
                tally.add(number, lesson)
            lesson.learned.clear()  # fits refer back to their lesson, and through it to the fold


def weight_map(learned: Learned, lesson: Lesson) -> np.ndarray | None:
    """Linear weights in SDs of the score, or an estimator's importances of what it kept."""
    if learned.linear:
        weights: np.ndarray | None = learned.linear().standardised
    else:
        weights = learned.importances() if learned.importances else None
    if weights is None:
        importances = getattr(learned.estimator, "feature_importances_", None)
        kept = getattr(learned.estimator, "selected_", 1)
        return None if importances is None else importances * kept
    sd = np.sqrt(np.cov(lesson.y, aweights=lesson.fold.weights, ddof=0))
    return learned.share * weights / (sd or 1)
