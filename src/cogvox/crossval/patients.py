"""With `train_on = "controls"`, an analysis is of the controls, and the others come along.

In each repeat the controls keep their folds. The others are dealt into the same folds without any
weight, so each is predicted by one fold's model, just as a control is. A model of all controls
would predict them better than it does a control, and so make a difference where there is none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cogvox.crossval.analyses import Analysis, predictors_of
from cogvox.crossval.engine import Units, cross_validate
from cogvox.crossval.resampling import FREELY, Kind, Plan, Resampler, Shuffle
from cogvox.crossval.rows import AnalysisRows
from cogvox.models.folds import stratified_folds
from cogvox.preprocessing.predictors import FeatureSet

OTHERS = "others"
_BY_ROW = ("predicted", "cuts", "constant", "folds")


@dataclass(frozen=True, kw_only=True)
class _WithOthers(Resampler):
    """Of everyone. Only its repeats are used."""

    controls: Resampler
    is_trained: np.ndarray
    diagnosis: np.ndarray

    def plan(self, kind: Kind, index: int, shuffle: Shuffle = FREELY) -> Plan:
        own, trained = self.controls.plan(kind, index), self.is_trained
        weights = np.zeros(len(trained))
        weights[trained] = own.weights
        # A control's relatives, and their own later visits, are held out with them.
        folds = _beside(self.cluster, trained, own.folds)
        if self.fixed_folds is not None:
            folds = np.where(folds < 0, _beside(self.fixed_folds, trained, own.folds), folds)
        if (free := folds < 0).any():
            rng, count = np.random.default_rng((*own.entropy, 0, 1)), own.folds.max() + 1
            order = self.diagnosis * 2 * np.ptp(self.y) + self.y
            dealt = stratified_folds(order[free], self.cluster[free], count, rng)
            folds[free] = rng.permutation(count)[dealt]
        return Plan(self.y, weights, folds, own.entropy, self.is_control)


def _beside(groups: np.ndarray, trained: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """For each row, the fold of the trained rows of its group, or -1."""
    of_group = np.full(groups.max() + 1, -1)
    of_group[groups[trained]] = folds
    return of_group[groups]


def repeats_with_others(
    analyses: list[Analysis],
    feature_set: Callable[[str, np.ndarray], FeatureSet],
    indices: Sequence[int],
    is_enough: Callable[[], bool] = lambda: False,
) -> list[Units]:
    """The controls' own units, with the predictions for the other rows as `OTHERS`."""
    controls: AnalysisRows = analyses[0].rows
    everyone = controls.everyone
    trained = np.isin(everyone.positions, controls.positions)
    resampler = _WithOthers(
        **{name: getattr(everyone.resampler, name) for name in Resampler.__dataclass_fields__},
        controls=controls.resampler,
        is_trained=trained,
        diagnosis=np.asarray(everyone.numbered(everyone.study.participants.diagnosis)),
    )
    predictors = predictors_of([replace(own, rows=everyone) for own in analyses], feature_set)
    learners = [analysis.learner for analysis in analyses]
    return [
        units
        | {name: units[name][:, trained] for name in _BY_ROW}
        | {OTHERS: units["predicted"][:, ~trained]}
        for units in cross_validate(
            resampler, predictors, learners, "repeat", indices, FREELY, is_enough
        )
    ]
