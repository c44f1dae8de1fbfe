"""Synthetic studies whose truth is known, run through the engine without Prefect or Dask."""

from dataclasses import dataclass

import numpy as np

from cogvox.inference.comparisons import compare
from cogvox.inference.paper_variants import paper_variants
from cogvox.inference.performance import assess
from cogvox.validation.engine import cross_validate
from cogvox.validation.learner import Learner
from cogvox.validation.lesson import Lesson
from cogvox.validation.metrics import regression_metrics
from cogvox.validation.plans import Sample
from cogvox.validation.predictors import FeatureSet, Predictors, TrainingFold

PEOPLE, FEATURES, NEW_PEOPLE = 100, 300, 1000
METRICS = ("r", "q2", "mae")
_fixed = np.random.default_rng(0)
_NEIGHBOURS = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(*[np.arange(FEATURES)] * 2))).T
_FACTORS = 0.3 * _fixed.normal(size=(5, FEATURES))
_ATROPHY = np.exp(-(((np.arange(FEATURES) % 100 - 50) / 6) ** 2))


@dataclass(frozen=True)
class Scenario:
    signal: bool
    ceiling: bool

    def draw(self, people, rng):
        """A score, and two sets of correlated features that are exactly as informative."""
        disease = rng.normal(size=people)
        y = (
            0.7 * disease + 0.71 * rng.normal(size=people)
            if self.signal
            else rng.normal(size=people)
        )
        if self.ceiling:  # like the MMSE: whole numbers, a quarter of people at 30, a long tail
            y = np.clip(np.round(31.3 - 3 * np.exp(-0.75 * y)), 0, 30)
        return y, [
            (
                rng.normal(size=(people, FEATURES)) @ _NEIGHBOURS
                + rng.normal(size=(people, 5)) @ _FACTORS
                + 1.0 * np.outer(disease, _ATROPHY)
            ).astype(np.float32)
            for _ in range(2)
        ]


def predictors_of(X):
    return Predictors((FeatureSet(X),), np.arange(len(X)), np.empty((len(X), 0)))


def performance_on_new_people(model, scenario, rng):
    """One draw of what intervals estimate: the model trained on nine tenths of such a cohort."""
    trained = PEOPLE * 9 // 10
    y, (X, _) = scenario.draw(trained + NEW_PEOPLE, rng)
    fold = TrainingFold(predictors_of(X[:trained]), np.ones(trained))
    learned = Learner(model).learn(Lesson.of(fold, y[:trained], (0,)), two_valued=False)
    linear = learned.linear()
    predicted = X[trained:] @ linear.coef + linear.intercept
    return regression_metrics(y[trained:], predicted, np.ones(NEW_PEOPLE))


def run_study(model, scenario, seed, *, repeats, permutations, bootstraps):
    """A flat record of one study's estimates, resamples, tests and comparisons."""
    rng = np.random.default_rng([seed, scenario.signal, scenario.ceiling])
    y, (first, second) = scenario.draw(PEOPLE, rng)
    sample = Sample(y, np.arange(PEOPLE), seed=seed)

    def analyse(name, X, permutations):
        def units(kind, count):
            return cross_validate(sample, predictors_of(X), [Learner(name)], kind, range(count))[0]

        repeated = units("repeat", repeats)
        nulls = {"none": units("permutation", permutations)["metrics"]} if permutations else {}
        everyone = {"all": np.ones(PEOPLE, bool)}
        return repeated, assess(sample, repeated, units("bootstrap", bootstraps), nulls, everyone)

    repeated, found = analyse(model, first, permutations)
    found = found.merge(paper_variants(sample, repeated, draws=199))
    truth = performance_on_new_people(model, scenario, rng)
    record = {}
    for metric in METRICS:
        own = found.sel(metric=metric, group="all", strata="none")
        names = ("value", "bootstraps", "p_value", "paper_ci_low", "paper_ci_high", "paper_p_value")
        record |= {f"{metric}_{name}": own[name].values.tolist() for name in names}
        record[f"{metric}_truth"] = float(truth[metric])
    for rival, (_, other) in {
        "equal": analyse(model, second, 0),
        "mean": analyse("mean", first, 0),
    }.items():
        difference, error, _, _, p, paper_p = map(float, compare(found, other, "q2"))
        record |= {f"{rival}_difference": difference, f"{rival}_error": error}
        record |= {f"{rival}_p_value": p, f"{rival}_paper_p_value": paper_p}
    return record
