"""What the quality control of tables catches, and what it costs a clean study.

`python -m simulations.dirty_tables [STUDIES]` prints the tables of docs/tables.md.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from cogvox.crossval.engine import cross_validate, each_unit
from cogvox.crossval.rows import AnalysisRows
from cogvox.errors import InputError
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.study.settings import Study
from simulations.studies import learner_of

MARKERS = {
    "normal": lambda z, rng: (2.5 + 0.2 * z).round(3),
    "binary": lambda z, rng: 1.0 * (z > rng.uniform(0, 1.8, z.shape[1])),
    "zero-inflated": lambda z, rng: (np.exp(z) * (z > rng.uniform(-1, 1.3, z.shape[1]))).round(3),
    "log-normal": lambda z, rng: np.exp(z).round(3),
    "counts": lambda z, rng: 1.0 * rng.poisson(np.exp(1 + 0.6 * z)),
    "4 sites": lambda z, rng: _with_sites(z, rng, 4, shift=2),
    "20 sites": lambda z, rng: _with_sites(z, rng, 20, shift=0.8),
}
FAULTS = ("wild cell", "code in a feature", "code in the target", "failed row", "repeated people")
_HEMISPHERE = "aomic/freesurfer/data-cortical_type-aparc_measure-thickness_hemi-{}.tsv"
_OASIS1 = {"table": "oasis1/oasis_cross-sectional.csv", "id": "ID"}
_OASIS1 |= {"person": "P", "person_pattern": "(.*)_MR", "age": "Age", "education": "Educ"}
_OASIS2 = {"table": "oasis2/oasis_longitudinal.csv", "id": "MRI ID", "person": "Subject ID"}
_OASIS2 |= {"age": "Age", "education": "EDUC"}
_VISIT = {"on": {"Subject ID": "ID", "Visit": "Visit"}}
_PAQUID = {"table": "paquid/visits.csv", "id": ["ID", "age"], "person": "ID"}
_PAQUID |= {"where": {"age": "< 74"}}  # a Gaussian process on all visits would take minutes
_TESTS = {"on": ["ID", "age"], "columns": ["BVRT", "IST", "HIER", "CESD"]}
_AOMIC = {"table": "aomic/participants.tsv", "id": "participant_id", "age": "age"}
REAL = {
    "OASIS-1 thickness, MMSE": (_OASIS1, ["oasis1/ants_thickness.csv"], {}, "MMSE"),
    "OASIS-1 thickness, age": (_OASIS1, ["oasis1/ants_thickness.csv"], {}, "Age"),
    "OASIS-1 hippocampus, CDR": (_OASIS1, ["oasis1/oasis_hippocampus.csv"], {}, "CDR"),
    "OASIS-2 hippocampus, MMSE": (
        *(_OASIS2, ["oasis2/oasis_longitudinal_hippocampus.csv"]),
        *(_VISIT, "MMSE"),
    ),
    "AOMIC thickness, Raven": (_AOMIC, [*map(_HEMISPHERE.format, ("lh", "rh"))], {}, "raven_score"),
    "PAQUID tests before age 74, MMSE": (_PAQUID, ["paquid/visits.csv"], _TESTS, "MMSE"),
}


def _with_sites(z, rng, count, shift):
    site = np.arange(len(z)) * count // len(z)
    return (2.5 + 0.2 * (z + shift * rng.normal(size=(count, z.shape[1]))[site])).round(3)


def clean_study(seed, markers="normal", rows=150, columns=20):
    """Synthetic participants and their markers, which share one cause with the score."""
    rng = np.random.default_rng(seed)
    health = rng.normal(size=rows)
    z = 0.35 * health[:, None] + np.sqrt(1 - 0.35**2) * rng.normal(size=(rows, columns))
    ids = pd.Index([f"P{number:03}" for number in range(rows)], name="ID")
    score = (45 + 7 * health + 4 * rng.normal(size=rows)).round()
    features = pd.DataFrame(MARKERS[markers](z, rng), ids).add_prefix("roi")
    return pd.DataFrame({"Memory": score}, ids), features


def with_fault(fault, people, features, seed):
    rng = np.random.default_rng(seed)
    people, features = people.copy(), features.copy()
    rows = rng.choice(len(people), rng.integers(1, 9), replace=False)
    column, code = rng.integers(features.shape[1]), rng.choice([-999, -99, -9, -1, 99, 999, 9999])
    if fault == "wild cell":
        features.iloc[rows[0], column] *= rng.choice([-1, 0.1, 10, 100, 1000])
    elif fault == "code in a feature":
        features.iloc[rows, column] = code
    elif fault == "code in the target":
        people.iloc[rows, 0] = code
    elif fault == "failed row":
        features.iloc[rows, : features.shape[1] // rng.integers(1, 3)] = rng.choice([0, code])
    else:
        again = rng.choice(people.index, rng.integers(5, len(people)), replace=False)
        ending = rng.choice(["_2", "b", "_ses-post", "_2019-03-04"])
        rescans = features.loc[again] + rng.normal(0, 0.05, (len(again), features.shape[1]))
        features = pd.concat([features, rescans.round(3).rename(lambda id_: id_ + ending)])
        people = pd.concat([people, people.loc[again].rename(lambda id_: id_ + ending)])
    return people, features


def write_study(folder, people, features, *, participants="", table="", analysis=""):
    people.to_csv(folder / "people.csv")
    features.to_csv(folder / "features.csv")
    (folder / "study.toml").write_text(
        f'[participants]\ntable = "people.csv"\nid = "ID"\n{participants}\n'
        f'[features.regions]\ntable = "features.csv"\n{table}\n'
        '[analysis]\ntargets = ["Memory"]\nmodels = ["gaussian_process"]\n'
        f"repeats = 1\npermutations = 0\nbootstraps = 0\n{analysis}"
    )
    return folder / "study.toml"


def performance(study, cohort, *, limits=True):
    """The r and Q² of a Gaussian process in one 10-fold cross-validation."""
    people = AnalysisRows(study, cohort, study.analysis.targets[0], "all")
    values = cohort.tables["regions"].to_numpy(np.float32)[people.positions]
    features = FeatureSet(values, may_be_missing=True, real={} if limits else None)
    resampler, learners = people.resampler, [learner_of("gaussian_process")]
    (units,) = cross_validate(
        resampler, Predictors((features,), resampler.person), learners, "repeat", [0]
    )
    return resampler.outcome.score(resampler.y, each_unit(units)[0], resampler.weights)[:2]


def r_of(study_file):
    study = read_study(study_file)
    return performance(study, read_cohort(study))[0]


def cost(study):
    """What quality control does to a study that has no fault."""
    try:
        cohort = read_cohort(study)
    except InputError as error:
        print(error, file=sys.stderr)
        return {"refused": 1}
    checked, plain = (performance(study, cohort, limits=on)[1] for on in (True, False))
    treatments = cohort.far_cells["treatment"]
    return {
        "refused": 0,
        "failed rows": cohort.excluded["reason"].str.contains("failed measures").sum(),
        "wild cells": (treatments == "missing").sum(),
        "capped cells": (treatments == "capped").sum(),
        "Q² without limits": plain,
        "change in Q²": checked - plain,
    }


def real_study(name, data):
    people, tables, settings, target = REAL[name]
    return Study.model_validate(
        {
            "participants": people | {"table": str(data / people["table"])},
            "features": {"regions": settings | {"table": [str(data / own) for own in tables]}},
            "analysis": {"targets": [target]},
        }
    )


def _changes_in_r(folder, seed):
    """By fault; NaN where the study is refused."""
    clean, changes = clean_study(seed), dict.fromkeys(FAULTS, np.nan)
    before = r_of(write_study(folder, *clean))
    for fault in FAULTS:
        with suppress(InputError):
            after = r_of(write_study(folder, *with_fault(fault, *clean, seed)))
            changes[fault] = abs(after - before)
    return changes


def main(folder, studies):
    seeds = range(studies)
    changes = pd.DataFrame(_changes_in_r(folder, seed) for seed in seeds)
    print(pd.DataFrame({"refused": changes.isna().sum(), "largest change in r": changes.max()}))
    costs = {}
    for markers in MARKERS:
        shapes = (((60, 150, 300)[seed % 3], (3, 20, 60)[seed // 3 % 3]) for seed in seeds)
        files = (write_study(folder, *clean_study(s, markers, *n)) for s, n in enumerate(shapes))
        costs[markers] = pd.DataFrame(cost(read_study(file)) for file in files).mean()
    if data := os.environ.get("COGVOX_TEST_DATA"):
        costs |= {name: pd.Series(cost(real_study(name, Path(data)))) for name in REAL}
    print(pd.DataFrame(costs).T.round(4).to_string())


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 27)
