"""Each model of a study, as a function from a lesson to what was learned."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from cogvox.models.gaussian_process import held_out_gaussian_process, solve_gaussian_process
from cogvox.models.kernel_rvr import solve_kernel_rvr
from cogvox.models.kernels import KernelFit, Kernels
from cogvox.models.linear import Linear, centre, reciprocal
from cogvox.models.path.solver import tune_elastic_net
from cogvox.models.rvr import solve_rvr
from cogvox.models.stack import elastic_net_share
from cogvox.validation.folds import stratified_folds
from cogvox.validation.lesson import Learned, Lesson


def mean(lesson: Lesson) -> Learned:
    def predict(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.full(len(y), weights @ y / weights.sum())

    predicted = predict(lesson.y, lesson.fold.weights)
    return Learned(predicted, partial(lesson.refitted, predict), constant=True)


def demographics(lesson: Lesson) -> Learned:
    values = lesson.fold.demographics
    model = least_squares(values, lesson.y, lesson.fold.weights)
    return Learned(
        values @ model.coef + model.intercept,
        lambda: lesson.held_out_from(inner_demographics(lesson)),
        constant=not model.coef.any(),
        demographics=model,
    )


def inner_demographics(lesson: Lesson) -> np.ndarray:
    """Each inner fold's predictions from demographics, (inner folds, rows)."""
    values = lesson.fold.demographics
    models = map(partial(least_squares, values), lesson.inner_y, lesson.inner.weights[0])
    return np.array([values @ model.coef + model.intercept for model in models])


def least_squares(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Linear:
    """A ridge worth a tenth of one person keeps collinear columns finite, and shrinks nothing."""
    centred, means, scale = centre(np.column_stack([y, X]), weights)
    z = centred[:, 1:] * reciprocal(scale[1:])
    weighted = z.T * weights
    slopes = np.linalg.solve(weighted @ z + 0.1 * np.eye(X.shape[1]), weighted @ centred[:, 0])
    return Linear.of(slopes, means[0], means[1:], scale[1:])


def elastic_net(lesson: Lesson) -> Learned:
    design, (training, scoring) = lesson.fold.design, lesson.inner.weights
    targets = np.vstack([lesson.y, lesson.inner_y])
    fit = tune_elastic_net(design, targets, np.vstack([lesson.fold.weights, training]), scoring)

    def linear() -> Linear:
        standardised, coef = np.zeros((2, len(design.voxels)))
        standardised[fit.selected], coef[fit.selected] = fit.standardised, fit.coef
        return Linear(standardised, coef, fit.intercept)

    return Learned(
        fit.predicted,
        partial(lesson.held_out_from, fit.held_out),
        constant=not len(fit.selected),
        details={"penalty": fit.penalties[fit.best], "selected": len(fit.selected)},
        linear=linear,
    )


def gaussian_process(lesson: Lesson) -> Learned:
    kernels, y = lesson.fold.kernels, lesson.y
    fit = solve_gaussian_process(kernels, y)
    return _from_kernels(
        kernels, fit, lambda: held_out_gaussian_process(kernels, y, fit, lesson.inner.numbers)
    )


def kernel_rvr(lesson: Lesson) -> Learned:
    def predict(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return solve_kernel_rvr(lesson.fold.kernels_of(weights), y).predicted

    fit = solve_kernel_rvr(lesson.fold.kernels, lesson.y)
    return _from_kernels(lesson.fold.kernels, fit, partial(lesson.refitted, predict))


def _from_kernels(kernels: Kernels, fit: KernelFit, held_out: Callable[[], np.ndarray]) -> Learned:
    linear = cache(partial(kernels.linear, fit))
    return Learned(fit.predicted, held_out, fit.constant, fit.details, linear)


def rvr(lesson: Lesson) -> Learned:
    X = lesson.fold.matrix

    def solve(y: np.ndarray, weights: np.ndarray) -> tuple[Linear, np.ndarray]:
        model = solve_rvr(X, y, weights, lesson.fold.person)
        kept = np.flatnonzero(model.coef)
        return model, X[:, kept] @ model.coef[kept] + model.intercept

    model, predicted = solve(lesson.y, lesson.fold.weights)
    return Learned(
        predicted,
        lambda: lesson.refitted(lambda y, weights: solve(y, weights)[1]),
        constant=not model.coef.any(),
        details={"selected": int(np.count_nonzero(model.coef))},
        linear=lambda: model,
    )


def stack(lesson: Lesson) -> Learned:
    process, net = fit_model("gaussian_process", lesson), fit_model("elastic_net", lesson)
    held_out = process.held_out(), net.held_out()
    share = elastic_net_share(lesson.y, *held_out, lesson.fold.weights)

    def blend(first: Any, second: Any) -> Any:
        return (1 - share) * first + share * second

    def linear() -> Linear:
        assert process.linear and net.linear
        return Linear(*map(blend, vars(process.linear()).values(), vars(net.linear()).values()))

    return Learned(
        blend(process.predicted, net.predicted),
        lambda: blend(*held_out),
        constant=(process.constant or share == 1) and (net.constant or share == 0),
        details={"elastic_net_share": share},
        linear=linear,
    )


def scikit_learn(template: Any, lesson: Lesson, X: np.ndarray) -> Learned:
    """Any estimator. One that takes no `sample_weight` is fitted on the distinct rows."""
    seed = int(np.random.SeedSequence(lesson.inner.entropy).generate_state(1)[0])
    unseeded = {
        name: seed
        for name, value in template.get_params().items()
        if name.endswith("random_state") and value is None
    }

    def solve(y: np.ndarray, weights: np.ndarray) -> tuple[Any, np.ndarray]:
        rows = weights > 0
        if is_classifier(template) and np.ptp(y[rows]) == 0:
            return None, np.full(len(y), y[rows][0])
        estimator = clone(template).set_params(**unseeded)
        arguments = _fit_arguments(
            estimator, y[rows], weights[rows], lesson.fold.person[rows], seed
        )
        estimator.fit(X[rows], y[rows], **arguments)
        return estimator, estimator_scores(estimator, X)

    def held_out() -> np.ndarray:
        if not hasattr(estimator, "held_out_"):
            return lesson.refitted(lambda y, weights: solve(y, weights)[1])
        honest = predicted.copy()
        honest[lesson.fold.weights > 0] = estimator.held_out_
        return honest

    estimator, predicted = solve(lesson.y, lesson.fold.weights)
    return Learned(predicted, held_out, estimator=estimator)


def _fit_arguments(
    estimator: Any, y: np.ndarray, weights: np.ndarray, person: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Weights and people, for whichever part takes them. A search is made to split by person."""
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


MODELS: dict[str, Callable[[Lesson], Learned]] = {
    model.__name__: model
    for model in (mean, demographics, elastic_net, gaussian_process, kernel_rvr, rvr, stack)
}


def fit_model(model: Any, lesson: Lesson) -> Learned:
    """Fit a model named in `MODELS`, once per lesson, or a scikit-learn estimator."""
    if not isinstance(model, str):
        return scikit_learn(model, lesson, lesson.fold.matrix)
    if model not in lesson.learned:
        lesson.learned[model] = MODELS[model](lesson)
    return lesson.learned[model]
