"""The one nested cross-validation, behind repeats, permutations and bootstraps alike."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, product
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from cogvox.crossval.fold_data import OutcomeData, join_in_batch
from cogvox.crossval.learner import Learner, OutcomeFit
from cogvox.crossval.resampling import (
    FREELY,
    PERMUTATIONS_PER_SPLIT,
    Kind,
    Plan,
    Resampler,
    Shuffle,
)
from cogvox.crossval.slope_maps import maps_of_slopes
from cogvox.outcomes.outcome import Outcome, Unit
from cogvox.preprocessing.predictors import Predictors
from cogvox.preprocessing.training_fold import TrainingFold

METHOD_VERSION = 4
"""Part of every stored unit's name. Raise it when any unit's numbers would change."""

Units = dict[str, np.ndarray]
"""Arrays whose first axis is the unit. The storage of units says what they hold."""

MAX_MAP_VALUES = 20_000_000
"""A repeat keeps the maps of evenly spaced folds when all of them would exceed this."""


class FoldResult(NamedTuple):
    """What one fit in one training fold adds to its unit."""

    predicted: np.ndarray
    """For all rows that take part. Only those of the held-out rows are kept."""
    cuts: np.ndarray
    constant: bool = False
    kept: Mapping[str, Any] = {}
    """Further values, which are kept for each fold."""


def out_of_fold(
    folds: np.ndarray,
    weights: np.ndarray,
    fit_fold: Callable[[int, np.ndarray], Iterable[FoldResult]],
    is_enough: Callable[[], bool] = lambda: False,
) -> list[Unit]:
    """Hold out each fold in turn, and pool what was predicted for it.

    Rows of fold -1 take no part. `fit_fold` is given a fold's number and the other rows' weights,
    which are 0 in that fold, and yields a result for each of the units that share the folds.
    """
    taking_part = np.flatnonzero(folds >= 0)
    pools: defaultdict[int, _Pool] = defaultdict(lambda: _Pool(len(folds)))
    for number in np.unique(folds[taking_part]).tolist():
        held_out = folds[taking_part] == number
        for place, result in enumerate(fit_fold(number, weights[taking_part] * ~held_out)):
            pools[place].add(result, held_out, taking_part[held_out])
        if is_enough():
            break
    return [pool.unit() for pool in pools.values()]


def cross_validate(
    resampler: Resampler,
    predictors: Predictors,
    learners: Sequence[Learner],
    kind: Kind,
    indices: Sequence[int],
    shuffle: Shuffle = FREELY,
    is_enough: Callable[[], bool] = lambda: False,
) -> list[Units]:
    """The units of each learner. No unit's numbers depend on what it is computed with.

    `is_enough` is asked after each fold. It can cut the units short, where they are only timed.
    """
    plans = resampler.plans(kind, indices, shuffle)
    is_batched = kind == "permutation" and resampler.keeps_folds(shuffle)
    places = PERMUTATIONS_PER_SPLIT if is_batched else 1
    of_learner: list[list[Unit]] = [[] for _ in learners]
    for _, group in groupby(plans, lambda plan: plan.folds.tobytes() + plan.weights.tobytes()):
        sharing = list(group)
        units = _fit_plans(resampler, predictors, learners, kind, sharing, places, is_enough)
        for (plan, own), unit in zip(product(sharing, of_learner), units, strict=True):
            own.append(_with_plan(unit, kind, plan))
    if kind in ("bootstrap", "subsample"):  # nobody will draw the same people again
        for features in predictors.sets:
            if features.gram:
                features.gram.forget()
    computed = [
        {"index": np.asarray(indices)}
        | {name: np.array([unit[name] for unit in units]) for name in units[0]}
        for units in of_learner
    ]
    if waiting := [units for units in computed if "slopes" in units]:
        slopes = [units.pop("slopes") for units in waiting]
        maps = maps_of_slopes(predictors.blocks(), predictors.width, resampler.weights, slopes)
        for of_model, own_maps in zip(waiting, maps, strict=True):
            of_model["maps"] = own_maps
    return computed


def each_unit(units: Units) -> list[Unit]:
    return [dict(zip(units, unit, strict=True)) for unit in zip(*units.values(), strict=True)]


def _fit_plans(
    resampler: Resampler,
    predictors: Predictors,
    learners: Sequence[Learner],
    kind: Kind,
    plans: list[Plan],
    places: int,
    is_enough: Callable[[], bool],
) -> list[Unit]:
    """Plans that have the same folds and weights, so that each fold is prepared once.

    Each run of `places` numbers is a batch.
    """
    folds, weights = plans[0].folds, plans[0].weights
    drawn, outcome = folds >= 0, resampler.outcome
    predictors = predictors[drawn]

    def fit_fold(number: int, training_weights: np.ndarray) -> Iterator[FoldResult]:
        fold = TrainingFold(
            predictors, training_weights, weights[drawn], is_resample=kind == "bootstrap"
        )
        map_values = (folds.max() + 1) * sum(fold.widths) * len(outcome.response_names)
        has_map = map_values > 0 and number % ceil(map_values / MAX_MAP_VALUES) == 0
        for data in _each_plans_data(outcome, fold, number, plans, drawn, places):
            for learner in learners:
                fit = learner.fit(data)
                kept = _kept(fit, learner, kind, has_map=has_map)
                predicted = (
                    fit.predicted if kind == "repeat" else outcome.for_metrics(fit.predicted)
                )
                yield FoldResult(predicted, fit.cuts, fit.constant, kept)
            for response in data.responses:
                response.fits.clear()  # fits refer back to their data, and through it to the fold

    return out_of_fold(folds, weights, fit_fold, is_enough)


def _each_plans_data(
    outcome: Outcome,
    fold: TrainingFold,
    number: int,
    plans: list[Plan],
    drawn: np.ndarray,
    places: int,
) -> Iterator[OutcomeData]:
    for _, batch in groupby(plans, lambda plan: plan.index // places):
        members = {}
        for plan in batch:
            is_control = None if plan.is_control is None else plan.is_control[drawn]
            entropy = (*plan.entropy, 1 + number)
            data = OutcomeData.of(outcome, fold, plan.y[drawn], entropy, is_control)
            members[plan.index % places] = data
        join_in_batch(members, places)
        while members:  # each is dropped once it is fitted, with all that it has kept
            yield members.pop(next(iter(members)))


def _kept(fit: OutcomeFit, learner: Learner, kind: Kind, *, has_map: bool) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    if kind in ("repeat", "bootstrap") and has_map:
        if (slopes := fit.slopes()) is not None:
            kept["slopes"] = slopes
        elif (maps := fit.weight_maps()) is not None:
            kept["maps"] = maps.astype(np.float32)
    if kind == "repeat":
        kept |= {f"detail_{name}": value for name, value in fit.details.items()}
        if learner.keeps_inner:
            kept["inner"] = np.where(fit.data.fold.weights > 0, fit.inner_predictions(), np.nan)
    return kept


def _with_plan(unit: Unit, kind: Kind, plan: Plan) -> Unit:
    """The unit, with what else is needed to compute any metric from it."""
    if kind == "repeat":
        return unit | {"folds": plan.folds}
    if kind == "subsample":
        return unit | {"folds": plan.folds, "weights": plan.weights}
    if plan.givers is not None:
        return unit | {"givers": plan.givers.astype(np.min_scalar_type(len(plan.givers)))}
    if "maps" in unit:
        unit["maps"] = unit["maps"].mean(axis=0, keepdims=True)
    if "slopes" in unit:
        drawn = unit["slopes"].mean(axis=0, keepdims=True)
        unit["slopes"] = np.zeros((*drawn.shape[:-1], len(plan.folds)))
        unit["slopes"][..., plan.folds >= 0] = drawn
    return unit | {"weights": plan.weights}


class _Pool:
    """One unit, filled in fold by fold."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.by_row: Unit = {}
        self.by_fold: defaultdict[str, list] = defaultdict(list)

    def add(self, result: FoldResult, held_out: np.ndarray, places: np.ndarray) -> None:
        if not self.by_row:
            self.by_row = {
                "predicted": np.zeros((self.rows, *result.predicted.shape[1:])),
                "cuts": np.ones((self.rows, len(result.cuts))),
                "constant": np.zeros(self.rows, bool),
            }
        self.by_row["predicted"][places] = result.predicted[held_out]
        self.by_row["cuts"][places] = result.cuts
        self.by_row["constant"][places] = result.constant
        for name, value in result.kept.items():
            self.by_fold[name].append(value)

    def unit(self) -> Unit:
        return self.by_row | {name: np.array(values) for name, values in self.by_fold.items()}
