"""The tuned elastic net beside R's cv.glmnet and adelie, on synthetic and real grey matter.

Needs Rscript with glmnet on PATH. ADELIE_PYTHON may name a Python that has adelie.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import PredefinedSplit

from benchmarks.glmnet import cv_glmnet
from benchmarks.measure import Row, cpu_seconds
from benchmarks.oasis import oasis_problems
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.resampling import Resampler
from cogvox.models import ElasticNetRegressor
from cogvox.models.folds import stratified_folds
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.synthetic.cohort import synthetic_features
from simulations.studies import learner_of

TRAINED = 725
SCORE = "RAVLT_immediate"


def rows() -> Iterator[Row]:
    ElasticNetRegressor().fit(np.eye(12, dtype=np.float32), np.arange(12))  # loads compiled code
    yield from full_size(seed=0)
    for label, settings in {
        "another cohort": dict(seed=2),
        "a third cohort": dict(seed=5),
        "weak signal": dict(seed=3, signal=0.4),
        "strong signal": dict(seed=4, signal=2),
    }.items():
        X, table = synthetic_features(people=TRAINED, **settings)
        yield tuned(label, X, table[SCORE].to_numpy(), target=25)[0]
    for label, X, y in oasis_problems():
        yield tuned(f"{label} to {y.name}", X, y.to_numpy())[0]


def tuned(label, X, y, *, target=None) -> tuple[Row, np.ndarray]:
    folds = stratified_folds(y, None, 10, np.random.default_rng(0))
    model = ElasticNetRegressor(cv=PredefinedSplit(folds))
    seconds = cpu_seconds(lambda: model.fit(X, y))
    peer = cv_glmnet(X, y, folds, grid=model.lambdas_)
    gap = np.abs(model.predict(X) - X @ peer.coef - peer.intercept).max() / y.std()
    agreement = f"the same penalty; predictions within {gap:.3f} SD"
    if not np.isclose(model.lambda_, peer.penalty):
        excess = peer.errors[model.errors_.argmin()] / peer.errors.min() - 1
        agreement = f"another penalty, whose inner error in glmnet is {excess:.3%} above its best"
    remark = f"{np.count_nonzero(model.coef_)} selected; {agreement}"
    work = f"Elastic net, tuned, {len(X)} × {X.shape[1]:,}, {label}"
    return Row(work, "cv.glmnet", peer.seconds, seconds, target, remark), folds


def full_size(*, seed) -> Iterator[Row]:
    everyone, table = synthetic_features(seed=seed)
    scores = table[SCORE].to_numpy()
    X, y = everyone[:TRAINED], scores[:TRAINED]
    first, folds = tuned("synthetic", X, y, target=25)
    yield first
    if "ADELIE_PYTHON" in os.environ:
        peer = adelie_seconds(X, y, folds)
        yield Row("The same", "adelie, 11 paths", peer, first.our_seconds, 25)

    whole = ElasticNetRegressor(cv=PredefinedSplit(folds), early_stop=False)
    seconds = cpu_seconds(lambda: whole.fit(X, y), runs=1)
    yield Row("The same, all 100 penalties", "cv.glmnet", first.peer_seconds, seconds, 5)

    def unit_seconds(kind, count=3):
        person = np.arange(len(scores))
        predictors = Predictors((FeatureSet(everyone),), person)
        arguments = (
            Resampler(scores, person),
            predictors,
            [learner_of("elastic_net")],
            kind,
            range(count),
        )
        return cpu_seconds(lambda: cross_validate(*arguments), runs=1) / count

    work = "Elastic net, per fold inside a study"
    yield Row(work, "cv.glmnet", first.peer_seconds, unit_seconds("repeat") / 10, 50)
    shuffled = cv_glmnet(X, np.random.default_rng(0).permutation(y), folds).seconds
    yield Row(
        "Elastic net, a permutation unit",
        "10 × cv.glmnet",
        10 * first.peer_seconds,
        unit_seconds("permutation", 10),
        100,
        f"on a shuffled score, cv.glmnet takes {shuffled:.1f} s",
    )


def adelie_seconds(X, y, folds) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder) / "data.npz", X=X, y=y, folds=folds)
        # -I keeps this folder and PYTHONPATH out of the peer's imports.
        script = Path(__file__).with_name("adelie_cv.py")
        return float(subprocess.check_output([os.environ["ADELIE_PYTHON"], "-I", script, data]))
