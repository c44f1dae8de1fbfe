"""Writing down what ran, from the fits and the stored units themselves."""

import numpy as np

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.nulls import NullSize
from cogvox.results.finished import FinishedAnalysis
from cogvox.results.importances import association_columns, has_association, is_component
from cogvox.results.record import AnalysisRecord, FeatureRecord, ModelRecord, NullRecord


def analysis_record(finished: FinishedAnalysis) -> AnalysisRecord:
    analysis, everyone, repeats = finished.analysis, finished.everyone, finished.repeats
    applied, learner, resampler = analysis.applied, analysis.learner, analysis.rows.resampler
    columns = learner.adjustment.columns
    points = everyone.terms_of(columns)[0].points
    clinical = everyone.predictors.clinical
    return AnalysisRecord.model_validate(
        {
            "role": _role(analysis),
            "outcome": analysis.outcome,
            "model": ModelRecord.model_validate(learner.model, from_attributes=True),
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
            "unscaled": analysis.unscaled,
            "families": None if resampler.family is None else resampler.clusters,
            "repeats": len(repeats["index"]),
            "folds": len(np.unique(repeats["folds"][0])),
            "bootstraps": len(finished.bootstraps.get("index", ())),
            "nulls": [
                _null_record(analysis, strata, size)
                for strata, size in ({analysis.strata: NullSize(0)} | dict(finished.nulls)).items()
            ],
            "association_given": association_columns(analysis)
            if has_association(finished)
            else None,
        }
    )


def feature_records(finished: FinishedAnalysis) -> dict[str, FeatureRecord]:
    """Of the sets that no earlier analysis has."""
    analysis, everyone, records = finished.analysis, finished.everyone, {}
    sets = zip(analysis.sets, everyone.predictors.sets, everyone.preparations, strict=True)
    for name, features, preparation in sets:
        if analysis is not next(other for other in finished.peers if name in other.sets):
            continue
        extractor, values = preparation.extractor, features.data
        names = extractor.get_feature_names_out().tolist() if extractor else []
        if extractor:
            values = extractor.transform(values)
        records[name] = FeatureRecord(
            missing=int(np.isnan(np.asarray(values)).sum()) if features.may_be_missing else 0,
            limited=preparation.limits is not None,
            extracted=tuple(names),
            components=sum(map(is_component, names)),
        )
    return records


def _role(analysis: Analysis) -> str:
    if not analysis.sets:
        return analysis.learner.model.name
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
