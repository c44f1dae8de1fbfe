"""One analysis's weights, patterns and associations, by feature set."""

import re

import numpy as np
import xarray as xr

from cogvox.inference.association import association_map
from cogvox.inference.importance import haufe_pattern, weight_summaries
from cogvox.prediction.freezing import final_fit
from cogvox.tasks.workload import Workload
from cogvox.validation.analyses import Analysis
from cogvox.validation.coding import Coding
from cogvox.validation.engine import weight_map
from cogvox.validation.predictors import TrainingFold
from cogvox.validation.terms import Terms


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
    names = [
        preparation.extractor.get_feature_names_out().tolist()
        if preparation.extractor
        else workload.cube.sets[name].names()
        for name, preparation in zip(analysis.sets, everyone.preparations, strict=True)
    ]
    components = np.concatenate(
        [
            list(map(is_component, own or ())) if preparation.extractor else np.zeros(size, bool)
            for own, preparation, size in zip(
                names, everyone.preparations, everyone.widths, strict=True
            )
        ]
    )
    if "weight" in found and _is_linear(analysis, everyone):
        found["pattern"] = _pattern(analysis, everyone, found["weight"][:width], components)
    # Each fold has its own components, in its own order and sign, so they have no mean.
    for kind, values in found.items():
        found[kind] = values.astype(float)
        found[kind][np.flatnonzero(components)] = np.nan
    if has_association(workload, analysis):
        found["association"], found["association_p"] = _association(analysis, everyone)

    sets, start = {}, 0
    for name, own, size in zip(analysis.sets, names, everyone.widths, strict=True):
        sets[name] = _labelled(found, slice(start, start + size), own)
        start += size
    if len(found.get("weight", ())) > width:  # a classifier that also had the demographics
        coding = Coding.of(analysis.population.table, analysis.learner.candidates)
        sets["demographics"] = _labelled(found, slice(width, None), coding.names)
    return sets if found else {}


def is_component(name: str) -> bool:
    """Among the features that are made in each fold."""
    return bool(re.search(r"_ica_\d+$", name))


def has_association(workload: Workload, analysis: Analysis) -> bool:
    """It involves no model, so the first analysis of the same inputs has it for all."""
    first = next(other for other in workload.analyses if other.inputs == analysis.inputs)
    if analysis is not first or not analysis.sets or analysis.is_negative_control:
        return False
    people = analysis.population
    strata = _numbered_strata(analysis)
    spent = _confound_terms(analysis).shape[1] + (1 if strata is None else strata.max() + 1)
    return people.sample.people >= spent + 2


def association_columns(analysis: Analysis) -> tuple[str, ...]:
    """What the association allows for: the confounds, then the strata of every test."""
    return tuple(dict.fromkeys([*analysis.applied.confounds, *_strata(analysis)]))


def _strata(analysis: Analysis) -> list[str]:
    study = analysis.population.study
    columns = study.analysis.permute_within, study.participants.site, analysis.applied.site
    return list(analysis.population.usable(columns))


def _numbered_strata(analysis: Analysis) -> np.ndarray | None:
    """A person of unknown site is a stratum alone, and so has no say."""
    people, columns = analysis.population, _strata(analysis)
    if (numbers := people.numbered(*columns)) is None:
        return None
    unknown = people.table[columns].isna().any(axis=1)
    own = np.where(unknown, len(numbers) + people.sample.person, numbers)
    return np.unique(own, return_inverse=True)[1]


def _is_linear(analysis: Analysis, everyone: TrainingFold) -> bool:
    if isinstance(analysis.learner.model, str):
        return True
    learned, _ = final_fit(analysis, everyone)
    return bool(learned.importances and learned.importances() is not None)


def _pattern(
    analysis: Analysis, everyone: TrainingFold, weights: np.ndarray, components: np.ndarray
) -> np.ndarray:
    if components.any():  # only the fit on everyone has weights for everyone's components
        final = weight_map(*final_fit(analysis, everyone))
        weights = np.where(components, 0 if final is None else final, weights)
    _, terms = everyone.terms_of(analysis.learner.adjustment.columns)
    return haufe_pattern(everyone.blocks, everyone.weights, weights, terms)


def _confound_terms(analysis: Analysis) -> np.ndarray:
    people = analysis.population
    columns = list(people.clinical(analysis.applied.confounds).values())
    return Terms.of(columns, people.sample.weights).expand(columns, len(people.rows))


def _association(analysis: Analysis, everyone: TrainingFold) -> tuple[np.ndarray, np.ndarray]:
    people, settings = analysis.population, analysis.population.study.analysis
    terms = _confound_terms(analysis)
    return association_map(
        everyone.blocks,
        people.sample.y,
        confounds=terms if terms.size else None,
        person=people.sample.cluster,
        strata=_numbered_strata(analysis),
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
