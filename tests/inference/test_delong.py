import numpy as np
import pytest

from cogvox.errors import InputError
from cogvox.inference.delong import delong_auc, delong_difference
from cogvox.outcomes.ranking import auc, best_f_cut
from tests.reference.conversion import COHORTS, reference

Y = np.array([1, 1, 1, 0, 0, 0, 0])
A = np.array([0.9, 0.6, 0.4, 0.5, 0.3, 0.2, 0.1])
B = np.array([0.7, 0.2, 0.5, 0.6, 0.5, 0.1, 0.3])


@pytest.mark.parametrize("name", COHORTS)
def test_agrees_with_proc(name):
    data, expected = reference(name)
    one, paired = delong_auc(data.y, data.a), delong_difference(data.y, data.a, data.b)
    assert [one.value, one.standard_error**2, one.ci_low, one.ci_high] == pytest.approx(
        list(expected[["auc", "auc_variance", "auc_low", "auc_high"]]), rel=1e-9
    )
    assert [paired.ci_low, paired.ci_high, paired.p_value] == pytest.approx(
        list(expected[["difference_low", "difference_high", "p_value"]]), rel=1e-9
    )


def test_worked_example():
    assert [auc(Y, A), auc(Y, B)] == pytest.approx([11 / 12, 0.625])
    difference = delong_difference(Y, A, B)
    assert difference.value / difference.standard_error == pytest.approx(1.145644, abs=1e-6)
    assert difference.p_value == pytest.approx(0.251943, abs=1e-6)
    assert best_f_cut(Y, A) == 0.4


def test_repeats_are_averaged_and_are_not_more_people():
    assert delong_auc(Y, [A, B]).value == pytest.approx((11 / 12 + 0.625) / 2)
    assert delong_auc(Y, [A] * 50) == pytest.approx(delong_auc(Y, A))


def test_degenerate_samples_claim_nothing():
    assert delong_difference(Y, A, 2 * A).p_value == 1
    separated = delong_auc(Y, Y)
    assert separated.value == 1 and np.isnan([separated.ci_low, separated.p_value]).all()
    with pytest.raises(InputError, match="found 1 and 4"):
        delong_auc(Y[2:], A[2:])
