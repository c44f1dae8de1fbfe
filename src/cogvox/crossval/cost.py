"""Roughly what units cost on one core, to size blocks and to tell users what to expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import MAX_MAP_VALUES
from cogvox.crossval.model_spec import FitSize
from cogvox.crossval.models import decomposition_seconds, kernel_seconds
from cogvox.crossval.resampling import PERMUTATIONS_PER_SPLIT, Kind

_DRAWN = 0.632


@dataclass(frozen=True)
class Cost:
    """In seconds. A block pays `shared` once for every `sharing` units, and a worker `once`."""

    own: float
    shared: float
    sharing: int
    folds: int
    once: float
    most: float
    """How many units' maps a block has room for."""

    def of(self, units: int) -> float:
        return units * self.own + ceil(units / self.sharing) * self.shared


def unit_cost(
    analyses: Sequence[Analysis],
    kind: Kind,
    strata: str | None,
    *,
    features: int,
    extracted: bool,
) -> Cost:
    """Of analyses with the same inputs. `extracted` features are learned anew in each fold."""
    first, resampler = analyses[0], analyses[0].rows.resampler
    is_batched = kind == "permutation" and resampler.keeps_folds(first.null(strata).shuffle)
    folds = min(resampler.folds, resampler.people)
    is_drawn = kind in ("bootstrap", "subsample")
    if resampler.fixed_folds is not None and not (is_drawn and resampler.leaves_one_out):
        folds = int(resampler.fixed_folds.max()) + 1
    everyone, p = len(resampler.y), features
    n = everyone * (_DRAWN if is_drawn else 1)

    shared, once = folds * (2e-4 + 0.2 * extracted), 0.0
    if first.applied.changes_features:
        shared += folds * 4e-9 * n * p
    models = {analysis.learner.model for analysis in analyses}
    has_linear = any(own.uses_kernels and not own.widths for own in models)
    kernels = has_linear + max(own.widths for own in models)
    if any(map(has_one_kernel, analyses)):
        ratios = 16 if is_batched else 10  # at each of which every fold has a block
        shared += kernels * ratios * (1e-4 * folds + (3e-8 + 2.5e-11 * n) * n * n / folds)
        once = 2.8e-11 * everyone**2 * p + kernels * decomposition_seconds(everyone)
        if is_drawn:
            shared += kernels * decomposition_seconds(n)
    else:
        shared += kernels * folds * kernel_seconds(n, p)
    own = folds * sum(_fit_seconds(own, n, p, kind, is_batched=is_batched) for own in analyses)
    maps = {"repeat": folds, "bootstrap": 1}.get(kind, 0) * len(analyses)
    most = MAX_MAP_VALUES / max(maps * p * len(first.outcome.response_names), 1)
    return Cost(own, shared, PERMUTATIONS_PER_SPLIT if is_batched else 1, folds, once, most)


def has_one_kernel(analysis: Analysis) -> bool:
    """For all folds."""
    return len(analysis.sets) == len(analysis.unscaled) == 1


def gathering_seconds(analysis: Analysis, *, features: int) -> float:
    """To judge its units, fit and save its final model, and make its maps."""
    people, outcome = analysis.rows, analysis.outcome
    n, p, responses = len(people.positions), features, len(outcome.response_names)
    judged = analysis.permutations + len(people.groups) * (people.repeats + 2 * analysis.bootstraps)
    seconds = 0.5 + judged * (6e-5 + 6e-8 * n) * (1 if outcome.is_quantity else 4)
    if analysis.sets:
        seconds += 0.2 + responses * p * (3e-8 * n + 4e-7 * people.repeats)
    return seconds


def worker_megabytes(analysis: Analysis, *, features: int, held_bytes: int) -> int:
    """The libraries, the features or the part of them that is held, and the model's own arrays."""
    n, model = len(analysis.rows.positions), analysis.learner.model
    matrix = 4 * n * features
    own = 350 * features * len(analysis.outcome.response_names)
    if model.copies_features:
        own += matrix * 3 // 2
    if model.uses_kernels:
        own += 8 * n * n * (3 if has_one_kernel(analysis) else 8) + 8 * 2 * n * n * model.widths
    copies = 2.7 if analysis.applied.changes_features else 1.7
    return round(350 + (copies * min(matrix, held_bytes) + own) / 2**20)


def _fit_seconds(analysis: Analysis, n: float, p: int, kind: Kind, *, is_batched: bool) -> float:
    learner, outcome = analysis.learner, analysis.outcome
    has_link = outcome.needs_link(has_probabilities=False)
    keeps_inner = kind == "repeat" and learner.keeps_inner
    needs_inner = has_link or keeps_inner or bool(learner.adjustment.removed)
    size = FitSize(n, p, kind == "permutation", needs_inner, has_one_kernel(analysis), is_batched)
    seconds = learner.model.seconds(size)
    if has_link:
        seconds += 1e-3 + 3e-6 * n if outcome.models_baseline else 3e-4
    if learner.adjustment.columns:
        seconds += 5e-4 * bool(analysis.sets) + (0 if is_batched else 8e-4 + 1e-6 * n)
    return seconds * len(outcome.response_names)
