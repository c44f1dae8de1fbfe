"""Where the voxels of an image lie."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from cogvox.errors import InputError

MAX_VOXELS = 64_000_000
MAX_AXIS = 1024
ROUNDING_MM = 0.2
"""Two grids are the same if no voxel moves further than this between them."""


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray

    def __post_init__(self) -> None:
        if max(self.shape) > MAX_AXIS or np.prod(self.shape) > MAX_VOXELS:
            raise InputError(
                f"a grid of {self} is beyond the limit of {MAX_VOXELS:,} voxels, "
                f"or {MAX_AXIS} along one axis"
            )

    @property
    def voxel_sizes(self) -> np.ndarray:
        return voxel_sizes(self.affine).round(4)

    def __str__(self) -> str:
        sizes = " × ".join(f"{size:.3g}" for size in self.voxel_sizes)
        return f"{' × '.join(map(str, self.shape))} voxels of {sizes} mm"

    def difference_from(self, expected: "Grid") -> str | None:
        """How this grid departs from the expected one by more than rounding, if it does."""
        corners = list(product(*((0, length - 1) for length in self.shape)))
        moves = apply_affine(self.affine, corners) - apply_affine(expected.affine, corners)
        furthest = np.linalg.norm(moves, axis=1).max()
        if self.shape == expected.shape and furthest <= ROUNDING_MM:
            return None
        if str(self) != str(expected):
            return f"it has {self}, not {expected}"
        return f"its voxels lie up to {furthest:.1f} mm from where they should"


@dataclass(frozen=True, eq=False)
class Volume:
    """An image whose axes run as nearly as they can to the right, the front and the top."""

    values: np.ndarray
    grid: Grid

    @classmethod
    def from_stored(cls, values: np.ndarray, affine: np.ndarray) -> "Volume":
        """Reorder axes and make values float32, so that how a file was stored leaves no trace."""
        orientation = io_orientation(affine)
        turned = np.asfortranarray(apply_orientation(values, orientation), np.float32)
        return cls(turned, Grid(turned.shape, affine @ inv_ornt_aff(orientation, values.shape)))

    def nearest(self, points_mm: np.ndarray) -> np.ndarray:
        """The value of the voxel nearest to each point, or 0 outside the image."""
        positions = apply_affine(np.linalg.inv(self.grid.affine), points_mm)
        # A point midway between voxels goes the same way whatever the affine's rounding.
        indices = np.floor(positions + 0.501).astype(np.int64)
        inside = ((indices >= 0) & (indices < self.grid.shape)).all(axis=1)
        values = np.zeros(len(indices), self.values.dtype)
        values[inside] = self.values[tuple(indices[inside].T)]
        return values


def usual_grid(grids: Sequence[Grid]) -> Grid:
    """The grid that most images have."""
    shape = Counter(grid.shape for grid in grids).most_common(1)[0][0]
    affines = np.array([grid.affine for grid in grids if grid.shape == shape])
    distances = np.abs(affines - np.median(affines, axis=0)).sum(axis=(1, 2))
    return Grid(shape, affines[distances.argmin()])
