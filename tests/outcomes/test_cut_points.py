import numpy as np
import pytest

from cogvox.outcomes import TwoClasses
from cogvox.outcomes.ranking import cut_points
from tests.outcomes.test_metrics import metrics_of


@pytest.mark.parametrize(
    ("counts", "rates"),
    [
        ((14, 10, 73, 10), (0.583, 0.583, 0.880, 0.880, 0.583, 0.813)),
        ((15, 7, 59, 19), (0.536, 0.682, 0.756, 0.894, 0.441, 0.740)),
        ((11, 13, 76, 7), (0.524, 0.458, 0.916, 0.854, 0.611, 0.813)),
        ((17, 7, 73, 10), (0.667, 0.708, 0.880, 0.913, 0.630, 0.841)),
        ((15, 9, 74, 9), (0.625, 0.625, 0.892, 0.892, 0.625, 0.832)),
    ],
)
def test_rates_follow_the_definitions_behind_clarks_table_4(counts, rates):
    y, called = np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 0, 1], counts)
    found = metrics_of(TwoClasses(), y, called, np.ones(len(y)), cuts=np.ones(2))
    names = ("f", "sensitivity", "specificity", "npv", "ppv", "accuracy")
    assert [found[name] for name in names] == pytest.approx(rates, abs=5.01e-4)


def test_screening_point_counts_a_tied_negative_as_called():
    counts = (23, 1, 1, 26, 56)
    y, score = np.repeat([1, 1, 0, 0, 0], counts), np.repeat([0.8, 0.3, 0.3, 0.5, 0.1], counts)
    cuts = cut_points(y, score, np.ones(len(y)))
    found = metrics_of(TwoClasses(), y, score, np.ones(len(y)), cuts=cuts)
    assert (cuts[1], found["screening_sensitivity"]) == (0.3, 1)
    assert found["screening_specificity"] == pytest.approx(0.675, abs=5e-4)
