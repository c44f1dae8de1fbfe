"""One analysis's weights, patterns and associations, by feature set and response."""

import re
from itertools import accumulate, pairwise

import numpy as np
import xarray as xr

from cogvox.crossval.analyses import Analysis
from cogvox.inference.association import association_map
from cogvox.inference.importance import haufe_pattern, weight_summaries
from cogvox.inference.results import MapKey
from cogvox.preprocessing.coding import Coding
from cogvox.preprocessing.terms import Terms
from cogvox.results.finished import FinishedAnalysis


def importances(finished: FinishedAnalysis) -> dict[MapKey, xr.Dataset]:
    """Variables along `feature`. Empty if the model has no weights, nor the set an association."""
    analysis, everyone = finished.analysis, finished.everyone
    responses, repeats = analysis.outcome.response_names, analysis.rows.repeats
    summaries = weight_summaries(
        finished.series("repeat").maps(repeats),
        finished.series("bootstrap").maps(analysis.bootstraps),
        count=repeats,
    )
    names = dict(zip(analysis.sets, feature_names(finished), strict=True))
    ends = pairwise(accumulate(everyone.widths, initial=0))
    parts = {name: slice(*own) for name, own in zip(analysis.sets, ends, strict=True)}
    width = sum(everyone.widths)
    if len(summaries.get("weight", ())) > width * len(responses):
        names["demographics"] = Coding.of(analysis.rows.table, analysis.learner.candidates).names
        parts["demographics"] = slice(width, None)

    labelled: dict[MapKey, xr.Dataset] = {}
    for number, response in enumerate(responses):
        found = {kind: np.split(own, len(responses))[number] for kind, own in summaries.items()}
        if found := _completed(finished, number, found):
            labelled |= {
                MapKey(name, response): _labelled(found, parts[name], names[name]) for name in parts
            }
    return labelled


def feature_names(finished: FinishedAnalysis) -> list[list[str] | None]:
    """For each set, those of the features that the models see."""
    return [
        preparation.extractor.get_feature_names_out().tolist()
        if preparation.extractor
        else finished.column_names[name]
        for name, preparation in zip(
            finished.analysis.sets, finished.everyone.preparations, strict=True
        )
    ]


def _completed(
    finished: FinishedAnalysis, response: int, found: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """One response's weight summaries, with its pattern and its association."""
    components = _components(finished)
    if "weight" in found and _is_linear(finished, response):
        weights = found["weight"][: len(components)]
        found["pattern"] = _pattern(finished, response, weights, components)
    # Each fold has its own components, in its own order and sign, so they have no mean.
    for kind, values in found.items():
        found[kind] = values.astype(float)
        found[kind][np.flatnonzero(components)] = np.nan
    if has_association(finished):
        found["association"], found["association_p"] = _association(finished, response)
    return found


def _components(finished: FinishedAnalysis) -> np.ndarray:
    everyone = finished.everyone
    sets = zip(feature_names(finished), everyone.preparations, everyone.widths, strict=True)
    return np.concatenate(
        [
            list(map(is_component, names or ())) if preparation.extractor else np.zeros(size, bool)
            for names, preparation, size in sets
        ]
    )


def is_component(name: str) -> bool:
    """Among the features that are made in each fold."""
    return bool(re.search(r"_ica_\d+$", name))


def has_association(finished: FinishedAnalysis) -> bool:
    """It involves no model, so the first analysis of the same inputs has it for all."""
    analysis = finished.analysis
    first = next(other for other in finished.peers if other.inputs == analysis.inputs)
    if analysis is not first or not analysis.sets or analysis.is_negative_control:
        return False
    people = analysis.rows
    strata = _numbered_strata(analysis)
    spent = _confound_terms(analysis).shape[1] + (1 if strata is None else strata.max() + 1)
    return people.resampler.people >= spent + 2


def association_columns(analysis: Analysis) -> tuple[str, ...]:
    """What the association allows for: the confounds, then the strata of every test."""
    return tuple(dict.fromkeys([*analysis.applied.confounds, *_strata(analysis)]))


def _strata(analysis: Analysis) -> list[str]:
    study = analysis.rows.study
    columns = study.analysis.permute_within, study.participants.site, analysis.applied.site
    return list(analysis.rows.usable(columns))


def _numbered_strata(analysis: Analysis) -> np.ndarray | None:
    """A person of unknown site is a stratum alone, and so has no say."""
    people, columns = analysis.rows, _strata(analysis)
    if (numbers := people.numbered(*columns)) is None:
        return None
    unknown = people.table[columns].isna().any(axis=1)
    own = np.where(unknown, len(numbers) + people.resampler.person, numbers)
    return np.unique(own, return_inverse=True)[1]


def _is_linear(finished: FinishedAnalysis, response: int) -> bool:
    fit = finished.final_fit.responses[response]
    return bool(fit.linear or (fit.importances and fit.importances() is not None))


def _pattern(
    finished: FinishedAnalysis, response: int, weights: np.ndarray, components: np.ndarray
) -> np.ndarray:
    everyone = finished.everyone
    if components.any():  # only the fit on everyone has weights for everyone's components
        fit = finished.final_fit
        final = fit.responses[response].weight_map(fit.data.responses[response])
        weights = np.where(components, 0 if final is None else final, weights)
    _, terms = everyone.terms_of(finished.analysis.learner.adjustment.columns)
    return haufe_pattern(everyone.blocks, everyone.weights, weights, terms)


def _confound_terms(analysis: Analysis) -> np.ndarray:
    people = analysis.rows
    columns = list(people.clinical(analysis.applied.confounds).values())
    return Terms.with_values(columns, people.resampler.weights)[1]


def _association(finished: FinishedAnalysis, response: int) -> tuple[np.ndarray, np.ndarray]:
    analysis = finished.analysis
    people, settings = analysis.rows, analysis.rows.study.analysis
    terms = _confound_terms(analysis)
    return association_map(
        finished.everyone.blocks,
        finished.final_fit.data.responses[response].y,
        confounds=terms if terms.size else None,
        person=people.resampler.cluster,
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
