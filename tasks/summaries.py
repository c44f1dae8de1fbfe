"""One analysis's stored units, boiled down on a worker so that the driver never holds them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr
from upath import UPath

from cogvox.clinical.misses import repeated_misses
from cogvox.clinical.prognosis import conversion_table
from cogvox.clinical.reserve import cognitive_reserve
from cogvox.inference.paper_variants import paper_variants
from cogvox.inference.results import assess_analysis
from cogvox.prediction.freezing import margins_of
from cogvox.prediction.widths import interval_table
from cogvox.report.record import AnalysisRecord, FeatureRecord
from cogvox.tasks.conversion import conversion_of
from cogvox.tasks.final_model import save_final_model
from cogvox.tasks.fingerprints import series_name
from cogvox.tasks.importances import has_association, importances
from cogvox.tasks.record import analysis_record, feature_records
from cogvox.tasks.workload import NullSize, Workload
from cogvox.validation.analyses import Analysis
from cogvox.validation.coding import Coding
from cogvox.validation.engine import Units
from cogvox.validation.predictors import TrainingFold


@dataclass
class Summary:
    assessed: xr.Dataset
    record: AnalysisRecord
    features: dict[str, FeatureRecord]
    importances: dict[str, xr.Dataset] = field(default_factory=dict)
    """By feature set."""
    conversion: xr.Dataset | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def summarise(
    workload: Workload,
    nulls: list[dict[str | None, NullSize]],
    number: int,
    *,
    origins: dict[str, str],
    run: UPath,
) -> Summary:
    """Also saves the final model under `run`, while the features of everyone are at hand."""
    analysis = workload.analyses[number]
    people = analysis.population
    repeats = workload.series(number, "repeat").read(people.repeats)
    bootstraps = workload.series(number, "bootstrap").read(analysis.bootstraps)
    assert repeats
    everyone = TrainingFold(workload.predictors(analysis), people.sample.weights)
    permuted = _permuted(workload, number, nulls[number])
    assessed = assess_analysis(analysis, repeats, bootstraps, permuted)
    associated = has_association(workload, analysis)
    summary = Summary(
        assessed.merge(paper_variants(people.sample, repeats)),
        analysis_record(
            analysis, everyone, repeats, bootstraps, nulls[number], has_association=associated
        ),
        feature_records(analysis, everyone),
    )
    if analysis.is_negative_control:
        return summary
    margins = margins_of(people, repeats["predicted"])
    summary.notes += save_final_model(
        workload, analysis, everyone, summary.assessed, margins, origins=origins, run=run
    )
    if margins:
        summary.tables["intervals"] = interval_table(people, margins, repeats["predicted"])
    if analysis.sets:
        summary.importances = importances(workload, number, everyone)
        _add_clinical(summary, analysis, repeats)
    return summary


def _permuted(
    workload: Workload, number: int, sizes: dict[str | None, NullSize]
) -> dict[str | None, np.ndarray]:
    nulls = {}
    for strata, size in sizes.items():
        name = series_name("permutation", workload.analyses[number].null(strata).shuffle)
        units = workload.series(number, name).read(sum(size))
        assert units
        nulls[strata] = units["metrics"]
    return nulls


def _add_clinical(summary: Summary, analysis: Analysis, repeats: Units) -> None:
    people, study = analysis.population, analysis.population.study
    sample, predicted = people.sample, repeats["predicted"]
    summary.tables["misses"] = repeated_misses(
        people.table.index, sample.y, predicted, two_valued=sample.two_valued
    )
    findings = []
    education = study.participants.education
    is_fitted = education == people.target or education in analysis.learner.adjustment.columns
    if education and not (sample.two_valued or is_fitted or analysis.is_extra):
        coded = Coding.of(people.table, [education]).encode(people.table)
        years = coded[:, 0] if coded.size else np.full(len(coded), np.nan)
        findings.append(cognitive_reserve(sample.y, predicted, years, people.persons))
        summary.notes.append(findings[-1].attrs["note"])
    if analysis.learner.keeps_inner:
        summary.conversion = conversion_of(analysis, repeats)
        findings.append(conversion_table(summary.conversion))
        summary.notes.append(summary.conversion.attrs["note"])
    if findings:
        summary.tables["findings"] = pd.concat(findings)
