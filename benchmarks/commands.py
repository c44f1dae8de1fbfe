"""Wall time of each command and Python function, on small and large synthetic inputs.

`make bench-commands` runs this. TOPICS="tables ui" chooses some.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.measure import shown
from benchmarks.studies import FEW, FULL, write_study
from benchmarks.watch import COGVOX, watch
from cogvox import evaluate, models
from cogvox.storage import open_results
from cogvox.storage.models import load_model
from cogvox.storage.word_lists import score_fluency
from cogvox.synthetic.cohort import synthetic_features
from cogvox.synthetic.fluency import fluency_cohort
from cogvox.tasks.external_validation import validate
from cogvox.tasks.prediction import predict
from simulations.studies import followed_up

Timings = Iterator[tuple[str, list[float]]]
"""The work, and its seconds on the small and on the large input."""

SCORE = "RAVLT_immediate"
TABLE_STUDY = """
participants = {{ table = "people.csv", id = "ID" }}
features.X.table = "X.csv"
analysis = {{ targets = ["{}"], models = ["gaussian_process"] }}
"""
FOLLOW_UP = """
[targets.dementia]
time = "years"
status = "status"
event = [1]
competing = [2]
horizons = [4]
"""
SIGNALS = {"no signal": 0, "weak signal": 0.4, "strong signal": 3}


def called(function: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def command(*arguments: object) -> float:
    return watch(*arguments).seconds


def side_by_side(timings: Callable[..., dict[str, float]], *sizes: tuple) -> Timings:
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(timings(Path(scratch), *size))
    return ((work, [column[work] for column in columns]) for work in columns[0])


def images(scratch: Path, people: int, voxels: int) -> dict[str, float]:
    study, other = write_study(people, voxels), write_study(people, voxels, seed=1)
    table, maps, out = study.with_name("participants.csv"), other.with_name("gm"), scratch / "out"
    model = out / "models" / f"{SCORE}__all__grey_matter__none__gaussian_process.npz"
    found, first = scratch / "new.csv", min(maps.iterdir())
    return {
        "`init`": command("init", table, study.with_name("gm"), "--out", scratch / "new.toml"),
        "`check`": command("check", study),
        "`run --quick`": command("run", study, "--out", out, "--quick"),
        "`run`, with nothing left to do": command("run", study, "--out", out, "--quick"),
        "`predict`, one map": command("predict", model, first, "--out", found),
        "`predict`, a whole cohort": command("predict", model, maps, "--out", found),
        "`predict --pages`, one map": command(
            "predict", model, first, "--out", found, "--pages", scratch / "pages"
        ),
        "`adapt`": command("adapt", model, other, "--out", scratch / "adapted.npz"),
        "`validate`": command("validate", model, other, "--out", scratch / "validated"),
        "`export`": command("export", out, "--to", scratch / "shared.zip"),
        "`open_results()`": called(open_results, out),
        "`load_model()`": called(load_model, model),
        "`predict()`, a whole cohort": called(predict, model, maps),
        "`validate()`": called(validate, model, other, scratch / "again"),
    }


def signals(scratch: Path, people: int, voxels: int) -> dict[str, float]:
    timings = {}
    for name, strength in SIGNALS.items():
        study = write_study(
            people, voxels, signal=strength, repeats=1, permutations=9, bootstraps=4
        )
        timings[f"`run` of 1 / 9 / 4 units, {name}"] = command(
            "run", study, "--out", scratch / name
        )
    return timings


def tables(scratch: Path, people: int, columns: int) -> dict[str, float]:
    X, table = synthetic_features(people=people, voxels=2000)
    measures = pd.DataFrame(X[:, :: 2000 // columns][:, :columns], table["ID"]).add_prefix("m")
    measures.to_csv(features := scratch / "measures.csv")
    table.to_csv(participants := scratch / "participants.csv", index=False)
    study = scratch / "study.toml"
    return {
        "`init`, a table of features": command("init", participants, features, "--out", study),
        "`check`, a table of features": command("check", study),
        "`run --quick`, a table of features": command(
            "run", study, "--out", scratch / "out", "--quick"
        ),
    }


def targets(scratch: Path, people: int, columns: int) -> dict[str, float]:
    """`evaluate` and `run` with the Gaussian process, on a table, for each kind of target."""
    X, table = synthetic_features(people=people, voxels=2000)
    X = pd.DataFrame(X[:, :: 2000 // columns][:, :columns], table["ID"]).add_prefix("m")
    table, memory = table.set_index("ID"), table[SCORE].to_numpy()
    table["Normal"] = table["DX"].where(table["DX"] == "CN", "impaired")
    hazard = (memory.mean() - memory) / memory.std()
    table[["years", "status"]] = followed_up(hazard, np.random.default_rng(0))
    X.to_csv(scratch / "X.csv")
    table.to_csv(scratch / "people.csv")
    kinds = {"a score": SCORE, "two classes": "Normal", "three classes": "DX"}
    timings = {f"`evaluate()`, {kind}": called(evaluate, X, table[y]) for kind, y in kinds.items()}
    for kind, target in (kinds | {"a time to an event": "dementia"}).items():
        study = scratch / f"{target}.toml"
        study.write_text(TABLE_STUDY.format(target) + FOLLOW_UP * (target == "dementia"))
        out = scratch / target
        timings[f"`run --quick`, {kind}"] = command("run", study, "--out", out, "--quick")
    return timings


def fluency(scratch: Path, cohorts: int) -> dict[str, float]:
    parts = (fluency_cohort(seed=seed).lists for seed in range(cohorts))
    lists = pd.concat(part.assign(id=part["id"] + f"c{n}") for n, part in enumerate(parts))
    lists.to_csv(file := scratch / "lists.csv", index=False)
    score = partial(command, "fluency", file, "--out", scratch / "scores.csv")
    return {
        "`fluency --scores raw`": score("--scores", "raw"),
        "`fluency`": score(),
        "`score_fluency()`": called(score_fluency, file),
    }


def estimators(_: Path, people: int, voxels: int) -> dict[str, float]:
    cohorts = {
        n: synthetic_features(people=people, voxels=voxels, signal=s) for n, s in SIGNALS.items()
    }
    X, table = cohorts["strong signal"]
    cohorts["60 features"] = X[:, :: voxels // 60][:, :60], table
    timings = {}
    for name in sorted(set(models.__all__) - {"ClarkEnsemble"}):
        fit = getattr(models, name)().fit
        fit(X[:30, :300], table[SCORE][:30])  # loads compiled code
        for case, (features, own) in cohorts.items():
            timings[f"`{name}().fit`, {case}"] = called(fit, features, own[SCORE])
    return timings


def ui(scratch: Path, people: int, voxels: int) -> dict[str, float]:
    """Asks the server for runs as its form does."""
    study, out = write_study(people, voxels, models=["gaussian_process"]), scratch / "out"
    command("run", study, "--out", out)
    serve = [COGVOX, "serve", study, "--out", out, "--port", "0"]
    start, home = time.perf_counter(), os.environ | {"XDG_CONFIG_HOME": str(scratch)}
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, env=home) as server:
        try:
            site, login, _, form = (server.stdout.readline().split()[-1] for _ in range(4))
            started = time.perf_counter() - start
            with httpx.Client(base_url=f"{site}/api", auth=tuple(login.split(":"))) as api:
                added = called(_run_deployment, api, form.split("/")[-2])
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()
    return {
        "`serve`, until the UI answers": started,
        "the UI's form: 1,000 more permutations of a Gaussian process": added,
    }


def _run_deployment(api: httpx.Client, deployment: str) -> None:
    run = api.post(f"/deployments/{deployment}/create_flow_run", json={}).json()
    while run["state_type"] in ("SCHEDULED", "PENDING", "RUNNING"):
        time.sleep(0.2)
        run = api.get(f"/flow_runs/{run['id']}").json()
    assert run["state_type"] == "COMPLETED", run["state"]


def demo(scratch: Path) -> dict[str, float]:
    return {"`demo`": command("demo", scratch / "demo")}


TOPICS = {
    images: (FEW, FULL),
    signals: (FEW, FULL),
    tables: ((100, 10), (2000, 300)),
    targets: ((200, 60), (2000, 300)),
    fluency: ((1,), (20,)),
    estimators: (FEW, FULL),
    ui: (FEW, FULL),
    demo: ((),),
}

if __name__ == "__main__":
    print("| work | small | large |\n|---|---|---|")
    for topic, sizes in TOPICS.items():
        if topic.__name__ in (sys.argv[1:] or [topic.__name__]):
            for work, seconds in side_by_side(topic, *sizes):
                print(f"| {work} | {' | '.join(map(shown, seconds))} |", flush=True)
