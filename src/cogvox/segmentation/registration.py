"""The steps that ANTs does: affine registration and the nonlinear warp.

Both take a scan that is already on the `MNI` grid, so their cost does not depend on its size.
"""

import os
from tempfile import TemporaryDirectory
from typing import Any

import ants
import numpy as np
from nibabel.affines import from_matvec

from cogvox.segmentation.template import COARSE, coarsen, load_template, local_contrast, refine
from cogvox.segmentation.warp import Warp

# With more threads ITK adds in a varying order, and the same scan gives different maps.
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"


def register_affine(t1: np.ndarray) -> np.ndarray:
    """The 4 × 4 transform that takes the template's millimetres to their match in the scan."""
    template = load_template()
    with TemporaryDirectory() as folder:
        found = "identity"
        for kind, shrink in (("Similarity", (2,)), ("Affine", (2, 1))):
            (found,) = _register(
                t1,
                (template.depth > 0) & template.far_from_ventricles,
                type_of_transform=kind,
                initial_transform=found,
                outprefix=f"{folder}/{kind}",
                aff_metric="GC",
                aff_iterations=(50, 15)[: len(shrink)],
                aff_shrink_factors=shrink,
                aff_smoothing_sigmas=tuple(factor - 1 for factor in shrink),
                aff_random_sampling_rate=0.5,
            )["fwdtransforms"]
        transform = ants.read_transform(found)
    matrix, shift = transform.parameters[:9].reshape(3, 3), transform.parameters[9:]
    centre = transform.fixed_parameters
    return from_matvec(matrix, shift + centre - matrix @ centre)


def register_warp(t1: np.ndarray) -> Warp:
    """SyN at 12, 6 and 3 mm.

    Squared differences of local contrast match as well as ANTs' neighbourhood correlation does,
    for a fraction of the work.
    """
    depth = load_template().depth
    # The template has no scalp, and a warp would squeeze the scan's into the cortex.
    scalped = t1 * np.clip((depth + 6) / 3, 0, 1)
    with TemporaryDirectory() as folder:
        found = _register(
            scalped,
            depth > -4,
            type_of_transform="SyNOnly",
            initial_transform="identity",
            outprefix=f"{folder}/",
            syn_metric="meansquares",
            reg_iterations=(20, 25, 10),
        )
        return Warp(_field(found["fwdtransforms"][0]), _field(found["invtransforms"][-1]))


def _register(t1: np.ndarray, region: np.ndarray, **settings: Any) -> dict[str, Any]:
    template = load_template()
    # ANTs rescales each image by its own extremes, so clipping keeps the two on one scale.
    fixed, moving = (
        _to_ants(local_contrast(coarsen(image), 3).clip(-1.2, 1.2)) for image in (template.t1, t1)
    )
    mask = _to_ants(coarsen(region) > 0.5)
    return ants.registration(
        fixed, moving, mask=mask, mask_all_stages=True, random_seed=1, **settings
    )


def _field(file: str) -> np.ndarray:
    return np.stack([refine(axis) for axis in np.moveaxis(ants.image_read(file).numpy(), -1, 0)])


def _to_ants(values: np.ndarray) -> Any:
    """ITK's axes are named otherwise, which is harmless as every image here shares one grid."""
    origin, spacing = tuple(COARSE.affine[:3, 3]), tuple(COARSE.voxel_sizes)
    return ants.from_numpy(values.astype(np.float32), origin=origin, spacing=spacing)
