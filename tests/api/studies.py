"""A small synthetic cohort as DataFrames and as files, and whole runs of it in this process."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from upath import UPath

from cogvox.storage import open_results
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.gather import gather_results
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.schedule import schedule_study
from cogvox.tasks.units import compute_units

COUNTS = dict(folds=3, repeats=2, permutations=19, bootstraps=6)


def cohort(rows=72, seed=0):
    rng = np.random.default_rng(seed)
    health, ids = rng.normal(size=rows), pd.Index([f"P{n}" for n in range(rows)], name="ID")
    stage = np.digitize(-health + 0.4 * rng.normal(size=rows), [-0.2, 0.7])
    people = pd.DataFrame(
        {
            "Memory": (40 + 8 * health + 4 * rng.normal(size=rows)).round(),
            "DX": np.take(["CN", "MCI", "AD"], stage),
            "Age": (72 - 3 * health + 6 * rng.normal(size=rows)).round(1),
            "Sex": np.resize(["F", "M"], rows),
        },
        index=ids,
    )
    X = pd.DataFrame(2.5 + 0.1 * (health[:, None] + rng.normal(size=(rows, 12))), index=ids)
    return people, X.add_prefix("roi").round(4)


def write_study(folder, people, X, *, participants="", features='table = "X.csv"', **analysis):
    folder.mkdir(exist_ok=True)
    people.to_csv(folder / "people.csv")
    X.to_csv(folder / "X.csv")
    settings = COUNTS | {"models": ["gaussian_process"]} | analysis
    lines = "".join(f"{key} = {value}\n" for key, value in settings.items())
    (folder / "study.toml").write_text(
        f'[participants]\ntable = "people.csv"\nid = "ID"\n{participants}\n'
        f"[features.X]\n{features}\n[analysis]\n{lines}"
    )
    return folder / "study.toml"


@contextmanager
def client_in_this_process():
    """Its worker sees whatever a test has added to cogvox."""
    loopback = dict(dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0")
    settings = dict(processes=False, n_workers=1, threads_per_worker=1, protocol="tcp")
    with LocalCluster(host="127.0.0.1", **settings, **loopback) as cluster, Client(cluster) as own:
        yield own


def run(client, study_file, out):
    """The schedule that it had, and the results."""
    study, store = read_study(study_file), UPath(study_file.parent / "store")
    cohort = read_cohort(study)
    schedule = schedule_study(study, cohort, build_cube(client, study, cohort, store), store)
    compute_units(client, schedule)
    gather_results(client, schedule, UPath(out))
    return schedule, open_results(out / "results.zarr")
