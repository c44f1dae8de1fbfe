"""Users' scikit-learn estimators, and Clark's ensemble, as models of a study."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, PredefinedSplit, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import has_fit_parameter

from cogvox.crossval.fold_data import FoldData, FoldFit
from cogvox.models.folds import stratified_folds
from cogvox.models.linear import moments


def scikit_learn(template: Any, data: FoldData, X: np.ndarray | None = None) -> FoldFit:
    """Any estimator. One that takes no `sample_weight` is fitted on the distinct rows."""
    X = data.fold.matrix if X is None else X
    seed = int(np.random.SeedSequence(data.inner.entropy).generate_state(1)[0])
    unseeded = {
        name: seed
        for name, value in template.get_params().items()
        if name.endswith("random_state") and value is None
    }

    def solve(weights: np.ndarray) -> tuple[Any, np.ndarray]:
        y, rows = data.y, weights > 0
        if is_classifier(template) and np.ptp(y[rows]) == 0:
            return None, np.full(len(y), y[rows][0])
        estimator = clone(template).set_params(**unseeded)
        arguments = _fit_arguments(estimator, y[rows], weights[rows], data.fold.family[rows], seed)
        estimator.fit(X[rows], y[rows], **arguments)
        return estimator, estimator_scores(estimator, X)

    def held_out() -> np.ndarray:
        if not hasattr(estimator, "held_out_"):
            return data.refitted(lambda weights: solve(weights)[1])
        honest = predicted.copy()
        honest[data.fold.weights > 0] = estimator.held_out_
        return honest

    estimator, predicted = solve(data.fold.weights)
    weights = partial(linear_weights, estimator, X, data.fold.weights)
    return FoldFit(predicted, held_out, estimator=estimator, importances=weights)


def _fit_arguments(
    estimator: Any, y: np.ndarray, weights: np.ndarray, person: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Weights and people, for whichever part takes them. A search is made to split by person.

    Where there are families, `person` numbers those, so that relatives stay together.
    """
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        taken = _fit_arguments(last, y, weights, person, seed)
        return {f"{name}__{key}": value for key, value in taken.items()}
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        taken = _fit_arguments(estimator.estimator, y, weights, person, seed)
        if isinstance(count := estimator.cv or 5, int):
            folds = stratified_folds(y, person, count, np.random.default_rng(seed))
            estimator.cv = PredefinedSplit(folds)
            return {key: value for key, value in taken.items() if key != "groups"}
        return taken | {"groups": person}
    offered = {"sample_weight": weights, "groups": person}
    return {key: value for key, value in offered.items() if has_fit_parameter(estimator, key)}


def estimator_scores(estimator: Any, X: np.ndarray) -> np.ndarray:
    if gives_probabilities(estimator):
        return estimator.predict_proba(X)[:, 1]
    score = estimator.decision_function if is_classifier(estimator) else estimator.predict
    return np.ravel(score(X))


def gives_probabilities(model: Any) -> bool:
    return hasattr(model, "predict_proba")


def linear_weights(estimator: Any, X: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """An estimator's `coef_` per SD of each column of X, if its score is linear in them."""
    coef = _coef(estimator)
    if coef is None or len(coef) != X.shape[1]:
        return None
    decides = hasattr(estimator, "decision_function")
    score = np.ravel((estimator.decision_function if decides else estimator.predict)(X))
    if np.std(score - X @ coef) > 1e-2 * np.std(score) + 1e-12:
        return None
    return coef * moments(X, weights)[1]


def _coef(estimator: Any) -> np.ndarray | None:
    """`coef_`, taken back through a search and a pipeline's scalers, selectors and components."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return np.ravel(estimator.coef_).astype(float) if hasattr(estimator, "coef_") else None
    *earlier, last = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    coef = _coef(last)
    for step in reversed(earlier):
        if coef is None:
            break
        if hasattr(step, "get_support"):
            coef = step.inverse_transform(coef[None])[0]
        elif isinstance(step, PCA):
            whitening = np.sqrt(step.explained_variance_) if step.whiten else 1
            coef = coef / whitening @ step.components_
        elif getattr(step, "scale_", None) is not None and step.n_features_in_ == len(coef):
            coef = coef * step.scale_ if isinstance(step, MinMaxScaler) else coef / step.scale_
    return coef
