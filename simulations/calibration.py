"""Do the tests and intervals keep their promises? `make calibration` runs this.

Studies are kept under build/calibration as they finish, so a second run resumes the first.
"""

import argparse
import json
import multiprocessing
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from cogvox.crossval.engine import METHOD_VERSION
from cogvox.inference.intervals import narrowed, refitted_interval
from simulations import confounded, external, prognosis
from simulations.studies import Scenario, run_study

SCENARIOS = {
    "no signal": Scenario(signal=False),
    "no signal, ceiling": Scenario(signal=False, ceiling=True),
    "signal": Scenario(signal=True),
    "signal, ceiling": Scenario(signal=True, ceiling=True),
}
OTHER_DESIGNS = {
    "no signal, rescans": Scenario(signal=False, rescans=True),
    "signal, rescans": Scenario(signal=True, rescans=True),
    "no signal, classes": Scenario(signal=False, classes=2),
    "signal, classes": Scenario(signal=True, classes=2),
}
THREE_CLASSES = {
    "no signal, three classes": Scenario(signal=False, classes=3),
    "signal, three classes": Scenario(signal=True, classes=3),
}
EVENTS = {
    "no signal, events": Scenario(signal=False, timed=True),
    "signal, events": Scenario(signal=True, timed=True),
}
CELLS = SCENARIOS | OTHER_DESIGNS | THREE_CLASSES | EVENTS
UNITS = {"repeats": 5, "permutations": 39, "bootstraps": 40}
"""Far fewer than a study's defaults, which can only make intervals and tests rougher."""
CONFOUNDED_UNITS = {"repeats": 2, "permutations": 19, "bootstraps": 20}
MODELS = ("gaussian_process", "elastic_net")
ON_MAPS = " on maps"
"""Kernels then take the features unscaled, and all folds share one decomposition."""
SHARED_KERNELS = (f"gaussian_process{ON_MAPS}", f"gaussian_process_rbf{ON_MAPS}")
FOLDER = Path("build/calibration") / f"method-{METHOD_VERSION}"
MOST_REJECTED, LEAST_COVERED, WIDEST_ERROR = 0.07, 0.91, 1.5
MOST_LOST = 0.05
"""Of r, by the correction on controls, where the disease alone drives the score."""


def findings(studies, scenario):
    """Rates and ratios over the studies of one cell, by what they measure."""
    studies = studies.copy()
    for metric in scenario.metrics:
        value = studies[[f"{metric}_value"]].to_numpy()
        refitted, unrefitted = (
            np.column_stack(studies[f"{metric}_{name}"].tolist())[..., None]
            for name in ("bootstraps", "unrefitted")
        )
        metrics = [scenario.outcome.metric(metric)]
        resampled = narrowed(refitted, unrefitted, metrics)
        low, high = refitted_interval(value, refitted, unrefitted, metrics)[..., 0]
        studies[f"{metric}_ci_low"], studies[f"{metric}_ci_high"] = low, high
        studies[f"{metric}_error"] = resampled[..., 0].std(axis=0, ddof=1)
    headline = scenario.metrics[0]
    found = {"studies": len(studies), f"true {headline}": studies[f"{headline}_truth"].mean()}
    variants = {"": ""} | ({"paper_": " (paper)"} if scenario.outcome.is_in_papers else {})
    for prefix, label in variants.items():
        for metric in scenario.metrics:
            truth = studies[f"{metric}_truth"].mean()
            low, high = (studies[f"{metric}_{prefix}ci_{end}"] for end in ("low", "high"))
            found[f"permutation test rejects, {metric}{label}"] = (
                studies[f"{metric}_{prefix}p_value"] <= 0.05
            ).mean()
            found[f"interval covers, {metric}{label}"] = ((low <= truth) & (truth <= high)).mean()
        found[f"equal models differ{label}"] = (studies[f"equal_{prefix}p_value"] <= 0.05).mean()
        better = (studies[f"mean_{prefix}p_value"] <= 0.05) & (studies["mean_difference"] > 0)
        found[f"better than the mean{label}"] = better.mean()
    if scenario.signal:
        for metric in scenario.metrics:
            found[f"standard error / SD, {metric}"] = (
                studies[f"{metric}_error"].mean() / studies[f"{metric}_value"].std()
            )
        for rival in ("equal", "mean"):
            found[f"standard error / SD, against {rival}"] = (
                studies[f"{rival}_error"].mean() / studies[f"{rival}_difference"].std()
            )
    return found


def failures(found, scenario, *, slack=0.0):
    """What misses its bound. `slack` allows for Monte Carlo error."""
    nulls = ("equal models", *(() if scenario.signal else ("permutation", "better than")))
    return [
        name
        for name, value in found.items()
        if "(paper)" not in name
        and (
            (name.startswith(nulls) and value > MOST_REJECTED + slack)
            or (name.startswith("interval") and value < LEAST_COVERED - slack)
            or (name.startswith("standard error") and not 1 / WIDEST_ERROR < value < WIDEST_ERROR)
        )
    ]


def confounded_findings(studies):
    """Each correction's mean estimate, and how often each claim is made."""
    found = {"studies": len(studies)}
    for column in studies.dropna(axis=1, how="all"):
        name, _, kind = column.rpartition("_")
        if kind == "value":
            found[f"mean r or AUC, {name}"] = studies[column].mean()
        elif column == "baseline_p":
            adds = (studies[column] <= 0.05) & (studies["baseline_gain"] > 0)
            found["adds to the baseline"] = adds.mean()
        elif kind == "p":
            found[f"better than chance, {name}"] = (studies[column] <= 0.05).mean()
    return found


