"""How well each model predicts, on the same folds. `make accuracy` prints the docs' tables."""

import multiprocessing

import numpy as np
import pandas as pd

from benchmarks.oasis import oasis_problems
from cogvox.crossval.engine import cross_validate, each_unit
from cogvox.crossval.resampling import Resampler
from simulations.studies import learner_of, predictors_of

MODELS = ("elastic_net", "kernel_rvr", "rvr", "gaussian_process", "gaussian_process_rbf", "stack")
KERNELS = ("kernel_rvr", "gaussian_process", "gaussian_process_rbf", "stack")
REPEATS, COHORTS = 5, 50


def scores(X, y, models, repeats, *, as_maps=False):
    """Each model's r and Q², averaged over repeats."""
    resampler, learners = Resampler(y, np.arange(len(y))), [learner_of(model) for model in models]
    predictors = predictors_of(X, resampler.person, as_maps=as_maps)
    computed = cross_validate(resampler, predictors, learners, "repeat", range(repeats))
    return {
        model: np.mean(
            [resampler.outcome.score(y, unit, resampler.weights)[:2] for unit in each_unit(units)],
            0,
        )
        for model, units in zip(models, computed, strict=True)
    }


def real(name, X, y, as_maps):
    models = KERNELS if "maps" in name and not as_maps else MODELS
    found = scores(X.astype(np.float32), y.to_numpy(), models, REPEATS, as_maps=as_maps)
    label = f"{name} to {y.name}, {'unscaled' if as_maps else 'standardised'}"
    return {"": label, "n": len(y)} | {m: f"{r:.2f} / {q2:.3f}" for m, (r, q2) in found.items()}


def simulated(relevant, seed, people=200, features=1000):
    """Neighbouring features correlate at 0.7, and `relevant` of them explain half the variance."""
    rng = np.random.default_rng([relevant, seed])
    X = rng.normal(size=(people, features))
    for column in range(1, features):
        X[:, column] = 0.7 * X[:, column - 1] + 0.51**0.5 * X[:, column]
    signal = X[:, rng.choice(features, relevant, replace=False)] @ rng.normal(size=relevant)
    y = signal / signal.std() + rng.normal(size=people)
    found = scores(X.astype(np.float32), y, ("elastic_net", "gaussian_process", "stack"), 1)
    return {"relevant features": relevant} | {model: q2 for model, (_, q2) in found.items()}


if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        problems = [
            (*problem, as_maps)
            for problem in oasis_problems()
            for as_maps in ((True, False) if "maps" in problem[0] else (False,))
        ]
        print("OASIS-1: r / Q²")
        print(pd.DataFrame(pool.starmap(real, problems, 1)).to_string(index=False))
        cohorts = [(relevant, seed) for relevant in (5, 40, 1000) for seed in range(COHORTS)]
        table = pd.DataFrame(pool.starmap(simulated, cohorts, 1)).groupby("relevant features")
        print(f"\nMean Q² over {COHORTS} synthetic cohorts\n{table.mean().round(3)}")
