"""The four learners of Clark et al. (2016), fitted together to one weighted sample."""

from typing import TypedDict

import numpy as np
from numba import njit
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from cogvox.models.forest import Forest, forest_probability, grow_forest

LEARNERS = ("forest", "svm", "naive_bayes", "perceptron")
HIDDEN_UNITS = 5
PERCEPTRON_ITERATIONS = 100
WEIGHT_DECAY = 1.0
SMALLEST_VARIANCE = 1e-2
"""Of a standardised column in a class; else a count that is 0 in one class would rule alone."""


class Learners(TypedDict):
    forest: Forest
    support_vectors: np.ndarray
    support_weights: np.ndarray
    svm_intercept: float
    naive_bayes: GaussianNB
    perceptron: np.ndarray


def fit_learners(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator, *, trees: int
) -> Learners:
    """Fit standardised `X` (n, p) to `y` (n,) of 0 and 1, with positive row `weights` (n,)."""
    X, p = np.ascontiguousarray(X), X.shape[1]
    svm = SVC(C=1, gamma=1 / p, random_state=0).fit(X, y, sample_weight=weights)
    naive_bayes = GaussianNB().fit(X, y, sample_weight=weights)
    naive_bayes.var_ = np.maximum(naive_bayes.var_, SMALLEST_VARIANCE)
    perceptron = minimize(
        _perceptron_loss,
        rng.uniform(-1, 1, (p + 2) * HIDDEN_UNITS + 1) * np.sqrt(2 / (p + HIDDEN_UNITS)),
        args=(X, y.astype(float), weights, WEIGHT_DECAY),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": PERCEPTRON_ITERATIONS, "ftol": 1e-5},
    )
    return Learners(
        forest=grow_forest(X, y, weights, rng, trees=trees, candidates=5, min_split=20, min_leaf=7),
        support_vectors=svm.support_vectors_,
        support_weights=svm.dual_coef_[0],
        svm_intercept=float(svm.intercept_[0]),
        naive_bayes=naive_bayes,
        perceptron=perceptron.x,
    )


def learner_outputs(learners: Learners, X: np.ndarray) -> np.ndarray:
    """(n, 4) in the order of LEARNERS: probabilities of class 1, but a margin for the SVM."""
    X = np.ascontiguousarray(X)
    kernel = np.exp(-cdist(X, learners["support_vectors"], "sqeuclidean") / X.shape[1])
    return np.column_stack(
        [
            forest_probability(learners["forest"], X),
            kernel @ learners["support_weights"] + learners["svm_intercept"],
            learners["naive_bayes"].predict_proba(X)[:, 1],
            expit(_forward(learners["perceptron"], X)[1]),
        ]
    )


@njit(cache=True)
def _layers(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Views of the input weights (p, units), the output weights and the biases, output's last."""
    inputs = len(parameters) - 2 * HIDDEN_UNITS - 1
    return (
        parameters[:inputs].reshape(-1, HIDDEN_UNITS),
        parameters[inputs : inputs + HIDDEN_UNITS],
        parameters[inputs + HIDDEN_UNITS :],
    )


@njit(cache=True)
def _forward(parameters: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden units' activity (n, units) and the output's log odds (n,)."""
    first, second, biases = _layers(parameters)
    hidden = 1 / (1 + np.exp(-(X @ first + biases[:-1])))
    return hidden, hidden @ second + biases[-1]


@njit(cache=True)
def _perceptron_loss(
    parameters: np.ndarray, X: np.ndarray, y: np.ndarray, weights: np.ndarray, decay: float
) -> tuple[float, np.ndarray]:
    """The summed cross-entropy plus decay / 2 × the squared weights, and its gradient."""
    first, second, _ = _layers(parameters)
    hidden, log_odds = _forward(parameters, X)
    loss = weights @ (np.logaddexp(0, log_odds) - y * log_odds)
    output_error = weights * (1 / (1 + np.exp(-log_odds)) - y)
    hidden_error = np.outer(output_error, second) * hidden * (1 - hidden)
    gradient = np.concatenate(
        (
            (X.T @ hidden_error + decay * first).ravel(),
            output_error @ hidden + decay * second,
            hidden_error.sum(axis=0),
            np.array([output_error.sum()]),
        )
    )
    return loss + decay / 2 * ((first**2).sum() + second @ second), gradient
