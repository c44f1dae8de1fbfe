"""Synthetic studies of a time to an event, beside a baseline of age that the features also track.

`make calibration` runs `DESIGNS`. Run as a module, it compares the ranking of new people with that
of glmnet's penalised Cox model, and the risks with the true ones; that needs Rscript with glmnet.
"""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.glmnet import cv_glmnet_cox
from cogvox.crossval.analyses import list_analyses
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.fold_data import OutcomeData
from cogvox.crossval.joint import Adjustment
from cogvox.inference.comparisons import compare
from cogvox.inference.performance import null_metrics
from cogvox.inference.results import assess_analysis
from cogvox.models.folds import stratified_folds
from cogvox.outcomes.risk_metrics import FIRST_RISK
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.preprocessing.terms import Column
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.study.targets import status_column
from simulations.studies import PEOPLE, Scenario, followed_up, learner_of, true_risk

DESIGNS = {"events from age": 0.0, "events from age and disease": 0.8}
"""The log hazard ratio of the disease, per SD. Age has 0.7."""
OUTCOME = Scenario(signal=True, timed=True).outcome
MODELS = ("elastic_net", "gaussian_process")
TRAINED, NEW, WIDTH = 300, 2000, 1000


def draw(people, effect, rng):
    age, disease = rng.normal(size=(2, people))
    loadings = np.random.default_rng(0).normal(size=(2, 200))
    X = 0.3 * np.column_stack([age, disease]) @ loadings + rng.normal(size=(people, 200))
    return age, X.astype(np.float32), followed_up(0.7 * age + effect * disease, rng)


def predicted_for_the_rest(model, X, age, y, trained):
    """By a model of the first rows. The others have no weight, as in a fold."""
    clinical = {} if age is None else {"Age": Column(age)}
    predictors = Predictors((FeatureSet(X),), np.arange(len(y)), clinical)
    fold = TrainingFold(predictors, 1.0 * (np.arange(len(y)) < trained))
    fit = learner_of(model, Adjustment(tuple(clinical))).fit(OutcomeData.of(OUTCOME, fold, y, (0,)))
    return fit.predicted[trained:]


def run_study(model, design, seed, *, repeats, permutations, bootstraps):
    """A flat record of the score's hazard ratio beside age, and of its gain in concordance."""
    rng = np.random.default_rng([seed, 18])
    age, X, y = draw(PEOPLE, DESIGNS[design], rng)
    study = Study(
        participants={"table": "-", "id": "-"},
        features={"set": {"table": "-"}},
        analysis={"targets": ["onset"], "models": [model], "baseline": ["Age"], "seed": seed},
    )
    table = pd.DataFrame({"onset": y[:, 0], status_column("onset"): y[:, 1], "Age": age})
    cohort = Cohort(table, None, follow_ups={"onset": OUTCOME.follow_up})
    _, joint, baseline, _ = list_analyses(study, cohort)

    def assessed(analysis, permutations):
        people, shuffle = analysis.rows, analysis.null(None).shuffle
        sets = (FeatureSet(X),) * len(analysis.sets)
        predictors = Predictors(sets, people.resampler.person, people.clinical(["Age"]))

        def units(kind, count):
            arguments = people.resampler, predictors, [analysis.learner], kind, range(count)
            return cross_validate(*arguments, shuffle)[0]

        nulls = {}
        if permutations:
            nulls[None] = null_metrics(people.resampler, units("permutation", permutations))
        return assess_analysis(
            analysis, units("repeat", repeats), units("bootstrap", bootstraps), nulls
        )

    found = assessed(joint, permutations)
    gain, *_, gain_p = compare(found, assessed(baseline, 0), "concordance")
    ratio = found.sel(metric="log_hazard_ratio", group="all", strata="none")
    trained = PEOPLE * 9 // 10
    age, X, y = draw(trained + 1000, DESIGNS[design], rng)
    new = {"predicted": predicted_for_the_rest(model, X, age, y, trained)}
    return {
        **{
            f"ratio_{name}": ratio[name].item()
            for name in ("value", "ci_low", "ci_high", "p_value")
        },
        "ratio_truth": float(OUTCOME.score(y[trained:], new, np.ones(1000))[-1]),
        "gain": float(gain),
        "gain_p": float(gain_p),
    }


def judged(studies, design):
    """Each study's verdicts. With a disease, rejecting is right, and is not checked."""
    truth = studies["ratio_truth"].mean()
    covers = (studies["ratio_ci_low"] <= truth) & (truth <= studies["ratio_ci_high"])
    verdicts = {"interval covers, hazard ratio": covers}
    if not DESIGNS[design]:
        verdicts["permutation test rejects, hazard ratio"] = studies["ratio_p_value"] <= 0.05
        verdicts["better than the baseline"] = (studies["gain_p"] <= 0.05) & (studies["gain"] > 0)
    return pd.DataFrame(verdicts)


def wide_cohort(carriers, with_age, rng):
    """Age if it matters, features of which `carriers` hold the disease, and the log hazard."""
    age, disease = rng.normal(size=(2, TRAINED + NEW))
    X = rng.normal(size=(TRAINED + NEW, WIDTH)) + 0.2 * with_age * age[:, None]
    X[:, :carriers] += disease[:, None] * np.sqrt((5 if carriers < 50 else 20) / carriers)
    return age if with_age else None, X.astype(np.float32), 0.8 * disease + 0.6 * with_age * age


def concordances(carriers, with_age, rng):
    """Among new people."""
    age, X, log_hazard = wide_cohort(carriers, with_age, rng)
    y, theirs = followed_up(log_hazard, rng), np.column_stack([age, X]) if with_age else X
    time, event = y[:TRAINED, 0], y[:TRAINED, 1] == 1
    folds = stratified_folds(event, None, 10, rng)
    _, coef = cv_glmnet_cox(theirs[:TRAINED], time, event, folds, unpenalised=with_age)
    risks = {"glmnet": (theirs[TRAINED:] @ coef)[:, None]}
    risks |= {model: predicted_for_the_rest(model, X, age, y, TRAINED) for model in MODELS}
    return {
        name: OUTCOME.headline.compute(
            OUTCOME.judged(y[TRAINED:], {"predicted": own}, np.ones(NEW))
        )
        for name, own in risks.items()
    }


def risk_errors(carriers, with_age, rng):
    """Each third's mean risk less its true one. Rounded times would hide some events."""
    age, X, log_hazard = wide_cohort(carriers, with_age, rng)
    y, errors = followed_up(log_hazard, rng, rounded=False), {}
    for model in MODELS:
        risk = predicted_for_the_rest(model, X, age, y, TRAINED)[:, FIRST_RISK]
        thirds = np.array_split((risk - true_risk(log_hazard[TRAINED:]))[np.argsort(risk)], 3)
        errors |= {f"{model}, third {n}": own.mean() for n, own in enumerate(thirds, start=1)}
    return errors


def main():
    for measure, cohorts in ((concordances, 16), (risk_errors, 60)):
        table = {
            f"{carriers} features{', age' if with_age else ''}": pd.DataFrame(
                measure(carriers, with_age, np.random.default_rng([seed, carriers, with_age]))
                for seed in range(cohorts)
            ).mean()
            for carriers, with_age in product((5, 500), (False, True))
        }
        print(f"\n{measure.__name__}: means over {cohorts} synthetic cohorts")
        print(pd.DataFrame(table).round(3).to_string())


if __name__ == "__main__":
    main()
