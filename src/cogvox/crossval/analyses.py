"""Every analysis that a study asks for: target × subset × feature set × correction × model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from cogvox.crossval.baselines import Baselines
from cogvox.crossval.confounds import AppliedCorrection, apply_correction
from cogvox.crossval.joint import Adjustment
from cogvox.crossval.learner import Learner
from cogvox.crossval.model_spec import ModelSpec
from cogvox.crossval.models import BASELINE, MEAN, MODELS
from cogvox.crossval.nulls import Null
from cogvox.crossval.resampling import FREELY, STREAMS, Kind, Shuffle
from cogvox.crossval.rows import AnalysisRows
from cogvox.errors import InputError, suggest
from cogvox.outcomes import Outcome
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.study.analysis import DEFAULT_MODELS, LABELS, NEGATIVE_CONTROL
from cogvox.study.cohort import Cohort
from cogvox.study.labels import safe_name
from cogvox.study.settings import BASELINES, Study

MOST_DRAWS = 20
"""Of each share of a learning curve."""


@dataclass(frozen=True)
class Analysis:
    rows: AnalysisRows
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
    def outcome(self) -> Outcome:
        return self.rows.outcome

    @property
    def correction(self) -> str:
        return self.applied.name + (NEGATIVE_CONTROL if self.is_negative_control else "")

    @property
    def labels(self) -> dict[str, str]:
        people = self.rows
        values = (people.target, people.subset, self.features, self.correction, self.model)
        return dict(zip(LABELS, values, strict=True))

    @property
    def name(self) -> str:
        """Unique in the study, and safe as a file name."""
        return "__".join(map(safe_name, self.labels.values()))

    @property
    def bootstraps(self) -> int:
        return self.rows.study.analysis.bootstraps * self.bootstrapped

    @property
    def permutations(self) -> int:
        """Those that the study file asks for."""
        return self.rows.study.analysis.permutations * self.permuted

    @property
    def subsamples(self) -> int:
        draws = min(self.rows.study.analysis.repeats, MOST_DRAWS)
        return 0 if self.is_negative_control else draws * len(self.rows.resampler.shares)

    @property
    def counts(self) -> dict[Kind, int]:
        """The units that the study file asks for."""
        return {
            "repeat": self.rows.repeats,
            "bootstrap": self.bootstraps,
            "subsample": self.subsamples,
            "permutation": self.permutations,
        }

    def shuffle(self, kind: Kind, strata: str | None) -> Shuffle:
        return self.null(strata).shuffle if kind == "permutation" else FREELY

    def series_name(self, kind: Kind, strata: str | None = None) -> str:
        return self.rows.resampler.series_name(kind, self.shuffle(kind, strata))

    @property
    def predicts_others(self) -> bool:
        """Whether its repeats also predict people who are never trained on."""
        return self.rows.only_controls and not self.is_negative_control

    @property
    def inputs(self) -> tuple[str, str, tuple[str, ...], str]:
        """Analyses with equal inputs share their folds' preparation."""
        return self.rows.target, self.rows.subset, self.sets, self.correction

    def sharing(self, kind: Kind) -> tuple[object, ...]:
        """Units of one kind are computed together by analyses for which this is equal."""
        has_own_null = kind == "permutation" and self.is_extra
        return *self.inputs, self.learner.adjustment.baseline if has_own_null else None

    @property
    def feature_rows(self) -> np.ndarray:
        """For each row, where its features are in the cube."""
        people = self.rows
        if not self.is_negative_control:
            return people.positions
        rng = np.random.default_rng((people.resampler.seed, STREAMS["no unit"], 1))
        return people.positions[people.resampler.shuffler(FREELY)(rng)]

    @property
    def unscaled(self) -> tuple[str, ...]:
        """The sets that its kernels take as they are."""
        if not self.learner.model.uses_kernels or self.applied.changes_features:
            return ()
        return tuple(name for name in self.sets if not self.rows.study.features[name].standardise)

    @property
    def strata(self) -> str | None:
        """The column that the study file asks to permute within."""
        return self.rows.study.analysis.permute_within

    def null(self, strata: str | None) -> Null:
        """Features are always tested within sites, or a scanner could pass for a finding."""
        people = self.rows
        site = people.study.participants.site or people.unnamed_site
        sites = people.usable([site] if self.sets else [])
        beyond = self.learner.adjustment.baseline if self.is_extra and self.permuted else ()
        return Null.of(people, self.applied, (strata, *sites), beyond)


def predictors_of(
    analyses: list[Analysis], feature_set: Callable[[str, np.ndarray], FeatureSet]
) -> Predictors:
    """Of analyses with the same inputs. `feature_set` fetches one by name, for some rows."""
    first, people = analyses[0], analyses[0].rows
    return Predictors(
        tuple(feature_set(name, first.feature_rows) for name in first.sets),
        people.resampler.person,
        people.clinical(name for analysis in analyses for name in analysis.learner.columns),
        first.applied.covariates(people),
        people.resampler.family,
    )


def model_problems(study: Study) -> Iterator[str]:
    for name in study.analysis.models:
        if name not in MODELS:
            known = f"{', '.join(MODELS)}.{suggest(name, MODELS)}"
            yield f"analysis.models names '{name}'; expected {known}"


