import gc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cogvox.crossval.engine import cross_validate
from cogvox.crossval.joint import Adjustment
from cogvox.crossval.resampling import Resampler
from cogvox.inference.performance import assess
from cogvox.models import GaussianProcess
from cogvox.models.links import multinomial, platt
from cogvox.outcomes import Score, SeveralClasses, TwoClasses
from cogvox.preprocessing.corrections import Covariates
from cogvox.preprocessing.predictors import FeatureSet, Predictors, Streamed
from cogvox.preprocessing.terms import Column
from cogvox.preprocessing.training_fold import TrainingFold
from simulations.studies import learner_of

MODELS = ["elastic_net", "gaussian_process", "kernel_rvr", "rvr", "stack"]
THREE = SeveralClasses(classes=("CN", "MCI", "AD"))


def cohort(n=80, p=300, *, signal=1.0, seed=0):
    """Synthetic: correlated features, and a score that follows their first factor."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n, 5))
    X = factors @ rng.normal(size=(5, p)) + 2 * rng.normal(size=(n, p))
    return X.astype(np.float32), signal * factors[:, 0] + rng.normal(size=n)


def predictors_of(X, *, person=None, demographics=None, covariates=None, **kind):
    n = X.shape[0]
    person = np.arange(n) if person is None else person
    columns = [] if demographics is None else demographics.astype(float).T
    clinical = {f"c{number}": Column(values) for number, values in enumerate(columns)}
    return Predictors((FeatureSet(X, **kind),), person, clinical, covariates)


def repeats(y, predictors, model, count=1, *, use=None, **settings):
    """`use` says what becomes of the clinical columns: `baseline` or `removed`."""
    resampler = Resampler(y, predictors.person, **settings)
    uses = {use: tuple(predictors.clinical)} if use else {}
    learners = [learner_of(model, Adjustment(**uses, on_controls="is_control" in settings))]
    return resampler, cross_validate(resampler, predictors, learners, "repeat", range(count))[0]


def score(metric, *arguments, **settings):
    resampler, units = repeats(*arguments, **settings)
    found = assess(resampler, units, None, {}, {"all": np.ones(len(resampler.y), bool)})
    return found["value"].sel(group="all", metric=metric).item()


@pytest.mark.parametrize("outcome", [Score(), TwoClasses(), THREE], ids=lambda own: own.kind)
@pytest.mark.parametrize("use", ["baseline", "removed"])
@pytest.mark.parametrize("model", [*MODELS, Ridge()], ids=str)
def test_a_test_folds_scores_never_reach_its_predictions(model, use, outcome):
    X, y = cohort(48, 60, signal=4)
    if count := len(outcome.classes):
        y = (y.argsort().argsort() * count // 48).astype(float)
    folds, predictors = np.arange(48) % 3, predictors_of(X, demographics=X[:, :2].astype(float))
    changed = np.where(folds == 0, y.max() - y, y)
    settings = dict(fixed_folds=folds, outcome=outcome)
    before, after = (
        repeats(target, predictors, model, use=use, is_control=1.0 * (target > 0), **settings)[1]
        for target in (y, changed)
    )
    for name in ("predicted", "cuts"):
        np.testing.assert_array_equal(before[name][0, folds == 0], after[name][0, folds == 0])
    assert (before["predicted"][0, folds != 0] != after["predicted"][0, folds != 0]).any()


@pytest.mark.parametrize("model", ["elastic_net", "gaussian_process"])
def test_no_step_learns_from_a_test_rows_features(model):
    X, y = cohort(60, 40, signal=3)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    folds, age, site = np.arange(60) % 4, np.linspace(60, 90, 60), np.resize(list("abc"), 60)

    def first_fold(X, age):
        covariates = Covariates(age[:, None], np.ones(60, bool), site)
        predictors = predictors_of(
            X, covariates=covariates, demographics=age[:, None], may_be_missing=True
        )
        units = repeats(y, predictors, model, fixed_folds=folds, use="baseline")[1]
        return units["predicted"][0, folds == 0]

    before = first_fold(X, age)
    X[0], age[0] = 500, 20
    after = first_fold(X, age)
    np.testing.assert_allclose(after[1:], before[1:], atol=1e-4)
    assert abs(after[0] - before[0]) > 1


@pytest.mark.parametrize("model", ["elastic_net", "gaussian_process"])
def test_two_scans_of_each_person_do_not_predict_noise(model):
    found = []
    for seed in range(6):
        X, y = cohort(60, signal=0, seed=seed)
        person = np.tile(np.arange(60), 2)
        scans = X[person] + np.random.default_rng(seed).normal(0, 0.5, (120, 300)).astype("f4")
        found.append(score("r", y[person], predictors_of(scans, person=person), model))
    assert np.mean(found) < 0.1


@pytest.mark.parametrize("kind", ["repeat", "permutation", "bootstrap"])
def test_a_unit_is_the_same_whatever_it_is_computed_with(kind):
    X, y = cohort(60, 100)
    resampler, predictors = Resampler(y, np.arange(60), folds=4), predictors_of(X)
    learners = [learner_of(model) for model in ("gaussian_process", "elastic_net", "stack")]
    together = cross_validate(resampler, predictors, learners, kind, range(48, 52))
    for learner, block in zip(learners, together, strict=True):
        (alone,) = cross_validate(resampler, predictors_of(X), [learner], kind, [49])
        for name, values in alone.items():
            np.testing.assert_array_equal(values[0], block[name][1])


def test_the_engine_predicts_what_the_estimator_does():
    X, y = cohort()
    folds = np.arange(80) % 4
    _, units = repeats(y, predictors_of(X), "gaussian_process", fixed_folds=folds)
    model = GaussianProcess().fit(X[folds != 0], y[folds != 0])
    np.testing.assert_allclose(units["predicted"][0, folds == 0], model.predict(X[::4]), atol=1e-4)
    standardised = model.coef_ * X[folds != 0].std(axis=0) / y[folds != 0].std()
    np.testing.assert_allclose(units["maps"][0, 0], standardised, atol=1e-6)


@pytest.mark.parametrize("model", ["elastic_net", "gaussian_process"])
def test_a_streamed_cube_gives_the_same_as_one_in_memory(model):
    X, y = cohort(60, 1000)
    covariates = Covariates(X[:, :1].astype(float), np.ones(60, bool), np.resize(["a", "b"], 60))
    streamed = Streamed(lambda rows, columns: X[rows, columns], np.arange(60), 1000, 300)
    resampler = Resampler(y, np.arange(60), folds=3)
    held, read = (
        cross_validate(
            resampler,
            predictors_of(data, covariates=covariates),
            [learner_of(model)],
            "bootstrap",
            [0],
        )[0]
        for data in (X, streamed)
    )
    np.testing.assert_allclose(read["predicted"], held["predicted"], atol=1e-3)
    np.testing.assert_allclose(read["maps"], held["maps"], atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("case", ["noise", "duplicates", "twelve people", "one below 30"])
def test_no_model_blows_up(model, case):
    X, y = cohort(12 if case == "twelve people" else 150, 400, signal=0)
    if case == "duplicates":
        X[75:] = X[:75]
    if case == "one below 30":
        y = np.where(np.arange(150) == 3, 24.0, 30.0)
    q2 = score("q2", y, predictors_of(X), model)
    assert np.isfinite(q2)
    if len(y) == 150:
        assert q2 > (-1.5 if "rvr" in model else -0.15)


@pytest.mark.parametrize(
    "model", ["elastic_net", "gaussian_process", LogisticRegression(C=0.01)], ids=str
)
def test_two_classes_get_calibrated_probabilities(model):
    X, y = cohort(200, signal=2)
    y = (y > 1).astype(float)
    assert score("auc", y, predictors_of(X), model, outcome=TwoClasses(), folds=4) > 0.85
    _, units = repeats(y, predictors_of(X), model, outcome=TwoClasses(), folds=4)
    assert units["predicted"].mean() == pytest.approx(y.mean(), abs=0.03)
    assert np.mean((units["predicted"] - y) ** 2) < 0.65 * y.var()


def test_platt_is_logistic_regression_on_softened_labels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    y = (rng.logistic(size=5000) < 2 * x - 3).astype(float)
    reference = LogisticRegression(C=1e9).fit(x[:, None], y)
    expected = (reference.coef_[0, 0], reference.intercept_[0])
    assert platt(y, x, np.ones(5000)) == pytest.approx(expected, rel=0.02)
    assert platt(y, -x, np.ones(5000))[0] == 0


def test_the_softmax_recovers_true_probabilities_and_never_runs_backwards():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(6000, 3))
    logits = scores * [2, 0.5, -1] + [0, 1, -1]
    indicators = np.eye(3)[np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)]
    assert multinomial(indicators, scores, np.ones(6000)).slopes[2] == 0
    link = multinomial(indicators, scores * [1, 1, -1], np.ones(6000))
    assert link.slopes == pytest.approx([2, 0.5, 1], abs=0.1)
    assert np.subtract(link.intercepts, link.intercepts[0]) == pytest.approx([0, 1, -1], abs=0.15)


@pytest.mark.parametrize("model", ["mean", "gaussian_process"])
def test_leave_one_out_does_not_tell_the_class_from_the_base_rates(model):
    X, _ = cohort(45, 30, signal=0)
    settings = dict(outcome=THREE, fixed_folds=np.arange(45))
    assert (
        score("balanced_accuracy", np.arange(45.0) % 3, predictors_of(X), model, **settings) < 0.5
    )


def test_the_class_between_two_others_is_recognised():
    X, y = cohort(240, signal=8)
    y = np.digitize(y, np.quantile(y, [0.5, 0.85])).astype(float)
    _, units = repeats(y, predictors_of(X), "gaussian_process", outcome=THREE, folds=4)
    confusion = THREE.tables(y, units, np.ones(240), None)["confusion"]
    assert confusion.query("observed_class == called")["share"].min() > 0.6
    assert units["predicted"][0].mean(axis=0) == pytest.approx([0.5, 0.35, 0.15], abs=0.03)


def test_an_estimator_without_weights_is_never_given_a_row_twice():
    X, y = cohort(60, signal=0)
    resampler = Resampler(y, np.arange(60))
    (units,) = cross_validate(
        resampler, predictors_of(X), [learner_of(KNeighborsRegressor(1))], "bootstrap", [0]
    )
    drawn = units["weights"][0] > 0
    assert units["weights"].max() > 1
    assert not np.isclose(units["predicted"][0], y)[drawn].any()


def test_demographics_are_not_lost_among_the_voxels():
    X, noise = cohort(150, 2000, signal=0)
    age = np.random.default_rng(1).normal(size=(150, 1))
    predictors, y = predictors_of(X, demographics=age), age[:, 0] + noise
    alone = score("q2", y, predictors, "baseline", use="baseline")
    joined = score("q2", y, predictors, "gaussian_process", use="baseline")
    assert alone > 0.35 and joined > alone - 0.03


def test_leaving_a_site_out_exposes_a_site_effect_that_tracks_the_score():
    rng = np.random.default_rng(0)
    site = np.arange(240) % 12
    X, noise = cohort(240, signal=0)
    X += 2 * rng.normal(size=(12, 300)).astype("f4")[site]
    y = 2 * rng.normal(size=12)[site] + noise
    predictors = predictors_of(X)
    harmonised = replace(
        predictors, covariates=Covariates(np.empty((240, 0)), np.ones(240, bool), site.astype(str))
    )
    assert score("q2", y, predictors, "gaussian_process") > 0.5
    assert score("q2", y, predictors, "gaussian_process", fixed_folds=site) < 0.05
    assert score("q2", y, harmonised, "gaussian_process") < 0.05


def test_the_papers_correction_removes_what_the_brain_says_only_about_age():
    rng = np.random.default_rng(0)
    X, noise = cohort(200, signal=0)
    age = rng.normal(size=(200, 1))
    X += (age * rng.normal(size=300)).astype("f4")
    y, controls = 2 * age[:, 0] + noise, np.arange(200) % 2 == 0
    corrected = predictors_of(X, covariates=Covariates(age, controls))
    assert score("q2", y, predictors_of(X), "elastic_net") > 0.65
    assert score("q2", y, corrected, "elastic_net") < 0.25


def test_leave_one_out_on_noise_does_not_give_an_auc_of_zero():
    found = []
    for seed in range(8):
        X, y = cohort(40, 100, signal=0, seed=seed)
        settings = dict(outcome=TwoClasses(), fixed_folds=np.arange(40))
        found.append(score("auc", (y > 0) * 1.0, predictors_of(X), "gaussian_process", **settings))
    assert min(found) > 0.1  # pooled leave-one-out AUCs still lean below 0.5


def test_a_resample_with_too_few_controls_is_left_uncorrected():
    X, y = cohort(40, 50)
    covariates = Covariates(X[:, :1].astype(float), np.arange(40) < 4)
    arguments = Resampler(y, np.arange(40)), predictors_of(X, covariates=covariates)
    (units,) = cross_validate(*arguments, [learner_of("gaussian_process")], "bootstrap", range(10))
    assert (units["weights"][:, :4] > 0).sum(axis=1).min() < 3
    assert np.isfinite(units["predicted"]).all()


def test_weights_reach_the_end_of_a_pipeline():
    X, y = cohort(40, 20)
    learners = [learner_of(Ridge()), learner_of(make_pipeline(FunctionTransformer(), Ridge()))]
    bare, piped = cross_validate(
        Resampler(y, np.arange(40)), predictors_of(X), learners, "bootstrap", [0]
    )
    np.testing.assert_array_equal(piped["predicted"], bare["predicted"])


@pytest.mark.parametrize("cv", [3, GroupKFold(3)], ids=["number", "splitter"])
def test_a_search_never_tunes_on_another_scan_of_the_same_person(cv):
    X, y = cohort(60, signal=0)
    person = np.tile(np.arange(60), 2)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 40]}, cv=cv)
    assert score("q2", y[person], predictors_of(X[person], person=person), search, folds=3) > -0.2


def test_folds_are_freed_without_the_cycle_collector():
    X, y = cohort(40, 20)
    gc.collect()
    gc.disable()
    try:
        for model, use in (("stack", "baseline"), ("kernel_rvr", "removed"), (Ridge(), "removed")):
            repeats(y, predictors_of(X, demographics=X[:, :1]), model, use=use)
        assert not [thing for thing in gc.get_objects() if type(thing) is TrainingFold]
    finally:
        gc.enable()
