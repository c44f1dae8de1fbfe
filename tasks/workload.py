"""What a worker needs in order to compute any unit of a study. It is sent once per worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from upath import UPath

from cogvox.crossval.analyses import Analysis, predictors_of
from cogvox.crossval.nulls import NullSize
from cogvox.models.gram import Gram, Kept
from cogvox.preprocessing.limits import Real
from cogvox.preprocessing.predictors import FeatureSet, Predictors, Streamed, columns_of
from cogvox.results.finished import FinishedAnalysis
from cogvox.storage.features.kind import kind_of, real_cells
from cogvox.storage.run.cube import Cube, StoredFeatures, open_cube
from cogvox.storage.run.scratch import ScratchCopies
from cogvox.storage.run.units import Series, unit_folder
from cogvox.study.settings import Study

HELD_BYTES = 200 * 2**20
"""A feature set up to this size stays in the worker's memory; a larger one is streamed."""


@dataclass(frozen=True)
class Workload:
    analyses: list[Analysis]
    folders: list[str]
    """Where each analysis's units are stored."""
    cube: Cube
    store: UPath
    copies: ScratchCopies | None = None
    """If set, streamed features are read through these."""

    def series(self, analysis: int, name: str) -> Series:
        return Series(unit_folder(self.store, self.folders[analysis]) / name)

    def predictors(self, *analyses: Analysis) -> Predictors:
        """Of analyses with the same inputs."""
        return predictors_of(list(analyses), self.feature_set)

    def width(self, analysis: Analysis) -> int:
        """Roughly how many features its models see."""
        settings, stored = analysis.rows.study.features, self.cube.sets
        return sum(
            kind_of(settings[name]).width(stored[name].shape[1] if name in stored else 0)
            for name in analysis.sets
        )

    def is_streamed(self, analysis: Analysis) -> bool:
        stored = self.cube.sets
        return any(_is_streamed(stored[name]) for name in analysis.sets if name in stored)

    def finished(self, number: int, nulls: Mapping[str | None, NullSize]) -> FinishedAnalysis:
        analysis = self.analyses[number]
        stored = self.cube.sets
        names = {name: stored[name].names() for name in analysis.sets if name in stored}
        series = partial(self.series, number)
        return FinishedAnalysis(
            analysis, self.analyses, series, nulls, self.predictors(analysis), names
        )

    def feature_set(self, name: str, rows: np.ndarray) -> FeatureSet:
        study, cohort = self.analyses[0].rows.study, self.analyses[0].rows.cohort
        kind = kind_of(study.features[name])
        if name in cohort.word_lists:
            return kind.feature_set(np.fromiter(cohort.word_lists[name], object)[rows], None)
        stored = self.cube.sets[name]
        if stored.space_settings:
            gram = None if kind.settings.standardise else _gram(stored, self.copies)[rows]
            return replace(kind.feature_set(_values(stored, rows, self.copies), None), gram=gram)
        return kind.feature_set(stored.read(rows), stored_real_cells(study, name, stored))


def stored_real_cells(study: Study, name: str, stored: StoredFeatures) -> Real | None:
    """The names are only read if they are needed."""
    return real_cells(study, name, stored.names() if study.real(name) else None)


def _is_streamed(stored: StoredFeatures) -> bool:
    return bool(stored.space_settings) and 4 * stored.shape[0] * stored.shape[1] > HELD_BYTES


def _values(
    stored: StoredFeatures, rows: np.ndarray, copies: ScratchCopies | None = None
) -> np.ndarray | Streamed:
    height, width = stored.shape
    if _is_streamed(stored):
        read = partial(copies.read, stored) if copies else stored.read
        return Streamed(read, rows, width, stored.block_columns)
    held = _held(stored.path)
    return held if np.array_equal(rows, np.arange(height)) else held[rows]


def _gram(stored: StoredFeatures, copies: ScratchCopies | None) -> Gram:
    """Of all rows, so that every target and subset can use it."""
    rows = np.arange(stored.shape[0])
    return Gram.of(columns_of(_values(stored, rows, copies)), len(rows), _kept(stored.path))


@lru_cache(maxsize=2)
def _kept(path: UPath) -> Kept:
    return Kept()


@lru_cache(maxsize=2)
def _held(path: UPath) -> np.ndarray:
    """A cube is named by its content, so what was read once stays right."""
    values = open_cube(path.parent).sets[path.name].read()
    values.flags.writeable = False
    return values
