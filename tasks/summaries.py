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
from cogvox.inference.performance import assess
from cogvox.tasks.conversion import conversion_of
from cogvox.tasks.final_model import save_final_model
from cogvox.tasks.fingerprints import series_name
from cogvox.tasks.importances import importances
from cogvox.tasks.workload import Workload
from cogvox.validation.analyses import Analysis
from cogvox.validation.coding import Coding
from cogvox.validation.engine import Units
from cogvox.validation.predictors import TrainingFold


@dataclass
class Summary:
    assessed: xr.Dataset
    importances: dict[str, xr.Dataset] = field(default_factory=dict)
    """By feature set."""
    conversion: xr.Dataset | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def summarise(
    workload: Workload,
    nulls: list[list[str | None]],
    number: int,
    *,
    origins: dict[str, str],
    run: UPath,
) -> Summary:
    """Also saves the final model under `run`, while the features of everyone are at hand."""
    analysis = workload.analyses[number]
    people, sample = analysis.population, analysis.population.sample
    repeats = workload.series(number, "repeat").read(people.repeats)
    assert repeats
    null_units = {
        strata or "none": workload.series(
            number, series_name("permutation", people.numbered(strata))
        ).read()
        for strata in nulls[number]
    }
    assessed = assess(
        sample,
        repeats,
        workload.series(number, "bootstrap").read(analysis.bootstraps),
        {strata: units["metrics"] for strata, units in null_units.items() if units},
        people.groups,
    )
    details = {
        name.removeprefix("detail_"): np.median(values)
        for name, values in repeats.items()
        if name.startswith("detail_")
    }
    summary = Summary(
        assessed.merge(paper_variants(sample, repeats))
        .assign_coords(id=people.table.index.to_numpy(object), detail=np.array([*details], object))
        .assign(
            observed=("id", sample.y),
            predicted=("id", repeats["predicted"].mean(axis=0)),
            repeat_predicted=(("repeat", "id"), repeats["predicted"].astype(np.float32)),
            details=("detail", np.array([*details.values()], float)),
        )
    )
    everyone = TrainingFold(workload.predictors(analysis), sample.weights)
    summary.notes += save_final_model(
        workload, analysis, everyone, summary.assessed, origins=origins, run=run
    )
    if analysis.sets:
        summary.importances = importances(workload, number, everyone)
        _add_clinical(summary, analysis, repeats)
    return summary


def _add_clinical(summary: Summary, analysis: Analysis, repeats: Units) -> None:
    people, study = analysis.population, analysis.population.study
    sample, predicted = people.sample, repeats["predicted"]
    summary.tables["misses"] = repeated_misses(
        people.table.index, sample.y, predicted, two_valued=sample.two_valued
    )
    findings = []
    education = study.participants.education
    if education and not (
        sample.two_valued or education == people.target or analysis.learner.with_demographics
    ):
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
