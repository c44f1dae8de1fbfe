"""The weight maps of many kernel fits, from one reading of the features."""

from collections.abc import Iterable, Sequence

import numpy as np

from cogvox.models.linear import centre, placed, tiled


def maps_of_slopes(
    blocks: Iterable[np.ndarray], width: int, weights: np.ndarray, slopes: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """For each of `slopes` (units, folds, responses, rows), maps (units, folds, responses × width).

    They are per SD of each feature, over the rows with `weights`.
    """
    flat = [own.astype(np.float32).reshape(len(own), -1, own.shape[-1]) for own in slopes]
    maps = [np.empty((*own.shape[:2], width), np.float32) for own in flat]
    for part, tile in placed(tiled(blocks)):
        centred, _, scale = centre(tile, weights)
        centred *= scale.astype(centred.dtype)
        for own, out in zip(flat, maps, strict=True):
            # A product for each unit, or its last digits would depend on its place among them.
            out[..., part] = own @ centred
    return [out.reshape(*own.shape[:2], -1) for own, out in zip(slopes, maps, strict=True)]
