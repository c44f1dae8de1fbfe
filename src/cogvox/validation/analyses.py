"""Every analysis that a study asks for: target × subset × feature set × correction × model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.models.clark_ensemble import ClarkEnsemble
from cogvox.study.analysis import DEFAULT_MODELS, LABELS, WITH_DEMOGRAPHICS
from cogvox.study.cohort import Cohort
from cogvox.study.settings import BASELINES, Study
from cogvox.validation.corrections import people_needed
from cogvox.validation.learner import Learner
from cogvox.validation.models import MODELS
from cogvox.validation.population import Population

_CHEAP_INNER_PREDICTIONS = ("gaussian_process", "elastic_net", "stack")


@dataclass(frozen=True)
class Analysis:
    population: Population
    features: str
    correction: str
    model: str
    sets: tuple[str, ...]
    """The feature sets that `features` stands for; none for a baseline."""
    learner: Learner
    bootstrapped: bool
    permuted: bool

    @property
    def labels(self) -> dict[str, str]:
        people = self.population
        values = (people.target, people.subset, self.features, self.correction, self.model)
        return dict(zip(LABELS, values, strict=True))

    @property
    def name(self) -> str:
        """Unique in the study, and safe as a file name."""
        return "__".join(map(_safe, self.labels.values()))

    @property
    def bootstraps(self) -> int:
        return self.population.study.analysis.bootstraps * self.bootstrapped

    @property
    def inputs(self) -> tuple[str, str, tuple[str, ...], str]:
        """Analyses with equal inputs share their folds' preparation."""
        return self.population.target, self.population.subset, self.sets, self.correction


def list_analyses(
    study: Study, cohort: Cohort, estimators: Mapping[str, Any] | None = None
) -> list[Analysis]:
    """In the order of the report. Raises every reason why one of them cannot be run."""
    problems = list(_estimator_problems(estimators or {}))
    if problems:
        raise InputError(*problems)
    models: dict[str, Any] = {
        name: ClarkEnsemble(random_state=None) if name == "clark_ensemble" else name
        for name in study.analysis.models
    } | dict(estimators or {})

    analyses: list[Analysis] = []
    for target, subset in product(study.analysis.targets, ["all", *study.analysis.subsets]):
        population = Population(study, cohort, target, subset)
        two_valued = target in cohort.classes
        usable = {name: m for name, m in models.items() if two_valued or not Learner(m).classifies}
        problems += list(population.problems()) or _control_problems(population)
        if usable:
            analyses += _analyses_of(population, usable)
        else:
            problems.append(
                f"{target} is a score, and {', '.join(models)} can only classify. Add a model "
                "such as gaussian_process."
            )
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return analyses


def _analyses_of(population: Population, models: dict[str, Any]) -> Iterator[Analysis]:
    study, settings = population.study, population.study.analysis
    listed = DEFAULT_MODELS if settings.inference is None else settings.inference
    chosen = [name for name in models if name in listed]
    if settings.inference is None:
        chosen = (chosen or list(models)[:1]) if population.subset == "all" else []
    forecasters = []
    if population.subset == "all" and population.target in population.cohort.baseline_targets:
        forecasters = [m for m in models if m in _CHEAP_INNER_PREDICTIONS] or list(models)[:1]
    has_demographics = bool(population.demographics.names)

    members = {name: (name,) for name in study.features} | settings.combine
    for features, correction in product(members, ["none", *study.corrections]):
        if correction != "none" and not _can_correct(population, correction):
            continue
        sets = tuple(name for name in members[features] if name != "demographics")
        plain = {}
        for name, model in models.items():
            # Clark's ensemble always has age, sex and education among its candidates.
            joined = "demographics" in members[features] or name == "clark_ensemble"
            learner = Learner(model, joined and has_demographics, name in forecasters)
            tested = name in chosen
            plain[name] = Analysis(
                population, features, correction, name, sets, learner, tested, tested
            )
        yield from plain.values()
        first = plain[next(iter(chosen or models))]
        if has_demographics and population.subset == "all" and correction == "none":
            yield from _beyond_demographics(first)

    tested = population.subset == "all" or bool(chosen)
    for name in ("demographics", "mean") if has_demographics else ("mean",):
        features = "none" if name == "mean" else name
        yield Analysis(population, features, "none", name, (), Learner(name), tested, tested)


def _beyond_demographics(analysis: Analysis) -> Iterator[Analysis]:
    """Asks whether the features add to demographics: a comparison, which needs no permutations."""
    if not analysis.learner.with_demographics:
        yield replace(
            analysis,
            model=analysis.model + WITH_DEMOGRAPHICS,
            learner=Learner(analysis.learner.model, with_demographics=True),
            permuted=False,
        )


def _can_correct(population: Population, correction: str) -> bool:
    """Not in a subset without controls, nor where the target was the only confound."""
    covariates = population.covariates(correction)
    assert covariates
    does_something = covariates.confounds.size > 0 or covariates.site is not None
    return does_something and bool(covariates.reference.any())


def _control_problems(population: Population) -> list[str]:
    problems, sample = [], population.sample
    for name in population.study.corrections:
        covariates = population.covariates(name)
        if covariates and covariates.confounds.size and covariates.reference.any():
            fewest = min(
                sample.fewest_trained(sample.plan("repeat", index).folds, covariates.reference)
                for index in range(population.repeats)
            )
            if fewest < (needed := people_needed(covariates)):
                problems.append(
                    f"corrections.{name}: for {population.target} (subset {population.subset}), a "
                    f"training fold has {fewest} of the people that it is fitted on, and needs "
                    f'{needed}. Add controls, name fewer confounds, or set fit_on = "all".'
                )
    return problems


def _estimator_problems(estimators: Mapping[str, Any]) -> Iterator[str]:
    for name, estimator in estimators.items():
        if name in (*MODELS, *BASELINES, "clark_ensemble") or name.endswith(WITH_DEMOGRAPHICS):
            yield f"The estimator name '{name}' is taken by cogvox. Choose another."
        if isinstance(estimator, type) or not all(
            hasattr(estimator, method) for method in ("fit", "predict", "get_params")
        ):
            yield f"The estimator '{name}' must be a scikit-learn estimator, such as Ridge()."


def _safe(label: str) -> str:
    plain = re.sub(r"[^\w+-]+|_{2,}", "-", label, flags=re.ASCII).strip("-_")[:36]
    return plain if plain == label else f"{plain or 'x'}-{digest(label)[:6]}"
