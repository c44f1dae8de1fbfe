"""One fold at ten times the people and at ten times the voxels: `python -m benchmarks.growth`."""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from cogvox.synthetic.cohort import MORADI_VOXELS, synthetic_features
from cogvox.validation.learner import Learner
from cogvox.validation.lesson import Lesson
from cogvox.validation.predictors import TrainingFold
from simulations.studies import predictors_of


def write(file, people, voxels):
    X, table = synthetic_features(people=people, voxels=voxels)
    np.savez(file, X=X, y=table["RAVLT_immediate"].to_numpy())


def fold(file, model):
    """CPU seconds, and the peak memory in GB of a process that holds the features."""
    X, y = np.load(file).values()

    def fit(X, y):
        training = TrainingFold(predictors_of(X), (np.arange(len(y)) % 10 > 0) * 1.0)
        Learner(model).learn(Lesson.of(training, y, (0,)), two_valued=False).linear()

    fit(X[:30, :300], y[:30])  # loads compiled code
    start = time.process_time()
    fit(X, y)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "cohort.npz"
        for people, voxels in ((806, 1), (806, 10), (8060, 1)):
            fresh.apply(write, (file, people, voxels * MORADI_VOXELS))
            for model in ("elastic_net", "gaussian_process"):
                seconds, memory = fresh.apply(fold, (file, model))
                size = f"{people:,} × {voxels * MORADI_VOXELS:,}"
                print(f"| {size} | {model} | {seconds:.3g} s | {memory:.1f} GB |", flush=True)
