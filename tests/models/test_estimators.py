"""What the Gaussian process and both relevance models all promise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from cogvox.models import RVR, GaussianProcess, KernelRVR
from tests.models.cohorts import cohort

pytestmark = [
    pytest.mark.parametrize("model", [GaussianProcess, KernelRVR, RVR]),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def test_passes_scikit_learns_checks(model):
    check_estimator(model(), on_skip=None)


def test_units_and_row_order_do_not_matter(model):
    (X, y), rng = cohort(), np.random.default_rng(0)
    converted, order = X * rng.uniform(1e-3, 1e3, 300) + 1e4, rng.permutation(100)
    other = model().fit(converted[order], 1e6 + 50 * y[order], np.full(100, 0.01))
    assert_allclose((other.predict(converted) - 1e6) / 50, model().fit(X, y).predict(X), atol=1e-4)


def test_rows_without_weight_are_not_read(model):
    X, y = cohort()
    alone = model().fit(X[20:], y[20:])
    X[:20], y[:20] = 1e3, -1e3
    assert_allclose(model().fit(X, y, np.arange(100) >= 20).coef_, alone.coef_, atol=1e-8)


@pytest.mark.parametrize("features", [20, 140, 250, 1500])
@pytest.mark.parametrize("trouble", ["noise", "duplicates", "ceiling"])
def test_does_not_blow_up_without_signal(model, features, trouble):
    rng = np.random.default_rng(features)
    X, y = rng.normal(size=(150, features)).astype(np.float32), rng.normal(size=150)
    person = np.arange(150) // (2 if trouble == "duplicates" else 1)
    if trouble == "ceiling":
        y = np.where(person == 3, 24.0, 30.0)
    predicted = cross_val_predict(model(), X[person], y[person], groups=person, cv=GroupKFold(10))
    assert r2_score(y[person], predicted) > (-0.15 if model is GaussianProcess else -1.5)


@pytest.mark.parametrize("rows", [1, 2, 3, 12])
@pytest.mark.parametrize("features", [1, 11, 3000])
def test_a_handful_of_people_give_finite_predictions(model, rows, features):
    X, y = cohort(features=features)
    X = X.astype(np.float32)
    assert np.isfinite(model().fit(X[:rows], y[:rows]).predict(X)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_exact_fit_on_collinear_features(model, dtype):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, 3))
    X, y = (factors @ rng.normal(size=(3, 600))).astype(dtype), factors @ [1, 2, 3]
    assert model().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.999


def test_constant_features_or_scores_predict_the_mean(model):
    X, y = cohort()
    for features, scores in [(np.full_like(X, 0.1), y), (X, np.full(100, 0.1))]:
        fitted = model().fit(features, scores)
        assert not fitted.coef_.any()
        assert fitted.intercept_ == pytest.approx(scores.mean())


def test_negative_weights_are_refused(model):
    with pytest.raises(ValueError, match="negative"):
        model().fit(*cohort(), sample_weight=np.linspace(-1, 1, 100))
