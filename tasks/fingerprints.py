"""Names for stored work: hashes of all that decides its numbers, and of nothing else."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from dask.base import tokenize
from sklearn.base import clone

from cogvox.digest import digest
from cogvox.storage.cube import Cube
from cogvox.storage.units import FORMAT
from cogvox.study.fluency import FluencyFeatures
from cogvox.validation.analyses import Analysis
from cogvox.validation.engine import METHOD_VERSION
from cogvox.validation.plans import Kind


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
        return [stored.columns_digest, getattr(settings, "components", 0)], stored.row_digests

    def folder(analysis: Analysis) -> str:
        people, learner = analysis.population, analysis.learner
        sample, covariates = people.sample, people.covariates(analysis.correction)
        uses_demographics = learner.with_demographics or learner.model == "demographics"
        return digest(
            [FORMAT, METHOD_VERSION],
            [sample.y, sample.person, sample.two_valued, sample.folds, sample.fixed_folds],
            [sample.seed, _model(learner.model), learner.with_demographics, learner.keeps_inner],
            [[columns, rows[people.rows]] for columns, rows in map(feature_set, analysis.sets)],
            covariates and vars(covariates),
            people.demographics.encode(people.table) if uses_demographics else None,
        )

    return [folder(analysis) for analysis in analyses]


def series_name(kind: Kind, strata: np.ndarray | None = None) -> str:
    return kind if strata is None else f"{kind}-{digest(strata)[:16]}"


def _model(model: Any) -> Any:
    """A name; or an estimator's class and parameters, with the code of all its parts."""
    if isinstance(model, str):
        return model
    parts = (model, *model.get_params(deep=True).values())
    modules = {getattr(part, "__module__", None) or "builtins" for part in parts} - {"__main__"}
    return [tokenize(clone(model)), *map(_code, sorted(modules))]  # the token has __main__'s code


def _code(module: str) -> tuple[str, str]:
    """The package's version, and the module's source for code that has no version."""
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return str(version), digest(Path(file).read_bytes()) if file.endswith(".py") else ""
