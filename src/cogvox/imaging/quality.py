"""Which maps do not belong in a cohort.

Maps are compared by their sketches: coarse copies of the whole grid, whatever the mask. No score is
involved. A map that cannot be of the cohort's kind is unusable; one that is merely odd is doubted.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cogvox.imaging.grid import Volume
from cogvox.imaging.resampling import smooth_and_resample

SKETCH_VOXELS = 4096
SKETCH_FWHM = 8
FEWEST_TO_COMPARE = 4
OUTLIER_SDS = 5
WILD_SPREAD, DOMINANT_SHARE = 4, 0.25
"""Times the upper quartile of the voxels' spreads; and such voxels' share of all variance."""


def dominant_voxels(spread: np.ndarray) -> int:
    """How many voxels vary so much more than most that they would drown an unscaled kernel."""
    if not (varying := spread[spread > 0]).size:
        return 0
    wild = varying[varying > WILD_SPREAD * np.quantile(varying, 0.75)]
    return len(wild) if wild @ wild > DOMINANT_SHARE * (varying @ varying) else 0


def sketch(volume: Volume, smoothed_by: float) -> np.ndarray:
    """Smooth enough that two healthy brains look alike."""
    sizes = volume.grid.voxel_sizes
    spacing = max(sizes.min(), np.cbrt(np.prod(sizes * volume.grid.shape) / SKETCH_VOXELS))
    further = np.sqrt(max(0, SKETCH_FWHM**2 - smoothed_by**2))
    return smooth_and_resample(volume, smoothing_fwhm=further, voxel_size=spacing).ravel()


def agreement_with_cohort(sketches: np.ndarray) -> np.ndarray:
    """Each map's correlation with the median map, over the median map's tissue."""
    median, tissue = _median_and_tissue(sketches)
    maps, reference = sketches[:, tissue], median[tissue]
    maps -= maps.mean(axis=1, keepdims=True)
    reference -= reference.mean()
    norms = np.linalg.norm(maps, axis=1) * np.linalg.norm(reference)
    return np.divide(maps @ reference, norms, out=np.zeros_like(norms), where=norms > 0)


def unusable_maps(sketches: np.ndarray, agreement: np.ndarray) -> Iterator[tuple[int, str]]:
    """The rows that cannot be the same kind of map as the others, each with the reason."""
    empty = np.count_nonzero(sketches, axis=1) == 0
    for row in np.flatnonzero(empty).tolist():
        yield row, "the map is empty: all zero or NaN"
    if (~empty).sum() < FEWEST_TO_COMPARE:
        return
    usual, spread = float(np.median(agreement[~empty])), _robust_sd(agreement[~empty])
    if usual < 0.6:  # no common anatomy to hold a map against
        return
    # Real but poorly registered OASIS maps lie up to 13 SDs below the rest; those are doubted.
    lowest = max(usual - max(0.3, 20 * spread), min(0, usual - 8 * spread))
    amounts = np.sqrt(np.einsum("ij,ij->i", sketches, sketches))
    ratios = amounts / np.median(amounts[~empty])
    for row in np.flatnonzero(~empty).tolist():
        if agreement[row] < lowest:
            kind = "white matter" if agreement[row] < 0 else "a native-space or misregistered map"
            found = f"its correlation with the cohort's median map is {agreement[row]:.2f}"
            yield row, f"it looks like {kind}: {found}, where {usual:.2f} is usual"
        elif not 1 / 5 < ratios[row] < 5:
            yield row, f"it is on another scale: its values are {ratios[row]:.3g} times the usual"


def near_copies(sketches: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of rows that differ by no more than saving in another number format explains."""
    if len(sketches) < FEWEST_TO_COMPARE:
        return
    median, tissue = _median_and_tissue(sketches)
    deviations = sketches[:, tissue] - median[tissue]
    squares = np.einsum("ij,ij->i", deviations, deviations)
    nearest, distance, runner_up = np.zeros(len(sketches), int), *np.zeros((2, len(sketches)))
    for rows in np.array_split(np.arange(len(sketches)), -(-len(sketches) // 256)):
        distances = squares[rows, None] + squares - 2 * deviations[rows] @ deviations.T
        distances[np.arange(len(rows)), rows] = np.inf
        nearest[rows] = distances.argmin(axis=1)
        distance[rows], runner_up[rows] = np.partition(distances, 1, axis=1)[:, :2].T
    rounding = 0.005**2 * (median[tissue] @ median[tissue])
    for row in np.flatnonzero(distance < min(rounding, 0.03**2 * np.median(runner_up))):
        yield int(row), int(nearest[row])


def count_enclosed(gaps: np.ndarray, tissue: np.ndarray) -> int:
    """How many gaps lie within the tissue's extent along every axis that meets any tissue."""
    between, beyond = np.zeros_like(gaps), np.zeros_like(gaps)
    for axis, length in enumerate(gaps.shape):
        place = np.arange(length).reshape([-1 if other == axis else 1 for other in range(3)])
        first = tissue.argmax(axis, keepdims=True)
        last = length - 1 - np.flip(tissue, axis).argmax(axis, keepdims=True)
        meets, within = tissue.any(axis, keepdims=True), (first < place) & (place < last)
        between |= meets & within
        beyond |= meets & ~within
    return int((gaps & between & ~beyond).sum())


def doubts(
    *, agreement: np.ndarray, distance: np.ndarray, gaps_inside: np.ndarray, oriented: np.ndarray
) -> list[str]:
    """For each usable map, why someone should look at it, or an empty string."""
    usual = np.median(agreement)
    low = agreement < usual - max(0.05, OUTLIER_SDS * _robust_sd(agreement))
    reasons = []
    for row in range(len(agreement)):
        found = {
            f"perhaps misregistered: agreement {agreement[row]:.2f}, usual {usual:.2f}": low[row],
            f"an outlier, {distance[row]:.1f} SDs along a principal component": (
                distance[row] > OUTLIER_SDS
            ),
            f"{gaps_inside[row]:,} NaN voxels inside the brain, read as 0": gaps_inside[row],
            "its header does not say which side is left": not oriented[row],
        }
        reasons.append("; ".join(reason for reason, holds in found.items() if holds))
    return reasons


def outlier_distance(components: np.ndarray) -> np.ndarray:
    """Each row's furthest principal component from the median, in robust SDs."""
    if len(components) < 20:  # too few for a spread that can be trusted
        return np.zeros(len(components))
    offsets = np.abs(components - np.median(components, axis=0))
    spread = (
        np.percentile(offsets, 80, axis=0) / 1.2816
    )  # holds even if two sites form two clusters
    return np.divide(offsets, spread, out=np.zeros_like(offsets), where=spread > 0).max(axis=1)


def montage_rows(agreement: np.ndarray, doubted: np.ndarray, *, count: int = 24) -> np.ndarray:
    """Doubted maps, then others evenly from the lowest agreement to the highest."""
    order = np.argsort(agreement, kind="stable")
    first, rest = order[doubted[order]][: count // 2], order[~doubted[order]]
    places = np.linspace(0, len(rest) - 1, min(len(rest), count - len(first))).round().astype(int)
    return np.concatenate([first, rest[places]])


def central_slices(volume: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axial and coronal slices with most of the mask, at most 96 pixels wide."""
    step = -(-max(mask.shape) // 96)
    axial = volume[:, :, mask.sum(axis=(0, 1)).argmax()]
    coronal = volume[:, mask.sum(axis=(0, 2)).argmax()]
    return axial.T[::step, ::step].copy(), coronal.T[::step, ::step].copy()


def _median_and_tissue(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    median = np.median(sketches[:: -(-len(sketches) // 1000)], axis=0)
    return median, np.abs(median) >= 0.15 * np.percentile(np.abs(median), 99)


def _robust_sd(values: np.ndarray) -> float:
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def flagged_maps(assessed: Mapping[str, Any], *, shown: int = 10) -> Iterator[str]:
    """A line for each map worth a look, from each feature set's `tasks.quality.assess_images`."""
    for name, found in assessed.items():
        flags = found["flag"].to_series().loc[lambda flag: flag != ""]
        for id_, flag in flags[:shown].items():
            yield f"Look at the {name} map of {id_}: {flag}."
        if len(flags) > shown:
            yield f"{len(flags) - shown} more {name} maps are flagged; the report lists them."
