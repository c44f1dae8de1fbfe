import numpy as np
import pytest

import cogvox
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.resampling import Resampler
from cogvox.errors import InputError
from cogvox.outcomes import TwoClasses
from cogvox.synthetic.cohort import synthetic_features
from simulations.studies import learner_of, predictors_of

FEW = dict(repeats=6, permutations=0, bootstraps=0, folds=5)


def curve_of(*, shuffled):
    X, people = synthetic_features(people=200, voxels=300, signal=3)
    X = np.random.default_rng(0).permutation(X) if shuffled else X
    results = cogvox.evaluate(X, people["RAVLT_immediate"], learning_curve=[0.5, 0.15], **FEW)
    own = "model == 'gaussian_process' and metric == 'q2'"
    return results.cogvox.table("learning_curve").query(own), results.cogvox.metrics.query(own)


def test_it_rises_to_the_study_s_own_result():
    curve, metrics = curve_of(shuffled=False)
    assert curve["share"].tolist() == [0.15, 0.5, 1] and curve["people"].tolist() == [24, 80, 160]
    assert curve["value"].is_monotonic_increasing and np.ptp(curve["value"]) > 0.05
    assert curve["value"].iloc[-1] == pytest.approx(metrics["value"].item())


def test_without_signal_it_stays_at_nothing():
    assert curve_of(shuffled=True)[0]["value"].max() < 0.01


def test_people_are_kept_whole_in_their_classes_shares_and_within_the_larger_share():
    person = np.repeat(np.arange(80), 2)
    resampler = Resampler((person < 20) * 1.0, person, TwoClasses(), shares=(0.25, 0.5))
    small, large = (resampler.plan("subsample", index) for index in (2, 3))
    assert (small.weights.sum(), small.weights @ resampler.y) == (20, 5)
    assert (small.weights <= large.weights).all() and (small.folds == large.folds).all()
    assert (small.weights[::2] == small.weights[1::2]).all()


@pytest.mark.parametrize("as_maps", [False, True])
def test_only_the_scores_of_those_trained_on_count(as_maps):
    X, people = synthetic_features(people=40, voxels=100, signal=3)
    y, person = people["RAVLT_immediate"].to_numpy(float), np.arange(40)

    def predicted(y):
        resampler = Resampler(y, person, fixed_folds=person % 13, shares=(0.3,))
        predictors, learner = (
            predictors_of(X, person, as_maps=as_maps),
            learner_of("gaussian_process"),
        )
        [units] = cross_validate(resampler, predictors, [learner], "subsample", [0])
        return units["predicted"][0], units["weights"][0] > 0

    before, is_trained = predicted(y)
    np.testing.assert_allclose(predicted(np.where(is_trained, y, 0))[0], before)
    assert not np.allclose(predicted(np.where(is_trained, 0, y))[0], before)


def test_a_share_that_leaves_too_few_is_refused():
    X, people = synthetic_features(people=50, voxels=100)
    with pytest.raises(InputError, match=r"share of 0.1 leaves too few.*Start at 0.2 "):
        cogvox.evaluate(X, people["RAVLT_immediate"], learning_curve=[0.1], **FEW)
