"""The elastic net on all training rows and on each inner fold, followed down the path together.

Each fit minimises, as glmnet does, over voxels z standardised by its own weights w, and over
unpenalised terms c that include the intercept,

    sum(w * (y - c @ gamma - z @ beta)**2) / 2
        + penalty * (l1_ratio * |beta|_1 + (1 - l1_ratio) * |beta|_2**2 / (2 * sd(y))).

The fit that is returned is proved optimal over all voxels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogvox.models.fixed_effects import FixedEffects
from cogvox.models.path.descent import descend
from cogvox.models.path.design import Design, aligned, compiled, standardise
from cogvox.models.path.screening import bound_gradients, first_anchors, violators
from cogvox.models.path.working_set import (
    Fit,
    WorkingSet,
    empty_set,
    enlarged,
    extrapolate,
    pruned,
    residuals,
)

PENALTIES = 100
_PATIENCE = 10
_FINAL_TOLERANCE = 1e-6
_LEAST_CORRELATION = 1e-5
"""Less is rounding, as where the terms explain every voxel."""


@dataclass(frozen=True)
class TunedFit:
    penalties: np.ndarray
    errors: np.ndarray
    """The inner error at each penalty, as far as the path was followed."""
    best: int
    leader: int
    """The voxel that would enter first, and so sets the largest penalty."""
    selected: np.ndarray
    standardised: np.ndarray
    """The weights of the selected voxels, in units of the score per SD of the voxel."""
    coef: np.ndarray
    """The same in raw units."""
    intercept: float
    """Without terms, `X @ coef + intercept` is `predicted`."""
    predicted: np.ndarray
    held_out: np.ndarray
    """Each inner fit's predictions at the best penalty, (inner folds, rows)."""


def tune_elastic_net(
    design: Design,
    y: np.ndarray,
    training: np.ndarray,
    scoring: np.ndarray,
    *,
    fixed: Sequence[FixedEffects] | None = None,
    l1_ratio: float = 0.5,
    early_stop: bool = True,
    squared: bool = False,
) -> TunedFit:
    """Choose the penalty by inner mean absolute error, and fit at it.

    Parameters
    ----------
    y : (rows,) scores.
    training : (1 + inner folds, rows) row weights of the fit to return, then of the inner fits.
    scoring : (inner folds, rows) weights of the rows that each inner fit is judged on.
    fixed : each fit's unpenalised terms, as with glmnet's `penalty.factor = 0`.
    early_stop : leave the path once the error is clearly past its minimum.
    squared : choose by the mean squared error instead.
    """
    share = training / training.sum(axis=1, keepdims=True)
    y_mean, y_sd = _target_moments(np.broadcast_to(y, share.shape), share)
    unexplained, left_sd = y - y_mean[:, None], y_sd
    terms = np.zeros((len(share), 0, design.voxels.shape[1]), np.float32)
    if fixed is not None:
        unexplained = np.array([own.residuals(y) for own in fixed])
        left_sd = np.sqrt((share * unexplained**2).sum(axis=1))
        terms = _padded_terms(design, fixed)
    # A constant target has no gradient, so that any unit leaves its weights at zero.
    unit = np.where(left_sd > 0, left_sd, 1.0)
    used = (share > 0) | np.vstack([np.zeros_like(share[0]), scoring]).astype(bool)
    weights = design.pad(share)
    targets = design.pad(np.where(used, unexplained, 0) / unit[:, None])
    mean, inverse_sd, correlation = standardise(design.voxels, weights, targets)

    leader = int(np.abs(correlation[0]).argmax())
    rows, features = int(np.count_nonzero(share[0])), len(design.voxels)
    strongest = float(abs(correlation[0, leader]))
    largest = strongest * left_sd[0] / l1_ratio if strongest > _LEAST_CORRELATION else 0.0
    penalties = largest * np.geomspace(1, 0.01 if rows < features else 1e-4, PENALTIES)
    # Just above the largest penalty, so that rounding cannot let the leader in.
    tried = penalties * (1 + 1e-6) if largest > 0 else np.array([unit.max() / l1_ratio])
    power = 2 if squared else 1
    errors, members, beta, left = _follow_path(
        (design.voxels, weights, targets, mean, inverse_sd, correlation, terms),
        design.pad(scoring * unit[1:, None] ** power / scoring.sum()),
        squared,
        np.outer(tried, l1_ratio / unit),
        np.outer(tried, (1 - l1_ratio) / np.where(y_sd > 0, y_sd, 1.0)),
        _path_tolerance(rows),
        power * _clear_rise(rows) if early_stop and rows < features else np.inf,
    )

    selected, standardised = members[beta != 0], beta[beta != 0] * unit[0]
    slope = standardised * inverse_sd[0, selected]
    offset = y_mean[0] - slope @ mean[0, selected]
    coef = slope / design.unit[selected]
    predicted = offset + slope @ design.voxels[selected, : design.rows]
    explained = y_mean[:, None]
    if fixed is not None:
        predicted = predicted + fixed[0].fitted(y - predicted)
        explained = np.array([own.fitted(y) for own in fixed])
    return TunedFit(
        penalties=penalties,
        errors=errors,
        best=int(errors.argmin()),
        leader=leader,
        selected=selected,
        standardised=standardised,
        coef=coef,
        intercept=float(offset - coef @ design.centre[selected]),
        predicted=predicted,
        held_out=(explained + unit[:, None] * (targets - left)[:, : design.rows])[1:],
    )


