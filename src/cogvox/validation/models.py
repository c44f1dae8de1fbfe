"""Each model of a study, as a function from a lesson to what was learned."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from cogvox.models.fixed_effects import Contrasts, FixedEffects
from cogvox.models.gaussian_process import held_out_gaussian_process, solve_gaussian_process
from cogvox.models.kernel_rvr import solve_kernel_rvr
from cogvox.models.kernels import KernelFit, Kernels
from cogvox.models.linear import Linear, reciprocal
from cogvox.models.path.solver import tune_elastic_net
from cogvox.models.rvr import solve_rvr
from cogvox.models.stack import elastic_net_share
from cogvox.validation.estimators import estimator_scores, scikit_learn
from cogvox.validation.lesson import Learned, Lesson
from cogvox.validation.predictors import TrainingFold


def elastic_net(lesson: Lesson) -> Learned:
    fold, (training, scoring) = lesson.fold, lesson.inner_weights
    fixed = [fold.fixed, *lesson.inner_fixed] if fold.terms.size else None
    design, weights = fold.design, np.vstack([fold.weights, training])
    fit = tune_elastic_net(design, lesson.y, weights, scoring, fixed=fixed)

    def linear() -> Linear:
        standardised, coef = np.zeros((2, len(design.voxels)))
        standardised[fit.selected], coef[fit.selected] = fit.standardised, fit.coef
        return Linear(standardised, coef, fit.intercept)

    return Learned(
        fit.predicted,
        partial(lesson.inner.own, fit.held_out),
        constant=not len(fit.selected),
        details={"penalty": fit.penalties[fit.best], "selected": len(fit.selected)},
        linear=linear,
    )


def gaussian_process(lesson: Lesson) -> Learned:
    kernels, y = lesson.fold.kernels, lesson.y
    fit = solve_gaussian_process(kernels, y)

    def held_out() -> np.ndarray:
        fixed = lesson.inner_fixed if kernels.terms.size else None
        return held_out_gaussian_process(kernels, y, fit, lesson.inner.numbers, fixed)

    return _from_kernels(kernels, fit, held_out)


def kernel_rvr(lesson: Lesson) -> Learned:
    def predict(weights: np.ndarray) -> np.ndarray:
        return solve_kernel_rvr(lesson.fold.kernels_of(weights), lesson.y).predicted

    fit = solve_kernel_rvr(lesson.fold.kernels, lesson.y)
    return _from_kernels(lesson.fold.kernels, fit, partial(lesson.refitted, predict))


def _from_kernels(kernels: Kernels, fit: KernelFit, held_out: Callable[[], np.ndarray]) -> Learned:
    linear = cache(partial(kernels.linear, fit))
    return Learned(fit.predicted, held_out, fit.constant, fit.details, linear)


def rvr(lesson: Lesson) -> Learned:
    X = lesson.fold.matrix

    def solve(weights: np.ndarray) -> tuple[Linear, np.ndarray]:
        model = solve_rvr(X, lesson.y, weights, lesson.fold.person)
        kept = np.flatnonzero(model.coef)
        return model, X[:, kept] @ model.coef[kept] + model.intercept

    model, predicted = solve(lesson.fold.weights)
    return Learned(
        predicted,
        lambda: lesson.refitted(lambda weights: solve(weights)[1]),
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


MODELS: dict[str, Callable[[Lesson], Learned]] = {
    model.__name__: model for model in (elastic_net, gaussian_process, kernel_rvr, rvr, stack)
}
_FIT_THEIR_OWN_TERMS = ("elastic_net", "gaussian_process", "stack")


def fit_model(model: Any, lesson: Lesson) -> Learned:
    """Fit a model named in `MODELS`, once per lesson, or a scikit-learn estimator."""
    if lesson.fold.terms.size and model not in _FIT_THEIR_OWN_TERMS:
        return _on_contrasts(model, lesson)
    if not isinstance(model, str):
        return scikit_learn(model, lesson, lesson.fold.matrix)
    if model not in lesson.learned:
        lesson.learned[model] = MODELS[model](lesson)
    return lesson.learned[model]


def _on_contrasts(model: Any, lesson: Lesson) -> Learned:
    """The joint fit of a model that knows nothing of terms. Inner fits get their own rows."""
    fold, y = lesson.fold, lesson.y
    classifies = not isinstance(model, str) and is_classifier(model)

    def freed(fixed: FixedEffects) -> tuple[Contrasts, TrainingFold]:
        contrasts = (Contrasts.plain if classifies else Contrasts.of)(fixed)
        return contrasts, fold.free_of_terms(contrasts)

    def fit(contrasts: Contrasts, free: TrainingFold) -> tuple[Learned, np.ndarray]:
        """The fit, and what to add to its predictions."""
        plain = Lesson.of(free, y if classifies else contrasts.apply(y), lesson.inner.entropy)
        learned = fit_model(model, plain)
        plain.learned.clear()  # a cycle, which would keep the whole fold in memory
        fixed = contrasts.fixed
        return learned, np.zeros(len(y)) if classifies else fixed.fitted(y) - fixed.shares @ y

    def held_out() -> np.ndarray:
        if hasattr(learned.estimator, "held_out_"):
            return learned.held_out()
        fits = (fit(*freed(fixed)) for fixed in lesson.inner_fixed)
        return lesson.inner.own(np.array([own.predicted + added for own, added in fits]))

    def linear() -> Linear:
        assert learned.linear
        found = learned.linear()
        return replace(found, standardised=found.coef * fold.scale)

    def importances() -> np.ndarray | None:
        found = learned.importances() if learned.importances else None
        return None if found is None else found * fold.scale * reciprocal(free.scale)

    contrasts, free = fold.remembered(("contrasts", classifies), lambda: freed(fold.fixed))
    learned, added = fit(contrasts, free)
    predicted = learned.predicted if classifies else _on_plain_residuals(learned, fold, y)
    return replace(
        learned,
        predicted=predicted + added,
        held_out=held_out,
        linear=learned.linear and linear,
        importances=importances,
    )


def _on_plain_residuals(learned: Learned, fold: TrainingFold, y: np.ndarray) -> np.ndarray:
    """Training rows were rotated into each other, and are now predicted as anyone would be."""
    if learned.linear is None:
        return estimator_scores(learned.estimator, Contrasts.plain(fold.fixed).apply(fold.matrix))
    coef, start, score = learned.linear().coef, 0, np.zeros(len(y))
    for block in fold.blocks():
        score += block @ coef[start : start + block.shape[1]]
        start += block.shape[1]
    return fold.fixed.residuals(score) + fold.fixed.shares @ y
