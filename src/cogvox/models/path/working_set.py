"""The few voxels that matter to one fit, and their Gram matrix."""

from typing import NamedTuple

import numpy as np

from cogvox.models.path.compiling import aligned, compiled, compiled_within, padded

VALUES = 5
BETA, EARLIER_BETA, MEAN, INVERSE_SD, CORRELATION = range(VALUES)


class Fit(NamedTuple):
    """What stays fixed along one fit's path. Weights sum to 1, and the target is standardised."""

    voxels: np.ndarray
    weights: np.ndarray
    target: np.ndarray
    terms: np.ndarray
    """(any, rows) unpenalised terms, centred and orthonormal under `weights`."""


class WorkingSet(NamedTuple):
    """Both matrices have room to grow."""

    members: np.ndarray
    values: np.ndarray
    """A row for each of `BETA` and the rest."""
    gram: np.ndarray
    """Covariances of members given the terms."""


@compiled_within
def measure(
    voxel: np.ndarray, weights: np.ndarray, residuals: np.ndarray
) -> tuple[np.float32, np.float32, np.float32]:
    """Its mean, its inverse SD or 0 if it is constant, and its gradient."""
    mean = square = product = np.float32(0)
    for i in range(len(voxel)):
        weighted = weights[i] * voxel[i]
        mean += weighted
        square += weighted * voxel[i]
        product += weighted * residuals[i]
    variance = square - mean * mean
    varies = variance > np.float32(1e-5) * square
    inverse_sd = np.float32(1) / np.sqrt(variance) if varies else np.float32(0)
    return mean, inverse_sd, product * inverse_sd


@compiled
def strongest(
    voxels: np.ndarray, weights: np.ndarray, target: np.ndarray, bounds: np.ndarray
) -> tuple[int, float]:
    """The voxel that correlates most with the target, and how much, given limits on that."""
    leader, most = 0, np.float32(0)
    for j in range(len(voxels)):
        if not bounds[j] < most:
            own = abs(measure(voxels[j], weights, target)[2])
            if own > most:
                leader, most = j, own
    return leader, float(most)


@compiled_within
def with_room(working: WorkingSet, size: int) -> WorkingSet:
    """A copy that can hold so many members, and some more."""
    room = padded(size * 3 // 2 + 16)
    values, gram = aligned(VALUES, room, np.float32), aligned(room, room, np.float32)
    for a in range(len(working.members)):
        for kind in range(VALUES):
            values[kind, a] = working.values[kind, a]
        for b in range(len(working.members)):
            gram[a, b] = working.gram[a, b]
    return WorkingSet(working.members, values, gram)


@compiled_within
def enlarged(working: WorkingSet, entering: np.ndarray, fit: Fit) -> WorkingSet:
    old, size = len(working.members), len(working.members) + len(entering)
    if size > len(working.gram):
        working = with_room(working, size)
    members, values, gram = np.zeros(size, np.int64), working.values, working.gram
    for a in range(old):
        members[a] = working.members[a]
    weighted = aligned(len(entering), len(fit.weights), np.float32)
    for a in range(old, size):
        members[a] = entering[a - old]
        voxel, own = fit.voxels[members[a]], weighted[a - old]
        mean, inverse_sd, correlation = measure(voxel, fit.weights, fit.target)
        values[MEAN, a], values[INVERSE_SD, a] = mean, inverse_sd
        values[CORRELATION, a], values[BETA, a], values[EARLIER_BETA, a] = correlation, 0, 0
        for i in range(len(voxel)):
            own[i] = (voxel[i] - mean) * inverse_sd
        _remove_terms(own, fit)
        for i in range(len(voxel)):
            own[i] *= fit.weights[i]
    products(fit.voxels, members, weighted, gram[old:size])
    for b in range(size):
        for a in range(max(old, b), size):
            gram[a, b] = gram[b, a] = gram[a, b] * values[INVERSE_SD, b]
    return WorkingSet(members, values, gram)


@compiled_within
def products(voxels: np.ndarray, chosen: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """`out[v, c] = vectors[v] @ voxels[chosen[c]]`.

    BLAS would first copy the chosen voxels and then pack them, which with a few vectors costs more
    than the product. This works in place on tiles of four voxels by two vectors; a tile that
    overhangs an edge repeats its last row.
    """
    last, final = len(chosen) - 1, len(vectors) - 1
    for c0 in range(0, last + 1, 4):
        c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
        a, b = voxels[chosen[c0]], voxels[chosen[c1]]
        c, d = voxels[chosen[c2]], voxels[chosen[c3]]
        for v0 in range(0, final + 1, 2):
            v1 = min(v0 + 1, final)
            x, y = vectors[v0], vectors[v1]
            ax = bx = cx = dx = ay = by = cy = dy = np.float32(0)
            for i in range(len(x)):
                ax, bx = ax + a[i] * x[i], bx + b[i] * x[i]
                cx, dx = cx + c[i] * x[i], dx + d[i] * x[i]
                ay, by = ay + a[i] * y[i], by + b[i] * y[i]
                cy, dy = cy + c[i] * y[i], dy + d[i] * y[i]
            out[v0, c0], out[v0, c1], out[v0, c2], out[v0, c3] = ax, bx, cx, dx
            out[v1, c0], out[v1, c1], out[v1, c2], out[v1, c3] = ay, by, cy, dy


@compiled_within
def extrapolated(working: WorkingSet, reach: float) -> WorkingSet:
    """Continue the path in a straight line, as a start for the next penalty.

    The members at zero leave, once they are enough to slow the descent.
    """
    members, values, gram = working
    size = len(members)
    keep, count = np.zeros(size, np.int64), 0
    for a in range(size):
        now = values[BETA, a]
        ahead = now + reach * (now - values[EARLIER_BETA, a])
        values[EARLIER_BETA, a], values[BETA, a] = now, ahead if ahead * now > 0 else 0
        keep[count] = a
        count += now != 0
    if size - count < 16 + size // 8:
        return working
    for a in range(count):
        members[a] = members[keep[a]]
        for kind in range(VALUES):
            values[kind, a] = values[kind, keep[a]]
        for b in range(count):
            gram[a, b] = gram[keep[a], keep[b]]
    return WorkingSet(members[:count], values, gram)


@compiled_within
def residuals(working: WorkingSet, fit: Fit, out: np.ndarray) -> None:
    """The target less the fit, for training and held-out rows alike."""
    offset, values = np.float32(0), working.values
    for i in range(len(out)):
        out[i] = fit.target[i]
    for a in range(len(working.members)):
        if values[BETA, a] != 0:
            voxel, slope = fit.voxels[working.members[a]], values[BETA, a] * values[INVERSE_SD, a]
            offset += slope * values[MEAN, a]
            for i in range(len(out)):
                out[i] -= slope * voxel[i]
    for i in range(len(out)):
        out[i] += offset
    _remove_terms(out, fit)


@compiled_within
def _remove_terms(values: np.ndarray, fit: Fit) -> None:
    """Only voxels that enter are freed of the terms: the rest meet residuals that are free."""
    for k in range(len(fit.terms)):
        term, slope = fit.terms[k], np.float32(0)
        for i in range(len(values)):
            slope += fit.weights[i] * term[i] * values[i]
        for i in range(len(values)):
            values[i] -= slope * term[i]
