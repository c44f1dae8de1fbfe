"""Synthetic studies whose truth is known, run through the engine without Prefect or Dask."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cogvox.inference.comparisons import compare
from cogvox.inference.paper_variants import paper_variants
from cogvox.inference.performance import assess
from cogvox.validation.engine import cross_validate
from cogvox.validation.folds import visit_weights
from cogvox.validation.learner import Learner
from cogvox.validation.lesson import Lesson
from cogvox.validation.metrics import classification_metrics, cut_points, regression_metrics
from cogvox.validation.plans import Sample
from cogvox.validation.predictors import FeatureSet, Predictors, TrainingFold

PEOPLE, FEATURES, NEW_PEOPLE = 100, 300, 1000
_RECORDED = (
    *("value", "bootstraps", "unrefitted", "p_value"),
    *("paper_ci_low", "paper_ci_high", "paper_p_value"),
)
_fixed = np.random.default_rng(0)
_NEIGHBOURS = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(*[np.arange(FEATURES)] * 2))).T
_FACTORS = 0.3 * _fixed.normal(size=(5, FEATURES))
_ATROPHY = np.exp(-(((np.arange(FEATURES) % 100 - 50) / 6) ** 2))


@dataclass(frozen=True)
class Scenario:
    signal: bool
    ceiling: bool = False
    two_valued: bool = False
    rescans: bool = False
    """Whether every other person has a second row, much like their first."""

    @property
    def metrics(self):
        """Those that are checked."""
        return ("auc", "brier", "accuracy") if self.two_valued else ("r", "q2", "mae")

    def draw(self, people, rng):
        """Each row's person and score, and two sets of features that are exactly as informative."""
        disease = rng.normal(size=people)
        y = (
            0.7 * disease + 0.71 * rng.normal(size=people)
            if self.signal
            else rng.normal(size=people)
        )
        if self.ceiling:  # like the MMSE: whole numbers, a quarter of people at 30, a long tail
            y = np.clip(np.round(31.3 - 3 * np.exp(-0.75 * y)), 0, 30)
        if self.two_valued:  # about a third are cases
            y = (y > 0.43).astype(float)
        sets = [
            (
                rng.normal(size=(people, FEATURES)) @ _NEIGHBOURS
                + rng.normal(size=(people, 5)) @ _FACTORS
                + 1.0 * np.outer(disease, _ATROPHY)
            ).astype(np.float32)
            for _ in range(2)
        ]
        if not self.rescans:
            return np.arange(people), y, sets
        person = np.repeat(np.arange(people), 1 + np.arange(people) % 2)

        def rescanned(values):
            rows = values[person]
            return rows + rng.normal(scale=0.3, size=rows.shape).astype(rows.dtype)

        return person, rescanned(y), [rescanned(X) for X in sets]


def predictors_of(X, person):
    return Predictors((FeatureSet(X),), person)


def performance_on_new_people(model, scenario, rng):
    """One draw of what intervals estimate: the model trained on nine tenths of such a cohort."""
    trained = PEOPLE * 9 // 10
    person, y, (X, _) = scenario.draw(trained + NEW_PEOPLE, rng)
    weights, new = visit_weights(person), person >= trained
    fold = TrainingFold(predictors_of(X[~new], person[~new]), weights[~new])
    lesson = Lesson.of(fold, y[~new], (0,))
    learned = Learner(model).learn(lesson, two_valued=scenario.two_valued)
    linear = learned.linear()
    predicted = X[new] @ linear.coef + linear.intercept
    if not scenario.two_valued:
        return regression_metrics(y[new], predicted, weights[new])
    slope, intercept = learned.logistic
    cuts = cut_points(lesson.y, learned.held_out(), fold.weights)
    return classification_metrics(y[new], expit(slope * predicted + intercept), cuts, weights[new])


def run_study(model, scenario, seed, *, repeats, permutations, bootstraps):
    """A flat record of one study's estimates, resamples, tests and comparisons."""
    rng = np.random.default_rng([seed, scenario.signal, scenario.ceiling])
    person, y, (first, second) = scenario.draw(PEOPLE, rng)
    sample = Sample(y, person, two_valued=scenario.two_valued, seed=seed)

    def analyse(name, X, permutations):
        def units(kind, count):
            predictors = predictors_of(X, person)
            return cross_validate(sample, predictors, [Learner(name)], kind, range(count))[0]

        repeated = units("repeat", repeats)
        nulls = {"none": units("permutation", permutations)["metrics"]} if permutations else {}
        everyone = {"all": np.ones(len(y), bool)}
        found = assess(sample, repeated, units("bootstrap", bootstraps), nulls, everyone)
        predictions = (("repeat", "row"), repeated["predicted"])
        return repeated, found.assign(observed=("row", y), repeat_predicted=predictions)

    repeated, found = analyse(model, first, permutations)
    found = found.merge(paper_variants(sample, repeated, draws=199))
    truth = performance_on_new_people(model, scenario, rng)
    record = {}
    for metric in scenario.metrics:
        own = found.sel(metric=metric, group="all", strata="none")
        record |= {f"{metric}_{name}": own[name].values.tolist() for name in _RECORDED}
        record[f"{metric}_truth"] = float(truth[metric])
    for rival, (_, other) in {
        "equal": analyse(model, second, 0),
        "mean": analyse("mean", first, 0),
    }.items():
        compared = compare(found, other, "auc" if scenario.two_valued else "q2")
        difference, error, _, _, p, paper_p = map(float, compared)
        record |= {f"{rival}_difference": difference, f"{rival}_error": error}
        record |= {f"{rival}_p_value": p, f"{rival}_paper_p_value": paper_p}
    return record
