import numpy as np
import pytest

from cogvox.clinical.survival import concordance, concordance_difference
from tests.reference.conversion import COHORTS, reference


@pytest.mark.parametrize("name", COHORTS)
def test_agrees_with_r_survival(name):
    data, expected = reference(name)
    for measure, found in {
        "concordance": concordance(data.time, data.event, data.a),
        "concordance_difference": concordance_difference(data.time, data.event, data.a, data.b),
    }.items():
        assert found.value == pytest.approx(expected[measure], rel=1e-9)
        assert found.standard_error**2 == pytest.approx(expected[f"{measure}_variance"], rel=1e-9)


def test_repeats_are_averaged():
    data, _ = reference("tied")
    each = [concordance(data.time, data.event, risk).value for risk in (data.a, data.b)]
    assert concordance(data.time, data.event, [data.a, data.b]).value == pytest.approx(
        np.mean(each)
    )


def test_without_comparable_pairs_there_is_no_estimate():
    assert np.isnan(concordance([1, 2, 3], [False, False, True], [1, 2, 3])).all()
