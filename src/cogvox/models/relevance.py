"""Sparse Bayesian regression (Tipping 2001), behind both kinds of relevance vector regression.

The model is y = b + Φ w + e, with w_i ~ N(0, v_i), e ~ N(0, σ²) and a flat prior on b. MacKay's
updates move all the variances at once towards a maximum of the evidence:

    v_i ← w_i² / γ_i        σ² ← |y - Φ w|² / (rows - 1 - Σ γ)

where w is the posterior mean, and γ_i in [0, 1] says how far the data determine w_i. Most variances
head for zero, and their basis functions are dropped on the way.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_blas_funcs, lapack

MAX_ITERATIONS = 500
FADED = 0.003
"""Drop a function whose best variance is zero once its γ is this share of the average."""
LEAST_NOISE = {np.dtype(np.float64): 1e-6, np.dtype(np.float32): 1e-3}
"""As a share of the variance of y: what keeps the factorisations sound at each precision."""


@dataclass(frozen=True)
class Relevance:
    """The basis functions that are kept, with variances relative to that of y."""

    kept: np.ndarray
    """(k,) indices."""
    variances: np.ndarray
    """(k,) of the coefficients."""
    noise: float
    determined: float
    """Σ γ, the effective number of coefficients."""

    def posterior_mean(self, design: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The coefficients of the kept functions (rows, k). They and y have weighted mean zero."""
        root, prior = np.sqrt(weights), np.sqrt(self.variances / self.noise)
        scaled = design * root[:, None] * prior
        system = scaled.T @ scaled + np.eye(len(prior))
        return prior * np.linalg.solve(system, (root * y) @ scaled)


NOTHING_RELEVANT = Relevance(np.zeros(0, int), np.zeros(0), noise=1, determined=0)


def find_relevance(basis: np.ndarray, y: np.ndarray, *, tolerance: float) -> Relevance:
    """Maximise the evidence of y (rows,). Each row of `basis` is one centred basis function.

    Stops once an update changes the deviance by less than `tolerance` per row.
    """
    rows = len(y)
    norms = np.einsum("ij,ij->i", basis, basis).astype(np.float64)
    kept = np.flatnonzero(norms)
    if y.min() == y.max() or not len(kept):
        return NOTHING_RELEVANT
    y = (y - y.mean()) / y.std()
    # Start with half the variance as noise, and the rest shared equally.
    variances, noise = rows / (2 * len(kept) * norms[kept]), 0.5

    # At most `rows` functions can remain. While there are far more, each update costs rows² per
    # function, so the weakest go at a fixed rate instead of being left to fade.
    while len(kept) > 1.5 * rows:
        variances, noise = _wide_update(basis[kept], variances, noise, y)
        weakest = max(len(kept) // (2 if len(kept) > 4 * rows else 4), 1)
        strong = np.sort(np.argpartition(variances * norms[kept], weakest)[weakest:])
        kept, variances = kept[strong], variances[strong]
    remaining = basis[kept].astype(np.float64, copy=False)
    return _converge(remaining, kept, variances, noise, y, tolerance)


def _wide_update(
    basis: np.ndarray, variances: np.ndarray, noise: float, y: np.ndarray
) -> tuple[np.ndarray, float]:
    """One update through the rows × rows covariance of y, in the precision of `basis` (spent)."""
    basis *= np.sqrt(variances).astype(basis.dtype)[:, None]
    syrk, trmm = get_blas_funcs(("syrk", "trmm"), (basis,))
    whitener, _ = _inverse_root(syrk(1, basis.T, lower=True).astype(np.float64), noise)
    whitened_y = whitener @ y
    whitened = trmm(1, whitener.astype(basis.dtype), basis.T, lower=True, overwrite_b=True)
    determined = np.einsum("ij,ij->j", whitened, whitened).astype(np.float64)
    growth = np.square(whitened_y.astype(basis.dtype) @ whitened) / np.maximum(determined, 1e-30)
    residual = noise**2 * np.square(whitened_y @ whitener).sum()
    noise = _noise(residual, len(y), determined.sum())
    return variances * growth, max(noise, LEAST_NOISE[basis.dtype])


def _converge(
    basis: np.ndarray,
    kept: np.ndarray,
    variances: np.ndarray,
    noise: float,
    y: np.ndarray,
    tolerance: float,
) -> Relevance:
    """Update through the functions × functions posterior until the evidence settles."""
    rows = len(y)
    gram, projections = basis @ basis.T, basis @ y
    previous = np.inf
    for _ in range(MAX_ITERATIONS):
        prior = np.sqrt(variances / noise)
        system = gram * prior
        system *= prior[:, None]
        whitener, log_determinant = _inverse_root(system.T, 1)
        whitened = whitener @ (prior * projections)
        mean = whitened @ whitener  # the posterior mean over `prior`
        undetermined = np.einsum("ij,ij->j", whitener, whitener)
        determined = np.maximum(1 - undetermined, 1e-12)
        total = float(determined.sum())
        misfit = rows - whitened @ whitened
        deviance = (rows - 1) * np.log(noise) + log_determinant + misfit / noise

        growth = mean**2 / (noise * determined)
        # Given the others, a function's best variance is zero if growth <= undetermined.
        faded = determined * growth < FADED * max(total, 1) / len(kept)
        alive = (growth > undetermined) | ~faded
        if abs(previous - deviance) < tolerance * rows:
            break
        previous, variances = deviance, variances * growth
        noise = max(_noise(misfit - mean @ mean, rows, total), LEAST_NOISE[basis.dtype])
        if not alive.any():
            return NOTHING_RELEVANT
        if not alive.all():
            kept, variances, projections = kept[alive], variances[alive], projections[alive]
            gram = gram[alive].compress(alive, axis=1)
    return Relevance(kept, variances, noise, total)


def _noise(residual: float, rows: int, determined: float) -> float:
    return min(float(residual / max(rows - 1 - determined, 1e-6)), 1)


def _inverse_root(matrix: np.ndarray, ridge: float) -> tuple[np.ndarray, float]:
    """L⁻¹ and log |L Lᵀ|, where L Lᵀ = matrix + ridge I. Reads and spends the lower triangle."""
    matrix.flat[:: len(matrix) + 1] += ridge
    root, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The posterior covariance is not positive definite.")
    log_determinant = 2 * float(np.log(root.diagonal()).sum())
    return lapack.dtrtri(root, lower=True, overwrite_c=True)[0], log_determinant
