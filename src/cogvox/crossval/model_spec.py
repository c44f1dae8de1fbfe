"""All that cogvox knows about a model, and how any model is fitted in a training fold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier

from cogvox.crossval.estimators import estimator_scores, gives_probabilities, scikit_learn
from cogvox.crossval.fold_data import INNER_FOLDS, FoldData, FoldFit
from cogvox.models.fixed_effects import Contrasts, FixedEffects
from cogvox.models.linear import Linear, placed, reciprocal
from cogvox.models.once import once
from cogvox.preprocessing.training_fold import TrainingFold


class FitSize(NamedTuple):
    """What decides how long one fit takes."""

    n: float
    p: int
    is_permuted: bool
    needs_inner: bool
    """Whether its inner out-of-fold predictions are used."""
    is_unscaled: bool = False
    """Whether all folds have one kernel."""
    is_batched: bool = False
    """Whether it is one of many permutations in the same fold."""

    @property
    def refits(self) -> int:
        """For a model that has no cheaper way to those."""
        return 1 + INNER_FOLDS if self.needs_inner else 1


def _usual_seconds(size: FitSize) -> float:
    return size.refits * (0.01 + 3e-8 * size.n * size.p)


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model of a study. With the defaults it is never wrong, only slower than it might be."""

    name: str
    """As in the study file and the tables."""
    title: str
    """As in the report."""
    description: str
    """For the methods, to follow "We fitted"."""
    fit: Callable[[FoldData], FoldFit] | None
    """None for a model that has no features, and is least squares on its clinical columns."""
    references: Mapping[str, str] = field(default_factory=dict)
    """The works that `description` cites, by their citation."""
    about_weights: str = ""
    """A sentence, if they are not those of a linear model."""
    seconds: Callable[[FitSize], float] = _usual_seconds
    """Roughly, on one core, without the kernels. A run times its own, and starts from this."""
    fits_terms: bool = False
    """Whether `fit` takes the fold's unpenalised terms. If not, it is given contrasts."""
    uses_kernels: bool = False
    widths: int = 0
    """Of its Gaussian kernels."""
    load: Callable[[], object] | None = None
    """Compiles its code, or loads what was compiled."""
    copies_features: bool = True
    reuses_fits: bool = False
    """Whether it is made of other models, and so is best fitted beside them."""
    has_cheap_inner: bool = False
    classifies: bool = False
    """Whether it can only be fitted to 0 and 1."""
    gives_probabilities: bool = False
    selects_demographics: bool = False
    """Whether it is offered age, sex and education among the features."""
    estimator: Any = None
    """The unfitted scikit-learn estimator, if it is one."""

    @classmethod
    def of_estimator(cls, name: str, estimator: Any) -> Self:
        return cls(
            name,
            title=name,
            description=f"the scikit-learn estimator {name}",
            fit=partial(scikit_learn, estimator),
            classifies=is_classifier(estimator),
            gives_probabilities=gives_probabilities(estimator),
            estimator=estimator,
        )


def fit_model(model: ModelSpec, data: FoldData) -> FoldFit:
    """Fit it jointly with the fold's terms, if there are any."""
    assert model.fit
    if data.fold.terms.size and not model.fits_terms:
        return _on_contrasts(model, data)
    if model.estimator is not None:
        return model.fit(data)
    return once(data.fits, model.name, partial(model.fit, data))


def _on_contrasts(model: ModelSpec, data: FoldData) -> FoldFit:
    """The joint fit of a model that knows nothing of terms. Inner fits get their own rows."""
    fold, y, classifies = data.fold, data.y, model.classifies

    def freed(fixed: FixedEffects) -> tuple[Contrasts, TrainingFold]:
        contrasts = (Contrasts.plain if classifies else Contrasts.of)(fixed)
        return contrasts, fold.free_of_terms(contrasts)

    def fit(contrasts: Contrasts, free: TrainingFold) -> tuple[FoldFit, np.ndarray]:
        """The fit, and what to add to its predictions."""
        plain = FoldData.of(free, y if classifies else contrasts.apply(y), data.inner.entropy)
        fitted = fit_model(model, plain)
        plain.fits.clear()  # a cycle, which would keep the whole fold in memory
        fixed = contrasts.fixed
        return fitted, np.zeros(len(y)) if classifies else fixed.fitted(y) - fixed.shares @ y

    def held_out() -> np.ndarray:
        if hasattr(fitted.estimator, "held_out_"):
            return fitted.inner_predictions()
        fits = (fit(*freed(fixed)) for fixed in data.inner_fixed)
        return data.inner.own(np.array([own.predicted + added for own, added in fits]))

    def linear() -> Linear:
        assert fitted.linear
        found = fitted.linear()
        return replace(found, standardised=found.coef * fold.scale)

    def importances() -> np.ndarray | None:
        found = fitted.importances() if fitted.importances else None
        return None if found is None else found * fold.scale * reciprocal(free.scale)

    contrasts, free = fold.remembered(("contrasts", classifies), lambda: freed(fold.fixed))
    fitted, added = fit(contrasts, free)
    predicted = fitted.predicted if classifies else _on_plain_residuals(fitted, fold, y)
    return replace(
        fitted,
        predicted=predicted + added,
        inner_predictions=held_out,
        linear=fitted.linear and linear,
        importances=importances,
    )


def _on_plain_residuals(fitted: FoldFit, fold: TrainingFold, y: np.ndarray) -> np.ndarray:
    """Training rows were rotated into each other, and are now predicted as anyone would be."""
    if fitted.linear is None:
        return estimator_scores(fitted.estimator, Contrasts.plain(fold.fixed).apply(fold.matrix))
    coef = fitted.linear().coef
    score = sum((block @ coef[part] for part, block in placed(fold.blocks())), np.zeros(len(y)))
    return fold.fixed.residuals(score) + fold.fixed.shares @ y
