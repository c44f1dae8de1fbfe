"""A time to an event at full size, per fold inside a study, beside cv.glmnet's Cox model."""

from collections.abc import Iterator

import numpy as np

from benchmarks.glmnet import cv_glmnet_cox
from benchmarks.measure import Row, cpu_seconds
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.resampling import Resampler
from cogvox.models.folds import stratified_folds
from cogvox.synthetic.cohort import synthetic_features
from simulations.prognosis import OUTCOME
from simulations.studies import followed_up, learner_of, predictors_of

TRAINED = 725


def rows() -> Iterator[Row]:
    X, table = synthetic_features()
    rng, memory = np.random.default_rng(0), table["RAVLT_immediate"].to_numpy()
    y = followed_up((memory.mean() - memory) / memory.std(), rng)
    time, event = y[:TRAINED, 0], y[:TRAINED, 1] == 1
    peer, _ = cv_glmnet_cox(X[:TRAINED], time, event, stratified_folds(event, None, 10, rng))
    resampler = Resampler(y, np.arange(len(y)), OUTCOME)
    predictors = predictors_of(X, resampler.person)
    for model, target in (("elastic_net", 100), ("gaussian_process", None)):
        arguments = resampler, predictors, [learner_of(model)], "repeat", [0]
        seconds = cpu_seconds(lambda arguments=arguments: cross_validate(*arguments), runs=2) / 10
        work = f"Time to an event, {model}, per fold inside a study"
        yield Row(work, "cv.glmnet, Cox, 45 penalties", peer, seconds, target, "synthetic")
