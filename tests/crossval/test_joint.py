"""Clinical columns in the engine: their terms, a baseline, and a correction."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cogvox.crossval.fold_data import OutcomeData
from cogvox.crossval.joint import Adjustment
from cogvox.crossval.resampling import Resampler, Shuffle
from cogvox.outcomes import Score, TwoClasses
from cogvox.outcomes.ranking import auc, youden_cut
from cogvox.preprocessing.terms import Column, Terms, natural_spline
from cogvox.preprocessing.training_fold import TrainingFold
from simulations.studies import learner_of
from tests.crossval.test_engine import MODELS, predictors_of, score

RIDGE = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-2, 1e5, 15)))


def test_a_natural_spline_is_smooth_and_straight_beyond_its_knots():
    x = np.arange(0, 100, 0.25)
    bend = np.diff(natural_spline(x, (20, 40, 55, 80)), 2, axis=0)
    assert np.abs(bend[(x[1:-1] < 20) | (x[1:-1] > 80)]).max() < 1e-12
    assert np.abs(np.diff(bend, axis=0)).max() < np.abs(bend).max() / 20


@pytest.mark.parametrize(
    ("values", "knots"),
    [(np.arange(100), 4), (np.arange(14), 3), (np.arange(10), 0), (np.arange(100) % 2, 0)],
)
def test_few_people_or_values_get_fewer_knots(values, knots):
    assert len(Terms.of([Column(values * 1.0)], np.ones(len(values))).points[0]) == knots


def test_a_label_that_training_lacks_is_the_average():
    column = Column(np.array([0.0, 1, 1, 2, 3, np.nan]), is_label=True)
    terms = Terms.of([column], np.array([1.0, 1, 1, 1, 0, 0])).expand([column], 6)
    np.testing.assert_allclose(terms[4:], [[0.5, 0.25]] * 2)


@pytest.mark.parametrize("model", [*MODELS, RIDGE], ids=str)
def test_features_that_track_age_keep_their_signal(model):
    rng = np.random.default_rng(0)
    age, signal = rng.normal(size=(2, 150))
    X = (5 * age + signal)[:, None] + 0.3 * rng.normal(size=(150, 8))
    y = signal + 0.4 * rng.normal(size=150)
    predictors = predictors_of(X, demographics=age[:, None])
    assert score("q2", y, predictors, model, use="baseline", folds=5) > 0.8


def test_so_do_a_classifiers():
    rng = np.random.default_rng(0)
    age, signal = rng.normal(size=(2, 200))
    X = (9 * age + signal)[:, None] + 0.3 * rng.normal(size=(200, 8))
    predictors, settings = (
        predictors_of(X, demographics=age[:, None]),
        dict(outcome=TwoClasses(), folds=4),
    )
    y = 1.0 * (signal + age > 0)
    assert score("auc", y, predictors, LogisticRegression(), use="baseline", **settings) > 0.97


@pytest.mark.parametrize("model", ["gaussian_process", "elastic_net", RIDGE], ids=str)
@pytest.mark.parametrize("missing", [0, 0.25])
def test_a_curved_effect_of_age_adds_nothing_and_is_removed(model, missing):
    rng = np.random.default_rng(0)
    age = rng.normal(size=160)
    X = np.outer(age**2, rng.normal(size=300)) / 2 + rng.normal(size=(160, 300))
    y = age**2 + 0.5 * rng.normal(size=160)
    recorded = np.where(rng.random(160) < missing, np.nan, age)
    predictors = predictors_of(X, demographics=recorded[:, None])
    alone, joint = (
        score("q2", y, predictors, own, use="baseline", folds=4) for own in ("baseline", model)
    )
    assert alone > 0.4 and abs(joint - alone) < 0.06
    assert score("q2", y, predictors, model, use="removed", folds=4) < 0.06


@pytest.mark.parametrize("model", ["gaussian_process", "elastic_net", "kernel_rvr", RIDGE], ids=str)
def test_an_inner_prediction_does_not_see_its_own_score(model):
    rng = np.random.default_rng(0)
    covariates, signal = rng.normal(size=(50, 6)), rng.normal(size=50)
    X, y = signal[:, None] + rng.normal(size=(50, 40)), 3 * signal + rng.normal(size=50)
    predictors = predictors_of(X, demographics=covariates)
    fold, learner = (
        TrainingFold(predictors, np.ones(50)),
        learner_of(model, Adjustment((*predictors.clinical,))),
    )
    changed = y.copy()
    changed[y.argmax()] += 0.1  # the highest score stays in its inner fold
    before, after = (
        learner.fit(OutcomeData.of(Score(), fold, own, (0,))).inner_predictions()[y.argmax()]
        for own in (y, changed)
    )
    # Only the tuning can move it; the row's leverage on the covariates alone is over 0.1.
    assert abs(after - before) < 0.1 * 0.04


@pytest.mark.parametrize("people", [100, 400])
def test_after_a_correction_scores_and_diagnoses_move_together_among_the_alike(people):
    rng = np.random.default_rng(0)
    age, sex = rng.normal(size=people), np.arange(people) % 2
    y = age + rng.normal(size=people)
    resampler = Resampler(y, np.arange(people), folds=5, is_control=1.0 * (y > 0))
    plan = resampler.plan("permutation", 3, Shuffle(alike=sex, order=age))
    givers = np.argsort(y)[np.argsort(np.argsort(plan.y))]
    assert (plan.is_control == (plan.y > 0)).all() and (sex[givers] == sex).all()
    assert np.corrcoef(age, age[givers])[0, 1] > 0.9 and (plan.y != y).mean() > 0.7


def test_auc_within_strata_counts_only_their_own_pairs():
    rng = np.random.default_rng(0)
    strata, y = rng.integers(0, 4, 90), rng.integers(0, 2, 90)
    y[strata == 3] = 1
    value, weights = (strata + y + rng.normal(size=90)).round(), rng.integers(0, 3, 90) * 1.0
    own = [strata == number for number in range(3)]
    aucs = [roc_auc_score(y[rows], value[rows], sample_weight=weights[rows]) for rows in own]
    pairs = [(weights * y)[rows].sum() * (weights * (1 - y))[rows].sum() for rows in own]
    assert auc(y, value, weights, strata) == pytest.approx(np.average(aucs, weights=pairs))


def test_youdens_cut_lies_between_the_classes():
    y, value = np.array([0, 0, 1, 0, 1, 1, 1, 1]), np.arange(8.0)
    assert youden_cut(y, value, np.ones(8)) == 3.5
