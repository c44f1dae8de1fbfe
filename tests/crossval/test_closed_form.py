"""Kernel models on maps, whose folds all share one kernel."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from scipy.spatial.distance import cdist

from cogvox.crossval.engine import cross_validate
from cogvox.crossval.fold_data import FoldData
from cogvox.crossval.joint import Adjustment
from cogvox.crossval.model_spec import fit_model
from cogvox.crossval.models import MODELS
from cogvox.crossval.resampling import Resampler
from cogvox.models import GaussianProcess, GaussianProcessRBF, KernelRVR, precision
from cogvox.models.folds import visit_weights
from cogvox.outcomes import Score, TwoClasses
from cogvox.preprocessing.predictors import FeatureSet, Predictors, Streamed
from cogvox.preprocessing.terms import Column
from cogvox.preprocessing.training_fold import TrainingFold
from simulations.studies import feature_set, learner_of
from tests.crossval.test_engine import THREE, cohort

PROCESSES = ["gaussian_process", "gaussian_process_rbf"]
N = 72


def maps(X, person=None):
    """With an age, and a site that only the first row has."""
    rng = np.random.default_rng(1)
    person = np.arange(len(X)) if person is None else person
    site = np.where(person == 0, 2.0, person % 2)
    clinical = {"age": Column(rng.normal(70, 8, len(X))), "site": Column(site, is_label=True)}
    return Predictors((feature_set(X, as_maps=True),), person, clinical)


def plain_refit(X, y, weights, scale, person, terms, ratio=None):
    """Textbook generalised least squares on the training rows, with every ratio tried in turn."""
    train = weights > 0
    kernel, C = X @ X[train].T, np.column_stack([np.ones(len(y)), terms])
    if ratio is None:
        means = np.equal.outer(np.unique(person[train]), person[train]).astype(float)
        means /= means.sum(axis=1, keepdims=True)
        contrasts = null_space((means @ C[train]).T).T @ means
        K, z = contrasts @ kernel[train] @ contrasts.T, contrasts @ y[train]
        variance = np.cov(X[train].T, aweights=means.sum(axis=0), ddof=0).trace()

        def deviance(ratio):
            V = np.eye(len(z)) + K / ratio
            misfit = len(z) * np.log(z @ np.linalg.solve(V, z))
            return misfit + np.linalg.slogdet(V)[1] + np.log1p(variance / ratio)

        ratio = min(2.0 ** np.arange(-5, 25), key=deviance)
    P = np.linalg.inv(kernel[train] + np.diag(ratio * scale / weights[train]))
    effects = np.linalg.lstsq(C[train].T @ P @ C[train], C[train].T @ P @ y[train], rcond=1e-14)[0]
    return kernel @ P @ (y[train] - C[train] @ effects) + C @ effects, ratio


@pytest.mark.parametrize("columns", [(), ("age", "site")], ids=["alone", "covariates"])
@pytest.mark.parametrize("rows", ["one each", "rescans", "resample", "resampled rescans"])
def test_the_closed_form_equals_a_plain_refit(rows, columns):
    X, y = cohort(N, 200, signal=3)
    rng = np.random.default_rng(0)
    person = np.r_[0, 1 + rng.permutation(N - 1)]  # people need not be numbered in row order
    if "rescans" in rows:
        person = rng.permutation(np.r_[np.arange(48), rng.integers(48, size=24)])
        X, y = X[person] + 0.7 * X[::-1], y[person] + rng.normal(size=N)
    X, weights = X.astype(float) + 5, visit_weights(person)
    if "resample" in rows:
        weights = weights * rng.integers(1, 5, N)[person]
    predictors, scale = maps(X, person), weights.sum() / (person.max() + 1)
    for number in range(3):
        training = weights * (person % 3 != number)
        fold = TrainingFold(predictors, training, weights, is_resample="resample" in rows)
        fold = fold.given(columns) if columns else fold
        data = FoldData.of(fold, y, (0,))
        fit = fit_model(MODELS["gaussian_process"], data)
        expected, ratio = plain_refit(X, y, training, scale, person, fold.terms)
        assert_allclose(fit.predicted, expected, atol=1e-8, rtol=0)
        refits = [
            plain_refit(X, y, own, scale, person, fold.terms, ratio)[0]
            for own in data.inner_weights[0]
        ]
        inner = data.inner.own(np.array(refits))
        known = (training > 0) & (person > 0)  # nobody else tells the first row's site
        assert_allclose(fit.inner_predictions()[known], inner[known], atol=1e-8, rtol=0)


@pytest.mark.parametrize("is_unscaled", [True, False])
def test_gaussian_kernels_equal_a_plain_refit_and_give_their_mean_slopes(is_unscaled):
    X, y = cohort(N, 30, signal=3)
    X, train = X.astype(float), np.arange(N) % 4 > 0
    predictors = maps(X) if is_unscaled else Predictors((FeatureSet(X),), np.arange(N))
    fold = TrainingFold(predictors, train * 1.0, np.ones(N))
    fit = fit_model(MODELS["gaussian_process_rbf"], FoldData.of(fold, y, (0,)))
    plain = GaussianProcessRBF(standardise=not is_unscaled).fit(X[train], y[train])
    assert_allclose(fit.predicted, plain.predict(X), atol=1e-8, rtol=0)

    model = plain.expansion_
    distances = cdist(X[train] * model.metric, X[train] * model.metric, "sqeuclidean")
    for width, dual in zip(model.widths, model.duals[0], strict=True):
        # Its share of the fit leaves residuals that are a power of two times the dual.
        basis = np.column_stack([np.exp(-distances / width) @ dual, dual, np.ones(len(dual))])
        solution, residual, *_ = np.linalg.lstsq(basis, y[train])
        assert residual < 1e-12 and np.log2(solution[1] / solution[0]).round(6) % 1 == 0
    step = 1e-4 * np.eye(30)[3]
    slope = np.mean(plain.predict(X[train] + step) - plain.predict(X[train] - step)) / 2e-4
    assert fit.importances()[3] == pytest.approx(slope * X[train, 3].std(), rel=1e-5)


def units_of(X, y, model, use=None, kind="repeat", indices=(0,), **settings):
    predictors = X if isinstance(X, Predictors) else maps(X)
    learner = learner_of(model, Adjustment(**{use: ("age", "site")} if use else {}))
    resampler = Resampler(y, predictors.person, **settings)
    return cross_validate(resampler, predictors, [learner], kind, indices)[0]


@pytest.mark.parametrize("outcome", [Score(), THREE], ids=lambda own: own.kind)
@pytest.mark.parametrize("use", [None, "baseline", "removed"])
@pytest.mark.parametrize("model", [*PROCESSES, "kernel_rvr"])
def test_nothing_is_learned_from_a_test_fold(model, use, outcome):
    X, y = cohort(48, 100, signal=4)
    y = (y.argsort().argsort() // 16).astype(float) if outcome.classes else y
    folds = np.arange(48) % 3
    settings = dict(fixed_folds=folds, outcome=outcome)
    before = units_of(X, y, model, use, **settings)["predicted"][0]
    other_scores = units_of(X, np.where(folds == 0, y.max() - y, y), model, use, **settings)
    assert_array_equal(other_scores["predicted"][0, folds == 0], before[folds == 0])
    X[45] = 30 * X[45] + 50
    other_map = units_of(X, y, model, use, **settings)["predicted"][0]
    assert_allclose(other_map[:45:3], before[:45:3], atol=1e-5 if "rvr" in model else 1e-8, rtol=0)
    assert np.abs(other_map - before)[folds != 0].max() > 1e-3


@pytest.mark.parametrize(
    ("model", "estimator"), [("gaussian_process", GaussianProcess), ("kernel_rvr", KernelRVR)]
)
@pytest.mark.parametrize("folds", [np.arange(N) % 4, np.arange(N)], ids=["four folds", "one out"])
def test_the_engine_gives_the_estimators_predictions_and_weights(model, estimator, folds):
    X, y = cohort(N, 200, signal=3)
    X *= np.linspace(0.1, 3, 200, dtype=np.float32)
    X[1] = X[0]  # a copy in another fold, and so one person until that fold is held out
    X[6] = X[2]
    units, train = units_of(X, y, model, fixed_folds=folds), folds != 0
    plain = estimator(standardise=False).fit(X[train], y[train])
    assert_allclose(units["predicted"][0, ~train], plain.predict(X[~train]), atol=1e-5)
    sd = (X if model == "gaussian_process" else X[train]).std(axis=0)
    assert_allclose(units["maps"][0, 0], plain.coef_ * sd / y[train].std(), atol=1e-6)
    assert np.abs(plain.coef_ - estimator().fit(X[train], y[train]).coef_).max() > 1e-3


@pytest.mark.parametrize("kind", ["repeat", "permutation", "bootstrap"])
@pytest.mark.parametrize("model", PROCESSES)
def test_a_unit_is_the_same_alone_in_a_batch_and_streamed(model, kind):
    X, y = cohort(100, 300, signal=0.3)
    y, settings = (y > 0) * 1.0, dict(folds=4, outcome=TwoClasses())
    block = units_of(X, y, model, None, kind, range(46, 52), **settings)
    alone = units_of(X, y, model, None, kind, [49], **settings)
    for name, values in alone.items():
        assert_array_equal(values[0], block[name][3])
    held = maps(X)
    data = Streamed(lambda rows, columns: X[rows, columns], np.arange(100), 300, 128)
    streamed = replace(held, sets=(replace(held.sets[0], data=data),))
    for name, values in units_of(streamed, y, model, None, kind, [49], **settings).items():
        assert_allclose(values, alone[name], atol=1e-6)


def test_a_permutation_in_a_batch_is_a_repeat_on_its_shuffled_scores():
    X, y = cohort(N, 100, signal=0)
    settings = dict(fixed_folds=np.arange(N) % 3)
    null = units_of(X, y, "gaussian_process", "baseline", "permutation", range(12), **settings)
    for givers, predicted in zip(null["givers"], null["predicted"], strict=True):
        plain = units_of(X, y[givers], "gaussian_process", "baseline", **settings)
        assert_allclose(predicted, plain["predicted"][0], atol=1e-10)


def test_targets_and_covariates_share_one_decomposition_and_a_bootstrap_has_one(monkeypatch):
    sizes, decomposed = [], precision.decomposed
    monkeypatch.setattr(precision, "decomposed", lambda K: sizes.append(len(K)) or decomposed(K))
    X, y = cohort(N, 100, signal=2)
    predictors = maps(X)
    for target, use, kind in [(y, None, "repeat"), (-y, "removed", "permutation")]:
        units_of(predictors, target, "gaussian_process", use, kind, range(3))
    units_of(predictors, y, "gaussian_process", fixed_folds=np.arange(N))
    assert sizes == [N]
    drawn = units_of(predictors, y, "gaussian_process", None, "bootstrap", range(2))["weights"] > 0
    assert sizes == [N, *drawn.sum(axis=1)]


def test_gaussian_kernels_find_a_curve_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(150, 2))
    X = hidden @ rng.normal(size=(2, 60)) + 0.5 * rng.normal(size=(150, 60))

    def q2(y, model):
        return 1 - np.mean((units_of(X, y, model)["predicted"][0] - y) ** 2) / y.var()

    curved = np.abs(hidden[:, 0]) + 0.2 * rng.normal(size=150)
    assert q2(curved, "gaussian_process") < 0.1 < 0.7 < q2(curved, "gaussian_process_rbf")
    assert (
        -0.04 < np.mean([q2(y, "gaussian_process_rbf") for y in rng.normal(size=(5, 150))]) < 0.01
    )


@pytest.mark.parametrize("model", [*PROCESSES, "kernel_rvr"])
@pytest.mark.parametrize("case", ["one map", "one score", "few voxels", "beside a table"])
def test_degenerate_cohorts_give_finite_predictions(model, case):
    X, y = cohort(24, 2 if case == "few voxels" else 50, signal=9)
    predictors = maps(np.full_like(X, 0.3) if case == "one map" else X)
    if case == "beside a table":
        predictors = replace(predictors, sets=(FeatureSet(X[:, :3] * 1e4), *predictors.sets))
    y = np.where(np.arange(24) == 0, 1.0, 30) if case == "one score" else y
    for kind in ("repeat", "bootstrap"):
        units = units_of(predictors, y, model, None, kind, folds=4)
        assert np.isfinite(units["predicted"]).all() and np.isfinite(units["maps"]).all()
        assert units["constant"].any() if case.startswith("one") else not units["constant"].all()


def test_a_large_bootstrap_chooses_its_ratio_in_single_precision_and_fits_in_double(monkeypatch):
    X, y = cohort(N, 100, signal=2)
    expected = units_of(X, y, "gaussian_process", None, "bootstrap")["predicted"]
    monkeypatch.setattr("cogvox.models.cohort_kernels.MANY_ROWS", 10)
    kinds, decomposed = [], precision.decomposed
    monkeypatch.setattr(precision, "decomposed", lambda K: kinds.append(K.dtype) or decomposed(K))
    assert_array_equal(units_of(X, y, "gaussian_process", None, "bootstrap")["predicted"], expected)
    assert kinds == [np.float32]


def test_a_large_cohort_is_decomposed_in_its_own_kernel_which_is_then_as_it_was(monkeypatch):
    X, y = cohort(600, 50, signal=2)
    expected = units_of(X, y, "gaussian_process", folds=2)["predicted"]
    monkeypatch.setattr(precision, "MANY_ROWS", 10)
    given, decomposed = [], precision.decomposed
    monkeypatch.setattr(precision, "decomposed", lambda K: given.append(K) or decomposed(K))
    predictors = maps(X)
    before = (gram := predictors.sets[0].gram.values).copy()
    found = units_of(predictors, y, "gaussian_process", folds=2)["predicted"]
    assert np.shares_memory(given[0], gram)
    assert_array_equal(gram, before)
    assert_allclose(found, expected, atol=1e-8)
