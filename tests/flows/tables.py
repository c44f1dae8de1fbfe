"""The cheapest study there is: one table, one model, and columns to permute within."""

import numpy as np
import pandas as pd

STUDY = """\
title = "Memory clinic A/B"
[participants]
table = "participants.csv"
id = "ID"
[features.volumes]
table = "volumes.csv"
[analysis]
targets = ["Score"]
models = ["gaussian_process"]
folds = 3
repeats = 1
permutations = 19
bootstraps = 0
"""


def table_study(folder, people=40, settings=""):
    """With more `people`, the same rows come first."""
    folder.mkdir(exist_ok=True)
    values = np.random.default_rng(0).normal(size=(people, 6))
    volumes = pd.DataFrame(values[:, :4], columns=list("abcd")).rename_axis("ID")
    participants = pd.DataFrame(
        {
            "Score": 20 + 2 * values[:, 0] + values[:, 4],
            "SITE": np.resize(["north", "south"], people),
            "Pair": np.arange(people) // 2,
            "Weight": 70 + 9 * values[:, 5],
        },
        volumes.index,
    )
    for name, table in (("volumes", volumes), ("participants", participants)):
        table.rename(index="p{}".format).round(3).to_csv(folder / f"{name}.csv")
    (folder / "study.toml").write_text(STUDY + settings)
    return folder / "study.toml"
