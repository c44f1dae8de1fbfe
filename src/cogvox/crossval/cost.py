"""Roughly what units cost on one core, to size blocks and to tell users what to expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.model_spec import FitSize
from cogvox.crossval.models import kernel_seconds
from cogvox.crossval.resampling import PERMUTATIONS_PER_SPLIT, Kind

_DRAWN = 0.632


@dataclass(frozen=True)
class Cost:
    """In seconds. A block pays `shared` once for every `sharing` units."""

    own: float
    shared: float
    sharing: int
    folds: int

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
    people = analyses[0].rows
    resampler = people.resampler
    shares_folds = kind == "permutation" and resampler.keeps_folds(analyses[0].null(strata).shuffle)
    folds = min(resampler.folds, resampler.people)
    if resampler.fixed_folds is not None and not (kind == "bootstrap" and resampler.leaves_one_out):
        folds = int(resampler.fixed_folds.max()) + 1
    n, p = len(resampler.y) * (_DRAWN if kind == "bootstrap" else 1), features

    shared = 0.2 if extracted else 0.0
    if analyses[0].applied.changes_features:
        shared += 4e-9 * n * p
    if any(analysis.learner.model.uses_kernels for analysis in analyses):
        shared += kernel_seconds(n, p)
    own = sum(_fit_seconds(analysis, n, p, kind) for analysis in analyses)
    return Cost(folds * own, folds * shared, PERMUTATIONS_PER_SPLIT if shares_folds else 1, folds)


def worker_megabytes(analysis: Analysis, *, features: int, held_bytes: int) -> int:
    """The libraries, the features or the part of them that is held, and the model's own arrays."""
    n, model = len(analysis.rows.positions), analysis.learner.model
    matrix = 4 * n * features
    own = 350 * features * len(analysis.outcome.response_names)
    if model.copies_features:
        own += matrix
    if model.uses_kernels:
        own += 8 * 8 * n * n
    copies = 2.7 if analysis.applied.changes_features else 1.7
    return round(350 + (copies * min(matrix, held_bytes) + own) / 2**20)


def _fit_seconds(analysis: Analysis, n: float, p: int, kind: Kind) -> float:
    learner, outcome = analysis.learner, analysis.outcome
    has_link = outcome.needs_link(has_probabilities=False)
    keeps_inner = kind == "repeat" and learner.keeps_inner
    needs_inner = has_link or keeps_inner or bool(learner.adjustment.removed)
    seconds = learner.model.seconds(FitSize(n, p, kind == "permutation", needs_inner))
    if has_link:
        seconds += 1e-3 + 3e-6 * n if outcome.models_baseline else 3e-4
    if learner.adjustment.columns and analysis.sets:
        seconds += 1e-3
    return seconds * len(outcome.response_names)
