"""Where in the brain a model's weight lies: by atlas region, or by cluster without an atlas.

Both tables have the same columns. `voxels` is the size in features and `strong_voxels` counts those
whose mean magnitude reaches `STRONG`. The magnitudes and `selection` are each the largest in the
region. `pattern`, `sign` and the coordinates in mm are those of the peak that set the rank.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from cogvox.imaging.grid import Volume
from cogvox.imaging.space import VoxelSpace

RankBy = Literal["magnitude", "pattern"]

STRONG = 0.01
"""Moradi's threshold, in SDs of the score per SD of the voxel."""
MAX_CLUSTERS = 30
UNLABELLED = "(outside the atlas)"
_LARGEST = ["magnitude", "magnitude_low", "magnitude_high", "selection"]


@dataclass(frozen=True)
class Parcellation:
    labels: Volume
    names: dict[int, str]
    """By label value. 0 is the background."""


def is_sparse(selection: ArrayLike) -> bool:
    """A dense model uses every feature equally often, even if some of its fits use none."""
    shares = np.asarray(selection)
    return bool(np.nanmean(shares) < 0.9 * np.nanmax(shares))


def region_table(
    space: VoxelSpace, importance: xr.Dataset, atlas: Parcellation, *, rank_by: RankBy
) -> pd.DataFrame:
    """Every region, strongest peak first; then regions without voxels; then what is unlabelled."""
    labels = atlas.labels.nearest(space.coordinates()).astype(np.int64)
    table = _summarise(space, importance, labels, rank_by)
    order = [label for label in table.index if label]
    order += [label for label in atlas.names if label not in table.index]
    order += [0] * (0 in table.index)
    table = table.reindex(order)
    counts = ["voxels", "strong_voxels"]
    table[counts] = table[counts].fillna(0).astype(np.int64)
    table.insert(0, "region", [atlas.names[label] if label else UNLABELLED for label in order])
    return table.reset_index()


def peak_clusters(space: VoxelSpace, importance: xr.Dataset, *, rank_by: RankBy) -> pd.DataFrame:
    """Touching voxels of one sign that reach half the peak or, by magnitude, `STRONG`."""
    signed = _signed(importance, rank_by)
    threshold = min(np.abs(signed).max() / 2, STRONG if rank_by == "magnitude" else np.inf)
    labels = np.zeros(len(signed), np.int64)
    for side in (signed, -signed):
        inside = (side >= threshold) & (side > 0)
        clusters, _ = ndimage.label(space.unmask(inside), np.ones((3, 3, 3)))
        labels[inside] = labels.max() + clusters[space.mask][inside]
    table = _summarise(space, importance, labels, rank_by).drop(0, errors="ignore")[:MAX_CLUSTERS]
    table.index = pd.RangeIndex(1, len(table) + 1, name="label")
    table.insert(0, "region", [f"cluster {label}" for label in table.index])
    return table.reset_index()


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
    voxels["label"], voxels["strong"] = labels, voxels["magnitude"] >= STRONG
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
