"""Synthetic studies with confounds, taken from their settings to their verdicts as a run is."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from cogvox.crossval.analyses import list_analyses
from cogvox.crossval.engine import cross_validate
from cogvox.inference.comparisons import compare
from cogvox.inference.performance import null_metrics
from cogvox.inference.results import assess_analysis
from cogvox.preprocessing.predictors import Predictors
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from simulations.studies import feature_set

PEOPLE, FEATURES, SITES = 100, 1000, 4
_fixed = np.random.default_rng(0)
_AGEING = np.abs(gaussian_filter1d(_fixed.normal(size=FEATURES), 10)) * 3
"""About 0.4 SDs of a feature for each SD of age."""
_LATE_AGEING = np.roll(_AGEING, 300)
_ATROPHY = np.exp(-(((np.arange(FEATURES) % 250 - 125) / 15) ** 2))

ON_AGE = {
    "controls": {"confounds": ["Age"], "fit_on": "controls"},
    "all": {"confounds": ["Age"]},
}
ON_SITE = {
    "ComBat": {"harmonise": "Site", "preserve": ["Age"]},
    "both": {"harmonise": "Site", "confounds": ["Age"], "fit_on": "controls"},
}


@dataclass(frozen=True)
class Design:
    score_from: str
    """`age`, `disease`, `site`, or `diagnosis` where that is the target."""
    ageing: bool = True
    """Whether the features age."""
    disease: bool = False
    """Whether they show the disease, which is the one thing that is not a confound."""
    older: float = 0
    """The patients' extra years."""
    curved: bool = False
    few_controls: bool = False
    sites: bool = False
    ages_missing: float = 0
    asks_baseline: bool = False

    @property
    def corrections(self):
        return ON_SITE if self.sites else ON_AGE

    def draw(self, people, rng):
        """The participants table, and the features."""
        site = rng.integers(SITES, size=people)
        share = np.linspace(0.15, 0.85, SITES)[site] if self.sites else 0.5
        patient = np.arange(people) >= 15 if self.few_controls else rng.random(people) < share
        years = rng.normal(71, 7, people) + self.older * patient + 2 * site * self.sites
        if self.few_controls:
            years[~patient] = rng.normal(68, 2, 15)
        age = (years - years.mean()) / years.std()
        late = np.maximum(age, 0) ** 2 * self.curved
        severity = patient * rng.uniform(1, 3, people)
        causes = {"age": age + late, "disease": severity, "site": site, "diagnosis": severity}
        cause = causes[self.score_from] / np.std(causes[self.score_from])

        X = gaussian_filter1d(rng.normal(size=(people, FEATURES)), 1.5, axis=1) / 0.43
        X += 0.2 * rng.normal(size=(people, 5)) @ rng.normal(size=(5, FEATURES))
        X -= self.ageing * (np.outer(age, _AGEING) + np.outer(late, _LATE_AGEING))
        X -= self.disease * np.outer(severity, _ATROPHY)
        if self.sites:
            gain = np.exp(0.2 * rng.normal(size=(SITES, 1)))
            X = X * gain[site] + 0.5 * rng.normal(size=(SITES, FEATURES))[site]
        table = pd.DataFrame(
            {
                "DX": np.where(patient, "AD", "CN"),
                "Age": np.where(rng.random(people) < self.ages_missing, np.nan, years),
                "Site": site.astype(str),
                "Score": -cause + 0.5 * rng.normal(size=people),
            }
        )
        return table, X.astype(np.float32)


_FROM_AGE = Design("age", asks_baseline=True)
_CURVED = replace(_FROM_AGE, curved=True)
DESIGNS = {
    "noise; patients older; score from age": Design("age", ageing=False, older=8),
    "ageing; score from age": _FROM_AGE,
    "ageing; patients older; score from disease": Design("disease", older=8),
    "ageing; 15 controls of a narrow age range": Design("age", few_controls=True),
    "curved ageing": _CURVED,
    "curved ageing; 15 such controls": Design("age", curved=True, few_controls=True),
    "ageing; the diagnosis is the target": Design("diagnosis", older=8),
    "ageing; a fifth of ages missing": replace(_FROM_AGE, ages_missing=0.2),
    "sites; score from site": Design("site", ageing=False, sites=True, asks_baseline=True),
    "sites; cases from some sites": Design(
        "diagnosis", ageing=False, sites=True, asks_baseline=True
    ),
    "ageing and disease; patients older": Design("disease", disease=True, older=8),
}


def analyses_of(model, design, table, seed):
    two_valued = design.score_from == "diagnosis"
    study = Study(
        participants={"table": "-", "id": "-", "diagnosis": "DX", "controls": "CN"}
        | ({"site": "Site"} if design.sites else {}),
        features={"set": {"table": "-"}},
        analysis={
            "targets": ["DX" if two_valued else "Score"],
            "models": [model],
            "baseline": ["Age"],
            "repeats": 1,
            "seed": seed,
        },
        corrections=design.corrections,
    )
    if two_valued:
        table = table.assign(DX=(table["DX"] == "AD").astype(float))
    return list_analyses(study, Cohort(table, None, {"DX": ("CN", "AD")} if two_valued else {}))


def run_study(model, design, seed, *, repeats, permutations, bootstraps, as_maps=False):
    """A flat record of each correction's estimate and p, and of the gain over the baseline."""
    table, X = design.draw(PEOPLE, np.random.default_rng([seed, 14]))
    analyses = analyses_of(model, design, table, seed)
    people, features = analyses[0].rows, feature_set(X, as_maps=as_maps)
    main, gain = people.outcome.headline.name, people.outcome.compared[0].name

    def assessed(analysis, *, permutations=0, bootstraps=0):
        predictors = Predictors(
            (features,) * len(analysis.sets),
            people.resampler.person,
            people.clinical(analysis.learner.columns),
            analysis.applied.covariates(people),
        )

        def units(kind, count, **shuffle):
            arguments = people.resampler, predictors, [analysis.learner], kind, range(count)
            return cross_validate(*arguments, **shuffle)[0] if count else None

        shuffle = analysis.null(None).shuffle
        null = units("permutation", permutations, shuffle=shuffle)
        nulls = {None: null_metrics(people.resampler, null, shuffle.strata)} if null else {}
        return assess_analysis(
            analysis, units("repeat", repeats), units("bootstrap", bootstraps), nulls
        )

    record = {}
    for analysis in analyses:
        if analysis.model == model:
            # Uncorrected features do hold age, so chance is a question there only within sites.
            tested = design.sites or analysis.correction != "none"
            found = assessed(analysis, permutations=permutations * tested).sel(metric=main)
            record[f"{analysis.correction}_value"] = found["value"].sel(group="all").item()
            if tested:
                record[f"{analysis.correction}_p"] = found["p_value"].item()
    if design.asks_baseline:
        joint = [analysis for analysis in analyses if analysis.adds_to][-1]
        [baseline] = (a for a in analyses if a.model == joint.adds_to)
        pair = (assessed(analysis, bootstraps=bootstraps) for analysis in (joint, baseline))
        difference, _, _, _, p = compare(*pair, gain)
        record |= {"baseline_gain": float(difference), "baseline_p": float(p)}
    return record
