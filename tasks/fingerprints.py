"""Names for stored work: hashes of all that decides its numbers, and of nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from dask.base import tokenize
from sklearn.base import clone

from cogvox import __version__
from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import METHOD_VERSION
from cogvox.crossval.model_spec import ModelSpec
from cogvox.crossval.nulls import NullSize
from cogvox.digest import digest
from cogvox.storage.features import kind_of
from cogvox.storage.images.atlas import read_atlas
from cogvox.storage.run.cube import Cube
from cogvox.storage.run.units import FORMAT
from cogvox.storage.study.shareable import shareable_study
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.tasks.estimator_code import code_versions
from cogvox.tasks.workload import Workload, stored_real_cells


def unit_folders(analyses: list[Analysis], cube: Cube) -> list[str]:
    study, cohort = analyses[0].rows.study, analyses[0].rows.cohort

    @cache
    def feature_set(name: str) -> tuple[Any, np.ndarray]:
        """What its columns mean, and a hash of each row."""
        meaning = kind_of(study.features[name]).meaning
        if name in cohort.word_lists:
            return meaning, np.array([lists.digest for lists in cohort.word_lists[name]])
        stored = cube.sets[name]
        real = repr(stored_real_cells(study, name, stored))
        return [stored.columns_digest, meaning, real], stored.row_digests

    def folder(analysis: Analysis) -> str:
        if analysis.predicts_others:
            everyone = analysis.rows.everyone
            diagnoses = everyone.labels(study.participants.diagnosis or "")
            both = replace(analysis, rows=everyone)
            return digest(folder(both), diagnoses, np.asarray(everyone.resampler.is_control))
        people, learner, rows = analysis.rows, analysis.learner, analysis.feature_rows
        resampler, covariates = people.resampler, analysis.applied.covariates(people)
        adjustment = learner.adjustment
        uses = adjustment.baseline, adjustment.removed, adjustment.preserved, learner.candidates
        return digest(
            [FORMAT, METHOD_VERSION],
            [resampler.y, resampler.person, resampler.folds, resampler.fixed_folds],
            resampler.family,
            [resampler.seed, analysis.outcome.model_dump(exclude={"classes"})],
            [_model(learner.model), learner.keeps_inner],
            [name in analysis.unscaled for name in analysis.sets],
            [[columns, hashes[rows]] for columns, hashes in map(feature_set, analysis.sets)],
            covariates and vars(covariates),
            [list(people.clinical(names).values()) for names in uses],
            resampler.is_control if adjustment.on_controls else None,
        )

    return [folder(analysis) for analysis in analyses]


def run_digest(workload: Workload, null_sizes: list[dict[str | None, NullSize]]) -> str:
    """The same for two runs that would publish the same results."""
    study, cohort = workload.analyses[0].rows.study, workload.analyses[0].rows.cohort
    nulls = [sorted((strata or "", size) for strata, size in own.items()) for own in null_sizes]
    return digest(
        [
            __version__,
            METHOD_VERSION,
            shareable_study(study).model_dump(),
            workload.cube.path.name,
            workload.folders,
            nulls,
        ],
        [[own.name, *(metric.name for metric in own.outcome.metrics)] for own in workload.analyses],
        # A site that the study does not name can decide who exchanges scores.
        [own.series_name("permutation", own.strata) for own in workload.analyses if own.permuted],
        *_shown_inputs(study, cohort),
    )


def _shown_inputs(study: Study, cohort: Cohort) -> Iterator[Any]:
    """What shapes the published results without entering any unit."""
    used = cohort.table[[column for column in study.columns if column in cohort.table]]
    # By position, since a column may be called `id`, as the index is.
    used = used.set_axis(range(used.shape[1]), axis=1)
    for table in (used.reset_index(), cohort.excluded, cohort.visits):
        if table is not None:
            yield pd.util.hash_pandas_object(table, index=False).sort_values().to_numpy()
    yield [cohort.classes, cohort.notes, cohort.scan_months]
    if atlas := study.analysis.atlas:
        regions = read_atlas(atlas)  # read now, so that a bad atlas is refused before any fitting
        yield from (regions.labels.values, regions.labels.grid.affine, regions.names)


def _model(spec: ModelSpec) -> Any:
    """A name; or an estimator's class and parameters, with the code of all its parts."""
    if (model := spec.estimator) is None:
        return spec.name
    unfitted = clone(model)
    return [tokenize(unfitted), code_versions(unfitted)]  # the token has __main__'s code
