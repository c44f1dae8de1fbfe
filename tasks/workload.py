"""What a worker needs in order to compute any unit of a study. It is sent once per worker."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from upath import UPath

from cogvox.imaging.surface import SurfaceComponents
from cogvox.storage.cube import CHUNK_COLUMNS, Cube, StoredFeatures, open_cube
from cogvox.storage.units import Series, unit_folder
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.inputs import SurfaceFeatures, real_by_column
from cogvox.study.settings import Study
from cogvox.validation.analyses import Analysis
from cogvox.validation.limits import Real
from cogvox.validation.population import Population
from cogvox.validation.predictors import FeatureSet, Predictors, Streamed

HELD_BYTES = 200 * 2**20
"""A feature set up to this size stays in the worker's memory; a larger one is streamed."""
_STREAMED_BYTES = 64 * 2**20


class NullSize(NamedTuple):
    """How many permutations the study file asks for, and how many were added ad hoc."""

    planned: int
    requested: int = 0


@dataclass(frozen=True)
class Workload:
    analyses: list[Analysis]
    folders: list[str]
    """Where each analysis's units are stored."""
    cube: Cube
    store: UPath

    def series(self, analysis: int, name: str) -> Series:
        return Series(unit_folder(self.store, self.folders[analysis]) / name)

    def predictors(self, *analyses: Analysis) -> Predictors:
        """Of analyses with the same inputs."""
        first, people = analyses[0], analyses[0].population
        return Predictors(
            tuple(self._feature_set(people, name, first.feature_rows) for name in first.sets),
            people.sample.person,
            people.clinical(name for analysis in analyses for name in analysis.learner.columns),
            first.applied.covariates(people),
            people.sample.family,
        )

    def _feature_set(self, people: Population, name: str, rows: np.ndarray) -> FeatureSet:
        settings = people.study.features[name]
        if isinstance(settings, FluencyFeatures):
            from cogvox.fluency.scorer import FluencyScorer  # compiled code that few studies need

            lists = np.fromiter(people.cohort.word_lists[name], object)[rows]
            return FeatureSet(lists, True, partial(FluencyScorer, settings))
        stored = self.cube.sets[name]
        if stored.space_settings:
            return FeatureSet(_values(stored, rows))
        values = stored.read(rows)
        if isinstance(settings, SurfaceFeatures) and settings.components:
            return FeatureSet(values, True, partial(SurfaceComponents, settings.components))
        return FeatureSet(values, may_be_missing=True, real=real_cells(people.study, name, stored))


def real_cells(study: Study, name: str, stored: StoredFeatures) -> Real | None:
    """`FeatureSet.real` of a feature set."""
    if name not in study.measure_sets:
        return None
    real = study.real(name)
    return real_by_column(real, stored.names() or []) if real else {}


def _values(stored: StoredFeatures, rows: np.ndarray) -> np.ndarray | Streamed:
    height, width = stored.shape
    if 4 * height * width > HELD_BYTES:
        chunks = max(1, _STREAMED_BYTES // (4 * height * CHUNK_COLUMNS))
        return Streamed(stored.read, rows, width, chunks * CHUNK_COLUMNS)
    held = _held(stored.path)
    return held if np.array_equal(rows, np.arange(height)) else held[rows]


@lru_cache(maxsize=2)
def _held(path: UPath) -> np.ndarray:
    """A cube is named by its content, so what was read once stays right."""
    values = open_cube(path.parent).sets[path.name].read()
    values.flags.writeable = False
    return values
