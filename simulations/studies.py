"""Synthetic studies whose truth is known, run through the engine without Prefect or Dask."""

from dataclasses import dataclass

import numpy as np

from cogvox.crossval.engine import cross_validate
from cogvox.crossval.fold_data import OutcomeData
from cogvox.crossval.learner import Learner
from cogvox.crossval.model_spec import ModelSpec
from cogvox.crossval.models import BASELINE, MEAN, MODELS
from cogvox.crossval.resampling import Resampler
from cogvox.inference.comparisons import compare, paper_comparison
from cogvox.inference.paper_variants import paper_variants
from cogvox.inference.performance import assess, null_metrics
from cogvox.models.folds import visit_weights
from cogvox.models.gram import Gram
from cogvox.outcomes import outcome_of
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.study.targets import FollowUp

PEOPLE, FEATURES, NEW_PEOPLE = 100, 300, 1000
HORIZON = 4
EVENT_RATE, DEATH_RATE = 0.08, 0.03
_RECORDED = (
    *("value", "bootstraps", "unrefitted", "p_value"),
    *("paper_ci_low", "paper_ci_high", "paper_p_value"),
)
_CHECKED = {
    0: ("r", "q2", "mae"),
    2: ("auc", "brier", "accuracy"),
    3: ("auc", "brier", "balanced_accuracy"),
}
_THRESHOLDS = {2: [0.43], 3: [-0.13, 0.84]}
"""About a third are cases; or 45% are healthy, 35% mildly impaired and 20% demented."""
_fixed = np.random.default_rng(0)
_NEIGHBOURS = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(*[np.arange(FEATURES)] * 2))).T
_FACTORS = 0.3 * _fixed.normal(size=(5, FEATURES))
_ATROPHY = np.exp(-(((np.arange(FEATURES) % 100 - 50) / 6) ** 2))


@dataclass(frozen=True)
class Scenario:
    signal: bool
    ceiling: bool = False
    classes: int = 0
    timed: bool = False
    """A time to an event, as `followed_up` gives it."""
    rescans: bool = False
    """Whether every other person has a second row, much like their first."""

    @property
    def outcome(self):
        follow_up = FollowUp(horizons=(HORIZON,)) if self.timed else None
        return outcome_of("y", tuple(map(str, range(self.classes))), "youden", follow_up)

    @property
    def metrics(self):
        """Those that are checked."""
        return ("concordance", "auc_at_4", "brier_at_4") if self.timed else _CHECKED[self.classes]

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
        if self.classes:
            y = np.digitize(y, _THRESHOLDS[self.classes]).astype(float)
        if self.timed:
            y = followed_up(y * (1.2 if self.signal else 0), rng)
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


def followed_up(log_hazard, rng, *, rounded=True):
    """Time and status. About 30% have the event and 13% die first; rounding is to half years."""
    people = len(log_hazard)
    ends = [
        rng.uniform(1, 9, people),
        rng.exponential(np.exp(-log_hazard) / EVENT_RATE),
        rng.exponential(1 / DEATH_RATE, people),
    ]
    time = np.min(ends, axis=0)
    return np.column_stack([np.ceil(2 * time) / 2 if rounded else time, np.argmin(ends, axis=0)])


def true_risk(log_hazard):
    hazard = EVENT_RATE * np.exp(log_hazard)
    return hazard / (hazard + DEATH_RATE) * -np.expm1(-HORIZON * (hazard + DEATH_RATE))


def learner_of(model, *settings):
    """`model` is a name, or a scikit-learn estimator."""
    if not isinstance(model, str):
        return Learner(ModelSpec.of_estimator(str(model), model), *settings)
    return Learner((MODELS | {"mean": MEAN, "baseline": BASELINE})[model], *settings)


def feature_set(X, *, as_maps=False):
    """Kernels take maps as they are, and standardise anything else."""
    return FeatureSet(X, gram=Gram.of(lambda: [X], len(X)) if as_maps else None)


def predictors_of(X, person, *, as_maps=False):
    return Predictors((feature_set(X, as_maps=as_maps),), person)


def performance_on_new_people(model, scenario, rng, *, as_maps=False):
    """One draw of what intervals estimate: the model trained on nine tenths of such a cohort."""
    trained = PEOPLE * 9 // 10
    person, y, (X, _) = scenario.draw(trained + NEW_PEOPLE, rng)
    weights, new = visit_weights(person), person >= trained
    fold = TrainingFold(predictors_of(X, person, as_maps=as_maps), weights * ~new)
    outcome = scenario.outcome
    fit = learner_of(model).fit(OutcomeData.of(outcome, fold, y, (0,)))
    unit = {"predicted": fit.predicted[new], "cuts": fit.cuts}
    names = (metric.name for metric in outcome.metrics)
    return dict(zip(names, outcome.score(y[new], unit, weights[new]), strict=True))


def run_study(model, scenario, seed, *, repeats, permutations, bootstraps, as_maps=False):
    """A flat record of one study's estimates, resamples, tests and comparisons."""
    rng = np.random.default_rng([seed, scenario.signal, scenario.ceiling])
    person, y, (first, second) = scenario.draw(PEOPLE, rng)
    resampler = Resampler(y, person, scenario.outcome, seed=seed)

    def analyse(name, X, permutations):
        predictors = predictors_of(X, person, as_maps=as_maps)

        def units(kind, count):
            return cross_validate(resampler, predictors, [learner_of(name)], kind, range(count))[0]

        repeated = units("repeat", repeats)
        nulls = (
            {"none": null_metrics(resampler, units("permutation", permutations))}
            if permutations
            else {}
        )
        everyone = {"all": np.ones(len(y), bool)}
        found = assess(resampler, repeated, units("bootstrap", bootstraps), nulls, everyone)
        each = scenario.outcome.columns(repeated["predicted"], repeated["cuts"])
        predictions = (("repeat", "row"), each["predicted"])
        return repeated, found.assign(
            observed=("row", scenario.outcome.observed(y)["observed"]), repeat_predicted=predictions
        )

    repeated, found = analyse(model, first, permutations)
    found = found.merge(paper_variants(resampler, repeated, draws=199))
    truth = performance_on_new_people(model, scenario, rng, as_maps=as_maps)
    record = {}
    for metric in scenario.metrics:
        own = found.sel(metric=metric, group="all", strata="none")
        record |= {f"{metric}_{name}": own[name].values.tolist() for name in _RECORDED}
        record[f"{metric}_truth"] = float(truth[metric])
    for rival, (_, other) in {
        "equal": analyse(model, second, 0),
        "mean": analyse("mean", first, 0),
    }.items():
        metric = scenario.outcome.compared[0]
        difference, error, _, _, p = map(float, compare(found, other, metric.name))
        paper_p = (
            paper_comparison(found, other, metric) if scenario.outcome.is_in_papers else np.nan
        )
        record |= {f"{rival}_difference": difference, f"{rival}_error": error}
        record |= {f"{rival}_p_value": p, f"{rival}_paper_p_value": paper_p}
    return record
