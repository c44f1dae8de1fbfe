import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from cogvox.models.clark_learners import LEARNERS, WEIGHT_DECAY, fit_learners, learner_outputs


def test_svm_and_perceptron_agree_with_scikit_learn_on_copied_rows():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(100, 6)), rng.integers(1, 3, 100)
    y = (X[:, 0] - X[:, 1] + rng.normal(size=100) > 0.5).astype(int)
    learners = fit_learners(X, y, counts.astype(float), rng, trees=5)
    outputs = dict(zip(LEARNERS, learner_outputs(learners, X).T, strict=True))

    copies = X.repeat(counts, axis=0), y.repeat(counts)
    svm = SVC(gamma="auto").fit(*copies)
    assert outputs["svm"] == pytest.approx(svm.decision_function(X), abs=0.01)
    perceptron = MLPClassifier(
        (5,), activation="logistic", solver="lbfgs", alpha=WEIGHT_DECAY, random_state=0
    ).fit(*copies)
    assert outputs["perceptron"] == pytest.approx(perceptron.predict_proba(X)[:, 1], abs=0.03)
