"""Covariates as unpenalised terms, against glmnet and against plain linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from cogvox.models.fixed_effects import Contrasts, FixedEffects
from cogvox.models.folds import split_weights
from cogvox.models.gaussian_process import held_out_gaussian_process, solve_gaussian_process
from cogvox.models.kernels import Kernels
from cogvox.models.path.design import Design
from cogvox.models.path.solver import tune_elastic_net
from tests.models.cohorts import standardised
from tests.reference.glmnet import FIXTURE, JOINT_CASES, joint_problem


def joint_net(terms, X, y, weights, folds):
    training, scoring = split_weights(weights, folds)
    training = np.vstack([weights, training])
    fixed = [FixedEffects.of(terms, own) for own in training]
    return tune_elastic_net(Design.of(X), y, training, scoring, fixed=fixed)


@pytest.mark.parametrize("name", JOINT_CASES)
def test_the_elastic_net_is_glmnet_with_a_penalty_factor_of_zero(name):
    terms, X, y, weights, folds = joint_problem(**JOINT_CASES[name])
    fit, glmnet = joint_net(terms, X, y, weights, folds), np.load(FIXTURE)
    assert len(fit.selected) > 3
    assert fit.penalties[fit.best] == pytest.approx(glmnet[f"{name}.penalty"], rel=1e-4)
    errors = glmnet[f"{name}.errors"]
    both = min(len(fit.errors), len(errors))
    assert_allclose(fit.errors[:both], errors[:both], rtol=2e-3)
    assert_allclose(fit.predicted, glmnet[f"{name}.predicted"], atol=1e-3 * y.std())


def test_features_that_only_repeat_the_terms_get_no_weight():
    terms, _, y, weights, folds = joint_problem(**JOINT_CASES["joint_narrow"])
    X = (terms @ np.random.default_rng(0).normal(size=(3, 5))).astype(np.float32)
    assert not len(joint_net(terms, X, y, weights, folds).selected)
    assert solve_gaussian_process(Kernels(lambda: [(0, X)], weights).given(terms), y).constant


def generalised_least_squares(kernel, terms, y, weights, ratio):
    """The best linear unbiased prediction of every row, from those with weight."""
    rows = weights > 0
    design = np.column_stack([np.ones(len(y)), terms])
    precision = np.linalg.inv(kernel[rows][:, rows] + np.diag(ratio / weights[rows]))
    weighted = design[rows].T @ precision
    effects = np.linalg.pinv(weighted @ design[rows], 1e-13) @ weighted @ y[rows]
    return design @ effects + kernel[:, rows] @ precision @ (y - design @ effects)[rows]


def cohort(features, *, weighted):
    rng = np.random.default_rng(features)
    age, factor = rng.normal(size=(2, 90))
    X = rng.normal(size=(90, features)) + np.outer(age, rng.normal(size=features))
    X += np.outer(factor, rng.normal(size=features))
    weights = rng.integers(1, 4, 90) * 1.0 if weighted else np.ones(90)
    weights[:10] = 0
    folds = np.where(weights > 0, np.arange(90) % 5, -1)
    # The last term is a label that only one inner fold has.
    terms = np.column_stack([age, age**2, np.isin(np.arange(90), [20, 25])])
    y = 3 * age + factor + rng.normal(size=90)
    return terms, X, y, weights / weights[10:].mean(), folds


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("features", [12, 200])
def test_the_gaussian_process_is_generalised_least_squares(features, weighted):
    terms, X, y, weights, folds = cohort(features, weighted=weighted)
    kernels = Kernels(lambda: [(0, X)], weights).given(terms)
    fit = solve_gaussian_process(kernels, np.where(weights > 0, y, 0))
    z, ratio = standardised(X, kernels.weights), fit.details["noise_ratio"]
    kernel = z @ z.T / features
    assert_allclose(fit.predicted, generalised_least_squares(kernel, terms, y, weights, ratio))

    training = split_weights(weights, folds)[0]
    inner = [FixedEffects.of(terms, own) for own in training]
    held_out = held_out_gaussian_process(kernels, y, fit, folds, inner)
    for fold, own in enumerate(training):
        refitted = generalised_least_squares(kernel, terms, y, own, ratio)
        assert_allclose(held_out[folds == fold], refitted[folds == fold], atol=1e-7)


def test_the_noise_ratio_maximises_the_restricted_likelihood():
    terms, X, y, weights, _ = cohort(200, weighted=False)
    kernels = Kernels(lambda: [(0, X)], weights).given(terms)
    ratio = solve_gaussian_process(kernels, y).details["noise_ratio"]
    z = standardised(X, kernels.weights)[10:]
    contrasts = np.linalg.svd(np.column_stack([np.ones(80), terms[10:]]))[0][:, 4:]
    z, y = contrasts.T @ z, contrasts.T @ y[10:]

    def deviance(ratio):
        covariance = z @ z.T / 200 / ratio + np.eye(76)
        misfit = 76 * np.log(y @ np.linalg.solve(covariance, y))
        return misfit + np.linalg.slogdet(covariance)[1] + np.log1p(1 / ratio)

    assert deviance(ratio) < min(deviance(1.05 * ratio), deviance(ratio / 1.05))


@pytest.mark.parametrize("weighted", [False, True])
def test_contrasts_make_a_plain_ridge_the_joint_fit(weighted):
    terms, X, y, weights, _ = cohort(200, weighted=weighted)
    fixed = FixedEffects.of(terms, weights)
    contrasts = Contrasts.of(fixed)
    left = weights.copy()
    left[contrasts.spent] = 0
    ridge = Ridge(50).fit(contrasts.apply(X), contrasts.apply(y), sample_weight=left)
    predicted = ridge.predict(contrasts.apply(X)) + fixed.fitted(y) - fixed.shares @ y
    assert_allclose(predicted[:10], generalised_least_squares(X @ X.T, terms, y, weights, 50)[:10])
