from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cogvox.preprocessing.corrections import Covariates, fit_correction
from tests.reference.kernel_peers import FIXTURE, sites

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EVERY = slice(None)


@pytest.fixture
def study():
    X, confounds, site = sites()
    return X, Covariates(confounds, np.arange(60) % 3 > 0, site)


def fitted(X, covariates, weights=None):
    return fit_correction(lambda: [X], covariates, np.ones(len(X)) if weights is None else weights)


def corrected(X, covariates, weights=None):
    return fitted(X, covariates, weights).apply(X, EVERY, covariates)


def rows_of(covariates, rows):
    return Covariates(*(values[rows] for values in list(vars(covariates).values())[:3]))


def test_combat_equals_neurocombat(study):
    X, covariates = study
    site_only = replace(covariates, confounds=np.zeros((60, 0)))
    assert_allclose(corrected(X, site_only), np.load(FIXTURE)["combat"], atol=2e-4)


def test_with_confounds_it_is_neurocombat_followed_by_regression(study):
    X, covariates = study
    harmonised = np.load(FIXTURE)["combat_with_confounds"]
    expected = corrected(harmonised, replace(covariates, site=None))
    assert_allclose(corrected(X, covariates), expected, atol=2e-4)


def test_ageing_is_learned_from_controls_so_that_disease_stays():
    rng = np.random.default_rng(0)
    patient = np.arange(400) % 2 == 1
    age = rng.normal(70, 6, 400) + 8 * patient
    X = (-0.05 * age - patient)[:, None] + 0.1 * rng.normal(size=(400, 30))
    result = corrected(X, Covariates(age[:, None], ~patient)).mean(axis=1)
    assert abs(np.corrcoef(age[~patient], result[~patient])[0, 1]) < 1e-3
    assert result[patient].mean() - result[~patient].mean() == pytest.approx(-1, abs=0.02)


def test_weights_count_as_copies_in_the_regression(study):
    X, covariates = study
    covariates, counts = replace(covariates, site=None), np.arange(60) % 4
    rows = np.repeat(np.arange(60), counts)
    copies = Covariates(covariates.confounds[rows], covariates.reference[rows])
    weighted = corrected(X, covariates, counts.astype(float))
    assert_allclose(weighted[rows], corrected(X[rows], copies), atol=1e-4)


def test_two_visits_of_half_weight_are_one_person(study):
    X, covariates = study
    rows = np.r_[np.arange(60), np.arange(20)]
    twice = corrected(X[rows], rows_of(covariates, rows), 1 / np.bincount(rows)[rows])
    assert_allclose(twice[:60], corrected(X, covariates), atol=1e-4)


def test_held_out_rows_influence_nothing(study):
    X, covariates = study
    weights = (np.arange(60) >= 10).astype(float)
    before = fitted(X, covariates, weights)
    X[:10], covariates.confounds[:10], covariates.site[:10] = 1e3, 5, "z"
    for name, values in vars(fitted(X, covariates, weights)).items():
        assert_array_equal(values, getattr(before, name))


def test_blocks_and_single_people_are_corrected_as_the_whole(study):
    X, covariates = study
    whole = corrected(X, covariates)
    correction = fit_correction(lambda: np.split(X, [7, 25], axis=1), covariates, np.ones(60))
    one = replace(rows_of(covariates, [4]), reference=np.array([False]))
    alone = correction.apply(X[[4], 7:25], slice(7, 25), one)
    assert alone.dtype == np.float32
    assert_allclose(alone, whole[[4], 7:25], atol=1e-4)


def test_unseen_and_one_person_sites_are_not_harmonised(study):
    X, covariates = study
    covariates = replace(covariates, confounds=np.zeros((60, 0)))
    covariates.site[:3] = ["x", "y", "y"]
    result = corrected(X, covariates, 1.0 * (covariates.site != "y"))
    assert_array_equal(result[:3], X[:3].astype(np.float32))
    assert np.abs(result - X)[3:].max(axis=1).min() > 0.1


def test_a_single_site_changes_nothing(study):
    X, covariates = study
    one_site = corrected(X, replace(covariates, site=np.full(60, "a")))
    assert_array_equal(one_site, corrected(X, replace(covariates, site=None)))


@pytest.mark.parametrize("varying", [0, 1, 2, 30])
def test_constant_voxels_stay_exactly_constant(study, varying):
    X, covariates = study
    X[:, varying:] = 0.3
    result = corrected(X, covariates)
    assert np.isfinite(result).all()
    assert_array_equal(result[:, varying:], np.float32(0.3))


def test_constant_and_repeated_confounds_do_no_harm(study):
    X, covariates = study
    age = covariates.confounds[:, :1]
    padded = np.hstack([covariates.confounds, 12 * age, np.full_like(age, 0.1)])
    result = corrected(X, replace(covariates, confounds=padded))
    assert_allclose(result, corrected(X, covariates), atol=1e-4)


@pytest.mark.parametrize("controls", [0, 3])
def test_too_few_controls_remove_nothing(study, controls):
    X, covariates = study
    found = fitted(X, replace(covariates, reference=np.arange(60) < controls), np.full(60, 3.0))
    assert found.slopes.shape == (2, X.shape[1]) and not found.slopes.any()
