"""ComBat (Johnson et al. 2007; Fortin et al. 2018): each site's shift and gain on each feature.

The model is x = mean + confounds @ preserved + site shift + site SD × noise. A site's shifts and
variances are shrunk towards their averages over the features by parametric empirical Bayes.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cogvox.models.linear import centre, reciprocal, tiles
from cogvox.preprocessing.coding import head_count

FEWEST_PEOPLE = 2
"""One person's anatomy cannot be told from their site's effect."""


@dataclass(frozen=True)
class Combat:
    """The effects of s sites on p features, given c confounds. With no sites it changes nothing."""

    sites: np.ndarray
    """(s,) names."""
    gain: np.ndarray
    """(s, p)"""
    offset: np.ndarray
    """(s, p)"""
    preserved: np.ndarray
    """(c, p) the confounds' effects, which are not to be mistaken for the sites'."""

    def harmonise(
        self, block: np.ndarray, columns: slice, confounds: np.ndarray, site: np.ndarray | None
    ) -> np.ndarray:
        """A float32 copy of `block`, harmonised. Rows from other sites are left as they are."""
        harmonised = np.array(block, np.float32, order="C")
        names = np.asarray(site, str)
        for name, gain, offset in zip(self.sites, self.gain, self.offset, strict=True):
            rows = np.flatnonzero(names == name)
            values = harmonised[rows]
            values *= gain[columns]
            values += offset[columns]
            if confounds.size:
                values += np.dot(confounds[rows], self.preserved[:, columns] * (1 - gain[columns]))
            harmonised[rows] = values
        return harmonised


def slope_operator(deviations: np.ndarray, spread: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The (c, n) matrix that takes features to their least-squares slopes on `deviations` (n, c).

    A confound whose deviations vanish beside its `spread` (c,) gets no slope.
    """
    root = np.sqrt(weights / weights.sum())
    unit = reciprocal(spread)
    left, singular, right = np.linalg.svd(deviations * unit * root[:, None], full_matrices=False)
    kept = singular > 1e-6
    return (right[kept].T / singular[kept] * unit[:, None]) @ (left[:, kept].T * root)


def fit_combat(
    blocks: Iterable[np.ndarray],
    confounds: np.ndarray,
    site: np.ndarray,
    weights: np.ndarray,
    preserve: np.ndarray | None = None,
) -> Combat | None:
    """Fit to the rows with weight, in one pass. None if fewer than two sites have enough people.

    The effects of `preserve` (n, any) are told from the sites' like those of the confounds, but
    only each site's mean of them is put back. Putting back each person's own would write it,
    times the errors of thousands of slopes, into their features.
    """
    own = confounds.shape[1]
    if preserve is not None:
        confounds = np.hstack([confounds, preserve])
    names = np.asarray(site, str)
    sites = np.unique(names[weights > 0])
    people = np.array([head_count(weights[names == name]) for name in sites])
    sites, people = sites[people >= FEWEST_PEOPLE], people[people >= FEWEST_PEOPLE]
    if len(sites) < 2:
        return None

    rows = np.concatenate([np.flatnonzero((names == name) & (weights > 0)) for name in sites])
    weights, confounds = weights[rows], confounds[rows].astype(np.float64)
    member = names[rows] == sites[:, None]
    shares = member @ weights / weights.sum()
    averaging = member * weights / (member @ weights)[:, None]
    deviations, confound_mean, spread = centre(confounds, weights)
    within = deviations - member.T @ (averaging @ deviations)
    to_slopes = slope_operator(within, spread, weights)
    to_effects = np.vstack([averaging - averaging @ deviations @ to_slopes, to_slopes])
    design = np.hstack([member.T, deviations])

    pieces = []
    for block in blocks:
        for columns in tiles(block):
            residuals, mean, scale = centre(block[rows, columns], weights)
            effects = to_effects.astype(residuals.dtype) @ residuals
            residuals -= design.astype(residuals.dtype) @ effects
            variances = averaging.astype(residuals.dtype) @ np.square(residuals, out=residuals)
            pieces.append((mean, scale, effects, variances))
    mean, scale, effects, variances = (np.hstack(part) for part in zip(*pieces, strict=True))

    shifts, preserved = np.split(effects, [len(sites)])
    pooled = np.sqrt(shares @ variances)
    varies = pooled > 1e-5 * scale
    pooled = pooled[varies]
    gain, offset = np.ones(shifts.shape, np.float32), np.zeros(shifts.shape, np.float32)
    baseline = (mean - confound_mean @ preserved)[varies]
    for index, count in enumerate(people):
        shift, variance = _shrink(
            shifts[index, varies] / pooled, variances[index, varies] / pooled**2, count
        )
        gain[index, varies] = variance**-0.5
        offset[index, varies] = baseline - (baseline + shift * pooled) * gain[index, varies]
    offset += averaging @ confounds[:, own:] @ preserved[own:] * (1 - gain)
    return Combat(sites, gain, offset, preserved[:own].astype(np.float32))


def _shrink(shift: np.ndarray, spread: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """One site's posterior shifts and variances, from its means and population variances."""
    variance = np.where(spread > 1e-10, spread * count / (count - 1), 1)
    if len(shift) < 2:
        return shift, variance
    excess, prior_variance = shift - shift.mean(), shift.var(ddof=1)
    shape = 2 + variance.mean() ** 2 / (variance.var(ddof=1) + 1e-12)
    rate = variance.mean() * (shape - 1)
    for _ in range(100):
        pull = excess / (1 + count * prior_variance / variance)
        previous = variance
        variance = (count * (spread + pull**2) / 2 + rate) / (count / 2 + shape - 1)
        if np.abs(variance / previous - 1).max() < 1e-5:
            break
    return shift - pull, variance
