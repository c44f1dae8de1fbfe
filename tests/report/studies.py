"""Small synthetic studies that between them reach every part of the report."""

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_fsaverage

from cogvox.storage.synthetic import write_synthetic_study
from cogvox.synthetic.fluency import fluency_cohort

HOSTILE = "<img src=x onerror=alert(1)> $\\bad{$"
FEW_UNITS = "folds = 3\nrepeats = 2\npermutations = 19\nbootstraps = 10\n"


def image_study(folder):
    """Grey matter to a memory score, with visits and an age correction."""
    study = write_synthetic_study(
        folder,
        people=70,
        voxel_size=10,
        signal=4,
        models=["gaussian_process"],
        folds=3,
        repeats=2,
        permutations=19,
        bootstraps=10,
    )
    correction = '\n[corrections.age]\nconfounds = ["Age"]\nfit_on = "controls"\n'
    study.write_text(study.read_text() + correction)
    return study


def converter_study(folder):
    """Word lists, a table and surfaces to a two-valued target. Some names are hostile."""
    cohort = fluency_cohort()
    people = cohort.participants.dropna(subset="conversion")[::2].copy()
    (folder / "surfaces").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for side, mesh in load_fsaverage()["pial"].parts.items():
        patch = np.exp(-((mesh.coordinates[:, 1:] - (-55, 50)) ** 2).sum(axis=1) / 500)
        for id_, converts in zip(people["id"], pd.factorize(people["conversion"])[0], strict=True):
            thickness = 2.5 - (converts + rng.normal()) * patch + rng.normal(0, 0.1, len(patch))
            nib.freesurfer.write_morph_data(folder / "surfaces" / f"{id_}.{side}", thickness)
    people["sex"] = people["sex"].replace("M", f"_{HOSTILE}")
    people.to_csv(folder / "people.csv", index=False)
    cohort.lists[cohort.lists["task"].isin(["animals", "f"])].to_csv(
        folder / "lists.csv", index=False
    )
    brain = cohort.brain.rename(columns={"thickness_ica_01": HOSTILE})
    brain.to_csv(folder / "brain.csv", index=False)
    (folder / "study.toml").write_text(
        f"title = '{HOSTILE}'\nnote = 'Synthetic people.'\n"
        '[participants]\ntable = "people.csv"\nid = "id"\nage = "age"\nsex = "sex"\n'
        '[features.words]\nfluency = "lists.csv"\nscores = ["animals_raw", "f_repetitions"]\n'
        '[features.regions]\ntable = "brain.csv"\n'
        '[features.cortex]\nsurface = ["surfaces/{id}.left", "surfaces/{id}.right"]\n'
        "components = 2\n"
        f'[analysis]\ntargets = ["conversion"]\nmodels = ["gaussian_process"]\n{FEW_UNITS}'
    )
    return folder / "study.toml"
