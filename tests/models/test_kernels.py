import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cogvox.models.gaussian_process import GaussianProcess, solve_gaussian_process
from cogvox.models.kernel_rvr import KernelRVR, solve_kernel_rvr
from cogvox.models.kernels import Kernels
from cogvox.models.linear import moments
from tests.models.cohorts import cohort, kernels_of, standardised

each_solver = pytest.mark.parametrize("solve", [solve_gaussian_process, solve_kernel_rvr])


def resample(rows):
    return np.random.default_rng(0).poisson(1.0, rows).astype(float)


@pytest.mark.parametrize("order", "CF")
def test_moments_survive_a_large_offset_and_give_constants_no_scale(order):
    X, weights = np.asarray(cohort()[0] + 1e5, np.float32, order=order), resample(100)
    X[weights > 0, 0] = 0.1
    mean, scale = moments(X, weights)
    repeated = np.repeat(X.astype(float), weights.astype(int), axis=0)
    assert scale[0] == 0
    assert_allclose(mean, repeated.mean(axis=0), atol=1e-5, rtol=0)
    assert_allclose(scale[1:], repeated.std(axis=0)[1:], rtol=1e-5)


@each_solver
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_weight_map_reproduces_the_predictions(solve, dtype):
    X, y = cohort(features=700)
    X = (X + 100).astype(dtype)
    X[:, 5] = 3
    X.flags.writeable = False
    blocks = [(0, X[:, :300]), (0, X[:, 300:650]), (1, X[:, 650:])]
    kernels = Kernels(lambda: blocks, resample(100), np.arange(100) // 2)
    fit = solve(kernels, y)
    weights = kernels.linear(fit).standardised
    assert not fit.constant
    assert weights[5] == 0
    assert_allclose(
        standardised(X, kernels.weights) @ weights + fit.intercept, fit.predicted, atol=1e-3
    )


@each_solver
def test_blocks_and_memory_order_do_not_matter(solve):
    X, y = cohort()
    pieces = [(0, np.asfortranarray(piece)) for piece in np.array_split(X, 7, axis=1)]
    streamed = solve(Kernels(lambda: iter(pieces), np.ones(100)), y)
    assert_allclose(streamed.predicted, solve(kernels_of(X), y).predicted, atol=1e-6)


@each_solver
def test_held_out_rows_influence_nothing(solve):
    (X, y), weights = cohort(), resample(100)
    before = solve(kernels_of(X, weights), y)
    X[weights == 0], y[weights == 0] = 1e4, -1e6
    after = solve(kernels_of(X, weights), y)
    assert_array_equal(after.dual, before.dual)
    assert after.intercept == before.intercept


@each_solver
def test_a_fit_does_not_depend_on_the_targets_solved_before(solve):
    X, y = cohort()
    fresh, used = (Kernels(lambda: [(0, X[:, :50]), (1, X[:, 50:])], np.ones(100)) for _ in "ab")
    for seed in range(5):
        solve(used, np.random.default_rng(seed).permutation(y))
    assert_array_equal(solve(used, y).predicted, solve(fresh, y).predicted)


def test_memory_does_not_hold_the_features():
    rows, width, count = 100, 5000, 40

    def blocks():
        rng = np.random.default_rng(0)
        return ((0, rng.random((rows, width), np.float32)) for _ in range(count))

    tracemalloc.start()
    kernels = Kernels(blocks, np.ones(rows))
    kernels.linear(solve_kernel_rvr(kernels, np.arange(rows) % 7.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * width * count * 4 / 4


@pytest.mark.parametrize("kind", [GaussianProcess, KernelRVR])
def test_an_estimator_saved_before_it_had_parameters_can_be_shown(kind):
    loaded = kind.__new__(kind)  # as skops makes it, without `__init__`
    assert loaded.get_params() == {"standardise": True} and repr(loaded) == repr(kind())


def test_people_are_groups_joined_by_copied_scans():
    X, _ = cohort(rows=10)
    X[9] = X[0]
    groups = np.array(list("aabbcdefgg"))
    assert kernels_of(X).people.count == 9
    assert kernels_of(X, groups=groups).people.count == 6


def test_people_who_share_a_few_features_stay_distinct():
    sex = np.arange(40.0)[:, None] % 2
    assert kernels_of(sex).people.count == 40


def test_a_chain_of_similar_rows_is_not_one_person():
    X = np.outer(np.linspace(0, 1, 100), np.ones(30))
    assert kernels_of(X).people.count > 90
