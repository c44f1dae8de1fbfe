"""The unpenalised part of a joint fit: an intercept, and the terms of any covariates.

By the theorem of Frisch and Waugh, the joint fit's weights are those of a fit to what least squares
on the terms leaves of the features and of the target.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import qr

from cogvox.models.linear import centre, reciprocal

_COLLINEAR = 1e-9
"""An eigenvalue of the terms' correlation matrix below this is rounding."""


@dataclass(frozen=True)
class FixedEffects:
    """Weighted least squares on k terms, learned from the rows with weight and applied to all n."""

    shares: np.ndarray
    """(n,) the weights, summing to 1."""
    basis: np.ndarray
    """(n, rank) orthonormal under `shares`. The first column is all ones."""
    to_basis: np.ndarray
    """(1 + k, rank): `basis` is a column of ones and the terms, times this."""

    @classmethod
    def of(cls, terms: np.ndarray | None, weights: np.ndarray) -> Self:
        """Terms (n, k) that are constant in training, or repeat others, add nothing to the rank."""
        shares, ones = weights / weights.sum(), np.ones((len(weights), 1))
        if terms is None or not terms.size:
            return cls(shares, ones, np.ones((1, 1)))
        centred, mean, scale = centre(terms, weights)
        unit = reciprocal(scale)
        variances, axes = np.linalg.eigh(centred.T * shares @ centred * unit * unit[:, None])
        kept = variances > _COLLINEAR
        whitening = unit[:, None] * axes[:, kept] / np.sqrt(variances[kept])
        to_basis = np.zeros((1 + len(mean), 1 + whitening.shape[1]))
        to_basis[0, 0], to_basis[0, 1:], to_basis[1:, 1:] = 1, -mean @ whitening, whitening
        return cls(shares, np.hstack([ones, centred @ whitening]), to_basis)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """The least-squares prediction of `values` (n,) or (n, p), for every row."""
        return self.basis @ self._coordinates(values)

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """The intercept, then a slope for each term."""
        return self.to_basis @ self._coordinates(values)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """What is left of `values` (n,) or (n, p): exactly 0 where that is only rounding."""
        # Measured from a training row, a large offset costs no digits.
        shifted = values - values[self.shares.argmax()].astype(np.float64)
        left = shifted - self.fitted(shifted)
        return left * (self.shares @ left**2 > 1e-11 * (self.shares @ shifted**2))

    def _coordinates(self, values: np.ndarray) -> np.ndarray:
        return self.basis.T * self.shares @ values


@dataclass(frozen=True)
class Contrasts:
    """Makes any model a joint fit, by giving it rows that are free of the terms.

    Plain residuals will not do: they sum to zero along each term, so the other rows give away one
    that is held out, and a model that tunes itself overfits. One row is therefore spent on each
    term, and the residuals are rotated, as little as possible, into the rest (Theil's BLUS).
    """

    fixed: FixedEffects
    spent: np.ndarray
    """The training rows that the terms use up."""
    spread: np.ndarray
    """(n, spent) how their residuals are shared out among the others."""

    @classmethod
    def of(cls, fixed: FixedEffects) -> Self:
        root = np.sqrt(fixed.shares)
        terms = fixed.basis * root[:, None]
        spent = qr(terms[:, 1:].T, mode="r", pivoting=True)[1][: fixed.rank - 1]
        # The rotation takes the terms to the spent rows, and the intercept to that of the rest.
        goal = np.zeros_like(terms)
        goal[:, 0] = root
        goal[spent] = np.eye(fixed.rank)[1:]
        rest = np.linalg.norm(goal[:, 0])
        goal[:, 0] /= rest
        left, cosines, right = np.linalg.svd(terms.T @ goal)
        mirror = (terms @ left + goal @ right.T) / (1 + cosines) @ right
        # Residuals sum to zero, so the rest's sum is minus that of the spent rows.
        spread = mirror[:, 1:] * root[spent] - np.outer(mirror[:, 0], fixed.shares[spent] / rest)
        return cls(fixed, spent, spread * reciprocal(root)[:, None])

    @classmethod
    def plain(cls, fixed: FixedEffects) -> Self:
        """Residuals as they are, for a classifier: its labels cannot be rotated."""
        return cls(fixed, np.zeros(0, int), np.zeros((len(fixed.shares), 0)))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """`values` (n,) or (n, p) about their own mean. Held-out rows are plain residuals."""
        left = self.fixed.residuals(values)
        left -= self.spread @ left[self.spent]
        return (left + self.fixed.shares @ values).astype(values.dtype)
