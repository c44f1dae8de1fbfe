"""What unpenalised covariates cost: one outer fold of each default model, with and without."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Row, cpu_seconds
from cogvox.synthetic.cohort import synthetic_features
from cogvox.validation.coding import Coding
from cogvox.validation.engine import cross_validate
from cogvox.validation.joint import Adjustment
from cogvox.validation.learner import Learner
from cogvox.validation.plans import Sample
from cogvox.validation.predictors import FeatureSet, Predictors
from cogvox.validation.terms import Column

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
    sample = Sample(table["RAVLT_immediate"].to_numpy(float), person, is_control=is_control)
    predictors = Predictors((FeatureSet(X),), person, clinical)

    def seconds(model, adjustment):
        learners = [Learner(model, adjustment)]
        return cpu_seconds(lambda: cross_validate(sample, predictors, learners, "repeat", [0])) / 10

    uses = {
        "with age, sex and education": Adjustment(COLUMNS),
        "corrected for age": Adjustment(removed=("Age",), on_controls=True),
    }
    for model in ("elastic_net", "gaussian_process"):
        plain = seconds(model, Adjustment())
        for use, adjustment in uses.items():
            work = f"`{model}` {use}, per fold, {people} × {voxels:,}"
            yield Row(work, "without", plain, seconds(model, adjustment), round(1 / MOST_COST, 2))
