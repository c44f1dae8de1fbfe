import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from cogvox.clinical.discriminant import METRICS, cross_validate, discriminant_scores
from cogvox.outcomes.ranking import auc, youden_cut

Y = (np.arange(60) % 3 == 0).astype(int)
X = np.random.default_rng(0).normal(size=(60, 2)) @ [[1, 30], [0, 50]] + Y[:, None]


def test_weights_act_as_copies_do_in_scikit_learn():
    counts = np.random.default_rng(1).poisson(1, 60)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X.repeat(counts, 0), Y.repeat(counts))
    expected = peer.decision_function(X) - np.log(peer.priors_[1] / peer.priors_[0])
    assert discriminant_scores(X[None], Y, counts[None])[0] == pytest.approx(expected, abs=1e-6)


def test_degenerate_columns():
    def scores(*columns):
        return discriminant_scores(np.column_stack(columns)[None], Y, np.ones((1, 60)))[0]

    assert scores(X[:, 0], np.full(60, 0.1)) == pytest.approx(scores(X[:, 0]))
    assert scores(X[:, 0], X[:, 0]) == pytest.approx(scores(X[:, 0]), abs=1e-5)
    assert auc(Y, scores(X[:, 0], Y)) == 1


def test_each_fold_is_called_at_the_cut_of_its_own_training_rows():
    folds = np.arange(60) % 5
    by_fold = X + np.random.default_rng(2).normal(size=(5, 60, 2))
    called = np.empty(60, bool)
    for fold, features in enumerate(by_fold):
        test = folds == fold
        scores = (
            LinearDiscriminantAnalysis().fit(features[~test], Y[~test]).decision_function(features)
        )
        called[test] = scores[test] >= youden_cut(Y[~test], scores[~test], np.ones(48))
    predictions = cross_validate(by_fold, Y, folds, np.ones(60))
    found = {metric.name: metric.compute(predictions) for metric in METRICS}
    assert found["sensitivity"] == pytest.approx(called[Y == 1].mean())
    assert found["accuracy"] == pytest.approx(np.mean(called == Y))
