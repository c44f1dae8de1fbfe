"""Do the tests and intervals keep their promises? `make calibration` runs this.

Studies are kept under build/calibration as they finish, so a second run resumes the first.
"""

import argparse
import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cogvox.inference.performance import interval, narrowed
from cogvox.validation.engine import METHOD_VERSION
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
    "no signal, classes": Scenario(signal=False, two_valued=True),
    "signal, classes": Scenario(signal=True, two_valued=True),
}
"""Run with the Gaussian process alone, which is the cheaper model."""
CELLS = SCENARIOS | OTHER_DESIGNS
UNITS = {"repeats": 5, "permutations": 39, "bootstraps": 40}
"""Far fewer than a study's defaults, which can only make intervals and tests rougher."""
FOLDER = Path("build/calibration") / f"method-{METHOD_VERSION}"
MOST_REJECTED, LEAST_COVERED, WIDEST_ERROR = 0.07, 0.91, 1.5


def findings(studies, scenario):
    """Rates and ratios over the studies of one cell, by what they measure."""
    studies = studies.copy()
    for metric in scenario.metrics:
        value = studies[[f"{metric}_value"]].to_numpy()
        refitted, unrefitted = (
            np.column_stack(studies[f"{metric}_{name}"].tolist())[..., None]
            for name in ("bootstraps", "unrefitted")
        )
        resampled = narrowed(refitted, unrefitted, (metric,))
        low, high = interval(value, resampled, (metric,))[..., 0]
        studies[f"{metric}_ci_low"], studies[f"{metric}_ci_high"] = low, high
        studies[f"{metric}_error"] = resampled[..., 0].std(axis=0, ddof=1)
    headline = scenario.metrics[0]
    found = {"studies": len(studies), f"true {headline}": studies[f"{headline}_truth"].mean()}
    for prefix, label in (("", ""), ("paper_", " (paper)")):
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


def failures(found, *, signal, slack=0.0):
    """What misses its bound. `slack` allows for Monte Carlo error."""
    nulls = ("equal models",) if signal else ("equal models", "permutation", "better than")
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


def _run(job):
    model, name, seed = job
    return {"model": model, "scenario": name, "seed": seed} | run_study(
        model, CELLS[name], seed, **UNITS
    )


def _shown(name, value, studies):
    if name == "studies":
        return f"{value:,}"
    if name.startswith(("true", "standard")):
        return f"{value:.2f}"
    return f"{100 * value:.1f} ± {100 * np.sqrt(value * (1 - value) / studies):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gaussian-process", type=int, default=1000, metavar="STUDIES")
    parser.add_argument("--elastic-net", type=int, default=500, metavar="STUDIES")
    parser.add_argument("--other-designs", type=int, default=300, metavar="STUDIES")
    asked = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    log = FOLDER / "studies.jsonl"
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    done = {(record["model"], record["scenario"], record["seed"]) for record in records}
    wanted = {
        (model, name, seed)
        for model, names, count in (
            ("gaussian_process", SCENARIOS, asked.gaussian_process),
            ("gaussian_process", OTHER_DESIGNS, asked.other_designs),
            ("elastic_net", SCENARIOS, asked.elastic_net),
        )
        for name in names
        for seed in range(count)
    }
    jobs = sorted(wanted - done, key=lambda job: job[::-1])
    with multiprocessing.Pool() as pool, log.open("a") as file:
        for record in pool.imap_unordered(_run, jobs):
            records.append(record)
            print(json.dumps(record), file=file, flush=True)

    missed = []
    for model, of_model in pd.DataFrame(records).groupby("model"):
        table = {}
        for name, studies in of_model.groupby("scenario"):
            found = findings(studies, CELLS[name])
            table[name] = {key: _shown(key, value, len(studies)) for key, value in found.items()}
            # With fewer studies the bounds lie within Monte Carlo error, so allow twice that.
            slack = 0 if len(studies) >= 1000 else 2 * np.sqrt(0.09 * 0.91 / len(studies))
            failed = failures(found, signal=CELLS[name].signal, slack=slack)
            missed += [f"{model}, {name}: {finding}" for finding in failed]
        print(f"\n{model}: rates in percent, with their Monte Carlo error")
        print(pd.DataFrame(table).fillna("").to_string())
    if missed:
        sys.exit("\n".join(["Out of bounds:", *missed]))


if __name__ == "__main__":
    main()
