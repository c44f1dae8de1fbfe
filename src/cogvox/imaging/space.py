"""How a grey-matter map becomes a row of features, and a row of numbers becomes a map."""

from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.imaging.grid import Grid, Volume
from cogvox.imaging.resampling import resampled_grid, smooth_and_resample

MASK_THRESHOLD = 0.1
"""Without a mask from the user, a voxel is kept if the cohort's mean there is at least this."""


@dataclass(frozen=True, eq=False)
class VoxelSpace:
    source: Grid
    """The grid that maps must come on."""
    mask: np.ndarray
    """Which voxels of the resampled grid are features."""
    smoothing_fwhm: float = 0
    voxel_size: float | None = None

    @property
    def affine(self) -> np.ndarray:
        """Of the resampled grid, and so of `mask`."""
        return resampled_grid(self.source, self.voxel_size).affine

    def coordinates(self) -> np.ndarray:
        """The x, y and z of each feature, in mm."""
        return apply_affine(self.affine, np.argwhere(self.mask))

    def features(self, volume: Volume) -> np.ndarray:
        if difference := volume.grid.difference_from(self.source):
            raise InputError(
                f"not in the space of the training maps: {difference}. "
                "Prepare it with the same pipeline and template"
            )
        return smooth_and_resample(
            volume, smoothing_fwhm=self.smoothing_fwhm, voxel_size=self.voxel_size
        )[self.mask]

    def unmask(self, values: np.ndarray, *, outside: float = 0) -> np.ndarray:
        values = np.asarray(values)
        volume = np.full(self.mask.shape, outside, values.dtype)
        volume[self.mask] = values
        return volume

    def to_image(self, values: np.ndarray, *, outside: float = 0) -> nib.Nifti1Image:
        volume = self.unmask(np.asarray(values, np.float32), outside=outside)
        image = nib.Nifti1Image(volume, self.affine)
        image.header.set_xyzt_units("mm")
        return image

    def digest(self) -> str:
        """The same for two spaces whose features mean the same, rounding apart."""
        return digest(self.mask, self.affine.round(2) + 0.0, float(self.smoothing_fwhm))

    def settings(self) -> dict[str, Any]:
        """Everything but the mask, in a form that JSON can hold."""
        return {
            "source_shape": list(self.source.shape),
            "source_affine": self.source.affine.tolist(),
            "smoothing_fwhm": float(self.smoothing_fwhm),
            "voxel_size": self.voxel_size,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any], mask: np.ndarray) -> "VoxelSpace":
        source = Grid(tuple(settings["source_shape"]), np.array(settings["source_affine"]))
        return cls(source, mask.astype(bool), settings["smoothing_fwhm"], settings["voxel_size"])
