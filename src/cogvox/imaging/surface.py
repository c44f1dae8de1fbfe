"""Cortical thickness on a standard surface, and its independent components (Clark et al. 2016)."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from cogvox.errors import InputError
from cogvox.models.ica import ica_maps

NEIGHBOURS = 3


def interpolate_thickness(
    points: ArrayLike, thickness: ArrayLike, standard_points: ArrayLike
) -> np.ndarray:
    """Thickness (m,) at `standard_points` (m, 3), from `thickness` (n,) at `points` (n, 3).

    Each value is the mean of the three nearest measured points, weighted by 1 / distance.
    A coincident point takes all the weight.
    """
    points, thickness = np.asarray(points, float), np.asarray(thickness, float)
    if thickness.shape != (len(points),):
        raise InputError(
            f"The surface has {len(points)} points but there are {thickness.size} thicknesses. "
            "Use the surface and the thickness of one hemisphere of one scan."
        )
    measured = np.isfinite(thickness)
    if measured.sum() < NEIGHBOURS:
        raise InputError(
            f"The surface has {measured.sum()} measured points; at least {NEIGHBOURS} are needed."
        )
    distance, nearest = KDTree(points[measured]).query(standard_points, k=NEIGHBOURS)
    # Weights relative to the nearest point's stay finite when that distance is 0.
    weights = np.divide(distance[:, :1], distance, out=np.ones_like(distance), where=distance > 0)
    return np.average(thickness[measured][nearest], weights=weights, axis=1)


class SurfaceComponents:
    """Scores of thickness maps (people, points) on spatial components of the training maps.

    There are always `components` columns; those that the training maps cannot supply are NaN.
    A missing thickness counts as that point's training mean.
    """

    def __init__(self, components: int = 30) -> None:
        self.components = components

    def fit(self, X: ArrayLike) -> Self:
        X = np.asarray(X, float)
        self.mean_ = np.nansum(X, axis=0) / np.maximum((~np.isnan(X)).sum(axis=0), 1)
        self.maps_ = ica_maps(self._filled(X), self.components)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        X = np.asarray(X, float)
        if X.shape[1] != len(self.mean_):
            raise InputError(
                f"The thickness maps have {X.shape[1]} points, but the components were fitted on "
                f"{len(self.mean_)}. Resample them to the same standard surface."
            )
        scores = np.full((len(X), self.components), np.nan)
        scores[:, : len(self.maps_)] = self._filled(X) @ self.maps_.T
        return scores

    def get_feature_names_out(self) -> np.ndarray:
        return np.array([f"thickness_ica_{k + 1}" for k in range(self.components)], dtype=object)

    def state(self) -> dict[str, np.ndarray]:
        return {"components": np.array(self.components), "mean": self.mean_, "maps": self.maps_}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Self:
        fitted = cls(int(state["components"]))
        fitted.mean_, fitted.maps_ = state["mean"], state["maps"]
        return fitted

    def _filled(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self.mean_, X)
