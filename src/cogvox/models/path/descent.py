"""The elastic net on a working set.

Coordinate descent finds which weights are zero, but crawls along correlated voxels. So each sweep
is followed by conjugate gradients on the other weights, with their signs held.
"""

import numpy as np

from cogvox.models.path.compiling import aligned, compiled_within
from cogvox.models.path.working_set import BETA, CORRELATION, WorkingSet

_MAX_ROUNDS = 200
_LEAST_VARIANCE = np.float32(1e-6)
"""Of a standardised voxel given the unpenalised terms. Less is rounding."""


@compiled_within
def descend(working: WorkingSet, l1: float, l2: float, tolerance: float) -> None:
    """Minimise over the members, until the optimality conditions hold to `tolerance`."""
    size, gram = len(working.members), working.gram
    vectors = aligned(7, size, np.float32)
    beta, gradient = vectors[0], vectors[1]
    for a in range(size):
        beta[a] = working.values[BETA, a]
    _multiply(gram, beta, size, gradient)
    for a in range(size):
        gradient[a] = working.values[CORRELATION, a] - gradient[a]
    penalties = np.float32(l1), np.float32(l2)
    for _ in range(_MAX_ROUNDS):
        largest = _sweep(gram, beta, gradient, size, *penalties)
        if largest < tolerance:
            break
        goal = np.float32(max(tolerance / 2, float(largest) / 10))
        _conjugate_gradients(gram, vectors, size, *penalties, goal)
    for a in range(size):
        working.values[BETA, a] = beta[a]


@compiled_within
def _sweep(
    gram: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    size: int,
    l1: np.float32,
    l2: np.float32,
) -> np.float32:
    """Optimise each weight in turn. Returns the largest change in a weight's own gradient."""
    largest = np.float32(0)
    for a in range(size):
        variance = max(gram[a, a], _LEAST_VARIANCE)
        free = gradient[a] + variance * beta[a]
        best = np.copysign(max(abs(free) - l1, np.float32(0)), free) / (variance + l2)
        step = best - beta[a]
        if step != 0:
            beta[a] = best
            largest = max(largest, abs(step) * variance)
            for b in range(len(gradient)):
                gradient[b] -= step * gram[a, b]
    return largest


@compiled_within
def _conjugate_gradients(
    gram: np.ndarray,
    vectors: np.ndarray,
    size: int,
    l1: np.float32,
    l2: np.float32,
    goal: np.float32,
) -> None:
    """Move the weights that are not zero. One that reaches zero stays there."""
    beta, gradient, slope, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    bend, move, change = vectors[4], vectors[5], vectors[6]
    zero, earlier_square = np.float32(0), np.float32(np.inf)
    for _ in range(2 * size):
        square, steep = zero, np.int32(0)
        for a in range(len(beta)):
            pull = gradient[a] - l2 * beta[a] - np.copysign(l1, beta[a])
            slope[a] = pull if beta[a] != 0 else zero
            square += slope[a] * slope[a]
            steep |= abs(slope[a]) > goal
        if not steep:
            return
        memory, earlier_square = square / earlier_square, square
        for a in range(len(beta)):
            direction[a] = slope[a] + memory * direction[a] if beta[a] != 0 else zero
        _multiply(gram, direction, size, bend)
        gain, curvature = _along(slope, direction, bend, l2)
        if gain <= 0 or curvature <= 0:
            return

        step, crossing = gain / curvature, np.int32(0)
        for a in range(len(beta)):
            move[a], change[a] = step * direction[a], step * bend[a]
            crossing |= (beta[a] + move[a]) * beta[a] < 0
        if crossing:
            # Stop each crossing weight at zero; if that is no better, stop all at the first zero.
            for a in range(size):
                if (beta[a] + move[a]) * beta[a] < 0:
                    excess, move[a] = beta[a] + move[a], -beta[a]
                    for b in range(len(beta)):
                        change[b] -= excess * gram[a, b]
            gain, curvature = _along(slope, move, change, l2)
            if gain <= curvature / 2:
                first, share = 0, np.float32(np.inf)
                for a in range(size):
                    if move[a] == -beta[a] != 0 and -beta[a] / direction[a] < share:
                        first, share = a, -beta[a] / direction[a]
                for a in range(len(beta)):
                    move[a], change[a] = share * direction[a], share * bend[a]
                move[first] = -beta[first]
        for a in range(len(beta)):
            beta[a] += move[a]
            gradient[a] -= change[a]


@compiled_within
def _along(
    slope: np.ndarray, direction: np.ndarray, bend: np.ndarray, l2: np.float32
) -> tuple[np.float32, np.float32]:
    """How fast the objective falls along a direction, and how it curves."""
    gain = curvature = np.float32(0)
    for a in range(len(slope)):
        gain += slope[a] * direction[a]
        curvature += (bend[a] + l2 * direction[a]) * direction[a]
    return gain, curvature


@compiled_within
def _multiply(gram: np.ndarray, vector: np.ndarray, size: int, out: np.ndarray) -> None:
    """`out = gram @ vector`, four rows at a time. The vector is zero from `size` on."""
    for b in range(len(out)):
        out[b] = 0
    for a in range(0, size, 4):
        w, x, y, z = vector[a], vector[a + 1], vector[a + 2], vector[a + 3]
        for b in range(len(out)):
            out[b] += w * gram[a, b] + x * gram[a + 1, b] + y * gram[a + 2, b] + z * gram[a + 3, b]
