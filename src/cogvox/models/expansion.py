"""A fitted model with Gaussian kernels. Unlike a linear one, it needs its training rows."""

from dataclasses import dataclass

import numpy as np


def gaussian(squared_distances: np.ndarray, width: float) -> np.ndarray:
    return np.exp(squared_distances / -width)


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

    def scores(self, row: np.ndarray) -> np.ndarray:
        """(responses,) for one person's features."""
        distances = np.array([np.square((own - row) * self.metric).sum() for own in self.rows])
        kernels = np.array([gaussian(distances, width) for width in self.widths])
        return (self.duals * kernels).sum(axis=(1, 2))
