"""Pictures of the brain: slices, the interactive viewer and the cortical surface.

Maps lie on the cohort's own mean map, which is the right anatomy whatever space they are in.
Slices are drawn here as one image, since nilearn takes three times as long over the same five.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from cogvox.imaging.space import VoxelSpace
from cogvox.report.figures import WIDTH, drawn
from cogvox.report.page import Viewer

_VIEWS = ((2, 3), (1, 1), (0, 1))
"""Each axis, with how many slices are taken across it."""
_PIXEL_MM = 1.25
_APART_MM = 12
_VIEWER_HEAD = """<style>
body { margin: 0; color: white; font: 13px Arial, sans-serif }
canvas { display: block }
canvas + div { position: absolute; top: 0; left: 12px }
</style>
<script>
// A frame can get its first size after it has drawn, without any event, and would stay blank.
new ResizeObserver(() => dispatchEvent(new Event("resize"))).observe(document.documentElement);
</script>"""
_SIGNED = ListedColormap(
    np.vstack(
        [
            colormaps["GnBu_r"](np.linspace(0, 0.55, 128)),
            colormaps["YlOrRd"](np.linspace(0.3, 1, 128)),
        ]
    )
)
"""Without white in the middle, where a small weight would look like a hole in the anatomy."""
_UNSIGNED = ListedColormap(_SIGNED(np.arange(128, 256)))


class Layer(NamedTuple):
    title: str
    values: np.ndarray
    """One for each feature. NaN is not drawn."""
    signed: bool = True
    limit: float | None = None
    colormap: Colormap | None = None

    @property
    def colours(self) -> ScalarMappable:
        limit = self.limit or np.abs(np.nan_to_num(self.values)).max() or 1
        colormap = self.colormap or (_SIGNED if self.signed else _UNSIGNED)
        return ScalarMappable(Normalize(-limit * self.signed, limit), colormap)


@drawn
def slices(space: VoxelSpace, anatomy: np.ndarray, layers: Sequence[Layer]) -> Figure:
    """A row for each layer, through the places where the first is strongest."""
    box = ndimage.find_objects(space.mask.astype(np.int8))[0]
    sizes = voxel_sizes(space.affine)
    strength = space.unmask(np.nan_to_num(layers[0].values) ** 2 + 1e-30)[box]
    cuts = [(a, i) for a, count in _VIEWS for i in _strongest(strength, a, count, sizes[a])]

    def tiles(values: np.ndarray, *, outside: float, order: int) -> list[np.ndarray]:
        volume = space.unmask(values.astype(float), outside=outside)[box]
        return [
            ndimage.zoom(
                volume.take(index, axis),
                np.delete(sizes, axis) / _PIXEL_MM,
                order=order,
                mode="nearest",
                grid_mode=True,
            ).T
            for axis, index in cuts
        ]

    greys = tiles(anatomy / (anatomy.max() or 1), outside=0, order=1)
    grey, centres = _side_by_side(greys, 0)
    across = WIDTH - 0.9
    height = min(across * grey.shape[0] / grey.shape[1], 1.8)
    tall = len(layers) * (height + 0.28) + 0.2
    figure = Figure(figsize=(WIDTH, tall))
    for row, layer in enumerate(layers):
        values, _ = _side_by_side(tiles(layer.values, outside=np.nan, order=0), np.nan)
        picture = np.repeat(1 - 0.6 * grey.clip(0, 1)[..., None], 3, axis=2)
        shown = ~np.isnan(values)
        picture[shown] = layer.colours.to_rgba(values[shown])[:, :3]
        bottom = tall - (row + 1) * (height + 0.28)
        panel = figure.add_axes((0.02, bottom / tall, across / WIDTH, height / tall))
        panel.imshow(picture, origin="lower", interpolation="none")
        panel.set_title(layer.title)
        panel.set_axis_off()
        _add_scale(
            figure, layer, (0.915, (bottom + 0.1 * height) / tall, 0.012, 0.8 * height / tall)
        )
    start = np.array([part.start for part in box])
    below = [("L", 0.15 * centres[0]), ("R", 1.8 * centres[0])]
    for (axis, index), centre in zip(cuts, centres, strict=True):
        voxel = (np.array(strength.shape) - 1) / 2
        voxel[axis] = index
        position = apply_affine(space.affine, start + voxel)[axis]
        below.append((f"{'xyz'[axis]} = {round(position)}", centre))
    for text, x in below:
        panel.annotate(text, (x, 0), (0, -11), textcoords="offset points", ha="center")
    return figure


def _strongest(strength: np.ndarray, axis: int, count: int, size: float) -> list[int]:
    totals = np.moveaxis(strength, axis, 0).sum(axis=(1, 2))
    apart = min(_APART_MM / size, len(totals) / (2 * count))
    chosen: list[int] = []
    for index in np.argsort(-totals, kind="stable").tolist():
        if len(chosen) < count and all(abs(index - other) >= apart for other in chosen):
            chosen.append(index)
    return sorted(chosen)


def _side_by_side(tiles: list[np.ndarray], blank: float) -> tuple[np.ndarray, np.ndarray]:
    """One picture, which draws faster than an axes for each tile; and where their centres are."""
    height = max(len(tile) for tile in tiles)
    padded = [
        np.pad(tile, ((spare // 2, spare - spare // 2), (3, 3)), constant_values=blank)
        for tile in tiles
        for spare in [height - len(tile)]
    ]
    widths = np.array([tile.shape[1] for tile in padded])
    return np.hstack(padded), widths.cumsum() - widths / 2


def _add_scale(figure: Figure, layer: Layer, box: tuple[float, float, float, float]) -> None:
    low, high = layer.colours.get_clim()
    ticks = [low, (low + high) / 2, high]
    bar = figure.colorbar(layer.colours, cax=figure.add_axes(box), ticks=ticks, format="%.2g")
    bar.ax.tick_params(labelsize=7, length=0)
    bar.outline.set_visible(False)


def viewer(space: VoxelSpace, anatomy: np.ndarray, layer: Layer) -> Viewer:
    """nilearn's slice viewer, as a page that needs no network."""
    from nilearn.image import resample_img  # nilearn takes half a second to import
    from nilearn.plotting import view_img

    values = np.nan_to_num(layer.values)
    size = np.clip(voxel_sizes(space.affine).min() / 2, 2, 3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # nilearn sorts a masked array
        background = resample_img(
            space.to_image(anatomy), np.diag([size] * 3), interpolation="linear"
        )
        page = view_img(
            space.to_image(values),
            background,
            cut_coords=space.coordinates()[np.abs(values).argmax()],
            cmap=_SIGNED,
            black_bg=True,
            dim=0,
            draw_cross=False,  # it would hide the peak of a sparse map
            resampling_interpolation="nearest",
        ).get_standalone()
    offline = re.sub(r"<link\b[^>]*>", "", page).replace("</head>", f"{_VIEWER_HEAD}</head>")
    x, y, z = background.shape
    return Viewer(
        offline,
        aspect=round((2 * x + y) / (1.12 * max(y, z)), 2),
        caption=f"{layer.title}, as above. Click or drag to move through the brain.",
    )


@drawn
def surface(hemispheres: Mapping[str, np.ndarray]) -> Figure:
    """Values on fsaverage5, by `left` and `right`, each from the side and from the midline."""
    from nilearn.datasets import load_fsaverage

    meshes = load_fsaverage("fsaverage5")["pial"].parts
    layer = Layer("", np.concatenate(list(hemispheres.values())), colormap=colormaps["RdBu_r"])
    figure = Figure(figsize=(WIDTH, 1.55), dpi=200)
    views = [(side, view) for side in hemispheres for view in ("lateral", "medial")]
    for place, (side, view) in enumerate(views):
        towards = 1 if (side == "right") == (view == "lateral") else -1
        faces = meshes[side].faces
        corners = meshes[side].coordinates[faces] * (towards, towards, 1)
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        facing = normals[:, 0] / np.linalg.norm(normals, axis=1)
        order = np.argsort(corners[..., 0].mean(axis=1))
        order = order[facing[order] > 0]
        colours = layer.colours.to_rgba(hemispheres[side][faces[order]].mean(axis=1))[:, :3]
        shaded = colours * (0.5 + 0.48 * facing[order, None])
        panel = figure.add_axes((0.225 * place, 0, 0.22, 0.85), aspect="equal")
        panel.add_collection(
            PolyCollection(corners[order, :, 1:], color=shaded, linewidth=0.1, rasterized=True)
        )
        panel.autoscale()
        panel.set_axis_off()
        panel.set_title(f"{side.capitalize()}, {view}", loc="center")
    _add_scale(figure, layer, (0.915, 0.12, 0.012, 0.62))
    return figure
