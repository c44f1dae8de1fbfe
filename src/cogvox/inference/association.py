"""Where grey matter goes with the score: a map with family-wise error control.

This is association, voxel by voxel. It says nothing about the weights of any model.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from cogvox.crossval.resampling import Resampler, Shuffle
from cogvox.errors import InputError
from cogvox.models.folds import person_numbers

PERMUTATIONS_PER_PASS = 1000
COLUMNS_PER_PRODUCT = 1024
ROUNDING = 1e-6
"""Correlations this close are equal in single precision, and a residual this small is none."""


def association_map(
    blocks: Callable[[], Iterable[np.ndarray]],
    y: ArrayLike,
    *,
    confounds: ArrayLike | None,
    person: ArrayLike | None,
    strata: ArrayLike | None = None,
    permutations: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's partial correlation with `y` (n,), and its two-sided family-wise p, both (p,).

    `blocks()` yields the (n, p) matrix as blocks of columns, and is called once per thousand
    permutations. A person's rows are averaged. A missing value counts as its column's mean, and a
    column that does not vary beyond the confounds (n, c) gets correlation 0 and p 1.

    The null is that of the largest absolute correlation, with the score's residuals permuted
    (Freedman and Lane 1983) among people of one stratum who have equally many rows. Strata are
    also removed as confounds. Without permutations, p is NaN.
    """
    y = np.asarray(y, float)
    person = person_numbers(person, len(y))
    rows_of = sparse.csr_array((np.ones(len(y)), (person, np.arange(len(y)))))
    stratum = np.zeros(rows_of.shape[0], int)
    if strata is not None:
        np.maximum.at(stratum, person, person_numbers(strata, len(y)))
    design = np.eye(stratum.max() + 1)[stratum]
    if confounds is not None:
        design = np.column_stack([design, _person_means(np.column_stack([confounds]), rows_of)])
    basis = linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), np.finfo(float).tiny))
    if len(basis) < basis.shape[1] + 2:
        raise InputError(
            f"An association map with these confounds needs at least {basis.shape[1] + 2} people; "
            f"there are {len(basis)}."
        )
    score = _unit_residuals(_person_means(y[:, None], rows_of), basis)[:, 0]
    # A mean of several scans varies less than one scan, so the two cannot change places.
    exchangeable = stratum * (len(y) + 1) + np.bincount(person)
    people = Resampler(score, np.arange(len(score)))
    draw_givers = people.shuffler(Shuffle(exchangeable))

    rng = np.random.default_rng(seed)
    exceeded = np.zeros((), int)
    for done in range(0, max(permutations, 1), PERMUTATIONS_PER_PASS):
        count = min(PERMUTATIONS_PER_PASS, permutations - done)
        givers = np.array([draw_givers(rng) for _ in range(count)], int).reshape(count, len(score))
        shuffled = _unit_residuals(score[givers.T], basis)
        scores = np.column_stack([score, shuffled]).astype(np.float32)
        correlation, maxima = _correlate(_unit_columns(blocks(), rows_of, basis), scores)
        exceeded = exceeded + count - np.sort(maxima).searchsorted(abs(correlation) - ROUNDING)
    p = (exceeded + 1) / (permutations + 1) if permutations else np.full(len(correlation), np.nan)
    return correlation, p


def _correlate(columns: Iterable[np.ndarray], scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every correlation with the first score, and the largest magnitude for each other score."""
    observed, maxima = [], np.zeros(scores.shape[1], np.float32)
    for part in columns:
        product = part.T @ scores
        observed.append(product[:, 0].astype(float))
        np.maximum(maxima, np.abs(product, out=product).max(axis=0), out=maxima)
    return np.concatenate(observed).clip(-1, 1), maxima[1:]


def _unit_columns(
    blocks: Iterable[np.ndarray], rows_of: sparse.csr_array, basis: np.ndarray
) -> Iterator[np.ndarray]:
    for block in blocks:
        for start in range(0, block.shape[1], COLUMNS_PER_PRODUCT):
            means = _person_means(block[:, start : start + COLUMNS_PER_PRODUCT], rows_of)
            yield _unit_residuals(means, basis).astype(np.float32)


def _person_means(values: np.ndarray, rows_of: sparse.csr_array) -> np.ndarray:
    """Centred means (people, columns), with 0 where a person has no value."""
    values = np.asarray(values, float)
    known = np.isfinite(values)
    # Measured from one of its own values, a constant column is exactly 0 throughout.
    if known.all():
        means = rows_of @ (values - values[0])
        means /= rows_of.sum(axis=1)[:, None]
        return means - means.mean(axis=0)
    origin = values[known.argmax(axis=0), np.arange(values.shape[1])]
    shifted = np.subtract(values, origin, out=np.zeros(values.shape), where=known)
    counts = rows_of @ known
    means = rows_of @ shifted / np.maximum(counts, 1)
    present = counts > 0
    return present * (means - means.sum(axis=0) / np.maximum(present.sum(axis=0), 1))


def _unit_residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What the orthonormal `basis` leaves of each column, at length 1; 0 if nothing."""
    residuals = values - basis @ (basis.T @ values)
    before, after = (np.sqrt(np.einsum("ij,ij->j", part, part)) for part in (values, residuals))
    return residuals / np.where(after > 10 * ROUNDING * before, after, np.inf)
