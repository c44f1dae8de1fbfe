"""Clinical columns as unpenalised terms of one fit with the features, and its two uses.

A *baseline* keeps its terms in the prediction. A *correction* drops them: the weights were fitted
given the confounds, so the model gained nothing by learning them, and no feature was altered.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cogvox.crossval.fold_data import FoldData, FoldFit
from cogvox.models.fixed_effects import FixedEffects
from cogvox.preprocessing.training_fold import TrainingFold

LARGEST_SHARE = 1.5
"""A score that is rescaled by more than this is mostly noise."""


@dataclass(frozen=True)
class Adjustment:
    """The names of the clinical columns in a joint fit, by what becomes of them."""

    baseline: tuple[str, ...] = ()
    """Part of the prediction."""
    removed: tuple[str, ...] = ()
    """Confounds and sites, whose effects on the features' score are taken out."""
    preserved: tuple[str, ...] = ()
    """What keeps its effect on that score, even where it goes with a removed column."""
    on_controls: bool = False
    """Whether the difference between controls and patients is preserved too."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that are terms of the fit, the baseline first."""
        return tuple(dict.fromkeys([*self.baseline, *self.removed]))


def fit_baseline(data: FoldData, columns: tuple[str, ...]) -> FoldFit:
    """Least squares on the columns' terms alone; without any, the training mean."""
    fold, y = data.fold, data.y
    terms, fixed = _least_squares(data, Adjustment(columns))
    predicted = fixed.fitted(y)
    # A site that was left out is predicted by the training mean.
    tested = predicted[fold.weights == 0] if (fold.weights == 0).any() else predicted
    return FoldFit(
        predicted,
        cache(lambda: _inner_fitted(data, terms, y)),
        constant=bool(np.abs(tested - fixed.shares @ y).max() <= 1e-9 * np.abs(y).max()),
        effects=fixed.coefficients(y),
    )


def fit_jointly(
    fit: Callable[[FoldData], FoldFit],
    data: FoldData,
    adjustment: Adjustment,
    *,
    classifies: bool,
    adds_baseline: bool = True,
) -> FoldFit:
    """`fit` is given data with terms, and its predictions include their part.

    A classifier's do not: it only sees features that are free of the terms. Without
    `adds_baseline`, the result is the features' score alone.
    """
    joint = data.on(data.fold.given(adjustment.columns))
    fitted = fit(joint)
    joint.fits.clear()  # a cycle, which would keep the whole fold in memory
    score, inner_score = _features_part(fitted, joint, classifies=classifies)
    terms, baseline = _least_squares(data, adjustment)
    effects = np.zeros(1 + joint.fold.terms.shape[1])
    share, rest = 1.0, data.y
    if adjustment.removed or classifies:
        held_out = inner_score()
        share = _share(joint, held_out)
        effects[1:] = -share * _confounds_slopes(joint, held_out, adjustment)
        shift = joint.fold.terms @ effects[1:]
        score, held_out = share * score + shift, share * held_out + shift
        inner_score, rest = (lambda: held_out), data.y - held_out
    if not adds_baseline:
        constant = fitted.constant or share == 0
        return replace(
            fitted,
            predicted=score,
            inner_predictions=inner_score,
            constant=constant,
            share=share,
            effects=effects,
        )
    effects[: 1 + terms.shape[1]] += baseline.coefficients(rest)
    return replace(
        fitted,
        predicted=score + baseline.fitted(rest),
        inner_predictions=cache(lambda: inner_score() + _inner_fitted(data, terms, rest)),
        constant=(fitted.constant or share == 0) and baseline.rank == 1,
        share=share,
        effects=effects,
    )


def _features_part(
    fitted: FoldFit, joint: FoldData, *, classifies: bool
) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
    """The score of what the terms leave of the features: of all rows, and out of fold."""
    if classifies:
        return fitted.predicted, fitted.inner_predictions
    if fitted.constant:
        nothing = np.zeros(len(joint.y))
        return nothing, lambda: nothing
    score = fitted.predicted - joint.fold.fixed.fitted(joint.y)

    def held_out() -> np.ndarray:
        explained = joint.inner.own(np.array([own.fitted(joint.y) for own in joint.inner_fixed]))
        return np.where(joint.fold.weights > 0, fitted.inner_predictions() - explained, score)

    return score, held_out


def _share(joint: FoldData, held_out: np.ndarray) -> float:
    """The target's slope on the score given the terms, without which it would learn them back."""
    fixed = joint.fold.fixed
    free = fixed.residuals(held_out)
    variance = fixed.shares @ free**2
    slope = fixed.shares @ (free * fixed.residuals(joint.y)) / variance if variance else 0.0
    return float(np.clip(slope, 0, LARGEST_SHARE))


def _confounds_slopes(joint: FoldData, held_out: np.ndarray, adjustment: Adjustment) -> np.ndarray:
    """Each term's slope in everyone's out-of-fold score, beside what is to be preserved.

    With a term for being a control, ageing is measured within controls and within patients, and
    the patients' greater age is not taken for their disease.
    """
    fold = joint.fold
    preserved = [joint.inner.fold.terms_of(adjustment.preserved)[1]]
    if adjustment.on_controls:
        assert joint.is_control is not None
        preserved += [joint.is_control == 1, np.isnan(joint.is_control)]
    # What the terms explain outright, as when one site has all the controls, stays with them.
    free = fold.fixed.residuals(np.column_stack(preserved).astype(float))
    kept = FixedEffects.of(free, fold.weights).coefficients(held_out)[1:]
    return fold.fixed.coefficients(held_out - np.column_stack(preserved) @ kept)[1:]


def baseline_terms(fold: TrainingFold, adjustment: Adjustment) -> np.ndarray:
    """They come first among the terms of a joint fit."""
    terms, values = fold.terms_of(adjustment.columns)
    return values[:, : terms.count(len(adjustment.baseline))]


def _least_squares(data: FoldData, adjustment: Adjustment) -> tuple[np.ndarray, FixedEffects]:
    """The baseline's terms, and least squares on them over all training rows."""
    fold, values = data.fold, baseline_terms(data.fold, adjustment)
    return values, fold.remembered(adjustment, lambda: FixedEffects.of(values, fold.weights))


def _inner_fitted(data: FoldData, terms: np.ndarray, y: np.ndarray) -> np.ndarray:
    return data.refitted(lambda weights: FixedEffects.of(terms, weights).fitted(y))
