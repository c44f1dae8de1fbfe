import numpy as np
import pytest
from numpy.testing import assert_allclose

from cogvox.models import RVR, KernelRVR
from cogvox.models.relevance import find_relevance
from tests.models.cohorts import cohort
from tests.reference.kernel_peers import FIXTURE, REGRESSIONS, regression


@pytest.mark.parametrize("case", REGRESSIONS)
def test_kernel_rvr_agrees_with_fastrvm(case):
    X, y, new = regression(**REGRESSIONS[case])
    ours, theirs = KernelRVR().fit(X, y).predict(new), np.load(FIXTURE)[case]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99
    assert ours.std() == pytest.approx(theirs.std(), rel=0.05)


def test_kernel_rvr_keeps_few_vectors_of_a_low_rank_kernel():
    X, y = cohort(features=6)
    assert 0 < KernelRVR().fit(X, y).relevance_share_ <= 0.06


@pytest.mark.parametrize("features", [30, 400])
def test_no_nearby_variances_have_more_evidence(features):
    X, y = cohort(features=features)
    basis, y = (X - X.mean(axis=0)).T, (y - y.mean()) / y.std()
    found = find_relevance(basis, y, tolerance=1e-9)
    kept = basis[found.kept]

    def deviance(variances, noise):
        covariance = kept.T * variances @ kept + noise * np.eye(100)
        fit = y @ np.linalg.solve(covariance, y)
        return fit + np.linalg.slogdet(covariance)[1] - np.log(noise)

    nudges = np.exp(np.random.default_rng(0).normal(0, 0.1, (20, len(kept) + 1)))
    nearby = [deviance(found.variances * n[1:], found.noise * n[0]) for n in nudges]
    assert deviance(found.variances, found.noise) < min(nearby)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_rvr_finds_the_few_voxels_that_matter(dtype, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(5, 2, (120, 3000)).astype(dtype)
    y = X[:, [7, 800, 2500]] @ [1, -1, 0.5] + noise * rng.normal(size=120)
    coef = RVR().fit(X, y).coef_
    assert_allclose(coef[[7, 800, 2500]], [1, -1, 0.5], atol=0.01 + noise / 2)
    assert np.abs(np.delete(coef, [7, 800, 2500])).max() < 0.05
