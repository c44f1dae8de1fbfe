"""A small synthetic lab's files, for tests of the readers."""

import numpy as np
import pandas as pd
import pytest

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study


def people(n=24):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "ID": [f"S{i:02}" for i in range(n)],
            "MMSE": rng.integers(15, 31, n),
            "Age": rng.uniform(60, 90, n).round(1),
            "Sex": np.resize(["F", "M"], n),
            "DX": np.resize(["CN", "MCI", "AD"], n),
        }
    ).astype(object)


def measures(ids, names=("left", "right"), *, id_column="ID", seed=1):
    values = np.random.default_rng(seed).uniform(2, 4, (len(ids), len(names))).round(2)
    table = pd.DataFrame(values, columns=list(names)).astype(object)
    table.insert(0, id_column, list(ids))
    return table


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def cohort(
    folder,
    table=None,
    *,
    ids='"ID"',
    participants="",
    features='table = "measures.csv"',
    targets='"MMSE"',
    more="",
    **tables,
):
    """Write a study, with each further keyword as a CSV file, and read its cohort."""
    table = people() if table is None else table
    tables = {"people": table, "measures": measures(table.iloc[:, 0].unique()), **tables}
    for name, content in tables.items():
        content.to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.toml").write_text(
        f'[participants]\ntable = "people.csv"\nid = {ids}\n{participants}\n'
        f"[features.set]\n{features}\n[analysis]\ntargets = [{targets}]\n{more}\n"
    )
    return read_cohort(read_study(folder / "study.toml"))


def refusal(*args, **kwargs):
    with pytest.raises(InputError) as caught:
        cohort(*args, **kwargs)
    return str(caught.value)


def reasons(cohort):
    return dict(zip(cohort.excluded["id"], cohort.excluded["reason"], strict=True))
