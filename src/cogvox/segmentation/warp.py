"""A nonlinear transform between the template and a scan that is already affinely aligned."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cogvox.segmentation.template import MNI, VOXEL_MM


@dataclass(frozen=True)
class Warp:
    """Displacements in mm on the `MNI` grid, of shape (3, x, y, z)."""

    forward: np.ndarray
    """From each point of the template to its match in the scan."""
    backward: np.ndarray

    def to_template(self, values: np.ndarray) -> np.ndarray:
        return _sample(values, self.forward)

    def to_scan(self, values: np.ndarray) -> np.ndarray:
        return _sample(values, self.backward)

    def jacobian(self) -> np.ndarray:
        """How much of the scan's volume each unit of the template's volume stands for."""
        rows = [np.stack([*np.gradient(axis, VOXEL_MM)], axis=-1) for axis in self.forward]
        return np.linalg.det(np.stack(rows, axis=-2) + np.eye(3, dtype=np.float32))


def _sample(values: np.ndarray, displacement: np.ndarray) -> np.ndarray:
    positions = np.indices(MNI.shape, np.float32) + displacement / VOXEL_MM
    return ndimage.map_coordinates(values, positions, order=1, mode="nearest")
