"""Atlases that a study names in one word. nilearn downloads each once, and keeps it."""

import re
from functools import cache
from typing import Any

import numpy as np

from cogvox.errors import InputError
from cogvox.imaging.grid import Volume
from cogvox.imaging.regions import Parcellation

_NO_REGION = re.compile(r"Background|White Matter|Cerebral Cortex|Ventricle")


@cache
def fetch_atlas(name: str) -> Parcellation:
    from nilearn import datasets  # slow to import

    try:
        if name == "aal":
            found = datasets.fetch_atlas_aal(version="SPM12", verbose=0)
            return _parcellation(found.maps, map(int, found.indices), found.labels)
        cortex, nuclei = (
            _parcellation(own.maps, range(len(own.labels)), own.labels)
            for part in ("cortl", "sub")
            for own in [datasets.fetch_atlas_harvard_oxford(f"{part}-maxprob-thr25-2mm", verbose=0)]
        )
    except OSError as error:  # those of `requests` too
        raise InputError(
            f'analysis.atlas = "{name}" is not in {datasets.get_data_dirs()[0]}, and could not be '
            f"downloaded ({type(error).__name__}). Run `cogvox check` once where there is "
            "internet, and copy that folder here; or give the atlas's own files, as in "
            'atlas = { image = "atlas.nii.gz", labels = "atlas.txt" }.'
        ) from None
    return _joined(cortex, nuclei)


def _parcellation(image: Any, values: Any, names: list[str]) -> Parcellation:
    from nilearn.image import load_img

    loaded = load_img(image)
    regions = {
        v: name for v, name in zip(values, names, strict=True) if not _NO_REGION.search(name)
    }
    labels = np.asarray(loaded.dataobj).squeeze().round()
    kept = np.where(np.isin(labels, list(regions)), labels, 0)
    return Parcellation(Volume.from_stored(kept, loaded.affine), regions)


def _joined(cortex: Parcellation, nuclei: Parcellation) -> Parcellation:
    """They share a grid. The hippocampus is among the nuclei, which win where both have a label."""
    offset, inner = max(cortex.names), nuclei.labels.values
    values = np.where(inner > 0, inner + offset, cortex.labels.values)
    names = cortex.names | {offset + value: name for value, name in nuclei.names.items()}
    return Parcellation(Volume(values, cortex.labels.grid), names)
