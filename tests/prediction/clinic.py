"""A small synthetic clinic with every kind of input, and training without Prefect or a report."""

from dataclasses import dataclass

import nibabel as nib
import numpy as np
import pandas as pd
from upath import UPath

from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.final_model import summarise_and_save
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.schedule import schedule_study
from cogvox.tasks.units import compute_block
from tests.imaging.maps import grey_matter, save

ANIMALS = (
    *("cat", "dog", "cow", "pig", "horse", "sheep", "goat", "lion"),
    *("tiger", "bear", "wolf", "fox", "duck", "hen", "owl", "eagle"),
)
FEATURES = {
    "gm": 'images = "gm/mwp1{id}.nii"\nvoxel_size = 8',
    "regions": 'table = "regions.csv"',
    "volumes": 'stats = "fs/{id}/stats/aseg.stats"',
    "cortex": 'surface = "fs/{id}/surf/lh.thickness.mgh"\ncomponents = 3',
    "words": 'fluency = "lists.csv"\nschemes = { animals = "scheme.csv" }\n'
    'scores = ["animals_raw", "animals_intrusions", "animals_ica_01", "animals_ica_02"]',
}


def write_clinic(folder, people, *, seed=0, prefix="Zq"):
    rng = np.random.default_rng(seed)
    ids = [f"{prefix}{number:03}x" for number in rng.permutation(people)]
    health = rng.normal(size=people)
    table = pd.DataFrame(
        {
            "ID": ids,
            "MMSE": np.clip(26 + 3 * health + rng.normal(size=people), 0, 30).round(),
            "DX": np.where(health + rng.normal(size=people) > 0, "CN", "AD"),
            "Age": rng.uniform(60, 90, people).round(1),
            "Sex": np.resize(["F", "F", "M", "M"], people),
            "Site": np.resize(["North", "South", "West"], people),
        }
    )
    table.loc[5, "Age"] = np.nan
    regions = pd.DataFrame(3 + 0.2 * (health[:, None] + rng.normal(size=(people, 12))))
    regions = regions.round(3).add_prefix("region")
    regions.iloc[3, 2] = np.nan
    (folder / "gm").mkdir(parents=True)
    table.to_csv(folder / "people.csv", index=False)
    pd.concat([table["ID"], regions], axis=1).to_csv(folder / "regions.csv", index=False)
    (folder / "scheme.csv").write_text("".join(f"any,{word}\n" for word in ANIMALS[:12]))
    said = []
    for number, (id_, level) in enumerate(zip(ids, health, strict=True)):
        values = grey_matter([seed, number]) * np.float32(1 + 0.03 * level)
        save(folder / "gm" / f"mwp1{id_}.nii", values)
        for part in ("stats", "surf"):
            (folder / "fs" / id_ / part).mkdir(parents=True)
        volumes = "".join(f"part{k} {900 + 50 * (level + rng.normal()):.1f}\n" for k in range(4))
        header = "# ColHeaders StructName Volume_mm3\n"
        (folder / "fs" / id_ / "stats/aseg.stats").write_text(header + volumes)
        thickness = 2.5 + 0.1 * (level * np.linspace(0, 2, 40) + rng.normal(size=40))
        surface = nib.MGHImage(thickness.astype(np.float32).reshape(-1, 1, 1), np.eye(4))
        surface.to_filename(folder / "fs" / id_ / "surf/lh.thickness.mgh")
        count = int(np.clip(10 + 2 * level, 4, 16))
        said += [(id_, "animals", word) for word in rng.permutation(ANIMALS)[:count]]
    pd.DataFrame(said, columns=["id", "task", "item"]).to_csv(folder / "lists.csv", index=False)
    return table


def write_tables(folder, people, measures):
    """Only people.csv and regions.csv."""
    folder.mkdir(exist_ok=True)
    ids = pd.Index([f"P{number:03}" for number in range(len(people))], name="ID")
    people.set_axis(ids).to_csv(folder / "people.csv")
    pd.DataFrame(measures, ids).add_prefix("region").to_csv(folder / "regions.csv")


def write_study(folder, sets, *, targets=("MMSE",), models=("gaussian_process",), more=""):
    sections = "".join(f"[features.{name}]\n{FEATURES[name]}\n" for name in sets)
    path = folder / f"{'-'.join([*sets, *targets])}.toml"
    path.write_text(
        '[participants]\ntable = "people.csv"\nid = "ID"\nage = "Age"\nsex = "Sex"\n'
        f'diagnosis = "DX"\ncontrols = "CN"\n{sections}[analysis]\ntargets = {list(targets)}\n'
        f"models = {list(models)}\nfolds = 2\nrepeats = 1\npermutations = 0\nbootstraps = 0\n{more}"
    )
    return path


@dataclass
class Trained:
    workload: object
    out: UPath
    notes: list
    summaries: list = ()

    def file(self, features="gm", model="gaussian_process", correction="none", target="MMSE"):
        return self.out / "models" / f"{target}__all__{features}__{correction}__{model}.npz"


def train(study_file, out, estimators=None, *, client=None):
    """Only maps need a client."""
    study, out = read_study(study_file), UPath(out)
    cohort = read_cohort(study)
    cube = build_cube(client, study, cohort, out)
    schedule = schedule_study(study, cohort, cube, out, estimators)
    for block in schedule.missing:
        compute_block(schedule.workload, block)
    workload = schedule.workload
    summaries = [
        summarise_and_save(
            workload, workload.finished(number, nulls), origins={}, atlases={}, run=out
        )
        for number, nulls in enumerate(schedule.nulls)
    ]
    return Trained(schedule.workload, out, [note for s in summaries for note in s.notes], summaries)
