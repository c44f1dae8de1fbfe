"""An analysis whose units have all been computed, wherever they are kept."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import Units
from cogvox.crossval.learner import OutcomeFit
from cogvox.crossval.nulls import NullSize
from cogvox.crossval.resampling import Kind
from cogvox.inference.performance import null_metrics
from cogvox.prediction.final_model import fit_on_everyone, margins_of
from cogvox.prediction.schema import Margins
from cogvox.preprocessing.predictors import Predictors
from cogvox.preprocessing.training_fold import TrainingFold


class UnitSeries(Protocol):
    """The units of one kind, or one null's permutations. `count` takes the first so many."""

    def blocks(self, count: int) -> Iterator[Units]:
        """All but the maps, a few units at a time."""

    def maps(self, count: int) -> Iterator[np.ndarray]:
        """(fits, features) of each unit, if the model has maps."""


@dataclass(frozen=True)
class FinishedAnalysis:
    analysis: Analysis
    peers: Sequence[Analysis]
    """All the analyses of its study, itself among them."""
    series: Callable[[str], UnitSeries]
    """By `series_name`."""
    nulls: Mapping[str | None, NullSize]
    """By the column of their strata."""
    predictors: Predictors
    column_names: Mapping[str, list[str] | None]
    """By feature set, the names of its columns as they are read. Voxels have none."""

    @cached_property
    def repeats(self) -> Units:
        return self.units("repeat")

    @cached_property
    def bootstraps(self) -> Units:
        return self.units("bootstrap")

    def units(self, kind: Kind) -> Units:
        """Empty if there are none."""
        if not (count := self.analysis.counts[kind]):
            return {}
        parts = list(self.series(self.analysis.series_name(kind)).blocks(count))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @cached_property
    def everyone(self) -> TrainingFold:
        """The features, prepared on all rows."""
        return TrainingFold(self.predictors, self.analysis.rows.resampler.weights)

    @cached_property
    def final_fit(self) -> OutcomeFit:
        return fit_on_everyone(self.analysis, self.everyone)

    @cached_property
    def margins(self) -> Margins | None:
        return margins_of(self.analysis.rows, self.repeats["predicted"])

    def null_metrics(self, strata: str | None) -> np.ndarray:
        """(permutations, metrics), without ever holding all their predictions."""
        resampler, shuffle = self.analysis.rows.resampler, self.analysis.null(strata).shuffle
        name = resampler.series_name("permutation", shuffle)
        blocks = self.series(name).blocks(sum(self.nulls[strata]))
        return np.vstack([null_metrics(resampler, block, shuffle.strata) for block in blocks])
