"""One analysis's units, boiled down to what the results hold of it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.clinical.misses import repeated_misses
from cogvox.clinical.prognosis import conversion_table
from cogvox.clinical.reserve import cognitive_reserve
from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import Units
from cogvox.inference.learning_curve import learning_curve
from cogvox.inference.paper_variants import paper_variants
from cogvox.inference.results import MapKey, assess_analysis
from cogvox.inference.subgroups import subgroup_differences
from cogvox.inference.usefulness import usefulness_tables
from cogvox.outcomes.metrics import mean_prediction
from cogvox.prediction.widths import interval_table
from cogvox.preprocessing.coding import Coding
from cogvox.results.conversion import conversion_of
from cogvox.results.finished import FinishedAnalysis
from cogvox.results.gap import gap_tables
from cogvox.results.importances import importances
from cogvox.results.record import AnalysisRecord, FeatureRecord
from cogvox.results.recording import analysis_record, feature_records


@dataclass
class Summary:
    assessed: xr.Dataset
    record: AnalysisRecord
    features: dict[str, FeatureRecord]
    importances: dict[MapKey, xr.Dataset] = field(default_factory=dict)
    conversion: xr.Dataset | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def summarise(finished: FinishedAnalysis) -> Summary:
    analysis, repeats = finished.analysis, finished.repeats
    people, resampler = analysis.rows, analysis.rows.resampler
    nulls = {strata: finished.null_metrics(strata) for strata in finished.nulls}
    assessed = assess_analysis(analysis, repeats, finished.bootstraps, nulls)
    summary = Summary(
        assessed.merge(paper_variants(resampler, repeats)),
        analysis_record(finished),
        feature_records(finished),
    )
    if analysis.is_negative_control:
        return summary
    if analysis.predicts_others:
        summary.tables |= gap_tables(analysis, repeats)
    if finished.margins:
        summary.tables["intervals"] = interval_table(people, finished.margins, repeats["predicted"])
    coding = Coding.of(people.table, analysis.learner.adjustment.baseline)
    coding = coding.with_sound_references(people.table)
    baseline = pd.DataFrame(coding.encode(people.table), columns=coding.names)
    summary.tables |= analysis.outcome.tables(resampler.y, repeats, resampler.weights, baseline)
    if "hazard_ratios" in summary.tables and resampler.clusters < len(resampler.y):
        summary.tables["hazard_ratios"][["ci_low", "ci_high", "p_value"]] = np.nan  # Wald's
    if assessed["constant_share"] < 1:
        mean = mean_prediction(repeats)
        summary.tables |= usefulness_tables(analysis.outcome, resampler.y, mean, resampler.weights)
        roles = people.study.participants
        columns = {name: people.groups_of(name) for name in people.usable([roles.sex, roles.site])}
        if len(differences := subgroup_differences(resampler, assessed, columns)):
            summary.tables["subgroups"] = differences
    if subsamples := finished.units("subsample"):
        summary.tables["learning_curve"] = learning_curve(resampler, subsamples, repeats)
    if analysis.sets:
        summary.importances = importances(finished)
        summary.notes += filter(None, [analysis.learner.model.about_weights])
        _add_clinical(summary, analysis, repeats)
    return summary


def _add_clinical(summary: Summary, analysis: Analysis, repeats: Units) -> None:
    people, study = analysis.rows, analysis.rows.study
    resampler, predicted = people.resampler, repeats["predicted"]
    summary.tables["misses"] = repeated_misses(
        people.table.index, analysis.outcome, resampler.y, repeats
    )
    findings = []
    education = study.participants.education
    is_fitted = education == people.target or education in analysis.learner.adjustment.columns
    is_score = analysis.outcome.is_quantity and people.target != study.participants.age
    if education and is_score and not (is_fitted or analysis.is_extra):
        coded = Coding.of(people.table, [education]).encode(people.table)
        years = coded[:, 0] if coded.size else np.full(len(coded), np.nan)
        findings.append(cognitive_reserve(resampler.y, predicted, years, people.persons))
        summary.notes.append(findings[-1].attrs["note"])
    if analysis.learner.keeps_inner:
        summary.conversion = conversion_of(analysis, repeats)
        findings.append(conversion_table(summary.conversion))
        summary.notes.append(summary.conversion.attrs["note"])
    if findings:
        summary.tables["findings"] = pd.concat(findings)
