"""A time to an event and two classes at full size, per fold inside a study, beside cv.glmnet."""

from collections.abc import Iterator

import numpy as np

from benchmarks.glmnet import cv_glmnet_binomial_seconds, cv_glmnet_cox
from benchmarks.measure import Row, cpu_seconds
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.resampling import Resampler
from cogvox.models.folds import stratified_folds
from cogvox.outcomes import TwoClasses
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
    yield from _per_fold("Time to an event", X, y, OUTCOME, "cv.glmnet, Cox, 45 penalties", peer)
    y = (table["DX"] == "CN").to_numpy(float)
    folds = stratified_folds(y[:TRAINED], None, 10, rng)
    peer = cv_glmnet_binomial_seconds(X[:TRAINED], y[:TRAINED], folds)
    yield from _per_fold("Two classes", X, y, TwoClasses(), "cv.glmnet, binomial", peer)


def _per_fold(kind, X, y, outcome, peer, peer_seconds) -> Iterator[Row]:
    resampler = Resampler(y, np.arange(len(y)), outcome)
    predictors = predictors_of(X, resampler.person, as_maps=True)
    for model, target in (("elastic_net", 100), ("gaussian_process", None)):
        arguments = resampler, predictors, [learner_of(model)], "repeat", [0]
        seconds = cpu_seconds(lambda arguments=arguments: cross_validate(*arguments)) / 10
        yield Row(f"{kind}, `{model}`, per fold in a study", peer, peer_seconds, seconds, target)
