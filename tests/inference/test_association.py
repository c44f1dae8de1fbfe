import tracemalloc

import numpy as np
import pytest

from cogvox.errors import InputError
from cogvox.inference.association import association_map


def associate(X, y, *, width=64, **options):
    def blocks():
        return (X[:, start : start + width] for start in range(0, X.shape[1], width))

    defaults = {"confounds": None, "person": np.arange(len(y)), "permutations": 99, "seed": 0}
    return association_map(blocks, y, **defaults | options)


def data(n=40, p=150):
    rng = np.random.default_rng(0)
    confounds = rng.normal(size=(n, 2)) * [1, 1e5] + [70, 1.5e6]
    y = confounds[:, 0] + rng.normal(size=n)
    X = rng.normal(size=(n, p)) + confounds[:, :1]
    X[:, 0] -= 3 * y
    return X, y, confounds


def test_partial_correlations_and_the_smallest_p():
    X, y, confounds = data()
    correlation, p = associate(X, y, confounds=confounds, permutations=1999)
    for column in range(5):
        precision = np.linalg.inv(np.corrcoef([X[:, column], y, *confounds.T]))
        expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
        assert correlation[column] == pytest.approx(expected, abs=1e-6)
    assert p[0] == 1 / 2000 and p[1:].min() > 0.05
    assert (np.diff(p[np.argsort(np.abs(correlation))]) <= 0).all()


def test_p_equals_the_exact_share_of_permutations():
    # Of the 20 ways to pick three of six people, two separate this column perfectly.
    y = np.array([0, 0, 0, 1, 1, 1])
    assert associate(y[:, None], y, permutations=5000)[1] == pytest.approx([0.1], abs=0.015)


def test_blocks_row_order_and_copied_scans_do_not_matter():
    X, y, confounds = data(p=1100)
    rows = np.random.default_rng(1).permutation(80) % 40
    np.testing.assert_allclose(
        associate(X[rows], y[rows], confounds=confounds[rows], person=rows, width=2000),
        associate(X, y, confounds=confounds),
        atol=1e-6,
    )


def test_empty_constant_and_confounded_columns_are_never_flagged():
    X, y, confounds = data()
    X[:, 1], X[:, 2], X[:, 3], X[:3, 0], X[0, 2] = np.nan, 0.1, confounds[:, 0], np.nan, np.nan
    correlation, p = associate(X.astype(np.float32), y, confounds=confounds)
    assert list(correlation[1:4]) == [0, 0, 0] and list(p[:4]) == [0.01, 1, 1, 1]


def test_a_difference_between_strata_is_no_association():
    X, y, _ = data()
    site = np.arange(40) % 2
    X[:, 1] += 50 * site
    assert associate(X, y + 50 * site)[1][1] == 0.01
    assert associate(X, y + 50 * site, strata=np.array(["a", "b"])[site])[1][1] > 0.05


def test_no_permutations_and_too_few_people():
    X, y, confounds = data()
    correlation, p = associate(X, y, permutations=0)
    assert correlation[0] < -0.5 and np.isnan(p).all()
    with pytest.raises(InputError, match="at least 5 people; there are 4"):
        associate(X[:4], y[:4], confounds=confounds[:4])


def test_memory_does_not_grow_with_permutations():
    X, y, _ = data()
    peaks = []
    for permutations in (2000, 20_000):
        tracemalloc.start()
        associate(X, y, permutations=permutations)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.05 * peaks[0]


@pytest.mark.parametrize("scenario", ["normal", "skewed", "repeat scans"])
def test_independent_voxels_are_rarely_flagged_beside_atrophy(scenario):
    rng = np.random.default_rng(0)
    people, studies = 60, 500
    scans = np.where(np.arange(people) % 2, 5, 1) if scenario == "repeat scans" else 1
    person = np.repeat(np.arange(people), scans)
    false = found = 0
    for seed in range(studies):
        age, illness = rng.normal(size=(2, people))[:, person]
        y = illness + 0.5 * age + rng.normal(0, 0.7, len(person))
        noise = rng.normal(size=(len(person), 101))
        if scenario == "skewed":
            y, noise = np.minimum(np.round(31 - np.exp(y)), 30), np.exp(noise / 2)
        X = noise[:, 1:] + noise[:, :-1] + 0.5 * age[:, None]
        X[:, :5] -= 1.2 * illness[:, None]
        _, p = associate(X, y, confounds=age[:, None], person=person, seed=seed, width=100)
        false += (p[5:] <= 0.05).any()
        found += (p[:5] <= 0.05).any()
    assert 0.02 <= false / studies <= 0.08 and found / studies > 0.4
