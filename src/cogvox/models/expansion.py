"""A fitted model with Gaussian kernels. Unlike a linear one, it needs its training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogvox.models.linear import reciprocal


def gaussian(squared_distances: np.ndarray, width: float) -> np.ndarray:
    return np.exp(squared_distances / -width)


def unit_variance_metric(scale: np.ndarray, *, standardise: bool) -> np.ndarray:
    """Multipliers that give features with these SDs a total variance of 1."""
    metric = reciprocal(scale) if standardise else np.ones(len(scale))
    return metric / (np.linalg.norm(metric * scale) or 1)


@dataclass(frozen=True)
class KernelExpansion:
    """The sum over widths and training rows of `dual * gaussian(squared distance, width)`."""

    rows: np.ndarray
    """(t, p) the training rows' features."""
    metric: np.ndarray
    """(p,) what each feature is multiplied by before distances are taken."""
    widths: np.ndarray
    duals: np.ndarray
    """(responses, widths, t)"""

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(people, responses) from their features (people, p)."""
        (trained, norms), own = self._trained, self._placed(features)
        distances = np.square(own).sum(axis=1)[:, None] + norms - 2 * own @ trained.T
        parts = zip(self.widths, self.duals.swapaxes(0, 1), strict=True)
        return np.sum([gaussian(distances, width) @ duals.T for width, duals in parts], axis=0)

    @cached_property
    def _trained(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._placed(self.rows)
        return rows, np.einsum("ij,ij->i", rows, rows)

    def _placed(self, features: np.ndarray) -> np.ndarray:
        placed = np.subtract(features, self.rows[0], dtype=np.float64)
        placed *= self.metric
        return placed
