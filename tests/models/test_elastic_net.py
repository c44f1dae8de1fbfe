import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, PredefinedSplit, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.oasis import oasis_maps
from cogvox.models import ElasticNetRegressor, GaussianProcess, Stack
from cogvox.models.path.design import Design
from cogvox.models.path.screening import first_screen
from cogvox.models.path.working_set import products
from tests.reference import glmnet
from tests.system.rig import tool


@parametrize_with_checks([ElasticNetRegressor(), Stack()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def assert_agrees(X, y, weights, folds, expected):
    model = ElasticNetRegressor(cv=PredefinedSplit(folds)).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.lambdas_, glmnet.grid(X.astype(float), y, weights), rtol=1e-5)
    shared = model.errors_.argmin() + 10  # beyond that, each may have left the path
    np.testing.assert_allclose(model.errors_[:shared], expected["errors"][:shared], rtol=1e-3)
    assert model.lambda_ == pytest.approx(expected["penalty"], rel=1e-5)
    assert np.abs(model.predict(X) - expected["predicted"]).max() < 0.001 * y.std()


@pytest.mark.parametrize("case", glmnet.CASES)
def test_agrees_with_stored_glmnet(case):
    stored = np.load(glmnet.FIXTURE)
    expected = {key: stored[f"{case}.{key}"] for key in ("penalty", "errors", "predicted")}
    assert_agrees(*glmnet.problem(**glmnet.CASES[case]), expected)


@pytest.mark.system
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_glmnet_on_real_brains(real_data, weighted):
    tool("Rscript")
    X, table = oasis_maps()
    y, rng = table["MMSE"].to_numpy(), np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y)).astype(float) if weighted else np.ones(len(y))
    folds = rng.permutation(len(y)) % 10
    assert_agrees(X, y, weights, folds, glmnet.reference(X.astype(float), y, weights, folds, 1e-10))


def assert_optimal(model, X, y, weights):
    share = weights / weights.sum()
    centred = X - share @ X
    constant = np.ptp(X[weights > 0], axis=0) == 0
    sd = np.where(constant, np.inf, np.sqrt(share @ centred**2))
    residuals = y - share @ y - centred @ model.coef_
    gradient = (share * residuals) @ centred / sd
    chosen = model.coef_ != 0
    l1 = model.lambda_ * model.l1_ratio
    l2 = (model.lambda_ - l1) / np.sqrt(share @ (y - share @ y) ** 2)
    beta = model.coef_[chosen] * sd[chosen]
    assert not chosen[constant].any()
    assert np.abs(gradient[~chosen]).max(initial=0) <= l1 + 1e-5 * y.std()
    np.testing.assert_allclose(
        gradient[chosen], l1 * np.sign(beta) + l2 * beta, atol=1e-5 * y.std()
    )
    assert share @ (y - model.predict(X)) == pytest.approx(0, abs=1e-5 * y.std())


def awkward(X, weights, how):
    X = X.copy()
    if how == "offset":
        X += 1e7
    elif how == "duplicates":
        X = np.hstack([X, X, -X[:, ::2]])
    elif how == "constants":
        X[:, ::3] = 0.1
        X[weights > 0, 1::7] = 123.456
    elif how == "odd units":
        X *= 10.0 ** np.resize([-25, 0, 25], X.shape[1])
    elif how == "wild row left out":
        X[np.argmin(weights)] = 1e6
    return X


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0, 0.1])
@pytest.mark.parametrize(
    "how", ["plain", "offset", "duplicates", "constants", "odd units", "wild row left out"]
)
def test_optimal_over_all_voxels_in_double_precision(how, l1_ratio):
    X, y, weights, _ = glmnet.problem(rows=130, features=1200, signal=2, weighted=True)
    X = awkward(X, weights, how)
    model = ElasticNetRegressor(l1_ratio).fit(X, y, sample_weight=weights)
    assert np.count_nonzero(model.coef_) > 3
    assert_optimal(model, X, y, weights)


@given(st.integers(4, 60), st.integers(1, 150), st.sampled_from([0, 1, 30]), st.booleans())
def test_optimal_at_any_shape(rows, features, signal, weighted):
    rng = np.random.default_rng([rows, features])
    X = rng.normal(size=(rows, features)) + rng.normal(size=(rows, 1))
    y = signal * X[:, 0] + rng.normal(size=rows)
    weights = rng.uniform(0.1, 3, rows) if weighted else np.ones(rows)
    assert_optimal(ElasticNetRegressor().fit(X, y, sample_weight=weights), X, y, weights)


