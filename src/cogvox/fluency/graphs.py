"""Scores of the graph whose vertices are a list's words, in spoken order.

Each function takes the symmetric (n, n) similarities, with a zero diagonal. Lists of fewer than
three words have no scores.
"""

import numpy as np
from numba import njit

from cogvox.fluency.columns import THRESHOLDED_SCORES, WEIGHTED_SCORES


def weighted_scores(similarity: np.ndarray) -> dict[str, float]:
    """Scores of the complete graph, whose edges have weight s and length 1 − s."""
    n = len(similarity)
    if n < 3:
        return dict.fromkeys(WEIGHTED_SCORES, np.nan)
    strength = similarity.sum(axis=1)
    pairs = similarity[~np.eye(n, dtype=bool)]
    eccentricity = _distances(similarity).max(axis=1)
    greedy = _greedy_totals(similarity).max()
    return {
        "algebraic_connectivity": max(np.linalg.eigvalsh(np.diag(strength) - similarity)[1], 0),
        "average_degree": pairs.mean(),
        "diameter": eccentricity.max(),
        "radius": eccentricity.min(),
        "coherence": similarity.trace(offset=1) / greedy if greedy else np.nan,
        "similarity_range": pairs.max() - pairs.min(),
    }


def thresholded_scores(
    similarity: np.ndarray, threshold: float, *, link_all: bool = False
) -> dict[str, float]:
    """Scores of the unweighted graph that keeps the edges with s ≥ `threshold`."""
    if len(similarity) < 3 or np.isnan(threshold):
        return dict.fromkeys(THRESHOLDED_SCORES, np.nan)
    return dict(zip(THRESHOLDED_SCORES, _thresholded(similarity, threshold, link_all), strict=True))


@njit(cache=True)
def _distances(similarity: np.ndarray) -> np.ndarray:
    """Floyd and Warshall's shortest paths. SciPy's would take a zero length for no edge."""
    n = len(similarity)
    distance = 1 - similarity
    for i in range(n):
        distance[i, i] = 0
    for via in range(n):
        for i in range(n):
            for j in range(n):
                distance[i, j] = min(distance[i, j], distance[i, via] + distance[via, j])
    return distance


@njit(cache=True)
def _greedy_totals(similarity: np.ndarray) -> np.ndarray:
    """From each start, the similarity gathered by always moving to the likest word left."""
    n = len(similarity)
    totals = np.zeros(n)
    for start in range(n):
        left = np.ones(n, dtype=np.bool_)
        at = start
        for _ in range(n - 1):
            left[at] = False
            best = -1
            for j in range(n):
                if left[j] and (best < 0 or similarity[at, j] > similarity[at, best]):
                    best = j
            totals[start] += similarity[at, best]
            at = best
    return totals


@njit(cache=True)
def _thresholded(similarity: np.ndarray, threshold: float, link_all: bool) -> tuple[float, ...]:
    n = len(similarity)
    edge = similarity >= threshold
    for i in range(n):
        edge[i, i] = False
    coefficients = closed = possible = 0.0
    for i in range(n):
        neighbours = np.flatnonzero(edge[i])
        pairs = len(neighbours) * (len(neighbours) - 1)
        linked = 0
        for a in neighbours:
            for b in neighbours:
                linked += edge[a, b]
        coefficients += linked / max(pairs, 1)
        closed += linked
        possible += pairs
    cuts, first = 0.0, 0
    for i in range(1, n):
        if not edge[i, first if link_all else i - 1 : i].all():
            cuts, first = cuts + 1, i
    betweenness = _betweenness(edge).max()
    return coefficients / n, closed / max(possible, 1), betweenness, n / (cuts + 1) - 1, cuts


@njit(cache=True)
def _betweenness(edge: np.ndarray) -> np.ndarray:
    """Brandes's algorithm, over unordered pairs and not normalised."""
    n = len(edge)
    total, paths, share = np.zeros(n), np.empty(n), np.empty(n)
    depth, queue = np.empty(n, dtype=np.int64), np.empty(n, dtype=np.int64)
    for source in range(n):
        paths[:], share[:], depth[:] = 0, 0, -1
        paths[source], depth[source], queue[0] = 1, 0, source
        visited, reached = 0, 1
        while visited < reached:
            v = queue[visited]
            visited += 1
            for w in range(n):
                if edge[v, w] and depth[w] < 0:
                    depth[w], queue[reached] = depth[v] + 1, w
                    reached += 1
                if edge[v, w] and depth[w] == depth[v] + 1:
                    paths[w] += paths[v]
        for w in queue[reached - 1 : 0 : -1]:
            for v in range(n):
                if edge[w, v] and depth[v] == depth[w] - 1:
                    share[v] += paths[v] / paths[w] * (1 + share[w])
            total[w] += share[w] / 2
    return total