def _padded_terms(design: Design, fixed: Sequence[FixedEffects]) -> np.ndarray:
    """(fits, terms, padded rows) without the intercept. A fit with fewer terms ends in zeros."""
    shape = len(fixed), max(own.rank for own in fixed) - 1, design.voxels.shape[1]
    terms = np.zeros(shape, np.float32)
    for padded, own in zip(terms, fixed, strict=True):
        padded[: own.rank - 1, : design.rows] = own.basis[:, 1:].T
    return terms


def _target_moments(y: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Measured from a training score, so that a constant target has an SD of exactly 0."""
    origin = y[np.arange(len(y)), share.argmax(axis=1)]
    shifted = np.where(share > 0, y - origin[:, None], 0)
    shift = (share * shifted).sum(axis=1)
    return origin + shift, np.sqrt((share * (shifted - shift[:, None]) ** 2).sum(axis=1))


def _path_tolerance(rows: int) -> float:
    """Relative to the L1 penalty. The more rows, the more its errors cancel in the inner error."""
    return min(4e-3, 5e-6 * rows)


def _clear_rise(rows: int) -> float:
    """How far above its minimum the error must climb; smaller cohorts have rougher curves."""
    return max(0.01, 0.27 / np.sqrt(rows))


@compiled
def _follow_path(
    problem: tuple[np.ndarray, ...],
    scoring: np.ndarray,
    squared: bool,
    lasso: np.ndarray,
    ridge: np.ndarray,
    slack: float,
    rise: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The inner errors; and at their minimum, the first fit's weights and all fits' residuals.

    `lasso` and `ridge` are the two halves of each penalty, (penalties, fits).
    """
    voxels, weights, targets, mean, inverse_sd, correlation, terms = problem
    fits = [
        Fit(voxels, weights[f], targets[f], mean[f], inverse_sd[f], correlation[f], terms[f])
        for f in range(len(weights))
    ]
    sets = [empty_set() for _ in fits]
    anchors, bounds = first_anchors(targets, correlation), np.empty_like(correlation)
    left, earlier, guess = aligned(*targets.shape), targets.copy(), targets.copy()
    for f, fit in enumerate(fits):
        residuals(sets[f], fit, left[f])
    errors, best = np.zeros(len(lasso)), 0
    members, beta, best_left = sets[0].members, sets[0].beta, left

    for k, l1 in enumerate(lasso):
        reach = l1[0] / lasso[k - 1, 0] if k > 1 else 0.0
        for f in range(len(fits)):
            for i in range(left.shape[1]):
                guess[f, i] = left[f, i] + reach * (left[f, i] - earlier[f, i])
                earlier[f, i] = left[f, i]
        for f in range(len(fits)):
            sets[f] = pruned(sets[f])
            extrapolate(sets[f], reach)
        caution = _caution(len(sets[0].members))
        bound_gradients(anchors, fits, sets, guess, l1, bounds, caution)

        for f, fit in enumerate(fits):
            tolerance = max(3 * _FINAL_TOLERANCE, slack * l1[f])
            sets[f] = _settle(
                sets[f],
                fit,
                bounds[f],
                guess[f],
                left[f],
                l1[f],
                ridge[k, f],
                tolerance,
                caution,
            )
            if f:
                for i in range(left.shape[1]):
                    error = left[f, i] ** 2 if squared else abs(left[f, i])
                    errors[k] += scoring[f - 1, i] * error

        if k == 0 or errors[k] < errors[best]:
            best, best_left = k, left.copy()
            members, beta = sets[0].members.copy(), sets[0].beta.copy()
        elif k >= best + _PATIENCE and errors[k] > errors[best] * (1 + rise):
            errors = errors[: k + 1]
            break

    if best:  # the first fit again, to full precision and with proof
        working = enlarged(empty_set(), members, fits[0])
        for a in range(len(beta)):
            working.beta[a] = beta[a]
        l1, l2, start = lasso[best], ridge[best, 0], best_left[:1].copy()
        bound_gradients(anchors, fits[:1], [working], start, l1, bounds, 1.0)
        working = _settle(
            working, fits[0], bounds[0], start[0], best_left[0], l1[0], l2, _FINAL_TOLERANCE, 1.0
        )
        members, beta = working.members, working.beta
    return errors, members, beta, best_left


@compiled
def _caution(members: int) -> float:
    """The more voxels move the residuals, the less any other voxel can resemble their sum."""
    return min(1.0, max(0.25, 4 / np.sqrt(members + 1)))


@compiled
def _settle(
    working: WorkingSet,
    fit: Fit,
    bounds: np.ndarray,
    bounded: np.ndarray,
    left: np.ndarray,
    l1: float,
    l2: float,
    tolerance: float,
    caution: float,
) -> WorkingSet:
    """Solve, and let in voxels until none is left wanting. `left` receives the residuals."""
    for j in working.members:
        bounds[j] = -np.inf
    entering, solved = violators(fit, bounds, bounded, bounded, l1, caution), False
    while len(entering) or not solved:
        for j in entering:
            bounds[j] = -np.inf
        working = enlarged(working, entering, fit)
        descend(working, fit, l1, l2, tolerance)
        residuals(working, fit, left)
        entering, solved = violators(fit, bounds, bounded, left, l1, caution), True
    return working
