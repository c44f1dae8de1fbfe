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
from cogvox.models.path.design import Design
from cogvox.models.path.following import follow_path
from cogvox.models.path.screening import first_screen
from cogvox.models.path.working_set import BETA, INVERSE_SD, MEAN, strongest

PENALTIES = 100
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
    screen = first_screen(design, weights, targets)

    bounds = np.abs(screen.gradients[0, 0]) + np.float32(screen.rounding[0])
    leader, correlation = strongest(design.voxels, weights[0], targets[0], bounds)
    rows, features = int(np.count_nonzero(share[0])), len(design.voxels)
    largest = correlation * left_sd[0] / l1_ratio if correlation > _LEAST_CORRELATION else 0.0
    penalties = largest * np.geomspace(1, 0.01 if rows < features else 1e-4, PENALTIES)
    # Just above the largest penalty, so that rounding cannot let the leader in.
    tried = penalties * (1 + 1e-6) if largest > 0 else np.array([unit.max() / l1_ratio])
    power = 2 if squared else 1
    errors, members, values, left = follow_path(
        (design.voxels, targets, terms),
        screen,
        design.pad(scoring * unit[1:, None] ** power / scoring.sum()),
        squared,
        np.outer(tried, l1_ratio / unit),
        np.outer(tried, (1 - l1_ratio) / np.where(y_sd > 0, y_sd, 1.0)),
        _path_tolerance(rows),
        power * _clear_rise(rows) if early_stop and rows < features else np.inf,
    )

    kept = np.flatnonzero(values[BETA, : len(members)])
    selected, standardised = members[kept], values[BETA, kept] * unit[0]
    slope = standardised * values[INVERSE_SD, kept]
    offset = y_mean[0] - slope @ values[MEAN, kept]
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


def load_solver() -> None:
    """By the smallest of fits. After an install, that compiles it."""
    design, everyone = Design.of(np.eye(3, dtype=np.float32)), np.ones((2, 3))
    tune_elastic_net(design, np.arange(3.0), everyone, everyone[1:])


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
