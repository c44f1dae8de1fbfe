import numpy as np
import pytest

from cogvox.errors import InputError
from cogvox.imaging.surface import SurfaceComponents, interpolate_thickness

POINTS = [[1, 0, 0], [0, 2, 0], [0, 0, 4], [9, 9, 9]]


def test_three_nearest_points_are_weighted_by_proximity():
    found = interpolate_thickness(POINTS, [2, 3, 4, 100], [[0, 0, 0], [0, 2, 0]])
    assert found == pytest.approx([18 / 7, 3])


def test_an_unmeasured_point_is_passed_over():
    found = interpolate_thickness([[0, 0, 0], *POINTS], [np.nan, 2, 3, 4, 100], [[0, 0, 0]])
    assert found == pytest.approx([18 / 7])


@pytest.mark.parametrize(
    ("thickness", "message"), [([1, 2, 3], "4 points but"), ([1, 2, np.nan, np.nan], "at least 3")]
)
def test_unusable_thickness_is_refused(thickness, message):
    with pytest.raises(InputError, match=message):
        interpolate_thickness(POINTS, thickness, POINTS)


def test_components_recover_planted_patterns():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(60, 3))
    X = 2.5 + 0.1 * loadings @ rng.laplace(size=(3, 2000))
    scores = SurfaceComponents(3).fit(X[:40]).transform(X[40:])
    assert np.abs(np.corrcoef(loadings[40:].T, scores.T)[:3, 3:]).max(axis=1).min() > 0.95


def test_columns_are_fixed_and_the_state_restores_them():
    X = np.random.default_rng(1).laplace(2.5, size=(8, 300))
    X[0, 3] = X[6, 4] = X[:, 5] = np.nan
    fitted = SurfaceComponents().fit(X[:5])
    scores = fitted.transform(X)
    assert scores.shape == (8, len(fitted.get_feature_names_out())) == (8, 30)
    assert np.isfinite(scores[:, :4]).all() and np.isnan(scores[:, 5:]).all()
    np.testing.assert_allclose(
        SurfaceComponents.from_state(fitted.state()).transform(X[6:7]), scores[6:7]
    )
    with pytest.raises(InputError, match="299 points"):
        fitted.transform(X[:, 1:])