def list_analyses(
    study: Study, cohort: Cohort, estimators: Mapping[str, Any] | None = None
) -> list[Analysis]:
    """In the order of the report. Raises every reason why one of them cannot be run."""
    problems = [*model_problems(study), *_estimator_problems(study, estimators or {})]
    if problems:
        raise InputError(*problems)
    models = {name: MODELS[name] for name in study.analysis.models}
    models |= {name: ModelSpec.of_estimator(name, own) for name, own in (estimators or {}).items()}

    analyses: list[Analysis] = []
    skipped: list[str] = []
    for target, subset in product(study.analysis.targets, ["all", *study.analysis.subsets]):
        rows = AnalysisRows(study, cohort, target, subset)
        if why := rows.nothing_to_predict:
            skipped.append(f"The analysis of {rows.name} was skipped: {why}.")
            continue
        takes_any = rows.outcome.takes_classifiers
        usable = {
            name: model for name, model in models.items() if takes_any or not model.classifies
        }
        own = list(rows.problems())
        if not usable:
            own.append(
                f"{target} is a score, and {', '.join(models)} can only classify. Add a model "
                "such as gaussian_process."
            )
        try:
            analyses += [] if own else _analyses_of(rows, usable)
        except InputError as error:
            own += error.problems
        problems += own
    problems += _clashing_file_names(analyses)
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return [replace(analysis, notes=(*analysis.notes, *skipped)) for analysis in analyses]


def _clashing_file_names(analyses: list[Analysis]) -> Iterator[str]:
    """The disks of Windows and macOS ignore letter case."""
    first: dict[str, Analysis] = {}
    for analysis in analyses:
        other = first.setdefault(analysis.name.casefold(), analysis)
        for one, another in zip(other.labels.values(), analysis.labels.values(), strict=True):
            if one != another:
                yield f"'{one}' and '{another}' would share their files on some disks. Rename one."


def design_notes(analyses: list[Analysis]) -> list[str]:
    return list(dict.fromkeys(note for analysis in analyses for note in analysis.notes))


def _analyses_of(rows: AnalysisRows, models: dict[str, ModelSpec]) -> list[Analysis]:
    study, baselines = rows.study, Baselines.of(rows)
    corrections, notes, problems = [], baselines.notes.copy(), baselines.problems.copy()
    for name in study.corrections:
        correction, remarks = apply_correction(rows, name)
        notes += remarks
        if correction.runs:
            corrections.append(correction)
            problems += correction.problems(rows)
    if problems:
        raise InputError(*problems)

    notes += rows.outcome.shortage(rows.name, rows.resampler.y, rows.resampler.person)
    if rows.only_controls and rows.target in rows.cohort.baseline_targets:
        notes.append(f"A model of {rows.name} is not used to foretell conversion.")
    analyses: list[Analysis] = []
    tested = _tested_models(rows, models)
    for features in (*study.features, *study.analysis.combine):
        plain = list(_fits(rows, features, models, baselines, AppliedCorrection()))
        analyses += plain
        if rows.subset == "all":
            analyses += _beyond_baselines(plain, baselines, lead=next(iter(tested or models)))
        for correction in corrections:
            corrected = list(_fits(rows, features, models, baselines, correction))
            analyses += corrected
            if correction.paper:
                analyses += map(_negative_control, corrected)

    is_tested = rows.subset == "all" or bool(tested)
    for name, columns in (baselines.columns | {"mean": ()}).items():
        features, model = (name, BASELINE) if columns else ("none", MEAN)
        learner = Learner(model, Adjustment(columns))
        analyses.append(
            Analysis(rows, features, name, (), learner, bootstrapped=is_tested, permuted=is_tested)
        )
    return [replace(analysis, notes=tuple(notes)) for analysis in analyses]


def _tested_models(rows: AnalysisRows, models: dict[str, ModelSpec]) -> list[str]:
    """The first is the one that answers for its target."""
    settings = rows.study.analysis
    listed, primary = settings.inference, settings.primary.model
    if rows.subset != "all":
        return [name for name in models if name in (listed or ())]
    tested = [name for name in models if name in (DEFAULT_MODELS if listed is None else listed)]
    if primary in models:
        return [primary, *(name for name in tested if name != primary)]
    return tested or (list(models)[:1] if listed is None else [])


def _fits(
    rows: AnalysisRows,
    features: str,
    models: dict[str, ModelSpec],
    baselines: Baselines,
    correction: AppliedCorrection,
) -> Iterator[Analysis]:
    """Each model, on one feature set or combination."""
    study, tested = rows.study, _tested_models(rows, models)
    members = study.analysis.combine.get(features, (features,))
    joined = baselines.demographics if "demographics" in members else ()
    adds_to = "demographics" if joined and "demographics" in baselines.columns else None
    adjustment = correction.adjustment(joined)
    forecasters = []
    is_everyone = rows.subset == "all" and not rows.only_controls
    if is_everyone and rows.target in rows.cohort.baseline_targets:
        forecasters = [name for name in models if models[name].has_cheap_inner] or list(models)[:1]
    for name, model in models.items():
        # As in the paper; but after a correction they would bring back what it removed.
        offered = model.selects_demographics and not (joined or correction.runs)
        candidates = baselines.demographics if offered else ()
        yield Analysis(
            rows,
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
    """Asks whether the features add to each baseline. That is a comparison; only a hazard ratio
    beside the baseline needs permutations.
    """
    for name, analysis in product(baselines.added_to, plain):
        if (analysis.model == lead or name == "baseline") and analysis.adds_to != name:
            columns = (*baselines.columns[name], *analysis.learner.adjustment.baseline)
            yield replace(
                analysis,
                model=f"{analysis.model}+{name}",
                learner=Learner(analysis.learner.model, Adjustment(tuple(dict.fromkeys(columns)))),
                permuted=analysis.permuted and analysis.outcome.models_baseline,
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
        if name in (*MODELS, *BASELINES) or clinical.get(name.split("+")[-1]):
            yield f"The estimator name '{name}' is taken by cogvox. Choose another."
        if isinstance(estimator, type) or not all(
            hasattr(estimator, method) for method in ("fit", "predict", "get_params")
        ):
            yield f"The estimator '{name}' must be a scikit-learn estimator, such as Ridge()."
