"""The statistics of a time to an event."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from cogvox.inference.intervals import refitted_interval
from cogvox.models.cox import fit_cox
from cogvox.outcomes.follow_up import censoring_weights, cumulative_incidence
from cogvox.outcomes.risk_metrics import FIRST_RISK
from simulations import prognosis
from simulations.studies import HORIZON, followed_up, true_risk
from tests.crossval.test_engine import MODELS, cohort, predictors_of, repeats

OUTCOME = prognosis.OUTCOME


def test_cox_maximises_efrons_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2)) * [1, 30]
    time, status = followed_up(X[:, 0] + 1, rng).T

    def loss(beta):
        hazard, total = np.exp(X @ beta), 0.0
        for moment in np.unique(time[status == 1]):
            tied = (time == moment) & (status == 1)
            gone = np.arange(tied.sum()) / tied.sum() * hazard[tied].sum()
            total += np.log(hazard[time >= moment].sum() - gone).sum() - np.log(hazard[tied]).sum()
        return total

    fit = fit_cox(time, status == 1, X, np.ones(60))
    np.testing.assert_allclose(
        fit.coef, minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-9).x, atol=1e-6
    )
    assert fit.expected.sum() == pytest.approx((status == 1).sum())


def test_worked_incidence_and_weights():
    y, weights = np.array([[1, 1], [2, 2], [2, 0], [3, 1], [5, 0]], float), np.ones(5)
    found = cumulative_incidence(y, weights, np.array([0.5, 1, 4, 6]))
    np.testing.assert_allclose(found, [0, 0.2, 0.5, np.nan])
    np.testing.assert_allclose(
        censoring_weights(y, weights, np.array([4.0])), [[1, 1, 0, 1.5, 1.5]]
    )


def test_weighted_metrics_equal_those_of_copied_rows():
    rng = np.random.default_rng(0)
    log_hazard, counts = rng.normal(size=90).round(1), rng.integers(0, 4, 90)
    y, predicted = (
        followed_up(log_hazard, rng),
        np.c_[log_hazard, log_hazard, true_risk(log_hazard)],
    )
    weighted = OUTCOME.score(y, {"predicted": predicted}, 1.0 * counts)
    copied = {"predicted": predicted.repeat(counts, 0)}
    np.testing.assert_allclose(
        weighted[:3], OUTCOME.score(y.repeat(counts, 0), copied, np.ones(counts.sum()))[:3]
    )


@pytest.mark.parametrize("use", [None, "baseline", "removed"])
@pytest.mark.parametrize("model", [*MODELS, "baseline", LogisticRegression()], ids=str)
def test_no_follow_up_of_a_test_person_reaches_a_fit(model, use):
    X, latent = cohort(60, 40, signal=4)
    rng, folds = np.random.default_rng(0), np.arange(60) % 3
    y = followed_up(1 + latent / 3, rng)
    changed = np.where(folds[:, None] == 0, followed_up(-latent, rng) * [7, 1], y)
    predictors = predictors_of(X, demographics=X[:, :2])
    before, after = (
        repeats(own, predictors, model, use=use, fixed_folds=folds, outcome=OUTCOME)[1][
            "predicted"
        ][0]
        for own in (y, changed)
    )
    np.testing.assert_array_equal(before[folds == 0], after[folds == 0])
    assert (before[folds != 0] != after[folds != 0]).any()


def test_risks_are_the_true_ones_though_death_competes():
    rng = np.random.default_rng(0)
    age, disease = rng.normal(size=(2, 5000))
    X = (disease[:, None] + age[:, None] + rng.normal(size=(5000, 10))).astype(np.float32)
    log_hazard = 0.6 * age + 0.8 * disease
    y = followed_up(log_hazard, rng)
    risk = prognosis.predicted_for_the_rest("elastic_net", X, age, y, 3000)[:, FIRST_RISK]
    errors = np.array_split((risk - true_risk(log_hazard[3000:]))[np.argsort(risk)], 3)
    assert np.abs([own.mean() for own in errors]).max() < 0.02
    observed = cumulative_incidence(y, np.ones(5000), np.array([HORIZON]))
    assert risk.mean() == pytest.approx(observed[0], abs=0.02)


def test_a_missed_signal_does_not_rule_out_a_true_one():
    resampled = np.random.default_rng(0).normal(0.48, 0.06, (200, 1))
    below, at_chance = (
        refitted_interval(np.array([value]), resampled, resampled, [OUTCOME.headline])[:, 0]
        for value in (0.42, 0.5)
    )
    np.testing.assert_allclose(at_chance - below, [0.08, 0], atol=1e-12)


def test_features_that_only_track_age_add_nothing_to_it():
    units = dict(repeats=1, permutations=19, bootstraps=2)
    found = [
        prognosis.run_study("gaussian_process", "events from age", s, **units) for s in range(3)
    ]
    assert sum(own["ratio_p_value"] <= 0.05 for own in found) <= 1
    assert np.mean([own["gain"] for own in found]) < 0.02
