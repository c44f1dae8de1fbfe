"""NIfTI, MGH and Analyze files, from a disk or a URL, within limits.

nibabel interprets the headers. The voxels are read here, so that nothing is allocated on a header's
word alone and gzip goes through ISA-L.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from math import prod
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError
from nibabel.freesurfer.mghformat import MGHError, MGHHeader
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from upath import UPath

from cogvox.errors import InputError
from cogvox.imaging.grid import Grid, Volume

MAX_EXTRA_BYTES = 2**26
"""Before or after the voxels: header extensions, FreeSurfer's tags."""
VOXEL_SIZES_MM = (0.05, 50)

IMAGE_ENDING = re.compile(r"\.(nii|mgh|img|hdr)(\.gz)?$|\.mgz$", re.IGNORECASE)
_PAIR = re.compile(r"\.(hdr|img)(\.gz)?$", re.IGNORECASE)
_BEST_DEFLATE_RATIO = 1032
_BAD_HEADER = (HeaderDataError, WrapStructError, MGHError, KeyError, ValueError, OverflowError)
_AGAIN = "Copy or make the file again"


@dataclass(frozen=True)
class VoxelLayout:
    """What a header says about the voxels."""

    grid: Grid
    volumes: int
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float
    oriented: bool
    """Whether the header says which side is left."""

    @property
    def volume_bytes(self) -> int:
        return prod(self.grid.shape) * self.dtype.itemsize


def image_files(path: UPath) -> list[UPath]:
    """The file of voxels; for a pair, then its header and SPM's optional matrix file."""
    if not (pair := _PAIR.search(path.name)):
        return [path]
    stem, gz = path.name[: pair.start()], pair[2] or ""
    endings = [f".img{gz}", f".hdr{gz}", ".mat"]
    return [path.with_name(stem + (e.upper() if pair[1].isupper() else e)) for e in endings]


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Turn whatever is wrong with an image into a problem that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None
    except (EOFError, igzip.BadGzipFile, IsalError) as error:  # type: ignore[misc]
        raise InputError(f"{path}: damaged or cut short ({error}). {_AGAIN}.") from None
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path}: no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from None


@np.errstate(all="ignore")  # a damaged header holds any numbers
def read_layout(path: UPath) -> VoxelLayout:
    try:
        header, affine, oriented = _read_header(path)
        shape = (*map(int, header.get_data_shape()), 1, 1)
        dtype, offset = header.get_data_dtype(), int(header.get_data_offset())
        slope, intercept = header.get_slope_inter()
    except _BAD_HEADER as error:
        raise InputError(f"not a NIfTI, MGH or Analyze image ({error}). {_AGAIN}") from None
    if isinstance(header, nib.Nifti1Header) and len(image_files(path)) == 1:
        offset = max(offset, header.single_vox_offset)  # some writers leave it 0
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise InputError(f"its voxels are of type {dtype}, but plain numbers are expected")
    if min(shape) < 1 or not 0 <= offset <= MAX_EXTRA_BYTES:
        raise InputError(f"its header claims shape {shape[:-2]} from byte {offset:,}. {_AGAIN}")
    grid = Grid(shape[:3], affine)
    smallest, largest = VOXEL_SIZES_MM
    if not (
        np.isfinite(affine).all()
        and smallest <= grid.voxel_sizes.min() <= grid.voxel_sizes.max() <= largest
        and np.linalg.matrix_rank(affine[:3, :3], tol=1e-3) == 3
    ):
        raise InputError(
            f"its affine gives {grid}, but three independent axes with voxels of "
            f"{smallest} to {largest} mm are expected. Repair the header"
        )
    return VoxelLayout(grid, prod(shape[3:]), dtype, offset, slope or 1, intercept or 0, oriented)


