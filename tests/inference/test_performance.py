import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from cogvox.inference.comparisons import compare, holm
from cogvox.inference.importance import haufe_pattern, weight_summaries
from cogvox.inference.intervals import interval, narrowed
from cogvox.inference.performance import p_values
from cogvox.inference.results import MapKey, joined_importances
from cogvox.outcomes import Score, TwoClasses

R, Q2, MAE = Score.metrics[:3]
AUC = TwoClasses.metrics[0]


def test_p_counts_the_permutations_that_did_at_least_as_well():
    null = np.array([[0.1, 2.0], [0.3, 1.0], [0.5, 3.0], [0.0, 4.0]])
    assert p_values(np.array([0.3, 0.5]), null, (R, MAE)).tolist() == [3 / 5, 1 / 5]


def test_the_interval_carries_the_resamples_spread_to_the_estimate_unreflected():
    skewed = np.append(np.linspace(0.1, 0.2, 38), 0.9)[:, None, None]
    low, high = interval(np.array([[0.5]]), skewed, [R]).ravel()
    assert low == pytest.approx(0.5 - 2 * skewed.std(ddof=1))
    assert high == 1


def test_the_upper_limit_of_an_error_is_on_the_log_scale():
    resampled = np.linspace(2, 4, 39)[:, None, None]
    assert interval(np.array([[2.0]]), resampled, [MAE]).ravel() == pytest.approx(
        [1, 2 * np.exp(0.5)]
    )


def test_one_wild_resample_cannot_push_the_interval_off_its_estimate():
    wild = np.append(np.linspace(-3, 0, 199), -1e4)[:, None, None]
    low, high = interval(np.array([[-1.9]]), wild, [Q2]).ravel()
    assert -5 < low < -1.9 < high < 1


def test_r_takes_the_mean_of_its_variance_with_and_without_refitting():
    refitted = np.tile([[0.1], [0.3], [0.8], [np.nan]], 4)
    unrefitted = refitted * [0.5, 0.5, 2, np.nan]
    found = narrowed(refitted, unrefitted, (R, MAE, AUC, R))
    assert np.nanvar(found[:, 0]) == pytest.approx(np.nanvar(refitted[:, 0]) * (1 + 0.25) / 2)
    assert np.nanmean(found[:, 0]) == pytest.approx(0.4)
    np.testing.assert_array_equal(found[:, 1:], refitted[:, 1:])


def assessed(value, refitted, unrefitted):
    return xr.Dataset(
        {
            "value": (("group", "metric"), [[value]]),
            "repeats": (("repeat", "metric"), [[value]]),
            "group_bootstraps": (("bootstrap", "metric"), np.c_[refitted]),
            "group_unrefitted": (("bootstrap", "metric"), np.c_[unrefitted]),
        },
        coords={"group": ["all"], "metric": ["q2"]},
    )


def test_a_comparison_averages_two_variances():
    first, second = assessed(0.5, [0, 0.2, 0.4], [0, 0.1, 0.2]), assessed(0.1, [0] * 3, [0] * 3)
    difference, error, low, _, p = compare(first, second, "q2")
    assert (difference, error) == pytest.approx((0.4, np.sqrt((0.04 + 0.01) / 2)))
    assert p == pytest.approx(2 * stats.t.sf(0.4 / error, 2))
    assert low == pytest.approx(0.4 - stats.t.ppf(0.975, 2) * error)
    assert compare(first, first, "q2")[4] == 1


def test_holm_steps_down_and_passes_over_what_is_untested():
    adjusted = holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_weight_summaries():
    fits = np.array([[1, 0, -2], [3, 0, 2], [0, 0, -2], [0, 0, -2]], dtype="f4")
    found = weight_summaries([fits[:2], fits[2:]], [fits[:1], fits[1:2]], count=2)
    found = {name: values.tolist() for name, values in found.items()}
    assert found["weight"] == [1, 0, -1] and found["magnitude"] == [1, 0, 2]
    assert found["magnitude_low"] == [0, 0, 2] and found["magnitude_high"] == [3, 0, 2]
    assert found["selection"] == [0.5, 0, 1] and found["sign_consistency"] == [1, 0, 0.75]
    assert found["bootstrap_sd"] == pytest.approx([2**0.5, 0, 8**0.5])


@pytest.mark.parametrize("shape", [(1, 1), (1, 170), (7, 3), (100, 10)])
def test_percentiles_from_the_tails_are_those_of_all_fits(shape):
    repeats = np.random.default_rng(0).normal(size=(*shape, 50)).astype("f4")
    found = weight_summaries(repeats, [], count=len(repeats))
    expected = np.quantile(abs(np.vstack(repeats)), (0.025, 0.975), axis=0, method="nearest")
    np.testing.assert_array_equal([found["magnitude_low"], found["magnitude_high"]], expected)
    assert np.isnan(found["bootstrap_sd"]).all()


def test_the_pattern_ignores_a_feature_that_only_cancels_noise():
    signal, noise = np.random.default_rng(0).normal(size=(2, 4000))
    X = np.column_stack([signal + noise, 10 * noise])
    blocks, weights = (lambda: [X[:, :1], X[:, 1:]]), np.array([2**0.5, -1])
    assert haufe_pattern(blocks, np.ones(4000), weights) == pytest.approx([0.5**0.5, 0], abs=0.05)


def test_importances_are_joined_by_name():
    def part(**weights):
        found = xr.Dataset(
            {"weight": ("feature", [*weights.values()])}, attrs={"names": [*weights]}
        )
        return {MapKey("demographics"): found}

    joined = joined_importances([part(Age=1, Education=2), part(Age=3, Sex=4, Education=5)], {})
    weights = joined["weight"].swap_dims(feature="feature_name").to_pandas()
    assert weights.fillna(0).to_dict("list") == {"Age": [1, 3], "Education": [2, 5], "Sex": [0, 4]}
