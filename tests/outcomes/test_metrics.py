import numpy as np
import pytest
from sklearn import metrics as reference

from cogvox.outcomes import Score, SeveralClasses, TwoClasses
from cogvox.outcomes.ranking import cut_points

rng = np.random.default_rng(0)
COUNTS = rng.integers(0, 4, 80)


def metrics_of(outcome, y, predicted, weights, **unit):
    values = outcome.score(y, {"predicted": predicted, **unit}, weights)
    return dict(zip((metric.name for metric in outcome.metrics), values, strict=True))


def test_weighted_regression_metrics_equal_those_of_copied_rows():
    y = rng.normal(size=80)
    predicted = 0.4 * y + rng.normal(size=80)
    found = metrics_of(Score(), y, predicted, COUNTS.astype(float))
    y, predicted = y.repeat(COUNTS), predicted.repeat(COUNTS)
    rmse = reference.root_mean_squared_error(y, predicted)
    assert found == pytest.approx(
        {
            "r": np.corrcoef(y, predicted)[0, 1],
            "q2": reference.r2_score(y, predicted),
            "mae": reference.mean_absolute_error(y, predicted),
            "rmse": rmse,
            "relative_rmse": rmse / y.std(),
            "slope": np.polyfit(predicted, y, 1)[0],
            "intercept": np.mean(y - predicted),
        }
    )


def test_weighted_classification_metrics_equal_those_of_copied_rows():
    y = rng.integers(0, 2, 80)
    probability = (0.3 * y + 0.7 * rng.random(80)).round(1)
    cuts = cut_points(y, probability, COUNTS, "f")
    found = metrics_of(TwoClasses(), y, probability, COUNTS.astype(float), cuts=cuts)
    y, probability = y.repeat(COUNTS), probability.repeat(COUNTS)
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
    assert metrics_of(Score(), y, means, np.ones(10))["r"] == pytest.approx(-1)
    assert metrics_of(Score(), y, means, np.ones(10), constant=y >= 0)["r"] == 0
    means[0] = 3  # one fit found something
    one_apart = np.corrcoef(y, y > 0)[0, 1]
    found = metrics_of(Score(), y, means, np.ones(10), constant=y > 0)
    assert found["r"] == pytest.approx(one_apart)


@pytest.mark.parametrize("count", [3, 5])
def test_weighted_metrics_of_several_classes_equal_scikit_learns(count):
    y = rng.integers(0, count, 80)
    probability = (np.eye(count)[y] + 3 * rng.random((80, count))).round(1)
    probability /= probability.sum(axis=1, keepdims=True)
    outcome, base_rates = SeveralClasses(classes=tuple("abcde"[:count])), np.bincount(y) / 80
    found = metrics_of(outcome, y, probability, COUNTS.astype(float), cuts=base_rates)
    y, probability = y.repeat(COUNTS), probability.repeat(COUNTS, axis=0)
    called = (probability / base_rates).round(6).argmax(axis=1)
    assert {name: found[name] for name in found if "_of_class_" not in name} == pytest.approx(
        {
            "auc": reference.roc_auc_score(y, probability, multi_class="ovo"),
            "balanced_accuracy": reference.balanced_accuracy_score(y, called),
            "brier": reference.brier_score_loss(y, probability),
            "accuracy": reference.accuracy_score(y, called),
        }
    )
