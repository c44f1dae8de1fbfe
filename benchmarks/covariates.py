"""What unpenalised covariates cost: one outer fold of each default model, with and without."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Row, cpu_seconds
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.joint import Adjustment
from cogvox.crossval.resampling import Resampler
from cogvox.preprocessing.coding import Coding
from cogvox.preprocessing.predictors import Predictors
from cogvox.preprocessing.terms import Column
from cogvox.synthetic.cohort import synthetic_features
from simulations.studies import feature_set, learner_of

COLUMNS = ("Age", "Sex", "Education")
SIZES = ((806, 29_852), (200, 5_000))
MOST_COST = 1.3


def rows() -> Iterator[Row]:
    for people, voxels in SIZES:
        yield from of_size(people, voxels)


def of_size(people, voxels) -> Iterator[Row]:
    X, table = synthetic_features(people=people, voxels=voxels)
    coding = Coding.of(table, COLUMNS)
    clinical = {n: Column(coding.places(table, n), bool(own)) for n, own in coding.levels.items()}
    person, is_control = np.arange(people), (table["DX"] == "CN").to_numpy(float)
    resampler = Resampler(table["RAVLT_immediate"].to_numpy(float), person, is_control=is_control)
    predictors = Predictors((feature_set(X, as_maps=True),), person, clinical)

    def seconds(model, adjustment):
        learners = [learner_of(model, adjustment)]
        return (
            cpu_seconds(lambda: cross_validate(resampler, predictors, learners, "repeat", [0])) / 10
        )

    uses = {
        "with age, sex and education": Adjustment(COLUMNS),
        "corrected for age": Adjustment(removed=("Age",), on_controls=True),
    }
    for model in ("elastic_net", "gaussian_process"):
        plain = seconds(model, Adjustment())
        for use, adjustment in uses.items():
            work = f"`{model}` {use}, per fold, {people} × {voxels:,}"
            yield Row(work, "without", plain, seconds(model, adjustment), round(1 / MOST_COST, 2))
