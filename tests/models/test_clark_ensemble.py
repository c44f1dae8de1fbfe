import numpy as np
import pytest
import skops.io
from sklearn.utils.estimator_checks import check_estimator

from cogvox.models.clark_ensemble import COMBINATIONS, ClarkEnsemble
from cogvox.outcomes.ranking import auc


def cohort(n, p, *, shift, seed=0):
    y = (np.arange(n) % 3 == 0).astype(int)
    X = np.random.default_rng(seed).normal(size=(n, p))
    X[:, :3] += shift * y[:, None]
    return X, y


def test_is_a_scikit_learn_classifier():
    results = check_estimator(ClarkEnsemble(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_learns_from_untidy_columns_and_survives_saving(combine):
    X, y = cohort(500, 40, shift=1.3)
    X[:, 0] = 1e4 * X[:, 0] + 1e6
    X[::7, 1], X[:, 5], X[:100, 6] = np.nan, 0.1, np.nan
    model = ClarkEnsemble(combine=combine).fit(X[:100], y[:100])
    assert model.selected_[:3].all() and model.selected_.sum() < 8
    assert not model.feature_importances_[5:7].any()
    probability = model.predict_proba(X[100:])
    assert auc(y[100:], probability[:, 1]) > 0.85
    assert auc(y[:100], model.held_out_) == pytest.approx(auc(y[100:], probability[:, 1]), abs=0.1)

    saved = skops.io.dumps(model)
    restored = skops.io.loads(saved, trusted=[ClarkEnsemble, "numpy.dtype"])
    np.testing.assert_array_equal(restored.predict_proba(X[100:]), probability)


@pytest.mark.parametrize("scans", [1, 3])
def test_held_out_probabilities_find_nothing_in_noise(scans):
    held_out, refitted = [], []
    for seed in range(10):
        X, y = (part.repeat(scans, axis=0) for part in cohort(60, 200, shift=0, seed=seed))
        model = ClarkEnsemble().fit(X, y, groups=np.arange(60).repeat(scans))
        held_out.append(auc(y, model.held_out_))
        refitted.append(auc(y, model.predict_proba(X)[:, 1]))
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.08) and np.mean(refitted) > 0.9


def test_at_least_two_columns_are_kept():
    assert ClarkEnsemble(threshold=99).fit(*cohort(40, 10, shift=1)).selected_.sum() == 2


@pytest.mark.filterwarnings("error")
def test_without_a_varying_column_it_gives_the_base_rate():
    X, y = np.tile([np.nan, 0.1], (90, 1)), np.arange(90) % 3 == 0
    model = ClarkEnsemble().fit(X, y)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("combine", COMBINATIONS)
@pytest.mark.parametrize("positives", [1, 2])
def test_a_tiny_class_still_gives_probabilities(combine, positives):
    X, y = cohort(12, 4, shift=0)[0], np.arange(12) < positives
    model = ClarkEnsemble(combine=combine).fit(X, y)
    probabilities = np.append(model.held_out_, model.predict_proba(X))
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