def test_stopping_early_changes_nothing():
    X, y, _, _ = glmnet.problem(rows=300, features=2000, signal=0.6)
    short, full = (ElasticNetRegressor(early_stop=stop).fit(X, y) for stop in (True, False))
    assert len(short.errors_) < len(full.errors_) == 100
    np.testing.assert_array_equal(short.coef_, full.coef_)


@pytest.mark.parametrize("odd_one_out", [False, True])
def test_a_constant_score_gives_the_mean(odd_one_out):
    X, y = np.random.default_rng(0).normal(size=(40, 100)), np.full(40, 29.7)
    y[0] -= odd_one_out
    np.testing.assert_allclose(ElasticNetRegressor().fit(X, y).predict(X[1:]), 29.7, atol=0.05)


@pytest.mark.parametrize("cv", [10, GroupKFold(5)])
def test_groups_keep_a_persons_scans_together(cv):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 2)
    X = rng.normal(size=(60, 500))[person] + 0.1 * rng.normal(size=(120, 500))
    y = rng.normal(size=60)[person]
    leaky = ElasticNetRegressor().fit(X, y + 0.5 * rng.normal(size=120))
    honest = ElasticNetRegressor(cv=cv).fit(X, y, groups=person)
    assert leaky.errors_.min() < 0.85 * leaky.errors_[0]
    assert honest.errors_.min() > 0.9 * honest.errors_[0]


def test_overlapping_splits_are_taken_as_given():
    X, y, weights, _ = glmnet.problem(rows=80, features=300, signal=2)
    model = ElasticNetRegressor(cv=ShuffleSplit(4, test_size=0.4, random_state=0)).fit(X, y)
    assert_optimal(model, X, y, weights)


@pytest.mark.parametrize(
    ("settings", "message"), [({"l1_ratio": 0}, "l1_ratio"), ({"cv": 1}, "cv")]
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ElasticNetRegressor(**settings).fit(np.eye(12), np.arange(12))


@pytest.mark.parametrize("how", ["plain", "offset", "constants", "odd units", "wild row left out"])
def test_sixteen_bits_never_understate_a_gradient_by_more_than_their_bound(how):
    rng = np.random.default_rng(0)
    weights = rng.choice([0, 1e-4, 1, 1, 1, 30], 300)
    X = awkward(rng.standard_t(2, (300, 2000)), weights, how)
    share, design = weights / weights.sum(), Design.of(X)
    centred = np.column_stack([rng.standard_t(2, 300), X - X[share.argmax()]])
    centred -= share @ centred
    z = centred / np.sqrt(share @ centred**2 + 1e-300)
    screen = first_screen(design, design.pad(share[None]), design.pad(z[:, :1].T))
    short = np.abs(share * z[:, 0] @ z[:, 1:]) - np.abs(screen.gradients[0, 0])
    assert not (short > screen.rounding[0]).any()
    assert how == "wild row left out" or np.mean(np.abs(short) < 0.03) > 0.8


@given(st.integers(0, 9), st.integers(1, 7))
def test_products_equal_the_matrix_product_at_every_tile_edge(voxels, vectors):
    rng = np.random.default_rng(0)
    X, V = (rng.normal(size=(count, 48)).astype("f4") for count in (20, vectors))
    chosen, out = rng.permutation(20)[:voxels], np.empty((vectors, voxels), "f4")
    products(X, chosen, V, out)
    np.testing.assert_allclose(out, V @ X[chosen].T, atol=1e-5)


@pytest.mark.parametrize(("relevant", "low", "high"), [(3, 0.8, 1), (400, 0, 0.3)])
def test_the_stack_leans_to_the_model_that_suits_the_signal(relevant, low, high):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 400))
    y = X[:, :relevant].sum(axis=1) / relevant**0.5 + 0.5 * rng.normal(size=300)
    stack = Stack().fit(X, y)
    share = stack.elastic_net_share_
    assert low <= share <= high
    net, process = (
        model.fit(X, y).predict(X) for model in (ElasticNetRegressor(), GaussianProcess())
    )
    np.testing.assert_allclose(stack.predict(X), share * net + (1 - share) * process, atol=1e-9)
