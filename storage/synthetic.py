"""Writing the synthetic cohort as the files that a lab would have."""

import json
from collections.abc import Sequence

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.storage.files import Location, locate, write_atomic, write_csv
from cogvox.storage.folders import children
from cogvox.study.analysis import DEFAULT_MODELS
from cogvox.synthetic.brains import Brains
from cogvox.synthetic.cohort import synthetic_cohort
from cogvox.synthetic.fluency import fluency_cohort

_RECIPE = ".synthetic-cohort"

_STUDY = """\
title = "Synthetic cohort: memory scores from grey matter"
note = "Every person, map and score here is synthetic. The results say nothing about real patients."

[participants]
table = "participants.csv"  # one row per scan
id = "ID"                   # fills {{id}} below
diagnosis = "DX"
controls = "CN"
age = "Age"
sex = "Sex"
education = "Education"
site = "Site"

[features.grey_matter]
images = "gm/mwp1{{id}}.nii.gz"
smoothing_fwhm = 8  # mm
voxel_size = {voxel_size}  # mm

[analysis]
targets = {targets}  # columns of the table
models = {models}
folds = {folds}
repeats = {repeats}  # of the whole nested cross-validation
permutations = {permutations}  # for p-values; 0 for none
bootstraps = {bootstraps}  # for intervals; 0 for none
"""

_CONVERSION = """
[conversion]
visits = "visits.csv"  # one row per visit
months = "months"      # since the first visit
diagnosis = "DX"
"""


def write_synthetic_study(
    folder: Location,
    *,
    people: int,
    seed: int = 0,
    voxel_size: float = 4,
    signal: float = 1.0,
    left_hippocampus_only: bool = False,
    targets: Sequence[str] = ("RAVLT_immediate",),
    models: Sequence[str] = DEFAULT_MODELS,
    folds: int = 10,
    repeats: int = 5,
    permutations: int = 99,
    bootstraps: int = 50,
    conversion: bool = True,
) -> UPath:
    """Write maps, tables and a study file of a synthetic cohort.

    A second call for the same cohort writes only the files that are missing, so a study file that
    was edited stays as it is.

    Parameters
    ----------
    folder : path or URL
        A new or empty folder.
    people : int
        The size of the cohort.
    seed : int
        The same seed gives the same cohort.
    voxel_size : float
        Of the maps, in mm.
    signal : float
        Scales the atrophy, as for `synthetic_features`: 0 is none, and 2 is strong.
    left_hippocampus_only : bool
        Put all the atrophy there, to check where a map finds it.
    targets : list of str
        The columns to predict. This and the next five go into the study file's `[analysis]`.
    models : list of str
        Such as `"gaussian_process"` or `"elastic_net"`.
    folds : int
        How many folds each repeat has.
    repeats : int
        How often the whole cross-validation is run.
    permutations : int
        For p-values; 0 for none.
    bootstraps : int
        For intervals; 0 for none.
    conversion : bool
        Whether the study file names the visit history.

    Returns
    -------
    UPath
        The study file.

    Examples
    --------
    >>> from cogvox.storage.synthetic import write_synthetic_study
    >>> write_synthetic_study("lab", people=20, voxel_size=12).name
    'study.toml'
    """
    root = locate(folder)
    _claim(root, digest(people, seed, float(voxel_size), float(signal), left_hippocampus_only))
    cohort = synthetic_cohort(people=people, seed=seed)
    paths = [root / "gm" / f"mwp1{person}.nii.gz" for person in cohort.table["ID"]]
    if missing := {path for path in paths if not path.exists()}:
        brains = Brains(voxel_size=voxel_size, seed=seed)
        mask = brains.template > 0.001
        rows = cohort.grey_matter(
            brains, mask, signal=signal, left_hippocampus_only=left_hippocampus_only
        )
        for path, values in zip(paths, rows, strict=True):
            if path in missing:
                write_atomic(path, _nifti(values, mask, brains.affine))
    _write_missing(root, participants=cohort.table, visits=cohort.visits)
    study = root / "study.toml"
    if not study.exists():
        text = _STUDY.format(
            voxel_size=voxel_size,
            targets=json.dumps(list(targets)),
            models=json.dumps(list(models)),
            folds=folds,
            repeats=repeats,
            permutations=permutations,
            bootstraps=bootstraps,
        )
        write_atomic(study, (text + _CONVERSION if conversion else text).encode())
    return study


def write_synthetic_word_lists(folder: UPath) -> None:
    """A second cohort, like Clark's: people, their word lists and their brain measures."""
    _write_missing(folder, **vars(fluency_cohort()))


def _write_missing(folder: UPath, **tables: pd.DataFrame) -> None:
    for name, table in tables.items():
        if not (path := folder / f"{name}.csv").exists():
            write_csv(path, table)


def _claim(root: UPath, recipe: str) -> None:
    marker = root / _RECIPE
    if marker.exists():
        if marker.read_text() != recipe:
            raise InputError(f"{root} holds a different synthetic cohort. Name a new folder.")
    elif root.is_file() or children(root):
        raise InputError(f"{root} already holds other files. Name a new or empty folder.")
    else:
        write_atomic(marker, recipe.encode())


def _nifti(values: np.ndarray, mask: np.ndarray, affine: np.ndarray) -> bytes:
    volume = np.zeros(mask.shape, np.float32)
    volume[mask] = values
    image = nib.Nifti1Image(volume, affine, dtype=np.int16)
    image.set_sform(affine, "mni")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = "synthetic grey matter"
    return igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
