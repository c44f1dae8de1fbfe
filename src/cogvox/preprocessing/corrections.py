"""Corrections that change the features themselves: ComBat, and the age correction of Moradi et al.

All that is learned is taken from training rows. The default correction for confounds changes no
feature: see `cogvox.crossval.joint`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from cogvox.models.linear import centre, moments, placed, tiles
from cogvox.preprocessing.combat import Combat, fit_combat, slope_operator


@dataclass(frozen=True)
class Covariates:
    confounds: np.ndarray
    """(n, c) numbers, none missing; c may be 0."""
    reference: np.ndarray
    """(n,) True for the rows that the confounds' effects are learned from, such as controls."""
    site: np.ndarray | None = None
    """(n,) names, or None not to harmonise."""
    preserve: np.ndarray | None = None
    """(n, any) numbers whose effects are not to be taken for the sites'."""

    def __getitem__(self, rows: np.ndarray) -> "Covariates":
        site, preserve = (None if own is None else own[rows] for own in (self.site, self.preserve))
        return Covariates(self.confounds[rows], self.reference[rows], site, preserve)


@dataclass(frozen=True)
class FittedCorrection(Combat):
    """ComBat, followed by subtracting the linear effect of each confound."""

    confound_mean: np.ndarray
    """(c,) everyone is corrected to these values, the means of the training rows."""
    slopes: np.ndarray
    """(c, p)"""

    def apply(self, block: np.ndarray, columns: slice, covariates: Covariates) -> np.ndarray:
        """A corrected float32 copy of `block`, which holds the features `columns` of any rows.

        Each row is corrected by its own confounds and site alone; `reference` is not read. A site
        that was not learned is taken to be the average site, and is not harmonised.
        """
        confounds = (covariates.confounds - self.confound_mean).astype(np.float32)
        corrected = np.empty_like(block, np.float32)
        first = columns.start or 0
        for part in tiles(block):
            features = slice(first + part.start, first + part.stop)
            tile = self.harmonise(block[:, part], features, confounds, covariates.site)
            tile -= np.dot(confounds, self.slopes[:, features])
            corrected[:, part] = tile
        return corrected


def fit_correction(
    blocks: Callable[[], Iterable[np.ndarray]], covariates: Covariates, weights: np.ndarray
) -> FittedCorrection:
    """Learn one feature set's correction from the rows with weight.

    `blocks` yields the (n, any) pieces of the features in column order, anew on each call.
    """
    confounds = covariates.confounds.astype(np.float64)
    confound_mean, _ = moments(confounds, weights)
    confounds -= confound_mean
    count = confounds.shape[1]
    reference = np.flatnonzero(covariates.reference & (weights > 0))

    site = covariates.site
    combat = None
    if site is not None:
        combat = fit_combat(blocks(), confounds, site, weights, covariates.preserve)
    # A study's own folds are checked beforehand, but a resample can draw too few controls.
    if count and len(reference) >= count + 2:
        sites = None if site is None else np.asarray(site)[reference]
        reference_blocks = (block[reference] for block in blocks())
        slopes = _slopes(reference_blocks, confounds[reference], sites, weights[reference], combat)
    else:
        slopes = np.zeros((count, sum(block.shape[1] for block in blocks())), np.float32)

    if combat is None:
        nothing = np.zeros((0, slopes.shape[1]), np.float32)
        combat = Combat(np.zeros(0, str), nothing, nothing, np.zeros_like(slopes))
    return FittedCorrection(**vars(combat), confound_mean=confound_mean, slopes=slopes)


def _slopes(
    blocks: Iterable[np.ndarray],
    confounds: np.ndarray,
    site: np.ndarray | None,
    weights: np.ndarray,
    combat: Combat | None,
) -> np.ndarray:
    """The (c, p) weighted least-squares slopes of the harmonised features on the confounds."""
    deviations, _, spread = centre(confounds, weights)
    to_slopes = slope_operator(deviations, spread, weights).astype(np.float32)
    pieces = []
    for columns, block in placed(blocks):
        if combat is not None:
            block = combat.harmonise(block, columns, confounds.astype(np.float32), site)
        # Measured from one row, a constant feature has a slope of exactly zero.
        pieces.append(to_slopes @ (block - block[0]))
    return np.hstack(pieces, dtype=np.float32)
