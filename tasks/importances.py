"""One analysis's weights, patterns and associations, by feature set."""

import numpy as np
import xarray as xr

from cogvox.inference.association import association_map
from cogvox.inference.importance import haufe_pattern, weight_summaries
from cogvox.tasks.workload import Workload
from cogvox.validation.analyses import Analysis
from cogvox.validation.predictors import TrainingFold


def importances(workload: Workload, number: int, everyone: TrainingFold) -> dict[str, xr.Dataset]:
    """For each feature set, variables along `feature`. `everyone` is prepared on all rows."""
    analysis = workload.analyses[number]
    width = sum(everyone.widths)
    repeats = analysis.population.repeats
    found = weight_summaries(
        workload.series(number, "repeat").maps(repeats),
        workload.series(number, "bootstrap").maps(analysis.bootstraps),
        count=repeats,
    )
    if "weight" in found and isinstance(analysis.learner.model, str):
        found["pattern"] = haufe_pattern(everyone.blocks, everyone.weights, found["weight"])
    if analysis is next(other for other in workload.analyses if other.inputs == analysis.inputs):
        found["association"], found["association_p"] = _association(analysis, everyone)

    sets, start = {}, 0
    for name, preparation, size in zip(
        analysis.sets, everyone.preparations, everyone.widths, strict=True
    ):
        part = slice(start, start := start + size)
        extractor = preparation.extractor
        names = extractor.get_feature_names_out() if extractor else workload.cube.sets[name].names()
        sets[name] = _labelled(found, part, names)
    if len(found.get("weight", ())) > width:  # a classifier that also had the demographics
        sets["demographics"] = _labelled(
            found, slice(width, None), analysis.population.demographics.names
        )
    return sets if found else {}


def _association(analysis: Analysis, everyone: TrainingFold) -> tuple[np.ndarray, np.ndarray]:
    people, covariates = analysis.population, everyone.covariates
    settings = people.study.analysis
    confounds = None
    if covariates is not None:
        confounds = covariates.confounds
        if covariates.site is not None:
            confounds = np.hstack(
                [confounds, covariates.site[:, None] == np.unique(covariates.site)]
            )
    return association_map(
        everyone.blocks,
        people.sample.y,
        confounds=confounds,
        person=people.sample.person,
        strata=people.numbered(settings.permute_within),
        permutations=min(settings.permutations, 9999),
        seed=settings.seed,
    )


def _labelled(found: dict[str, np.ndarray], part: slice, names: list[str] | None) -> xr.Dataset:
    size = len(next(iter(found.values()), np.empty(0))[part])
    variables = {
        name: ("feature", values[part].astype(np.float32))
        for name, values in found.items()
        if len(values[part]) == size
    }
    return xr.Dataset(variables, attrs={"names": None if names is None else list(names)})
