"""Proving that nearly all voxels stay at zero, without reading them.

A voxel stays at zero while its gradient, its covariance with the residuals, is within the L1
penalty. All gradients are known for a few earlier residuals, the anchors. New residuals are a
blend of the anchors plus a remainder, and a standardised voxel's covariance with the remainder is
at most the remainder's norm (Cauchy-Schwarz). Only voxels that this bound leaves in doubt are read.

Only a voxel parallel to the remainder attains that bound, so `caution` scales it: 1 is a proof.
"""

from typing import NamedTuple

import numpy as np

from cogvox.models.path.design import aligned, compiled, products
from cogvox.models.path.working_set import Fit, WorkingSet

_ROUNDING = 2e-6
_ANCHOR_AFTER = 0.5
"""A new anchor is due when doubts since the last add up to this share of all voxels."""


class Anchors(NamedTuple):
    residuals: np.ndarray
    """(3, fits, rows)"""
    gradients: np.ndarray
    """(3, fits, voxels)"""
    counts: np.ndarray
    """Anchors set so far, and voxels read since the last."""


@compiled
def first_anchors(targets: np.ndarray, correlation: np.ndarray) -> Anchors:
    fits, features = correlation.shape
    residuals = np.zeros((3, fits, targets.shape[1]), np.float32)
    gradients = np.zeros((3, fits, features), np.float32)
    for f in range(fits):
        for i in range(targets.shape[1]):
            residuals[0, f, i] = targets[f, i]
        for j in range(features):
            gradients[0, f, j] = correlation[f, j]
    counts = np.zeros(2, np.int64)
    counts[0] = 1
    return Anchors(residuals, gradients, counts)


@compiled
def bound_gradients(
    anchors: Anchors,
    fits: list[Fit],
    sets: list[WorkingSet],
    residuals: np.ndarray,
    l1: np.ndarray,
    bounds: np.ndarray,
    caution: float,
) -> None:
    """Fill `bounds` (fits, voxels) with limits on |gradient|, exact wherever one reaches `l1`.

    Members of the working sets need none, and may have any value.
    """
    voxels, features = fits[0].voxels, bounds.shape[1]
    doubtful = np.zeros(features, np.bool_)
    weighted = aligned(*residuals.shape)
    for f, fit in enumerate(fits):
        a, b, c, remainder = _blend(anchors.residuals[:, f], residuals[f], fit.weights)
        remainder *= np.float32(caution)
        limit, known = np.float32(l1[f]), anchors.gradients
        for j in range(features):
            blend = a * known[0, f, j] + b * known[1, f, j] + c * known[2, f, j]
            bounds[f, j] = abs(blend) + remainder
        for j in sets[f].members:
            bounds[f, j] = 0
        for j in range(features):
            doubtful[j] |= bounds[f, j] > limit
        for i in range(len(fit.weights)):
            weighted[f, i] = fit.weights[i] * residuals[f, i]
    chosen, count = np.empty(features + 1, np.int64), 0
    for j in range(features):
        chosen[count] = j
        count += doubtful[j]
    anchors.counts[1] += count
    if anchors.counts[1] > _ANCHOR_AFTER * features:
        slot = anchors.counts[0] % 3
        anchors.counts[0], anchors.counts[1] = anchors.counts[0] + 1, 0
        exact = anchors.gradients[slot]
        products(voxels, np.arange(features), weighted, exact)
        for f, fit in enumerate(fits):
            for i in range(len(fit.weights)):
                anchors.residuals[slot, f, i] = residuals[f, i]
            for j in range(features):
                exact[f, j] *= fit.inverse_sd[j]
                bounds[f, j] = abs(exact[f, j])
    else:
        exact = np.empty((len(fits), count), np.float32)
        products(voxels, chosen[:count], weighted, exact)
        for f, fit in enumerate(fits):
            for k in range(count):
                bounds[f, chosen[k]] = abs(exact[f, k]) * fit.inverse_sd[chosen[k]]


@compiled
def violators(
    fit: Fit,
    bounds: np.ndarray,
    bounded: np.ndarray,
    residuals: np.ndarray,
    l1: float,
    caution: float,
) -> np.ndarray:
    """The voxels whose gradient exceeds `l1`, given `bounds` that hold at residuals `bounded`."""
    weighted = aligned(1, len(residuals))
    moved = np.float32(0)
    for i in range(len(residuals)):
        weighted[0, i] = fit.weights[i] * residuals[i]
        moved += fit.weights[i] * (residuals[i] - bounded[i]) ** 2
    safe = np.float32(l1 - caution * np.sqrt(moved))
    chosen, count = np.empty(len(bounds) + 1, np.int64), 0
    for start in range(0, len(bounds), 64):
        run, doubts = bounds[start : start + 64], False
        for j in range(len(run)):
            doubts |= run[j] > safe
        if doubts:
            for j in range(len(run)):
                chosen[count] = start + j
                count += run[j] > safe
    exact = np.empty((1, count), np.float32)
    products(fit.voxels, chosen[:count], weighted, exact)
    found = 0
    for k in range(count):
        chosen[found] = j = chosen[k]
        found += abs(exact[0, k]) * fit.inverse_sd[j] > l1
    return chosen[:found]


@compiled
def _blend(
    anchors: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The least-squares blend of three anchors, by Gram-Schmidt, and a limit on what it misses."""
    rows = len(weights)
    basis, recipe = np.empty((4, rows)), np.zeros((4, 4))
    for a in range(4):
        recipe[a, a] = 1
        for i in range(rows):
            basis[a, i] = anchors[a, i] if a < 3 else residuals[i]
    square = 0.0
    for a in range(4):
        square = 0.0
        for i in range(rows):
            square += weights[i] * basis[a, i] ** 2
        for b in range(a + 1, 4):
            overlap = 0.0
            for i in range(rows):
                overlap += weights[i] * basis[a, i] * basis[b, i]
            share = overlap / (square + 1e-8)
            for i in range(rows):
                basis[b, i] -= share * basis[a, i]
            for k in range(4):
                recipe[b, k] -= share * recipe[a, k]
    first, second, third = -recipe[3, 0], -recipe[3, 1], -recipe[3, 2]
    remainder = np.sqrt(square) + _ROUNDING * (abs(first) + abs(second) + abs(third))
    return np.float32(first), np.float32(second), np.float32(third), np.float32(remainder)
