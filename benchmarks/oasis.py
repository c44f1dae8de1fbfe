"""The real OASIS-1 test data as arrays, from the folder in COGVOX_TEST_DATA."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cogvox.imaging.resampling import smooth_and_resample
from cogvox.imaging.space import MASK_THRESHOLD
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.images.maps import read_map
from cogvox.storage.study.file import read_study


def oasis_maps() -> tuple[np.ndarray, pd.DataFrame]:
    """The study's features, and its table."""
    cohort = read_cohort(read_study(_folder() / "study.toml"))
    volumes = (read_map(scan).volume for scan in cohort.scans["grey_matter"])
    maps = np.array([smooth_and_resample(v, smoothing_fwhm=8, voxel_size=4) for v in volumes])
    return maps[:, maps.mean(axis=0) >= MASK_THRESHOLD], cohort.table


def oasis_problems() -> Iterator[tuple[str, np.ndarray, pd.Series]]:
    """Maps and thickness, each with MMSE and with age; one scan per person."""
    clinical = pd.read_csv(_folder() / "oasis_cross-sectional.csv", index_col="ID")
    thickness = pd.read_csv(_folder() / "ants_thickness.csv", index_col="Subject").dropna()
    thickness.index = thickness.index.str[:13]
    thickness = thickness[thickness.index.str.endswith("MR1")]
    maps, table = oasis_maps()
    for name, X, ids in (("maps", maps, table.index), ("thickness", thickness, thickness.index)):
        for score in ("MMSE", "Age"):
            y = clinical.loc[ids, score].astype(float)
            yield f"OASIS-1 {name}", np.asarray(X)[y.notna()], y.dropna()


def _folder() -> Path:
    return Path(os.environ["COGVOX_TEST_DATA"]).resolve() / "oasis1"
