"""Beside version 0.2.0, in one run: `make bench TOPICS="before.folds before.studies before.demo"`.

The release is too slow to run whole. It runs a sample of its folds or units, all of which cost it
the same, and its time is multiplied up.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Row, cpu_seconds, shown
from benchmarks.release import unpack_release
from benchmarks.studies import DEFAULT_UNITS, FEW, FULL, NET, PROCESS, write_study
from benchmarks.watch import watch
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.resampling import Resampler
from cogvox.synthetic.cohort import synthetic_features
from simulations.studies import learner_of, predictors_of

BEFORE = "0.2.0"
SAMPLE = {"repeats": 5, "permutations": 50, "bootstraps": 10}
SAMPLED = 20
TIME_SOME_FOLDS = """
import sys, time, numpy as np
from cogvox.validation import engine
from cogvox.validation.learner import Learner
from cogvox.validation.plans import Sample
from cogvox.validation.predictors import FeatureSet, Predictors

X, y, (kind, cv, count) = np.load("X.npy"), np.load("y.npy"), sys.argv[1:]
person, starts, prepare = np.arange(len(y)), [], engine.TrainingFold

def timed(*arguments):
    starts.append(time.process_time())
    if len(starts) > int(count):
        sys.exit(print((starts[-1] - starts[0]) / int(count)))
    return prepare(*arguments)

engine.TrainingFold = timed
sample = Sample(y, person, fixed_folds=person if cv == "loo" else None)
predictors = Predictors((FeatureSet(X),), person, np.empty((len(y), 0)))
engine.cross_validate(sample, predictors, [Learner("gaussian_process")], kind, [0])
"""


def folds() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        code = unpack_release(Path(name))
        yield from _leave_one_out(code)
        yield from _biobank(code)


def _cohort(code: Path, people: int):
    X, table = synthetic_features(people=people)
    np.save(code / "X.npy", X)
    np.save(code / "y.npy", y := table["RAVLT_immediate"].to_numpy(float))
    return X, y, np.arange(people)


def _old_fold(code: Path, kind: str, cv: str, count: int) -> subprocess.Popen:
    command = [sys.executable, "-c", TIME_SOME_FOLDS, kind, cv, str(count)]
    variables = os.environ | {"PYTHONPATH": str(code)}
    return subprocess.Popen(command, cwd=code, env=variables, stdout=subprocess.PIPE)


def _leave_one_out(code: Path) -> Iterator[Row]:
    X, y, person = _cohort(code, FULL[0])
    before = len(y) * float(_old_fold(code, "repeat", "loo", 12).communicate()[0])
    resampler, learners = Resampler(y, person, fixed_folds=person), [learner_of(*PROCESS)]

    def whole() -> None:
        cross_validate(resampler, predictors_of(X, person, as_maps=True), learners, "repeat", [0])

    work = "Gaussian process, leave-one-out, full size"
    yield Row(
        work, BEFORE, before, cpu_seconds(whole), 100, "with the kernel and its decomposition"
    )


def _biobank(code: Path) -> Iterator[Row]:
    X, y, person = _cohort(code, 10 * FULL[0])
    old = _old_fold(code, "repeat", "kfold", 1)  # on the other core
    arguments = Resampler(y, person), predictors_of(X, person, as_maps=True), [learner_of(*PROCESS)]

    def unit(kind: str, index: int) -> float:
        start = time.process_time()
        cross_validate(*arguments, kind, [index])
        return time.process_time() - start

    first, second = unit("repeat", 0), unit("repeat", 1)
    before, old = 10 * float(old.communicate()[0]), _old_fold(code, "bootstrap", "kfold", 1)
    remark = f"after {shown(first - second)}, once, for the kernel and its decomposition"
    yield Row("Gaussian process, 8,060 people, a repeat", BEFORE, before, second, 30, remark)
    ours = unit("bootstrap", 0)
    yield Row("The same, a bootstrap", BEFORE, 10 * float(old.communicate()[0]), ours, 30)


def studies() -> Iterator[Row]:
    """The CPU time of all processes while they fit, with the baselines and the joint models."""
    with TemporaryDirectory() as name:
        code = unpack_release(Path(name))

        def run(size, models, units, **environment):
            study = write_study(*size, models=models, **units)
            # The release fits no model beside the site.
            study.write_text(study.read_text().replace('site = "Site"\n', ""))
            return watch("run", study, "--out", study.with_name("out"), **environment)

        run(FEW, NET, SAMPLE, PYTHONPATH=code)  # which compiles it
        rows = []
        for work, models, target in (
            ("The default study", PROCESS + NET, 4),
            ("Its Gaussian process alone", PROCESS, 20),
        ):
            old, new = run(FULL, models, SAMPLE, PYTHONPATH=code), run(FULL, models, DEFAULT_UNITS)
            before, ours = (own.between("Fitting", "Gathering").cpu_seconds for own in (old, new))
            remark = (
                f"the whole run took {shown(new.seconds)} of wall time; from its estimate, "
                f"{new.estimate}, {shown(new.seconds - new.first('Fitting').seconds)}"
            )
            rows.append(Row(work, BEFORE, SAMPLED * before, ours, target, remark))
    both, process = rows
    rest = both.peer_seconds - process.peer_seconds, both.our_seconds - process.our_seconds
    yield from (*rows, Row("Its elastic net", BEFORE, *rest, 3, "the difference of those two"))


def demo() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        code = unpack_release(Path(name))
        old = watch("demo", code / "old", PYTHONPATH=code, NUMBA_CACHE_DIR=code / "old-cache")
        new = watch("demo", code / "new", NUMBA_CACHE_DIR=code / "new-cache")
    work, left = "`cogvox demo`, first run", shown(new.seconds - new.first("Fitting").seconds)
    yield Row(work, BEFORE, old.cpu_seconds, new.cpu_seconds, 3)
    remark = f"wall time; from its estimate, {new.estimate}, {left}"
    yield Row("The same", BEFORE, old.seconds, new.seconds, 3, remark)
