"""Quality control of the maps in a cube. Maps that cannot be used never get that far."""

from math import ceil

import dask
import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client

from cogvox.imaging import quality
from cogvox.storage.run.cube import Cube, StoredFeatures, quality_path
from cogvox.storage.run.zarr_stores import is_complete, open_array, read_dataset, write_dataset
from cogvox.study.settings import Study

COMPONENTS = 4
PCA_VALUES = 2**24
_MOST_SORTED = 1000


def inspect_maps(client: Client, cube: Cube) -> None:
    """Ahead of gathering, which then finds it beside the cube."""
    for features in cube.sets.values():
        if features.space_settings:
            assess_images(client, features)


def voxel_summaries(features: StoredFeatures) -> xr.Dataset:
    """Along `voxel`: the `mean`, and the interquartile `spread`, which one map hardly moves."""
    path = quality_path(features).with_suffix(".voxels")
    if not is_complete(path):
        (rows, width), parts = features.shape, []
        for start in range(0, width, features.block_columns):
            block = features.read(None, slice(start, start + features.block_columns))
            ordered = np.sort(block[:: 1 + rows // _MOST_SORTED].T)
            quarter = ordered.shape[1] // 4
            spread = ordered[:, -1 - quarter] - ordered[:, quarter]
            parts.append([block.mean(axis=0, dtype=float), spread])
        mean, spread = np.hstack(parts).astype(np.float32)
        write_dataset(path, xr.Dataset({"mean": ("voxel", mean), "spread": ("voxel", spread)}))
    return read_dataset(path)


def with_scaling_decided(study: Study, cube: Cube) -> tuple[Study, list[str]]:
    """Maps whose `standardise` is not given are unscaled, unless a few voxels would dominate.

    Like the mask, this is decided once, from the maps alone. The sentences say where it was not.
    """
    features, notes = dict(study.features), []
    for name, settings in study.features.items():
        if settings.standardise is None and (stored := cube.sets.get(name)):
            count = quality.dominant_voxels(voxel_summaries(stored)["spread"].to_numpy())
            features[name] = settings.model_copy(update={"standardise": count > 0})
            if count:
                notes.append(
                    f"In {name}, {count:,} of {stored.shape[1]:,} voxels vary far more than the "
                    "rest, and would drown them. So kernel models standardise its voxels, which is "
                    "slower."
                )
    return study.model_copy(update={"features": features}), notes


def assess_images(client: Client, features: StoredFeatures) -> xr.Dataset:
    """What a person should see of an image feature set before trusting its results.

    Along `subject` (the IDs): `agreement`, `gaps_inside`, `components`, `distance`, and `flag`, the
    reasons to look at a map or an empty string. Along `shown` (some IDs, flagged ones first): the
    slices `axial` and `coronal`, to be drawn with the origin at the lower left.
    """
    path = quality_path(features)
    if not is_complete(path):
        write_dataset(path, _assess(client, features))
    return read_dataset(path)


def _assess(client: Client, features: StoredFeatures) -> xr.Dataset:
    space = features.space()
    assert space
    ids, agreement, gaps = map(features.variable, ("subject", "agreement", "gaps_inside"))
    components = _principal_components(client, features)
    distance = quality.outlier_distance(components)
    flags = quality.doubts(
        agreement=agreement,
        distance=distance,
        gaps_inside=gaps,
        oriented=features.variable("oriented"),
    )
    shown = quality.montage_rows(agreement, np.array([bool(flag) for flag in flags]))
    slices = [quality.central_slices(space.unmask(row), space.mask) for row in features.read(shown)]
    axial, coronal = map(np.array, zip(*slices, strict=True))
    return xr.Dataset(
        {
            "agreement": ("subject", agreement),
            "gaps_inside": ("subject", gaps),
            "components": (("subject", "component"), components),
            "distance": ("subject", distance),
            "flag": ("subject", np.array(flags, object)),
            "axial": (("shown", "front", "right"), axial),
            "coronal": (("shown", "up", "right"), coronal),
        },
        coords={"subject": ids, "shown": ids[shown]},
    )


def _principal_components(client: Client, features: StoredFeatures) -> np.ndarray:
    """Each row's scores. The cluster holds what it decomposes, so a large cube is thinned."""
    from dask_ml.decomposition import PCA  # slow to import, and not needed once cached

    stored = open_array(features.path / "features")
    stride = ceil(stored.size / PCA_VALUES)
    cube = da.from_array(stored, chunks=(stored.chunks[0], -1), name=False)
    cube = cube[:, ::stride].map_blocks(np.ascontiguousarray)  # a view would keep all its band
    count = min(COMPONENTS, *cube.shape)
    with dask.config.set(scheduler=client):
        pca = PCA(count, svd_solver="randomized", iterated_power=2, random_state=0).fit(cube)
        # dask-ml's own `transform` fails with recent scikit-learn.
        return ((cube - pca.mean_) @ pca.components_.T).compute()