def confounded_failures(found, design):
    """Rates may exceed their bound by two Monte Carlo errors."""
    if design.disease:
        lost = found["mean r or AUC, none"] - found["mean r or AUC, controls"]
        return ["r after the correction on controls"] if abs(lost) > MOST_LOST else []
    bound = MOST_REJECTED + 2 * np.sqrt(MOST_REJECTED * (1 - MOST_REJECTED) / found["studies"])
    return [name for name in found if name.startswith(("adds", "better")) and found[name] > bound]


def _run(job):
    label, name, seed = job
    model, as_maps = label.removesuffix(ON_MAPS), label.endswith(ON_MAPS)
    if name in CELLS:
        found = run_study(model, CELLS[name], seed, **UNITS, as_maps=as_maps)
    elif name in prognosis.DESIGNS:
        found = prognosis.run_study(model, name, seed, **CONFOUNDED_UNITS | {"bootstraps": 40})
    elif name in external.DESIGNS:
        found = {f"interval covers, {k}": v for k, v in external.covered(name, seed).items()}
    else:
        design = confounded.DESIGNS[name]
        found = confounded.run_study(model, design, seed, **CONFOUNDED_UNITS, as_maps=as_maps)
    return {"model": label, "scenario": name, "seed": seed} | found


def _shown(name, value, studies):
    if name == "studies":
        return f"{value:,}"
    if name.startswith(("true", "standard", "mean")):
        return f"{value:.2f}"
    return f"{100 * value:.1f} ± {100 * np.sqrt(value * (1 - value) / studies):.1f}"


def _judged(name, studies):
    """A cell's findings, and those that are out of bounds."""
    if name in confounded.DESIGNS:
        found = confounded_findings(studies)
        return found, confounded_failures(found, confounded.DESIGNS[name])
    if name in CELLS:
        found = findings(studies, CELLS[name])
    else:
        if name in prognosis.DESIGNS:
            studies = prognosis.judged(studies, name)
        rates = studies.filter(regex="^(interval|permutation|better)").dropna(axis=1).astype(float)
        found = {"studies": len(studies), **rates.mean()}
    # With fewer studies the bounds lie within Monte Carlo error, so allow twice that.
    slack = 0 if len(studies) >= 1000 else 2 * np.sqrt(0.09 * 0.91 / len(studies))
    return found, failures(found, CELLS.get(name, SCENARIOS["no signal"]), slack=slack)


def _jobs():
    """Interleaved, so that a run that is stopped has the same share of each cell."""
    parser = argparse.ArgumentParser(description=__doc__)
    groups = {
        "gaussian-process": (1000, MODELS[:1], SCENARIOS),
        "elastic-net": (500, MODELS[1:], SCENARIOS),
        "other-designs": (300, MODELS[:1], OTHER_DESIGNS),
        "other-designs-elastic-net": (100, MODELS[1:], OTHER_DESIGNS),
        "three-classes": (300, MODELS[:1], THREE_CLASSES),
        "three-classes-elastic-net": (50, MODELS[1:], THREE_CLASSES),
        "events": (300, MODELS[:1], EVENTS | prognosis.DESIGNS),
        "events-elastic-net": (50, MODELS[1:], EVENTS | prognosis.DESIGNS),
        "external": (1000, ["a fixed model"], external.DESIGNS),
        "confounded": (100, MODELS, confounded.DESIGNS),
        "maps": (100, SHARED_KERNELS, SCENARIOS | OTHER_DESIGNS),
        "confounded-maps": (100, SHARED_KERNELS, confounded.DESIGNS),
    }
    for option, (default, *_) in groups.items():
        parser.add_argument(
            f"--{option}", dest=option, type=int, default=default, metavar="STUDIES"
        )
    asked = vars(parser.parse_args())
    jobs = [
        (seed / asked[option], (model, name, seed))
        for option, (_, models, names) in groups.items()
        for model, name, seed in product(models, names, range(asked[option]))
    ]
    return [job for _, job in sorted(jobs)]


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    log = FOLDER / "studies.jsonl"
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    done = {(record["model"], record["scenario"], record["seed"]) for record in records}
    jobs = [job for job in _jobs() if job not in done]
    with multiprocessing.Pool() as pool, log.open("a") as file:
        for record in pool.imap_unordered(_run, jobs):
            records.append(record)
            print(json.dumps(record), file=file, flush=True)

    missed, everything = [], pd.DataFrame(records)
    for (model, is_clean), part in everything.groupby(
        ["model", everything["scenario"].isin(CELLS)]
    ):
        table = {}
        for name, studies in part.groupby("scenario"):
            found, failed = _judged(name, studies)
            table[name] = {key: _shown(key, value, len(studies)) for key, value in found.items()}
            missed += [f"{model}, {name}: {finding}" for finding in failed]
        shown = pd.DataFrame(table).fillna("")
        print(f"\n{model}: rates in percent, with their Monte Carlo error")
        print((shown if is_clean else shown.T).to_string())
    if missed:
        sys.exit("\n".join(["Out of bounds:", *missed]))


if __name__ == "__main__":
    main()
