"""Every analysis that a study asks for: target × subset × feature set × correction × model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.models.clark_ensemble import ClarkEnsemble
from cogvox.study.analysis import DEFAULT_MODELS, LABELS, NEGATIVE_CONTROL
from cogvox.study.cohort import Cohort
from cogvox.study.settings import BASELINES, Study
from cogvox.validation.baselines import Baselines
from cogvox.validation.confounds import AppliedCorrection, apply_correction
from cogvox.validation.joint import Adjustment
from cogvox.validation.learner import Learner
from cogvox.validation.models import MODELS
from cogvox.validation.nulls import Null
from cogvox.validation.plans import FREELY, KINDS
from cogvox.validation.population import Population

_CHEAP_INNER_PREDICTIONS = ("gaussian_process", "elastic_net", "stack")


@dataclass(frozen=True)
class Analysis:
    population: Population
    features: str
    model: str
    sets: tuple[str, ...]
    """The feature sets that `features` stands for; none for a baseline."""
    learner: Learner
    bootstrapped: bool
    permuted: bool
    applied: AppliedCorrection = field(default_factory=AppliedCorrection)
    adds_to: str | None = None
    """The baseline model whose columns are fitted jointly with the features."""
    is_extra: bool = False
    """Fitted only to ask that question, as `MODEL+baseline`."""
    is_negative_control: bool = False
    """Everyone has somebody else's features."""
    notes: tuple[str, ...] = ()
    """What could not be done as asked, for these people."""

    @property
    def correction(self) -> str:
        return self.applied.name + (NEGATIVE_CONTROL if self.is_negative_control else "")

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

    @property
    def feature_rows(self) -> np.ndarray:
        """For each row, where its features are in the cube."""
        people = self.population
        if not self.is_negative_control:
            return people.rows
        rng = np.random.default_rng((people.sample.seed, len(KINDS), 1))
        return people.rows[people.sample.givers(FREELY, rng)]

    @property
    def strata(self) -> str | None:
        """The column that the study file asks to permute within."""
        return self.population.study.analysis.permute_within

    def null(self, strata: str | None) -> Null:
        """Features are always tested within sites, or a scanner could pass for a finding."""
        people = self.population
        sites = people.usable([people.study.participants.site] if self.sets else [])
        return Null.of(people, self.applied, (strata, *sites))


def list_analyses(
    study: Study, cohort: Cohort, estimators: Mapping[str, Any] | None = None
) -> list[Analysis]:
    """In the order of the report. Raises every reason why one of them cannot be run."""
    problems = list(_estimator_problems(study, estimators or {}))
    if problems:
        raise InputError(*problems)
    models: dict[str, Any] = {
        name: ClarkEnsemble(random_state=None) if name == "clark_ensemble" else name
        for name in study.analysis.models
    } | dict(estimators or {})

    analyses: list[Analysis] = []
    skipped: list[str] = []
    for target, subset in product(study.analysis.targets, ["all", *study.analysis.subsets]):
        population = Population(study, cohort, target, subset)
        if why := population.nothing_to_predict:
            skipped.append(f"The analysis of {population.name} was skipped: {why}.")
            continue
        two_valued = target in cohort.classes
        usable = {name: m for name, m in models.items() if two_valued or not Learner(m).classifies}
        own = list(population.problems())
        if not usable:
            own.append(
                f"{target} is a score, and {', '.join(models)} can only classify. Add a model "
                "such as gaussian_process."
            )
        try:
            analyses += [] if own else _analyses_of(population, usable)
        except InputError as error:
            own += error.problems
        problems += own
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return [replace(analysis, notes=(*analysis.notes, *skipped)) for analysis in analyses]


def design_notes(analyses: list[Analysis]) -> list[str]:
    return list(dict.fromkeys(note for analysis in analyses for note in analysis.notes))


