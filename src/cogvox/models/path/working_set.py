"""The few voxels that matter to one fit, and their Gram matrix."""

from typing import NamedTuple

import numpy as np

from cogvox.models.path.design import aligned, compiled, products


class Fit(NamedTuple):
    """What stays fixed along one fit's path."""

    voxels: np.ndarray
    weights: np.ndarray
    target: np.ndarray
    mean: np.ndarray
    inverse_sd: np.ndarray
    correlation: np.ndarray
    terms: np.ndarray
    """(any, rows) unpenalised terms, centred and orthonormal under `weights`."""


class WorkingSet(NamedTuple):
    members: np.ndarray
    beta: np.ndarray
    earlier_beta: np.ndarray
    gram: np.ndarray
    """Covariances of members given the terms, at the top left; the rest is room to grow."""


@compiled
def empty_set() -> WorkingSet:
    beta = np.zeros(0, np.float32)
    return WorkingSet(np.zeros(0, np.int64), beta, beta, aligned(64, 64))


@compiled
def enlarged(working: WorkingSet, entering: np.ndarray, fit: Fit) -> WorkingSet:
    old, size = len(working.members), len(working.members) + len(entering)
    if size == old:
        return working
    members = np.empty(size, np.int64)
    beta, earlier = np.zeros(size, np.float32), np.zeros(size, np.float32)
    gram = working.gram
    if size > len(gram):
        room = (size * 3 // 2 // 16 + 1) * 16
        gram = aligned(room, room)
        for a in range(old):
            for b in range(old):
                gram[a, b] = working.gram[a, b]
    for a in range(old):
        members[a], beta[a] = working.members[a], working.beta[a]
        earlier[a] = working.earlier_beta[a]
    weighted = aligned(len(entering), len(fit.weights))
    for e, j in enumerate(entering):
        members[old + e] = j
        voxel, mean, inverse_sd = fit.voxels[j], fit.mean[j], fit.inverse_sd[j]
        for i in range(len(voxel)):
            weighted[e, i] = (voxel[i] - mean) * inverse_sd
        _remove_terms(weighted[e], fit)
        for i in range(len(voxel)):
            weighted[e, i] *= fit.weights[i]
    products(fit.voxels, members, weighted, gram[old:size])
    for b in range(size):
        inverse_sd = fit.inverse_sd[members[b]]
        for a in range(max(old, b), size):
            gram[a, b] = gram[b, a] = gram[a, b] * inverse_sd
    return WorkingSet(members, beta, earlier, gram)


@compiled
def pruned(working: WorkingSet) -> WorkingSet:
    """Without the members at zero, once they are enough to slow the descent."""
    size = len(working.members)
    keep, count = np.empty(size, np.int64), 0
    for a in range(size):
        if working.beta[a] != 0:
            keep[count] = a
            count += 1
    if size - count < 16 + size // 8:
        return working
    members, beta, earlier, gram = working
    for a in range(count):
        members[a], beta[a], earlier[a] = members[keep[a]], beta[keep[a]], earlier[keep[a]]
        for b in range(count):
            gram[a, b] = gram[keep[a], keep[b]]
    return WorkingSet(members[:count], beta[:count], earlier[:count], gram)


@compiled
def extrapolate(working: WorkingSet, reach: float) -> None:
    """Continue the path in a straight line, as a start for the next penalty."""
    for a, now in enumerate(working.beta):
        ahead = now + reach * (now - working.earlier_beta[a])
        working.earlier_beta[a] = now
        working.beta[a] = ahead if ahead * now > 0 else 0


@compiled
def residuals(working: WorkingSet, fit: Fit, out: np.ndarray) -> None:
    """The target less the fit, for training and held-out rows alike."""
    offset = np.float32(0)
    for i in range(len(out)):
        out[i] = fit.target[i]
    for a, j in enumerate(working.members):
        if working.beta[a] != 0:
            slope = working.beta[a] * fit.inverse_sd[j]
            offset += slope * fit.mean[j]
            for i in range(len(out)):
                out[i] -= slope * fit.voxels[j, i]
    for i in range(len(out)):
        out[i] += offset
    _remove_terms(out, fit)


@compiled
def _remove_terms(values: np.ndarray, fit: Fit) -> None:
    """Only voxels that enter are freed of the terms: the rest meet residuals that are free."""
    for k in range(len(fit.terms)):
        term, slope = fit.terms[k], np.float32(0)
        for i in range(len(values)):
            slope += fit.weights[i] * term[i] * values[i]
        for i in range(len(values)):
            values[i] -= slope * term[i]
