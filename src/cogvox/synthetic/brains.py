"""Synthetic grey-matter maps: the MNI152 template, varied from person to person.

A map is the template times the exponential of a sum of smooth fields: anatomy that people share in
different amounts, age, site, regional atrophy, and a field that is each person's own.
"""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from cogvox.imaging.resampling import FWHM_PER_SIGMA, along_axes

BOX_MM = ((-78, 78), (-112, 80), (-72, 88))
LATTICE_MM = 5
ANATOMY_MODES = 30
SITES = 6

# Centre in the left hemisphere (mm), full width at half maximum (mm), loss per SD of disease.
_LEFT = {
    "hippocampus": ((-27, -20, -15), (12, 24, 12), 0.060),
    "amygdala": ((-23, -3, -19), (12, 12, 12), 0.045),
    "entorhinal cortex": ((-23, -8, -34), (12, 18, 12), 0.040),
    "middle temporal gyrus": ((-57, -32, -8), (18, 45, 22), 0.018),
    "inferior temporal gyrus": ((-50, -22, -28), (20, 40, 16), 0.016),
    "angular gyrus": ((-46, -62, 34), (22, 26, 26), 0.014),
    "precuneus": ((-7, -56, 34), (14, 28, 30), 0.014),
}
_REGIONS = [
    ((side * x, y, z), widths, loss)
    for (x, y, z), widths, loss in _LEFT.values()
    for side in (1, -1)
]


class Brains:
    """Draws maps on one grid, as they would look after smoothing by `smoothing_fwhm` mm."""

    def __init__(self, *, voxel_size: float, smoothing_fwhm: float = 0, seed: int = 0) -> None:
        self.axes = _axes(voxel_size)
        self.affine = np.diag([voxel_size] * 3 + [1.0])
        self.affine[:3, 3] = [axis[0] for axis in self.axes]
        self._blur = float(np.hypot(smoothing_fwhm, voxel_size / 2))
        self._seed = seed

    @cached_property
    def template(self) -> np.ndarray:
        density, axes = _mni_grey_matter()
        return along_axes(density, _gaussian_weights(axes, self.axes, self._blur))

    def draw(
        self,
        *,
        disease: np.ndarray,
        age: np.ndarray,
        site: np.ndarray,
        mask: np.ndarray,
        left_hippocampus_only: bool = False,
    ) -> Iterator[np.ndarray]:
        """Each person's values in `mask`. `disease` is in SDs, `site` a number below `SITES`."""
        rng = np.random.default_rng([self._seed, 1])
        regions = _REGIONS[:1] if left_hippocampus_only else _REGIONS
        anatomy = self._fields(rng, 24, mask)
        patterns = np.stack(
            [
                *(0.04 / np.sqrt(1 + mode) * next(anatomy) for mode in range(ANATOMY_MODES)),
                *(0.02 * next(anatomy) for _ in range(SITES)),
                -0.004 * (1 + 0.5 * next(anatomy)),
                *(-loss * self._blob(centre, widths)[mask] for centre, widths, loss in regions),
            ]
        ).astype(np.float32)
        people = len(disease)
        # Disease takes its own course in each person, so no single region tells all of it.
        atrophy = disease[:, None] + 0.8 * rng.normal(size=(people, len(regions)))
        if left_hippocampus_only:
            atrophy *= 2
        loadings = np.column_stack(
            [rng.normal(size=(people, ANATOMY_MODES)), np.eye(SITES)[site], age - 75, atrophy]
        ).astype(np.float32)
        template, own = self.template[mask], self._fields(rng, 6, mask)
        for block in np.array_split(loadings, -(-people // 32)):
            for shared in block @ patterns:
                yield template * np.exp(shared + 0.13 * next(own))

    def _fields(
        self, rng: np.random.Generator, fwhm: float, mask: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Gaussian random fields whose SD is about 1 before the grid's blur."""
        lattice = _axes(max(LATTICE_MM, fwhm / 2, self._blur / 2))
        sharp = _gaussian_weights(lattice, self.axes, fwhm)
        weights = _gaussian_weights(lattice, self.axes, np.hypot(fwhm, self._blur))
        spread = np.prod([np.sqrt((matrix**2).sum(axis=1).mean()) for matrix in sharp])
        shape = [len(axis) for axis in lattice]
        while True:
            yield along_axes(rng.standard_normal(shape, np.float32), weights)[mask] / spread

    def _blob(self, centre: tuple[int, ...], widths: tuple[int, ...]) -> np.ndarray:
        x, y, z = (
            np.exp(-0.5 * ((axis - middle) * FWHM_PER_SIGMA / np.hypot(width, self._blur)) ** 2)
            for axis, middle, width in zip(self.axes, centre, widths, strict=True)
        )
        return x[:, None, None] * y[:, None] * z


def _axes(step: float) -> list[np.ndarray]:
    """Voxel centres along x, y and z, evenly about the middle of the box."""
    counts = [int((high - low) / step) + 1 for low, high in BOX_MM]
    return [
        (low + high) / 2 + step * (np.arange(count) - (count - 1) / 2)
        for (low, high), count in zip(BOX_MM, counts, strict=True)
    ]


def _gaussian_weights(
    source: list[np.ndarray], target: list[np.ndarray], fwhm: float
) -> list[np.ndarray]:
    matrices = []
    for old, new in zip(source, target, strict=True):
        weights = np.exp(-0.5 * ((new[:, None] - old) * FWHM_PER_SIGMA / fwhm) ** 2)
        weights /= weights.sum(axis=1, keepdims=True)
        weights[weights < 1e-6] = 0  # denormal numbers make matrix products slow
        matrices.append(weights.astype(np.float32))
    return matrices


@cache
def _mni_grey_matter() -> tuple[np.ndarray, list[np.ndarray]]:
    from nilearn.datasets import load_mni152_gm_template  # slow to import

    image = load_mni152_gm_template(resolution=1)
    axes = [image.affine[axis, 3] + np.arange(image.shape[axis]) for axis in range(3)]
    return 0.8 * image.get_fdata(dtype=np.float32), axes
