"""A random forest for two classes, with Gini splits.

It grows the forest that scikit-learn grows. On a hundred rows nearly all of scikit-learn's time is
overhead per tree, and Clark's ensemble needs thousands of trees for each of thousands of fits.
"""

from typing import TypedDict

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

LEAF = -1


class Forest(TypedDict):
    roots: np.ndarray
    """(trees,) the first node of each tree."""
    feature: np.ndarray
    """(nodes,) the column that a node splits on, or LEAF."""
    value: np.ndarray
    """(nodes,) a split's threshold, or a leaf's share of class 1."""
    left: np.ndarray
    """(nodes,) the child for values up to the threshold; the other child follows it."""
    importances: np.ndarray
    """(columns,) each column's share of the decrease in impurity."""


def grow_forest(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    *,
    trees: int,
    candidates: int,
    min_split: int = 2,
    min_leaf: int = 1,
) -> Forest:
    """Fit finite `X` (n, p) to `y` (n,) of 0 and 1, with positive row `weights` (n,).

    Each tree sees a bootstrap sample of the rows, and tries `candidates` columns at each split.
    `min_split` and `min_leaf` count distinct rows.
    """
    columns = np.ascontiguousarray(X.T, dtype=float)
    order = columns.argsort(axis=1, kind="stable")
    sorting = (np.take_along_axis(columns, order, axis=1), order, order.argsort(axis=1))
    roots, feature, value, left, gains = _grow(
        sorting, y.astype(float), weights.astype(float), rng, trees, candidates, min_split, min_leaf
    )
    importances = gains / (gains.sum() or 1)
    return Forest(roots=roots, feature=feature, value=value, left=left, importances=importances)


def forest_probability(forest: Forest, X: np.ndarray) -> np.ndarray:
    """The probability (n,) of class 1: the mean over trees."""
    X = np.ascontiguousarray(X, dtype=float)
    return _descend(X, forest["roots"], forest["feature"], forest["value"], forest["left"])


# The arrays may come from a saved model, so their indices are checked.
@njit(cache=True, boundscheck=True)
def _descend(
    X: np.ndarray, roots: np.ndarray, feature: np.ndarray, value: np.ndarray, left: np.ndarray
) -> np.ndarray:
    total = np.zeros(len(X))
    for root in roots:
        for row in range(len(X)):
            node = root
            while feature[node] != LEAF:
                node = left[node] + (X[row, feature[node]] > value[node])
            total[row] += value[node]
    return total / len(roots)


@njit(cache=True, error_model="numpy")
def _grow(
    sorting: tuple[np.ndarray, np.ndarray, np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    trees: int,
    candidates: int,
    min_split: int,
    min_leaf: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`sorting` holds, per column, its sorted values, the row at each rank and each row's rank."""
    ascending, _, rank = sorting
    p, n = ascending.shape
    most_nodes = 2 * (n // min_leaf) + 1
    roots = np.empty(trees, np.int32)
    feature, left = (
        np.full(trees * most_nodes, LEAF, np.int32),
        np.zeros(trees * most_nodes, np.int32),
    )
    value = np.empty(trees * most_nodes)
    importances, columns = np.zeros(p), np.arange(p)
    # Node `root + k` of the current tree holds rows[start[k]:stop[k]].
    start, stop = np.zeros(most_nodes, np.int64), np.zeros(most_nodes, np.int64)
    occupied = np.zeros(n // 64 + 1, np.uint64)
    nodes = 0
    for tree in range(trees):
        drawn = np.zeros(n)
        for _ in range(n):
            row = int(rng.random() * n)
            drawn[row] += weights[row]
        rows, hits, gains = np.flatnonzero(drawn), drawn * y, np.zeros(p)
        root = node = roots[tree] = nodes
        stop[0] = len(rows)
        nodes += 1
        while node < nodes:
            first, last = start[node - root], stop[node - root]
            members = rows[first:last]
            weight = positive = 0.0
            for row in members:
                weight += drawn[row]
                positive += hits[row]
            value[node] = positive / weight
            if len(members) >= min_split and 0 < positive < weight:
                column, threshold, gain = _best_split(
                    sorting, members, drawn, hits, weight, positive,
                    columns, occupied, rng, candidates, min_leaf,
                )  # fmt: skip
                if column != LEAF:
                    middle = first
                    for i in range(first, last):
                        if ascending[column, rank[column, rows[i]]] <= threshold:
                            rows[i], rows[middle] = rows[middle], rows[i]
                            middle += 1
                    child = nodes - root
                    start[child], stop[child] = first, middle
                    start[child + 1], stop[child + 1] = middle, last
                    feature[node], value[node], left[node] = column, threshold, nodes
                    gains[column] += gain
                    nodes += 2
            node += 1
        if gains.sum() > 0:
            importances += gains / gains.sum()
    return roots, feature[:nodes].copy(), value[:nodes].copy(), left[:nodes].copy(), importances


@njit(cache=True, error_model="numpy")
def _best_split(
    sorting: tuple[np.ndarray, np.ndarray, np.ndarray],
    members: np.ndarray,
    drawn: np.ndarray,
    hits: np.ndarray,
    weight: float,
    positive: float,
    columns: np.ndarray,
    occupied: np.ndarray,
    rng: np.random.Generator,
    candidates: int,
    min_leaf: int,
) -> tuple[int, float, float]:
    """The column, threshold and decrease in impurity of the best split among random columns."""
    ascending, order, rank = sorting
    best, threshold, best_gain = LEAF, 0.0, -1.0
    one = np.uint64(1)
    varied = False
    for tried in range(len(columns)):
        if tried >= candidates and varied:
            break
        pick = tried + int(rng.random() * (len(columns) - tried))
        columns[tried], columns[pick] = columns[pick], columns[tried]
        column = columns[tried]
        # Set one bit per member's rank, and read the bits back in order: a sort in linear time.
        for row in members:
            place = rank[column, row]
            occupied[place >> 6] |= one << np.uint64(place & 63)
        passed, left_weight, left_positive, previous = 0, 0.0, 0.0, np.inf
        for word in range(len(occupied)):
            bits = occupied[word]
            occupied[word] = 0
            while bits:
                place = 64 * word + np.int64(trailing_zeros(bits))  # type: ignore[call-arg]
                bits &= bits - one
                current = ascending[column, place]
                if current > previous + 1e-7:
                    varied = True
                    if min_leaf <= passed <= len(members) - min_leaf:
                        surplus = left_positive * weight - positive * left_weight
                        gain = surplus**2 / (left_weight * (weight - left_weight))
                        if gain > best_gain:
                            best, threshold, best_gain = column, (previous + current) / 2, gain
                row = order[column, place]
                left_weight += drawn[row]
                left_positive += hits[row]
                passed, previous = passed + 1, current
    return best, threshold, best_gain / weight
