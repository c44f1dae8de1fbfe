"""Where in the brain a model's weight lies: by atlas region, or by cluster without an atlas.

Both tables have the same columns. `voxels` is the size in features and `strong_voxels` counts those
whose mean magnitude reaches `STRONG`; or, ranked by pattern, those in the `STRONGEST_SHARE`. The
magnitudes and `selection` are each the largest in the region. `pattern`, `sign` and the
coordinates in mm are those of the peak that set the rank.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from cogvox.imaging.grid import Grid, Volume
from cogvox.imaging.space import VoxelSpace

RankBy = Literal["magnitude", "pattern"]

STRONG = 0.01
"""Moradi's threshold, in SDs of the score per SD of the voxel."""
STRONGEST_SHARE = 0.1
"""Of a dense map's voxels. Its weights are spread too thinly ever to reach `STRONG`."""
MAX_CLUSTERS, CLUSTER_RADIUS = 30, 20
"""The radius is in mm. Without it, a cluster of a smooth map can hold most of the brain."""
UNLABELLED = "(outside the atlas)"
_LARGEST = ["magnitude", "magnitude_low", "magnitude_high", "selection"]


@dataclass(frozen=True)
class Parcellation:
    labels: Volume
    names: dict[int, str]
    """By label value. 0 is the background."""

    def at(self, space: VoxelSpace) -> np.ndarray:
        """The label of each feature."""
        return self.labels.nearest(space.coordinates()).astype(np.int64)

    def within(self, space: VoxelSpace) -> "Parcellation":
        """The same for that space, and small enough to send to every worker."""
        grid = Grid(space.mask.shape, space.affine)
        return Parcellation(Volume(space.unmask(self.at(space)), grid), self.names)


def is_sparse(selection: ArrayLike) -> bool:
    """A dense model uses every feature equally often, even if some of its fits use none."""
    shares = np.asarray(selection)
    return bool(np.nanmean(shares) < 0.9 * np.nanmax(shares))


def region_table(
    space: VoxelSpace, importance: xr.Dataset, atlas: Parcellation, *, rank_by: RankBy
) -> pd.DataFrame:
    """Every region, strongest peak first; then regions without voxels; then what is unlabelled."""
    table = _summarise(space, importance, atlas.at(space), rank_by)
    order = [label for label in table.index if label]
    order += [label for label in atlas.names if label not in table.index]
    order += [0] * (0 in table.index)
    table = table.reindex(order)
    counts = ["voxels", "strong_voxels"]
    table[counts] = table[counts].fillna(0).astype(np.int64)
    table.insert(0, "region", [atlas.names[label] if label else UNLABELLED for label in order])
    return table.reset_index()


def peak_clusters(space: VoxelSpace, importance: xr.Dataset, *, rank_by: RankBy) -> pd.DataFrame:
    """Strong voxels of one sign that touch, each with the strongest peak that is near enough."""
    signed, places = _signed(importance, rank_by), space.coordinates()
    size = np.abs(signed)
    threshold = _least_strong(signed, rank_by)
    if rank_by == "magnitude":  # the cohort may have no strong voxel
        threshold = min(threshold, size.max() / 2)
    blobs = np.zeros(len(signed), np.int64)
    for side in (signed, -signed):
        inside = (side >= threshold) & (side > 0)
        touching, _ = ndimage.label(space.unmask(inside), np.ones((3, 3, 3)))
        blobs[inside] = blobs.max() + touching[space.mask][inside]
    labels, free = np.zeros_like(blobs), blobs > 0
    is_peak = (size == ndimage.maximum_filter(space.unmask(size), 3)[space.mask]) & free
    for peak in np.flatnonzero(is_peak)[np.argsort(-size[is_peak], kind="stable")]:
        if free[peak] and labels.max() < MAX_CLUSTERS:
            near = np.linalg.norm(places - places[peak], axis=1) <= CLUSTER_RADIUS
            own = free & near & (blobs == blobs[peak]) & (size <= size[peak])
            labels[own], free[own] = labels.max() + 1, False
    table = _summarise(space, importance, labels, rank_by).drop(0, errors="ignore")
    table.insert(0, "region", [f"cluster {label}" for label in table.index])
    return table.reset_index()


def _least_strong(signed: np.ndarray, rank_by: RankBy) -> float:
    if rank_by == "magnitude":
        return STRONG
    return max(float(np.quantile(np.abs(signed), 1 - STRONGEST_SHARE)), 1e-30)


def _signed(importance: xr.Dataset, rank_by: RankBy) -> np.ndarray:
    if rank_by == "pattern":
        return importance["pattern"].to_numpy()
    return np.copysign(importance["magnitude"].to_numpy(), importance["weight"].to_numpy())


def _summarise(
    space: VoxelSpace, importance: xr.Dataset, labels: np.ndarray, rank_by: RankBy
) -> pd.DataFrame:
    signed = _signed(importance, rank_by)
    voxels = pd.DataFrame({name: importance[name].to_numpy() for name in [*_LARGEST, "pattern"]})
    voxels["sign"] = np.sign(signed)
    voxels[["x", "y", "z"]] = space.coordinates().round(1)
    voxels.loc[signed == 0, ["x", "y", "z"]] = np.nan  # no weight, so no peak
    voxels["label"], voxels["strong"] = labels, np.abs(signed) >= _least_strong(signed, rank_by)
    regions = voxels.groupby("label")
    ranked = voxels.iloc[np.argsort(-np.abs(signed), kind="stable")]
    peaks = ranked.drop_duplicates("label").set_index("label")
    columns = [
        regions.size().rename("voxels"),
        regions["strong"].sum().rename("strong_voxels"),
        regions[_LARGEST].max(),
        peaks[["pattern", "sign", "x", "y", "z"]],
    ]
    return pd.concat(columns, axis=1).loc[peaks.index]
