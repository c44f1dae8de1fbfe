"""Proving that nearly all voxels stay at zero, without reading them.

A voxel stays at zero while its gradient, its covariance with the residuals, is within the L1
penalty. All gradients are known for a few earlier residuals, the anchors. New residuals are a
blend of the anchors plus a remainder, and a standardised voxel's covariance with the remainder is
at most the remainder's norm (Cauchy-Schwarz). Only voxels that this bound leaves in doubt are read:
first in 16 bits, and in full if the doubt outlasts that.

Only a voxel parallel to the remainder attains that bound, so `caution` scales it: 1 is a proof.
"""

from typing import NamedTuple

import numpy as np

from cogvox.models.path.coarse import AT_ONCE, LENGTH, coarsen, six_products
from cogvox.models.path.compiling import aligned, compiled, compiled_within
from cogvox.models.path.design import Design
from cogvox.models.path.working_set import Fit, measure

_ANCHOR_AFTER = 0.25
"""A new anchor is due when doubts since the last add up to this share of all voxels."""
_RUN = 64
"""Gradients are tested this many at once, since most runs hold none that matters."""
_LEAST_SD = 0.25
"""Of its SD over all rows. A voxel with less in a fit's own rows is too coarse to go by."""


class Screen(NamedTuple):
    coarse: np.ndarray
    weights: np.ndarray
    inverse_sd: np.ndarray
    """(fits, voxels) at least that of the coarse voxel, or NaN, which is always in doubt."""
    rounding: np.ndarray
    """For each fit, the most that 16 bits can change a gradient."""
    residuals: np.ndarray
    """(3, fits, rows) the anchors."""
    gradients: np.ndarray
    """(3, fits, voxels)"""
    counts: np.ndarray
    """Anchors set so far, and voxels read since the last."""


def first_screen(design: Design, weights: np.ndarray, targets: np.ndarray) -> Screen:
    """With the targets as the first anchor."""
    (fits, rows), features = weights.shape, len(design.coarse)
    residuals = np.zeros((3, fits, rows), np.float32)
    gradients = np.zeros((3, fits, features), np.float32)
    product, square = (np.empty((count, features), np.float32) for count in (fits + 1, fits))
    _first_pass(design.coarse, weights, targets, residuals[0], product, square)
    # Half a step in each value of a voxel, and in each of a vector, in SDs of the voxel.
    error = (rows**0.5 + rows * np.sqrt(weights.max(axis=1), dtype=float)) / (2 * LENGTH)
    unit, most = LENGTH / rows**0.5, float(error.max())
    # The inner fits borrow the first fit's means, since they need no proof.
    square -= unit**2 * most + (np.abs(product[-1]) + unit * most) ** 2
    square[square < (unit * (_LEAST_SD + most)) ** 2] = np.nan
    inverse_sd = 1 / (np.sqrt(square) - unit * most)
    inverse_sd[:, design.is_constant] = 0
    np.multiply(product[:-1], inverse_sd, out=gradients[0])
    counts = np.array([1, 0], np.int64)
    return Screen(
        design.coarse, weights, inverse_sd, error / _LEAST_SD, residuals, gradients, counts
    )


