"""Calibration, net benefit and differences between groups."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from cogvox.inference.usefulness import usefulness_tables
from cogvox.outcomes import Score, SeveralClasses, TimeToEvent, TwoClasses
from cogvox.outcomes.calibration import calibration_intercept, calibration_slope
from cogvox.outcomes.metrics import mean_prediction, measured
from cogvox.study.targets import FollowUp
from simulations.subgroups import SCENARIOS, run_study

REFERENCE = Path(__file__).parents[1] / "reference"


def values_of(outcome, y, predicted, weights):
    unit = {"predicted": predicted, "cuts": np.full(len(outcome.classes), 0.5)}
    found = measured(outcome.metrics, outcome.judged(y, unit, weights))
    return dict(zip((metric.name for metric in outcome.metrics), found, strict=True))


def design(name):
    people = pd.read_csv(REFERENCE / "usefulness_people.csv")
    risk = people["risk"].to_numpy()
    if name == "classes":
        return TwoClasses(), people["case"].to_numpy(float), risk
    status = people["status"] if name == "competing" else people["status"] == 1
    y = np.column_stack([people["time"], status]).astype(float)
    return TimeToEvent(follow_up=FollowUp(horizons=(4,))), y, np.column_stack([risk] * 3)


@pytest.mark.parametrize("name", ["classes", "censored", "competing"])
def test_they_agree_with_dcurves_and_rms(name):
    outcome, y, predicted = design(name)
    weights, suffix = np.ones(len(y)), outcome.endpoint_names[0].suffix
    curve = usefulness_tables(outcome, y, predicted, weights)["net_benefit"].set_index("threshold")
    metrics = values_of(outcome, y, predicted, weights)
    theirs = pd.read_csv(REFERENCE / "usefulness_results.csv").query("design == @name")
    ours = [
        metrics[row.name + suffix] if np.isnan(row.threshold) else curve.at[row.threshold, row.name]
        for row in theirs.itertuples()
    ]
    assert len(ours) > 12
    np.testing.assert_allclose(ours, theirs["value"], atol=1e-5)


@pytest.mark.parametrize("name", ["classes", "competing"])
def test_a_weight_is_as_good_as_copies_of_a_row(name):
    outcome, y, predicted = design(name)
    counts = np.random.default_rng(0).integers(0, 3, len(y))
    copied = np.repeat(y, counts, 0), np.repeat(predicted, counts, 0), np.ones(counts.sum())
    weighted = y, predicted, counts.astype(float)
    one, other = (usefulness_tables(outcome, *own)["net_benefit"] for own in (copied, weighted))
    pd.testing.assert_frame_equal(one, other)
    assert values_of(outcome, *copied) == pytest.approx(values_of(outcome, *weighted), abs=1e-3)


def test_risks_that_know_nothing_have_no_slope_and_no_benefit():
    rng = np.random.default_rng(0)
    y, risk, weights = rng.random(20_000) < 0.3, rng.random(20_000), np.ones(20_000)
    assert calibration_slope(y, risk, weights) == pytest.approx(0, abs=0.03)
    curve = usefulness_tables(TwoClasses(), y.astype(float), risk, weights)["net_benefit"]
    assert (curve["net_benefit"] <= curve["treat_all"].clip(lower=0) + 0.01).all()


def test_the_line_recovers_a_known_fault():
    rng = np.random.default_rng(0)
    odds, weights = rng.normal(size=20_000), np.ones(20_000)
    y = rng.random(20_000) < expit(odds)
    assert calibration_slope(y, expit(2 * odds), weights) == pytest.approx(0.5, abs=0.03)
    assert calibration_intercept(y, expit(odds - 1), weights) == pytest.approx(1, abs=0.05)
    score = values_of(Score(), odds + rng.normal(size=20_000), 2 * odds - 3, weights)
    assert (score["slope"], score["intercept"]) == pytest.approx((0.5, 3), abs=0.03)
    classes = np.column_stack([1 - expit(odds), *[expit(odds) / 2] * 2])
    found = values_of(
        SeveralClasses(classes=tuple("abc")), y * rng.integers(1, 3, 20_000), classes, weights
    )
    assert [found[f"slope_of_class_{n}"] for n in range(3)] == pytest.approx([1] * 3, abs=0.08)


@pytest.mark.parametrize("risk", [np.full(20, 0.3), np.linspace(0.1, 0.9, 20)])
def test_flat_or_perfect_risks_have_no_slope(risk):
    assert np.isnan(calibration_slope(np.arange(20) >= 10, risk, np.ones(20)))


def test_few_events_are_named():
    person = np.arange(300) // 2
    [warning] = TwoClasses().shortage("DX", (person < 40).astype(float), person)
    assert "40 of 150 people" in warning
    assert not list(TwoClasses().shortage("DX", np.arange(300) % 2, np.arange(300)))
    assert not list(Score().shortage("MMSE", person, person))


def test_a_site_whose_scores_are_shifted_is_found_and_none_otherwise():
    shifted, alike = (run_study(SCENARIOS["a score"], 0, shift=own)[0] for own in (1, 0))
    found = shifted.query("metric == 'intercept'").set_index("group")
    assert found.at["site=2", "ci_low"] > 0.5 and found.at["site=2", "p_holm"] < 0.001
    assert found["difference"].to_numpy() == pytest.approx(
        found["value"] - found["reference_value"]
    )
    assert len(alike) == 4 * 4 and alike["p_holm"].min() > 0.01


def test_fits_without_signal_rank_nobody_by_the_mean_of_their_fold():
    y = np.arange(10.0)
    repeats = {"predicted": np.array([(y.sum() - y) / 9]), "constant": np.array([y > 0])}
    assert len(set(mean_prediction(repeats)[1:])) == 1
