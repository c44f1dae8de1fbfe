"""The distinct people among the training rows.

Evidence must count each person once. A second copy of a scan with the same score looks like proof
that scores have no noise, and a model that believes it interpolates.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from cogvox.models.folds import person_numbers

TWIN_DISTANCE = 0.02
"""Rows this close, as a share of the median squared distance between rows, are the same scan."""
TWIN_FEATURES = 20
"""With fewer features, such as age and sex, different people coincide by chance."""


class PersonGroups:
    """Who the t training rows belong to: rows of one group, and copies of a scan, are one person.

    `gram` (t, t) is the rows' inner products over `features` features; `weights` and `groups`
    are (t,).
    """

    def __init__(
        self, gram: np.ndarray, features: int, weights: np.ndarray, groups: np.ndarray | None
    ) -> None:
        rows = np.arange(len(weights))
        person = person_numbers(groups, len(rows))
        if features >= TWIN_FEATURES and (scan := _same_scan(gram)) is not None:
            links = csr_array(
                (np.ones(len(rows)), (person, len(rows) + scan)), (2 * len(rows),) * 2
            )
            component = connected_components(links, directed=False)[1]
            person = np.unique(component[person], return_inverse=True)[1]
        self.count = int(person.max()) + 1
        self.person = person if self.count < len(rows) else rows
        """Each row's place among what `average` returns."""
        self.weights = weights * (self.count / weights.sum())
        """The rows' weights, scaled so that the average person has weight 1."""
        self._averaging = None
        if self.count < len(rows):
            shares = weights / np.bincount(person, weights)[person]
            self._averaging = csr_array((shares, (person, rows)))
        self.are_rows = self._averaging is None and weights.min() == weights.max()
        """Whether every row is one person of weight 1."""

    def centred(self, y: np.ndarray) -> tuple[np.ndarray, float]:
        """y (t,) less its weighted mean, which leaves exact zeros of a constant, and that mean."""
        shifted = y - np.float64(y[0])
        shift = self.weights @ shifted / self.count
        return shifted - shift, float(y[0] + shift)

    def average(self, values: np.ndarray) -> np.ndarray:
        """Each person's mean of `values` (t, ...)."""
        if self._averaging is None:
            return values
        return self._averaging.astype(values.dtype, copy=False) @ values

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `average`: each person's value, shared out among their rows."""
        return values if self._averaging is None else values @ self._averaging


def _same_scan(gram: np.ndarray) -> np.ndarray | None:
    """A label per row, shared by near-identical rows; None if there are none."""
    norms = gram.diagonal()
    distances = -2 * gram
    distances += norms
    distances += norms[:, None]
    # The mean distance is at least half the median: a cheap way out for most cohorts.
    if np.count_nonzero(distances <= 2 * TWIN_DISTANCE * distances.mean()) == len(gram):
        return None
    close = distances <= TWIN_DISTANCE * np.median(distances) + 1e-5 * norms.mean()
    # Twins have all their neighbours in common, so a chain of similar rows is not one person.
    return np.unique(np.packbits(close, axis=1), axis=0, return_inverse=True)[1].ravel()
