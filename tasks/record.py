"""Writing down what ran, from the fits and the stored units themselves."""

from collections.abc import Mapping

import numpy as np

from cogvox.report.record import AnalysisRecord, FeatureRecord, NullRecord
from cogvox.study.fluency import FluencyFeatures
from cogvox.tasks.importances import association_columns, is_component
from cogvox.tasks.workload import NullSize
from cogvox.validation.analyses import Analysis
from cogvox.validation.engine import Units
from cogvox.validation.predictors import TrainingFold


def analysis_record(
    analysis: Analysis,
    everyone: TrainingFold,
    repeats: Units,
    bootstraps: Units | None,
    nulls: Mapping[str | None, NullSize],
    *,
    has_association: bool,
) -> AnalysisRecord:
    applied, learner, sample = analysis.applied, analysis.learner, analysis.population.sample
    columns = learner.adjustment.columns
    points = everyone.terms_of(columns)[0].points
    clinical = everyone.predictors.clinical
    return AnalysisRecord.model_validate(
        {
            "role": _role(analysis),
            "model": analysis.model.removesuffix(f"+{analysis.adds_to}"),
            "adds_to": analysis.adds_to,
            "baseline": learner.adjustment.baseline,
            "candidates": learner.candidates,
            "curved": [
                name
                for name, knots in zip(columns, points, strict=True)
                if knots and not clinical[name].is_label
            ],
            "confounds": applied.confounds,
            "harmonised": applied.site,
            "preserved": applied.preserved,
            "on_controls": applied.on_controls,
            "paper": applied.paper,
            "limits": sample.limits,
            "families": None if sample.family is None else sample.clusters,
            "repeats": len(repeats["index"]),
            "folds": len(np.unique(repeats["folds"][0])),
            "bootstraps": len(bootstraps["index"]) if bootstraps else 0,
            "nulls": [
                _null_record(analysis, strata, size)
                for strata, size in ({analysis.strata: NullSize(0)} | dict(nulls)).items()
            ],
            "association_given": association_columns(analysis) if has_association else None,
        }
    )


def feature_records(analysis: Analysis, everyone: TrainingFold) -> dict[str, FeatureRecord]:
    records = {}
    sets = zip(analysis.sets, everyone.predictors.sets, everyone.preparations, strict=True)
    for name, features, preparation in sets:
        extractor, values = preparation.extractor, features.data
        names = extractor.get_feature_names_out().tolist() if extractor else []
        if extractor:
            values = extractor.transform(values)
        record = FeatureRecord(
            missing=int(np.isnan(np.asarray(values)).sum()) if features.may_be_missing else 0,
            limited=preparation.limits is not None,
            components=sum(map(is_component, names)),
        )
        settings = analysis.population.study.features[name]
        if isinstance(settings, FluencyFeatures):
            record = record.model_copy(update=_fluency(settings, names))
        records[name] = record
    return records


def _role(analysis: Analysis) -> str:
    if not analysis.sets:
        return analysis.learner.model
    if analysis.is_negative_control:
        return "negative_control"
    return "joint" if analysis.is_extra else "model"


def _null_record(analysis: Analysis, strata: str | None, size: NullSize) -> NullRecord:
    null = analysis.null(strata)
    return NullRecord(
        strata=strata or "none",
        group=null.group,
        within=null.within,
        alike=null.alike,
        planned=size.planned,
        requested=size.requested,
    )


def _fluency(settings: FluencyFeatures, columns: list[str]) -> dict[str, object]:
    # Compiled code that few studies need.
    from cogvox.fluency.columns import ICA_SCORES, measures_of, wanted_scores
    from cogvox.fluency.lexical import FREQUENCY_SCORES
    from cogvox.fluency.lexicon import BUILT_IN
    from cogvox.fluency.tasks import cue, in_order, task_name

    wanted = wanted_scores(settings.model_copy(update={"scores": tuple(columns)}), ())
    tasks = in_order(map(cue, wanted))
    own = tuple(task for task in tasks if task in map(task_name, settings.schemes))
    scores = {score for own in wanted.values() for score in own}
    kinds = {"frequency": FREQUENCY_SCORES, "proximity": ICA_SCORES}
    substitutes = [kind for kind, names in kinds.items() if scores.intersection(names)]
    return {
        "tasks": tasks,
        "scores": len(columns),
        "substitutes": (*substitutes, *measures_of(scores)),
        "built_in_lexicons": tuple(t for t in tasks if t in BUILT_IN and t not in own),
        "own_lexicons": own,
    }