def read_volumes(path: UPath, layout: VoxelLayout, indices: Sequence[int]) -> Iterator[Volume]:
    """The volumes at rising `indices`, in one pass over the file. NaN is kept."""
    voxels = image_files(path)[0]
    end = layout.offset + layout.volumes * layout.volume_bytes
    size = voxels.stat().st_size
    if end > size * (_BEST_DEFLATE_RATIO if _is_gzipped(voxels) else 1):
        raise EOFError(f"{size:,} bytes cannot hold the {end:,} that its header describes")
    with _opened(voxels) as stream:
        for index in indices:
            stream.seek(layout.offset + index * layout.volume_bytes)
            content = stream.read(layout.volume_bytes)
            if len(content) < layout.volume_bytes:
                raise EOFError(f"it ends before the {end:,} bytes that its header describes")
            if index == layout.volumes - 1 and _is_gzipped(voxels):
                _read_to_checksum(stream)
            stored = np.frombuffer(content, layout.dtype).reshape(layout.grid.shape, order="F")
            if (layout.slope, layout.intercept) != (1, 0):
                stored = np.multiply(stored, layout.slope, dtype=np.float32)
                stored += layout.intercept
            yield Volume.from_stored(stored, layout.grid.affine)


def gzipped(image: nib.Nifti1Image) -> bytes:
    """A .nii.gz file without a date, so that equal images give equal files."""
    return igzip.compress(image.to_bytes(), mtime=0)


def _read_to_checksum(stream: IO[bytes]) -> None:
    piece = 2**16
    if all(stream.read(piece) for _ in range(MAX_EXTRA_BYTES // piece)):
        raise InputError(f"it unpacks to far more than its header describes. {_AGAIN}")


def _read_header(path: UPath) -> tuple[Any, np.ndarray, bool]:
    files = image_files(path)
    with _opened(files[1] if len(files) > 1 else path) as stream:
        block = stream.read(nib.Nifti2Header.sizeof_hdr)
    if not block:
        raise InputError(f"the file is empty. {_AGAIN}")
    if path.name.lower().endswith((".mgz", ".mgh", ".mgh.gz")):
        mgh = MGHHeader(block[: MGHHeader._hdrdtype.itemsize], check=False)
        return mgh, mgh.get_affine(), True
    for kind in (nib.Nifti1Header, nib.Nifti2Header):
        if kind.may_contain_header(block):
            nifti = kind(block[: kind.sizeof_hdr], check=False)
            return nifti, *_nifti_affine(nifti)
    if len(files) == 1 or not nib.AnalyzeHeader.may_contain_header(block):
        raise ValueError("no header was recognised")
    matrix = files[2].read_bytes() if files[2].exists() else b""
    parts = {"header": block, "image": b"", "mat": matrix}
    analyze = nib.Spm2AnalyzeImage.from_file_map(
        {name: nib.FileHolder(fileobj=BytesIO(content)) for name, content in parts.items()}
    )
    header = nib.Spm2AnalyzeHeader(block[: nib.AnalyzeHeader.sizeof_hdr], check=False)
    return header, analyze.affine, bool(matrix)


def _nifti_affine(header: nib.Nifti1Header) -> tuple[np.ndarray, bool]:
    if header["pixdim"][0] != -1:
        header["pixdim"][0] = 1  # the standard reads 0 as 1
    affine = header.get_best_affine()
    both = header["sform_code"] and header["qform_code"] and np.isfinite(affine).all()
    if both and np.linalg.det(affine) * header["pixdim"][0] < 0:
        raise InputError(
            "its sform and qform disagree on left and right. Find out which is true and copy it "
            "over the other, as with `fslorient -copysform2qform`"
        )
    return affine, bool(header["sform_code"] or header["qform_code"])


def _is_gzipped(path: UPath) -> bool:
    return path.suffix.lower() in (".gz", ".mgz")


@contextmanager
def _opened(path: UPath) -> Iterator[IO[bytes]]:
    with path.open("rb") as stream:
        yield igzip.open(stream) if _is_gzipped(path) else stream