def _analyses_of(population: Population, models: dict[str, Any]) -> list[Analysis]:
    study, baselines = population.study, Baselines.of(population)
    corrections, notes, problems = [], baselines.notes.copy(), baselines.problems.copy()
    for name in study.corrections:
        correction, remarks = apply_correction(population, name)
        notes += remarks
        if correction.runs:
            corrections.append(correction)
            problems += correction.problems(population)
    if problems:
        raise InputError(*problems)

    analyses: list[Analysis] = []
    tested = _tested_models(population, models)
    for features in (*study.features, *study.analysis.combine):
        plain = list(_fits(population, features, models, baselines, AppliedCorrection()))
        analyses += plain
        if population.subset == "all":
            analyses += _beyond_baselines(plain, baselines, lead=next(iter(tested or models)))
        for correction in corrections:
            corrected = list(_fits(population, features, models, baselines, correction))
            analyses += corrected
            if correction.paper:
                analyses += map(_negative_control, corrected)

    is_tested = population.subset == "all" or bool(tested)
    for name, columns in (baselines.columns | {"mean": ()}).items():
        features, model = (name, "baseline") if columns else ("none", "mean")
        learner = Learner(model, Adjustment(columns))
        analyses.append(
            Analysis(
                population, features, name, (), learner, bootstrapped=is_tested, permuted=is_tested
            )
        )
    return [replace(analysis, notes=tuple(notes)) for analysis in analyses]


def _tested_models(population: Population, models: dict[str, Any]) -> list[str]:
    listed = population.study.analysis.inference
    if listed is not None:
        return [name for name in models if name in listed]
    if population.subset != "all":
        return []
    return [name for name in models if name in DEFAULT_MODELS] or list(models)[:1]


def _fits(
    population: Population,
    features: str,
    models: dict[str, Any],
    baselines: Baselines,
    correction: AppliedCorrection,
) -> Iterator[Analysis]:
    """Each model, on one feature set or combination."""
    study, tested = population.study, _tested_models(population, models)
    members = study.analysis.combine.get(features, (features,))
    joined = baselines.demographics if "demographics" in members else ()
    adds_to = "demographics" if joined and "demographics" in baselines.columns else None
    adjustment = correction.adjustment(joined)
    forecasters = []
    if population.subset == "all" and population.target in population.cohort.baseline_targets:
        forecasters = [m for m in models if m in _CHEAP_INNER_PREDICTIONS] or list(models)[:1]
    for name, model in models.items():
        # As in the paper; but after a correction they would bring back what it removed.
        offered = name == "clark_ensemble" and not (joined or correction.runs)
        candidates = baselines.demographics if offered else ()
        yield Analysis(
            population,
            features,
            name,
            tuple(member for member in members if member != "demographics"),
            Learner(model, adjustment, candidates, keeps_inner=name in forecasters),
            bootstrapped=name in tested,
            permuted=name in tested,
            applied=correction,
            adds_to=None if correction.runs else adds_to,
        )


def _beyond_baselines(plain: list[Analysis], baselines: Baselines, lead: str) -> Iterator[Analysis]:
    """Asks whether the features add to each baseline: a comparison, which needs no permutations."""
    for name, analysis in product(baselines.added_to, plain):
        if (analysis.model == lead or name == "baseline") and analysis.adds_to != name:
            columns = (*baselines.columns[name], *analysis.learner.adjustment.baseline)
            yield replace(
                analysis,
                model=f"{analysis.model}+{name}",
                learner=Learner(analysis.learner.model, Adjustment(tuple(dict.fromkeys(columns)))),
                permuted=False,
                adds_to=name,
                is_extra=True,
            )


def _negative_control(analysis: Analysis) -> Analysis:
    learner = replace(analysis.learner, keeps_inner=False)
    return replace(analysis, learner=learner, permuted=False, is_negative_control=True)


def _estimator_problems(study: Study, estimators: Mapping[str, Any]) -> Iterator[str]:
    site, baseline = study.participants.site, study.analysis.baseline
    clinical = {"demographics": True, "baseline": bool(baseline), "site": bool(site)}
    for name, estimator in estimators.items():
        if name in (*MODELS, *BASELINES, "clark_ensemble") or clinical.get(name.split("+")[-1]):
            yield f"The estimator name '{name}' is taken by cogvox. Choose another."
        if isinstance(estimator, type) or not all(
            hasattr(estimator, method) for method in ("fit", "predict", "get_params")
        ):
            yield f"The estimator '{name}' must be a scikit-learn estimator, such as Ridge()."


def _safe(label: str) -> str:
    plain = re.sub(r"[^\w+-]+|_{2,}", "-", label, flags=re.ASCII).strip("-_")[:36]
    return plain if plain == label else f"{plain or 'x'}-{digest(label)[:6]}"