@compiled
def _first_pass(
    coarse: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    anchor: np.ndarray,
    product: np.ndarray,
    square: np.ndarray,
) -> None:
    """Fills the last three: the targets as rounded; each voxel's product with them, and then its
    mean in the first fit; and in each fit its mean square, or a little less.
    """
    fits, rows = weights.shape
    vectors, steps = aligned(2 * fits, rows, np.int16), np.zeros(2 * fits, np.float32)
    for f in range(fits):
        steps[f] = _rounded(weights[f], targets[f], vectors[f], anchor[f])
        steps[fits + f] = coarsen(weights[f], vectors[fits + f])
    shares, squares = vectors[fits:], aligned(1, rows, np.int16)
    for j in range(len(coarse)):
        for first in range(0, fits + 1, AT_ONCE):
            sums = six_products(coarse, j, j + 2, vectors, first)
            for f in range(first, min(first + AT_ONCE, fits + 1)):
                product[f, j] = np.float32(sums[f - first]) * steps[f]
        bits = np.int16(1)
        for i in range(rows):
            bits = np.int16(bits | abs(coarse[j, i]))
        # The squares are scaled to be no longer than the voxel itself.
        gain = np.int16(0x7FFF // bits)
        for i in range(rows):
            squares[0, i] = np.int16(coarse[j, i] * gain) * coarse[j, i] >> 16
        scale = np.float32(2**16) / np.float32(gain)
        for first in range(0, fits, AT_ONCE):
            sums = six_products(squares, 0, 0, shares, first)
            for f in range(first, min(first + AT_ONCE, fits)):
                square[f, j] = np.float32(sums[f - first]) * steps[fits + f] * scale


@compiled_within
def doubts(
    screen: Screen, residuals: np.ndarray, limits: np.ndarray, caution: float
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels whose gradient may pass the limit in any of the first fits, and it in each."""
    (fits, rows), features = residuals.shape, len(screen.coarse)
    doubtful, known = np.zeros(features, np.bool_), screen.gradients
    for f in range(fits):
        a, b, c, remainder = _blend(screen.residuals, f, residuals[f], screen.weights[f])
        limit = np.float32(limits[f] - caution * remainder)
        first, second, third = known[0, f], known[1, f], known[2, f]
        for j in range(features):
            doubtful[j] |= not abs(a * first[j] + b * second[j] + c * third[j]) <= limit
    chosen, count = np.empty(features + 1, np.int64), 0
    for j in range(features):
        chosen[count] = j
        count += doubtful[j]
    screen.counts[1] += count
    if screen.counts[1] > _ANCHOR_AFTER * features:
        anchor, gradients = screen.residuals[screen.counts[0] % 3], known[screen.counts[0] % 3]
        screen.counts[0], screen.counts[1], count = screen.counts[0] + 1, 0, features
        for j in range(features):
            chosen[j] = j
    else:
        anchor, gradients = aligned(fits, rows, np.float32), aligned(fits, count, np.float32)

    vectors, steps = aligned(fits, rows, np.int16), np.zeros(fits, np.float32)
    for f in range(fits):
        steps[f] = _rounded(screen.weights[f], residuals[f], vectors[f], anchor[f])
    for k in range(count):
        j, ahead = chosen[k], chosen[min(k + 2, count - 1)]
        for start in range(0, fits, AT_ONCE):
            sums = six_products(screen.coarse, j, ahead, vectors, start)
            for f in range(start, min(start + AT_ONCE, fits)):
                gradients[f, k] = sums[f - start]
    for f in range(fits):  # apart, since waiting for each SD would stall the products
        own, inverse_sd = gradients[f], screen.inverse_sd[f]
        for k in range(count):
            own[k] *= steps[f] * inverse_sd[np.uint32(chosen[k])]
    return chosen[:count], gradients


@compiled_within
def _rounded(
    weights: np.ndarray, residuals: np.ndarray, vector: np.ndarray, anchor: np.ndarray
) -> np.float32:
    """Fills `vector` with the weighted residuals, and `anchor` with those that it really holds."""
    for i in range(len(weights)):
        anchor[i] = weights[i] * residuals[i]
    step = coarsen(anchor, vector)
    for i in range(len(weights)):
        anchor[i] = vector[i] * step / weights[i] if weights[i] > 0 else 0
    return step


@compiled_within
def violators(
    fit: Fit,
    chosen: np.ndarray,
    gradients: np.ndarray,
    is_member: np.ndarray,
    residuals: np.ndarray,
    safe: float,
    l1: float,
) -> np.ndarray:
    """Those of the chosen voxels whose gradient exceeds `l1`. Only those above `safe` are read."""
    found, count = np.empty(len(chosen), np.int64), 0
    limit = np.float32(safe)
    for start in range(0, len(chosen), _RUN):
        run, above = gradients[start : min(start + _RUN, len(chosen))], np.int32(0)
        for k in range(len(run)):
            above |= not abs(run[k]) <= limit
        for k in range(len(run) if above else 0):
            j = chosen[start + k]
            if not abs(run[k]) <= limit and not is_member[j]:
                found[count] = j
                if abs(measure(fit.voxels[j], fit.weights, residuals)[2]) > l1:
                    count += 1
    return found[:count]


@compiled_within
def _blend(
    anchors: np.ndarray, fit: int, residuals: np.ndarray, weights: np.ndarray
) -> tuple[np.float32, np.float32, np.float32, float]:
    """The least-squares blend of three anchors, by Gram-Schmidt, and a limit on what it misses."""
    rows = len(weights)
    basis, recipe = np.zeros((4, rows)), np.zeros((4, 4))
    for a in range(4):
        recipe[a, a] = 1
        vector = anchors[a, fit] if a < 3 else residuals
        for i in range(rows):
            basis[a, i] = vector[i]
    square = 0.0
    for a in range(4):
        square = 0.0
        for i in range(rows):
            square += weights[i] * basis[a, i] * basis[a, i]
        for b in range(a + 1, 4):
            overlap = 0.0
            for i in range(rows):
                overlap += weights[i] * basis[a, i] * basis[b, i]
            share = overlap / (square + 1e-6)
            for i in range(rows):
                basis[b, i] -= share * basis[a, i]
            for k in range(4):
                recipe[b, k] -= share * recipe[a, k]
    first, second, third = -recipe[3, 0], -recipe[3, 1], -recipe[3, 2]
    return np.float32(first), np.float32(second), np.float32(third), np.sqrt(square)
