import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogvox.crossval.resampling import PERMUTATIONS_PER_SPLIT, Resampler, Shuffle
from cogvox.models.folds import stratified_folds
from cogvox.outcomes import TwoClasses


def sample_of(people=120, *, visits=1, seed=0, **settings):
    rng = np.random.default_rng(seed)
    person = rng.permutation(np.repeat(np.arange(people), rng.integers(1, visits + 1, people)))
    return Resampler(rng.normal(size=len(person)), person, **settings)


@given(
    st.integers(10, 80),
    st.integers(1, 3),
    st.sampled_from(["repeat", "permutation", "bootstrap"]),
    st.integers(0, 500),
)
def test_a_person_is_never_split_and_counts_once_per_draw(people, visits, kind, index):
    resampler = sample_of(people, visits=visits)
    plan = resampler.plan(kind, index)
    assert all(len(set(plan.folds[resampler.person == who])) == 1 for who in range(people))
    counts = np.bincount(resampler.person, plan.weights)
    np.testing.assert_allclose(counts, counts.round(), atol=1e-9)
    assert counts.sum() == pytest.approx(people)
    np.testing.assert_array_equal(plan.folds < 0, plan.weights == 0)
    np.testing.assert_array_equal(np.sort(plan.y), np.sort(resampler.y))


def test_folds_hold_one_person_from_each_stretch_of_the_score():
    y = np.random.default_rng(0).normal(size=100)
    folds = stratified_folds(y, None, 10, np.random.default_rng(1))
    hands = folds[y.argsort()].reshape(10, 10)
    assert (np.sort(hands) == np.arange(10)).all()
    assert len({tuple(hand) for hand in hands}) == 10


def test_permutations_move_whole_people_within_strata():
    resampler = sample_of(200, visits=3)
    strata = resampler.person % 3
    plan = resampler.plan("permutation", 7, Shuffle(strata))

    def histories(y):
        return sorted((who % 3, *y[resampler.person == who]) for who in range(200))

    assert histories(plan.y) == histories(resampler.y)
    assert (plan.y != resampler.y).mean() > 0.7


def test_permutations_share_the_folds_of_one_repeat_after_another():
    resampler = sample_of()
    for index, repeat in ((0, 0), (PERMUTATIONS_PER_SPLIT - 1, 0), (PERMUTATIONS_PER_SPLIT, 1)):
        plan = resampler.plan("permutation", index)
        np.testing.assert_array_equal(plan.folds, resampler.plan("repeat", repeat).folds)
        np.testing.assert_allclose(
            np.bincount(plan.folds, plan.y), np.bincount(plan.folds, resampler.y)
        )


@pytest.mark.parametrize("settings", [{"fixed_folds": np.arange(30)}, {}], ids=["loo", "small"])
def test_folds_too_small_to_shuffle_are_permuted_across(settings):
    resampler = Resampler(np.arange(30.0), np.arange(30), **settings)
    moved = [(resampler.plan("permutation", index).y != resampler.y).mean() for index in range(20)]
    assert np.mean(moved) > 0.9


def test_a_resample_keeps_a_rare_class():
    resampler = Resampler(np.arange(60.0) < 4, np.arange(60), outcome=TwoClasses())
    drawn = [resampler.plan("bootstrap", index).weights[:4] for index in range(100)]
    assert np.count_nonzero(drawn, axis=1).min() == 2


def test_the_share_of_cases_varies_between_resamples_as_between_cohorts():
    resampler, rng = (
        Resampler(np.arange(100.0) < 30, np.arange(100), TwoClasses()),
        np.random.default_rng(0),
    )
    shares = [np.average(resampler.y, weights=resampler.draw(rng)) for _ in range(1000)]
    assert np.std(shares) == pytest.approx(np.sqrt(0.3 * 0.7 / 100), rel=0.1)


def test_each_seed_and_index_has_its_own_folds():
    plans = [sample_of(seed=0).plan("repeat", index) for index in (0, 0, 1)]
    reseeded = Resampler(plans[0].y, sample_of().person, seed=1).plan("repeat", 0)
    np.testing.assert_array_equal(plans[0].folds, plans[1].folds)
    assert (plans[0].folds != plans[2].folds).any() and (plans[0].folds != reseeded.folds).any()
