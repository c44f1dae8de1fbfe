"""Small synthetic studies that between them reach every part of the report."""

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_fsaverage

from cogvox.storage.synthetic import write_synthetic_study
from cogvox.synthetic.fluency import fluency_cohort
from simulations.studies import followed_up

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


def long_name(start):
    return (start + "_WIDE_measurement_of_something_very_particular_indeed_in_this_cohort")[:64]


SCORE, STAGE, MAPS = map(long_name, ("memory", "stage", "maps"))
SECRET = "Qzxvwk"
"""In every ID, label and path of `private_study`."""


def private_study(folder):
    """Each kind of target, with names of 64 characters, and a site and a diagnosis of a few."""
    folder = folder / f"{SECRET}-lab"
    write_synthetic_study(folder, people=140, voxel_size=12, signal=4)
    people, rng = pd.read_csv(folder / "participants.csv"), np.random.default_rng(0)
    people["Subject"] = [f"{SECRET}{n:03}" for n in range(len(people))]
    for old, new in zip(people["ID"], people["Subject"], strict=True):
        (folder / f"gm/mwp1{old}.nii.gz").rename(folder / f"gm/{new}.nii.gz")
    (folder / f"gm/{SECRET}007.nii.gz").unlink()
    memory = people[SCORE] = people["RAVLT_immediate"].mask(people.index == 9)
    people[STAGE] = people["DX"].map(lambda label: long_name(f"{SECRET}_{label}"))
    people["impaired"] = np.where(people["DX"] == "CN", "FALSE", "TRUE")
    people["DX"] = people["DX"].mask(people.index < 4, f"{SECRET}-rare")
    people["Site"] = [f"{SECRET}-site{n % 3 if n > 2 else 9}" for n in people.index]
    people["Gene"] = rng.choice([f"{SECRET}-a", f"{SECRET}-b"], len(people))
    hazard = ((memory.mean() - memory) / memory.std()).fillna(0).to_numpy()
    people["years"], status = followed_up(hazard, rng).T
    people["end"] = [f"{SECRET}-{code:.0f}" for code in status]
    people.to_csv(folder / "people.csv", index=False)
    (folder / "study.toml").write_text(
        f"""title = "Synthetic people of {SECRET}-site0"
note = "From {folder.as_posix()}/people.csv, checked for {SECRET}012."
[participants]
table = "{folder.as_posix()}/people.csv"
id = "Subject"
diagnosis = "DX"
age = "Age"
sex = "Sex"
site = "Site"
[features.{MAPS}]
images = "gm/{{id}}.nii.gz"
[analysis]
targets = ["impaired", "{SCORE}", "{STAGE}", "dementia"]
primary = {{ target = "{SCORE}" }}
baseline = ["Age", "Gene"]
learning_curve = [0.5]
models = ["gaussian_process"]
{FEW_UNITS}
[targets.dementia]
time = "years"
status = "end"
event = ["{SECRET}-1"]
competing = ["{SECRET}-2"]
horizons = [4]
[labels]
Age = "age at the scan"
[units]
{SCORE} = "words"
[value_labels.Sex]
F = "women"
M = "men"
"""
    )
    return folder / "study.toml"
