import numpy as np
import pytest
from sklearn import metrics as reference

from cogvox.validation.metrics import (
    CLASSIFICATION,
    REGRESSION,
    classification_metrics,
    cut_points,
    regression_metrics,
)

rng = np.random.default_rng(0)
COUNTS = rng.integers(0, 4, 80)


def test_weighted_regression_metrics_equal_those_of_copied_rows():
    y = rng.normal(size=80)
    predicted = 0.4 * y + rng.normal(size=80)
    found = regression_metrics(y, predicted, COUNTS.astype(float))
    y, predicted = y.repeat(COUNTS), predicted.repeat(COUNTS)
    rmse = reference.root_mean_squared_error(y, predicted)
    assert tuple(found) == REGRESSION
    assert found == pytest.approx(
        {
            "r": np.corrcoef(y, predicted)[0, 1],
            "q2": reference.r2_score(y, predicted),
            "mae": reference.mean_absolute_error(y, predicted),
            "rmse": rmse,
            "relative_rmse": rmse / y.std(),
            "slope": np.polyfit(predicted, y, 1)[0],
        }
    )


def test_weighted_classification_metrics_equal_those_of_copied_rows():
    y = rng.integers(0, 2, 80)
    probability = (0.3 * y + 0.7 * rng.random(80)).round(1)
    cuts = cut_points(y, probability, COUNTS, "f")
    found = classification_metrics(y, probability, cuts, COUNTS.astype(float))
    y, probability = y.repeat(COUNTS), probability.repeat(COUNTS)
    assert tuple(found) == CLASSIFICATION
    assert found["auc"] == pytest.approx(reference.roc_auc_score(y, probability))
    assert found["brier"] == pytest.approx(reference.brier_score_loss(y, probability))
    best = max(reference.f1_score(y, probability >= cut) for cut in probability)
    assert found["f"] == pytest.approx(best)
    assert found["screening_sensitivity"] == 1
    assert (
        found["screening_specificity"] == (probability[y == 0] < probability[y == 1].min()).mean()
    )


def test_leave_one_out_means_do_not_give_an_r_of_minus_one():
    y = np.arange(10.0)
    means = (y.sum() - y) / 9
    assert regression_metrics(y, means, np.ones(10))["r"] == pytest.approx(-1)
    assert regression_metrics(y, means, np.ones(10), constant=y >= 0)["r"] == 0
    means[0] = 3  # one fit found something
    one_apart = np.corrcoef(y, y > 0)[0, 1]
    found = regression_metrics(y, means, np.ones(10), constant=y > 0)
    assert found["r"] == pytest.approx(one_apart)
