"""Names for stored work: hashes of all that decides its numbers, and of nothing else."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from dask.base import tokenize
from sklearn.base import clone

from cogvox import __version__
from cogvox.digest import digest
from cogvox.storage.atlas import read_atlas
from cogvox.storage.cube import Cube
from cogvox.storage.shareable import shareable_study
from cogvox.storage.units import FORMAT
from cogvox.study.cohort import Cohort
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.settings import Study
from cogvox.tasks.estimator_code import code_versions
from cogvox.tasks.workload import NullSize, Workload, real_cells
from cogvox.validation.analyses import Analysis
from cogvox.validation.engine import METHOD_VERSION
from cogvox.validation.plans import FREELY, Kind, Shuffle


def unit_folders(analyses: list[Analysis], cube: Cube) -> list[str]:
    study, cohort = analyses[0].population.study, analyses[0].population.cohort

    @cache
    def feature_set(name: str) -> tuple[Any, np.ndarray]:
        """What its columns mean, and a hash of each row."""
        settings = study.features[name]
        if isinstance(settings, FluencyFeatures):
            files = {"fluency", "id", "overrules", "schemes", "spellings", "model_folder"}
            rows = np.array([lists.digest for lists in cohort.word_lists[name]])
            return settings.model_dump(exclude=files), rows
        stored = cube.sets[name]
        real = repr(real_cells(study, name, stored))
        meaning = [stored.columns_digest, getattr(settings, "components", 0), real]
        return meaning, stored.row_digests

    def folder(analysis: Analysis) -> str:
        people, learner, rows = analysis.population, analysis.learner, analysis.feature_rows
        sample, covariates = people.sample, analysis.applied.covariates(people)
        adjustment = learner.adjustment
        uses = adjustment.baseline, adjustment.removed, adjustment.preserved, learner.candidates
        return digest(
            [FORMAT, METHOD_VERSION],
            [sample.y, sample.person, sample.two_valued, sample.folds, sample.fixed_folds],
            sample.family,
            [sample.seed, sample.limits, repr(sample.cut) if sample.two_valued else None],
            [_model(learner.model), learner.keeps_inner],
            [[columns, hashes[rows]] for columns, hashes in map(feature_set, analysis.sets)],
            covariates and vars(covariates),
            [list(people.clinical(names).values()) for names in uses],
            sample.is_control if adjustment.on_controls else None,
        )

    return [folder(analysis) for analysis in analyses]


def run_digest(workload: Workload, null_sizes: list[dict[str | None, NullSize]]) -> str:
    """The same for two runs that would publish the same results."""
    study, cohort = workload.analyses[0].population.study, workload.analyses[0].population.cohort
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
        [analysis.name for analysis in workload.analyses],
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


def series_name(kind: Kind, shuffle: Shuffle = FREELY) -> str:
    limits = list(vars(shuffle).values())
    return kind if all(limit is None for limit in limits) else f"{kind}-{digest(limits)[:16]}"


def _model(model: Any) -> Any:
    """A name; or an estimator's class and parameters, with the code of all its parts."""
    if isinstance(model, str):
        return model
    unfitted = clone(model)
    return [tokenize(unfitted), code_versions(unfitted)]  # the token has __main__'s code
