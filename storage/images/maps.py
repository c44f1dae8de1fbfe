"""Reading grey-matter maps and writing maps of results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from nibabel.affines import apply_affine
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.imaging.grid import Grid, Volume
from cogvox.imaging.quality import count_enclosed
from cogvox.imaging.space import VoxelSpace
from cogvox.storage.files import locate, write_atomic
from cogvox.storage.images.formats import gzipped, naming, read_layout, read_volumes
from cogvox.study.cohort import Scan


@dataclass(frozen=True)
class Map:
    """One image as read, with 0 wherever it held no number."""

    volume: Volume
    gaps: np.ndarray | None
    """Where it held NaN or infinity, if anywhere."""
    oriented: bool

    def digest(self) -> str:
        """The same for the same voxels, whatever the file's name, format or axis order."""
        return digest(self.volume.values.T)

    def gaps_inside(self) -> int:
        return 0 if self.gaps is None else count_enclosed(self.gaps, self.volume.values > 0)


def scan_name(scan: Scan) -> str:
    return scan.path if scan.volume is None else f"{scan.path} (volume {scan.volume + 1})"


def read_maps(scans: Sequence[Scan]) -> Iterator[Map]:
    """The scans of one file, which must come in the order of their volumes."""
    path = locate(scans[0].path)
    with naming(scans[0].path):
        layout = read_layout(path)
        indices = [scan.volume or 0 for scan in scans]
        if scans[0].volume is None and layout.volumes > 1:
            raise InputError(
                f"it holds {layout.volumes} volumes where one is expected. Give one 3D map per "
                "file, or for a merged 4D file the list of IDs in the order of its volumes"
            )
        if indices[-1] >= layout.volumes:
            raise InputError(
                f"it holds {layout.volumes} volumes, but its list of IDs asks for volume "
                f"{indices[-1] + 1}. List exactly one ID for each volume"
            )
        for volume in read_volumes(path, layout, indices):
            gaps = None
            if not (finite := np.isfinite(volume.values)).all():
                cleaned = np.asfortranarray(np.where(finite, volume.values, 0))
                volume, gaps = replace(volume, values=cleaned), ~finite
            yield Map(volume, gaps, layout.oriented)


def read_map(scan: Scan) -> Map:
    (image,) = read_maps([scan])
    return image


def read_mask(path: str, grid: Grid) -> np.ndarray:
    """Which voxels of a grid lie in a mask image, on whatever grid that is stored."""
    volume = read_map(Scan(path)).volume
    voxels = np.indices(grid.shape, np.int16).reshape(3, -1).T
    # Resampling leaves rounding errors such as 1e-15 where a mask was 0.
    residue = 1e-5 * np.clip(volume.values.max(), 0, 1)
    mask = volume.nearest(apply_affine(grid.affine, voxels)).reshape(grid.shape) > residue
    if not mask.any():
        raise InputError(
            f"{path}: the mask covers none of the maps' {grid}. Give a mask in the maps' space "
            "that is positive inside, or a smaller voxel_size."
        )
    return mask


def read_features(scan: Scan, space: VoxelSpace, *, image: Map | None = None) -> np.ndarray:
    """The row that a scan would have in a cube of that space. `image` spares reading it again."""
    volume = (image or read_map(scan)).volume
    with naming(scan_name(scan)):
        if not volume.values.any():
            raise InputError("the map is empty: every voxel is zero or NaN. Segment the scan again")
        return space.features(volume)


def write_map(path: UPath, space: VoxelSpace, values: np.ndarray, *, outside: float = 0) -> None:
    """Write one value per feature as .nii or .nii.gz."""
    image = space.to_image(values, outside=outside)
    write_atomic(path, gzipped(image) if path.suffix == ".gz" else image.to_bytes())
