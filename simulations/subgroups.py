"""Do the intervals of calibration and of differences between sites hold? `make subgroups`.

TOPICS is the number of studies for each row of the table.
"""

import multiprocessing
import sys

import numpy as np
import pandas as pd

from cogvox.crossval.engine import cross_validate
from cogvox.crossval.resampling import Resampler
from cogvox.inference.performance import assess
from cogvox.inference.subgroups import subgroup_differences
from simulations.studies import Scenario, learner_of, predictors_of

SITES = np.repeat(np.arange(4), [25, 45, 70, 100])
SCENARIOS = {
    "a score": Scenario(signal=True),
    "a score, no signal": Scenario(signal=False),
    "a score with a ceiling": Scenario(signal=True, ceiling=True),
    "two classes": Scenario(signal=True, classes=2),
    "a time to an event": Scenario(signal=True, timed=True),
}


def run_study(scenario, seed, *, shift=0.0, bootstraps=40):
    """Sites are dealt at random, so the model serves them alike; but for a `shift` of one's scores.

    Returns the differences, and the calibration slope with its limits.
    """
    person, y, (X, _) = scenario.draw(len(SITES), np.random.default_rng([seed, 1]))
    if shift:
        y = y + shift * y.std() * (SITES == 2)
    resampler, predictors = (
        Resampler(y, person, scenario.outcome, folds=5, seed=seed),
        predictors_of(X, person, as_maps=True),
    )
    repeats, resamples = (
        cross_validate(resampler, predictors, [learner_of("gaussian_process")], kind, range(n))[0]
        for kind, n in (("repeat", 3), ("bootstrap", bootstraps))
    )
    sites = {f"site={site}": site == SITES for site in np.unique(SITES)}
    found = assess(resampler, repeats, resamples, {}, {"all": SITES >= 0} | sites)
    slope = found.sel(group="all", metric=f"slope{scenario.outcome.endpoint_names[0].suffix}")
    limits = [slope[name].item() for name in ("value", "ci_low", "ci_high")]
    return subgroup_differences(resampler, found, {"site": sites}), limits


def findings(studies):
    differences = pd.concat([own for own, _ in studies], keys=range(len(studies)), names=["study"])
    by_metric = differences.assign(wrong=differences["p_value"] <= 0.05).groupby("metric")
    any_site = (differences.groupby(["study", "metric"])["p_holm"].min() <= 0.05).groupby("metric")
    slope, low, high = np.array([own for _, own in studies]).T
    truth = np.nanmedian(slope)
    return [
        "{:.1%} to {:.1%}".format(*by_metric["wrong"].mean().agg(["min", "max"])),
        "{:.1%} to {:.1%}".format(*any_site.mean().agg(["min", "max"])),
        f"{np.mean((low <= truth) & (truth <= high)):.0%}",
    ]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    headings = "a difference's interval misses 0 | Holm's p names some site | the slope's interval"
    print(f"| target | {headings} holds the median slope |\n" + "|---" * 4 + "|")
    with multiprocessing.Pool() as pool:
        for name, scenario in SCENARIOS.items():
            studies = pool.starmap(run_study, [(scenario, seed) for seed in range(count)])
            print(f"| {name} | {' | '.join(findings(studies))} |", flush=True)
