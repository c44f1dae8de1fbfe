"""All the fits of one tuning, taken down the path of penalties side by side."""

import numpy as np

from cogvox.models.path.compiling import aligned, compiled, compiled_within
from cogvox.models.path.descent import descend
from cogvox.models.path.screening import Screen, doubts, violators
from cogvox.models.path.working_set import (
    BETA,
    VALUES,
    Fit,
    WorkingSet,
    enlarged,
    extrapolated,
    residuals,
)

_PATIENCE = 10
_FINAL_TOLERANCE = 1e-6
_LEEWAY = 0.02
"""The share of the penalty by which residuals may move before voxels are screened again."""


@compiled
def follow_path(
    problem: tuple[np.ndarray, np.ndarray, np.ndarray],
    screen: Screen,
    scoring: np.ndarray,
    squared: bool,
    lasso: np.ndarray,
    ridge: np.ndarray,
    slack: float,
    rise: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The inner errors; and at their minimum, the first fit's members with their values, and all
    fits' residuals.

    `lasso` and `ridge` are the two halves of each penalty, (penalties, fits).
    """
    fits, rows = screen.weights.shape
    nobody, nothing = np.zeros(0, np.int64), np.zeros((VALUES, 0), np.float32)
    sets = [WorkingSet(nobody, nothing, nothing[:0]) for _ in range(fits)]
    left, earlier = aligned(fits, rows, np.float32), aligned(fits, rows, np.float32)
    guess, best_left = aligned(fits, rows, np.float32), aligned(fits, rows, np.float32)
    _copy(problem[1], left)
    errors, best = np.zeros(len(lasso)), 0
    members, values = nobody, nothing

    for k in range(len(lasso)):
        reach = lasso[k, 0] / lasso[k - 1, 0] if k > 1 else 0.0
        for f in range(fits):
            sets[f] = extrapolated(sets[f], reach)
            for i in range(rows):
                guess[f, i] = left[f, i] + reach * (left[f, i] - earlier[f, i])
                earlier[f, i] = left[f, i]
        # The more voxels move the residuals, the less any other voxel can resemble their sum.
        caution = min(0.4, max(0.1, 1 / np.sqrt(len(sets[0].members) + 1)))
        _solve(problem, screen, sets, guess, left, lasso[k], ridge[k], slack, caution)
        for f in range(1, fits):
            for i in range(rows):
                error = left[f, i] * left[f, i] if squared else abs(left[f, i])
                errors[k] += scoring[f - 1, i] * error

        if k == 0 or errors[k] < errors[best]:
            best, members, values = k, sets[0].members.copy(), sets[0].values.copy()
            _copy(left, best_left)
        elif k >= best + _PATIENCE and errors[k] > errors[best] * (1 + rise):
            errors = errors[: k + 1]
            break

    if best:  # the first fit again, to full precision and with proof
        first = Fit(problem[0], screen.weights[0], problem[1][0], problem[2][0])
        sets[0] = enlarged(WorkingSet(nobody, nothing, nothing[:0]), members, first)
        for a in range(len(members)):
            sets[0].values[BETA, a] = values[BETA, a]
        _copy(best_left, guess)
        _solve(problem, screen, sets, guess[:1], best_left, lasso[best], ridge[best], 0.0, 1.0)
        members, values = sets[0].members, sets[0].values
    return errors, members, values, best_left


@compiled_within
def _solve(
    problem: tuple[np.ndarray, np.ndarray, np.ndarray],
    screen: Screen,
    sets: list[WorkingSet],
    guess: np.ndarray,
    left: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    slack: float,
    caution: float,
) -> None:
    """The first fits at one penalty, from a guess at the residuals that `left` will receive.

    Voxels are screened at the guess, and again if the residuals end far from it.
    """
    voxels, targets, terms = problem
    is_member, limits = np.zeros(len(voxels), np.bool_), np.zeros(len(guess))
    for f in range(len(guess)):
        limits[f] = (1 - _LEEWAY) * l1[f] - caution * screen.rounding[f]
    is_first = is_unsettled = True
    while is_unsettled:
        chosen, gradients = doubts(screen, guess, limits, caution)
        is_unsettled = False
        for f in range(len(guess)):
            fit, working = Fit(voxels, screen.weights[f], targets[f], terms[f]), sets[f]
            tolerance = max(3 * _FINAL_TOLERANCE, slack * l1[f]) if slack else _FINAL_TOLERANCE
            now, moved, solved = guess[f], 0.0, not is_first
            while True:
                for j in working.members:
                    is_member[j] = True
                safe = l1[f] - caution * (screen.rounding[f] + moved)
                entering = violators(fit, chosen, gradients[f], is_member, now, safe, l1[f])
                if solved and not len(entering):
                    break
                working = enlarged(working, entering, fit)
                descend(working, l1[f], l2[f], tolerance)
                residuals(working, fit, left[f])
                now, moved, solved = left[f], _distance(left[f], guess[f], fit.weights), True
            for j in working.members:
                is_member[j] = False
            sets[f] = working
            is_unsettled |= caution * moved > _LEEWAY * l1[f] and len(chosen) < len(voxels)
        is_first = False
        _copy(left[: len(guess)], guess)


@compiled_within
def _distance(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    square = np.float32(0)
    for i in range(len(weights)):
        square += weights[i] * (first[i] - second[i]) * (first[i] - second[i])
    return np.sqrt(np.float64(square))


@compiled_within
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    """Assigning to a slice would take seconds to compile."""
    for f in range(len(source)):
        for i in range(source.shape[1]):
            out[f, i] = source[f, i]
