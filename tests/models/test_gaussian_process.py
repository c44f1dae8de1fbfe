import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.utils.estimator_checks import check_estimator

from cogvox.models import GaussianProcess, GaussianProcessRBF
from cogvox.models.gaussian_process import held_out_gaussian_process, solve_gaussian_process
from cogvox.models.kernels import Kernels
from tests.models.cohorts import cohort, kernels_of, standardised


def noise_ratio(X, y, weights=None, groups=None):
    return solve_gaussian_process(kernels_of(X, weights, groups), y).details["noise_ratio"]


def scikit_learn(kernels, X, y, ratio, rows):
    """Predictions for all of X. A wide prior on the constant stands for the flat one."""
    Z = standardised(X, kernels.weights) / np.sqrt(X.shape[1])
    weights = kernels.weights / kernels.weights[kernels.train].mean()
    peer = GaussianProcessRegressor(DotProduct(300), alpha=ratio / weights[rows], optimizer=None)
    return peer.fit(Z[rows], y[rows]).predict(Z)


@pytest.mark.parametrize("features", [10, 300])
@pytest.mark.parametrize("most", [1, 3])
def test_equals_scikit_learn_at_the_same_noise_ratio_in_and_out_of_fold(features, most):
    X, y = cohort(features=features)
    weights = np.random.default_rng(0).integers(1, most + 1, 100) * (np.arange(100) < 80.0)
    kernels = kernels_of(X, weights)
    fit = solve_gaussian_process(kernels, y)
    ratio = fit.details["noise_ratio"]
    assert_allclose(fit.predicted, scikit_learn(kernels, X, y, ratio, weights > 0), atol=1e-4)

    folds = np.where(weights > 0, np.arange(100) % 4, -1)
    held_out = held_out_gaussian_process(kernels, y, fit, folds)
    for fold in range(4):
        refitted = scikit_learn(kernels, X, y, ratio, (weights > 0) & (folds != fold))
        assert_allclose(held_out[folds == fold], refitted[folds == fold], atol=1e-4)


def test_a_large_cohort_is_fitted_alike_in_less_memory(monkeypatch):
    X, y = cohort(rows=400)
    expected = GaussianProcess().fit(X, y).coef_
    monkeypatch.setattr("cogvox.models.precision.MANY_ROWS", 400)
    kernels = kernels_of(X)
    tracemalloc.start()
    fit = solve_gaussian_process(kernels, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_allclose(kernels.linear(fit).coef, expected, atol=1e-9)
    assert peak < 3 * kernels.grams[0].nbytes


def test_the_noise_ratio_maximises_the_restricted_evidence():
    X, y = cohort()
    contrasts = null_space(np.ones((1, 100))).T
    Z, scores = contrasts @ (X / X.std(axis=0)), contrasts @ y

    def deviance(log_ratio):
        covariance = Z @ Z.T / 300 + np.exp(log_ratio) * np.eye(99)
        misfit = 99 * np.log(scores @ np.linalg.solve(covariance, scores))
        return misfit + np.linalg.slogdet(covariance)[1] + np.log1p(np.exp(-log_ratio))

    best = np.exp(minimize_scalar(deviance, bounds=(-8, 8)).x)
    assert GaussianProcess().fit(X, y).noise_ratio_ == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("people", [None, np.arange(100) // 2, np.arange(100) // 10])
def test_few_features_give_what_their_kernel_would(people, monkeypatch):
    X, y = cohort(features=20, signal=2)
    blocks = [(0, X[:, :8]), (1, np.column_stack([X[:, 8:], X[:, 8], np.ones(100)]))]
    weights = np.random.default_rng(0).poisson(2.0, 100).astype(float)
    folds = np.where(weights > 0, np.arange(100) % 4, -1)

    def fitted():
        kernels = Kernels(lambda: blocks, weights, people)
        fit = solve_gaussian_process(kernels, y)
        held_out = held_out_gaussian_process(kernels, y, fit, folds)
        return kernels.training_factor(fit.mixture), np.r_[fit.predicted, held_out, fit.mixture]

    factor, quick = fitted()
    monkeypatch.setattr("cogvox.models.kernels.FEW_FEATURES", 0)
    no_factor, plain = fitted()
    assert factor is not None and no_factor is None
    assert_allclose(quick, plain, atol=1e-6)


def test_without_signal_it_often_predicts_exactly_the_mean():
    X, y = cohort(signal=0)
    kernels, rng = kernels_of(X), np.random.default_rng(0)
    targets = [rng.permutation(y) for _ in range(100)]
    fits = [(target, solve_gaussian_process(kernels, target)) for target in targets]
    constant = [(target, fit) for target, fit in fits if fit.constant]
    assert len(constant) > 50
    target, fit = constant[0]
    assert_allclose(fit.predicted, y.mean())
    assert not kernels.linear(fit).standardised.any()
    held_out = held_out_gaussian_process(kernels, target, fit, np.arange(100) % 2)
    assert_allclose(held_out[:2], [target[1::2].mean(), target[::2].mean()])


@pytest.mark.parametrize("features", [30, 300, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_bootstraps_keep_the_noise_ratio(features, seed):
    X, y = cohort(features=features, seed=seed)
    counts = np.random.default_rng(seed).multinomial(100, np.full(100, 0.01), 30).astype(float)
    typical = np.median([noise_ratio(X, y, weights) for weights in counts])
    assert 1 / 3 < typical / noise_ratio(X, y) < 3


@pytest.mark.parametrize(("jitter", "named"), [(0, False), (0.1, False), (0.7, True)])
def test_repeat_scans_with_one_score_keep_the_noise_ratio(jitter, named):
    X, y = cohort()
    person = np.r_[np.arange(100), np.arange(50)]
    scans = X[person] + jitter * np.random.default_rng(1).normal(size=(150, 300))
    ratio = noise_ratio(scans, y[person], groups=person if named else None)
    assert ratio == pytest.approx(noise_ratio(X, y), rel=0.2)


def test_the_evidence_weighs_feature_sets():
    X, y = cohort(features=20, signal=2)
    useless, _ = cohort(features=500, seed=1)
    kernels = Kernels(lambda: [(0, useless), (1, X), (2, useless**2)], np.ones(100))
    assert solve_gaussian_process(kernels, y).mixture[1] > 0.8
    both = y + 25 * useless.mean(axis=1) / useless.mean(axis=1).std() / 5
    assert min(solve_gaussian_process(kernels, both).mixture[:2]) > 0.1


@pytest.mark.parametrize(
    "model", [GaussianProcessRBF(), GaussianProcess(standardise=False)], ids=str
)
def test_the_other_kernels_pass_scikit_learns_checks(model):
    check_estimator(model, on_skip=None)
