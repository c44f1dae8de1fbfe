"""The picture by which a person judges a segmentation."""

from io import BytesIO
from textwrap import fill

from matplotlib.figure import Figure

from cogvox.segmentation.maps import MapKind
from cogvox.segmentation.pipeline import Segmentation
from cogvox.segmentation.template import MNI, VOXEL_MM, load_template

SLICES_MM = ((0, -27), (0, 6), (1, -21), (2, -18), (2, 9), (2, 45))
"""Axis and position. The first, third and fourth pass through the hippocampus."""


def quality_picture(result: Segmentation, name: str) -> bytes:
    """A PNG: the scan with its grey matter outlined, and the map within the template's outline."""
    rows = (
        ("T1, grey matter", result.t1, result.maps[MapKind("grey", "affine")]),
        ("modulated, template", result.maps[MapKind("grey", "modulated")], load_template().depth),
    )
    figure = Figure(figsize=(16, 6.6), facecolor="black")
    panels = figure.subplots(len(rows), len(SLICES_MM))
    figure.subplots_adjust(0.02, 0.04, 1, 0.87, 0.02, 0.1)
    for axes, (label, image, outline) in zip(panels, rows, strict=True):
        axes[0].set_ylabel(label, color="white")
        for panel, (axis, position) in zip(axes, SLICES_MM, strict=True):
            index = round((position - MNI.affine[axis, 3]) / VOXEL_MM)
            panel.imshow(image.take(index, axis).T, cmap="gray", origin="lower", vmin=0, vmax=1.25)
            panel.contour(outline.take(index, axis).T, [0.5], colors="orange", linewidths=0.5)
            panel.set(xticks=[], yticks=[])
            panel.set_xlabel(f"{'xyz'[axis]} = {position}", color="white")
    problem = result.checks.problem()
    volumes = ", ".join(f"{tissue} {ml:.0f} ml" for tissue, ml in result.volumes_ml.items())
    verdict = f"FLAGGED: {problem}" if problem else volumes
    figure.suptitle(
        f"{name}\n{fill(verdict, 170)}. Left is left. For research use, not a medical device.",
        color="tomato" if problem else "white",
        parse_math=False,
    )
    picture = BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
