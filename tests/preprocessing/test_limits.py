import numpy as np

from cogvox.preprocessing.limits import Limits
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.preprocessing.training_fold import TrainingFold

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(2.5, 0.2, (100, 500)).astype(np.float32)


def test_held_out_rows_teach_the_limits_nothing():
    def fold(values):
        predictors = Predictors((FeatureSet(values, True, real={}),), np.arange(100))
        return TrainingFold(predictors, np.repeat([1.0, 0], 50))

    changed = NORMAL.copy()
    changed[50:, 0] *= 100
    clean, dirty = fold(NORMAL), fold(changed)
    np.testing.assert_equal(vars(clean.preparations[0].limits), vars(dirty.preparations[0].limits))
    np.testing.assert_allclose(dirty.matrix[50:, 0], NORMAL[:50, 0].mean(), rtol=1e-5)


def test_a_lost_decimal_point_is_wild_and_normal_values_are_not():
    for rows in (30, 100):
        limits = Limits.of(NORMAL[:rows])
        assert limits.wild(NORMAL[0] * 100).mean() > 0.99
        assert not limits.wild(NORMAL).any()


def test_a_subgroup_far_from_the_rest_is_kept():
    values = NORMAL.copy()
    values[:6] += 5
    assert Limits.of(values).apply(values) is values


def test_columns_without_a_spread_have_no_limits():
    values = np.column_stack([np.full(40, np.nan), np.ones(40), np.arange(40) < 1])
    assert np.isinf(Limits.of(values).high).all() and np.isinf(Limits.of(values).ceiling).all()
