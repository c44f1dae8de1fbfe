"""Reading a study with a table of 200 people and 20,000 measures, checks included."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, cpu_seconds
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.study.labels import column_key

PEOPLE, MEASURES = 200, 20_000
STUDY = """
participants = { table = "people.csv", id = "ID", age = "Age" }
features.wide.table = "wide.csv"
analysis.targets = ["Memory"]
"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_study(folder)

        def ours() -> None:
            column_key.cache_clear()  # as in a new process
            read_cohort(read_study(folder / "study.toml"))

        peer = cpu_seconds(lambda: pd.read_csv(folder / "wide.csv"))
        work = f"read and check a table of {PEOPLE} × {MEASURES:,}"
        yield Row(work, "`pandas.read_csv`", peer, cpu_seconds(ours), 1 / 5)


def write_study(folder: Path) -> None:
    rng = np.random.default_rng(0)
    ids = pd.Index([f"S{number:03}" for number in range(PEOPLE)], name="ID")
    people = {"Age": rng.uniform(60, 90, PEOPLE), "Memory": rng.normal(40, 8, PEOPLE)}
    pd.DataFrame(people, ids).round(1).to_csv(folder / "people.csv")
    values = rng.normal(2.5, 0.2, (PEOPLE, MEASURES)).round(4)
    pd.DataFrame(values, ids).add_prefix("measure_").to_csv(folder / "wide.csv")
    (folder / "study.toml").write_text(STUDY)
