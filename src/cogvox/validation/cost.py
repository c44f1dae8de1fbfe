"""Roughly what units cost on one core, to size blocks and to tell users what to expect."""

from collections.abc import Sequence
from dataclasses import dataclass

from cogvox.models.kernels import FEW_FEATURES
from cogvox.validation.analyses import Analysis
from cogvox.validation.lesson import INNER_FOLDS
from cogvox.validation.plans import PERMUTATIONS_PER_SPLIT, Kind

_DRAWN = 0.632
KERNEL_MODELS = ("gaussian_process", "kernel_rvr", "stack")


@dataclass(frozen=True)
class Cost:
    """In seconds. A block pays `shared` once for every `sharing` units."""

    own: float
    shared: float
    sharing: int
    folds: int

    def of(self, units: int) -> float:
        return units * self.own + -(-units // self.sharing) * self.shared


def unit_cost(
    analyses: Sequence[Analysis],
    kind: Kind,
    strata: str | None,
    *,
    features: int,
    extracted: bool,
) -> Cost:
    """Of analyses with the same inputs. `extracted` features are learned anew in each fold."""
    people = analyses[0].population
    sample = people.sample
    shares_folds = kind == "permutation" and (
        sample.fixed_folds is not None
        or sample.shuffles_within_folds(analyses[0].null(strata).shuffle)
    )
    folds = min(sample.folds, sample.people)
    if sample.fixed_folds is not None and not (kind == "bootstrap" and sample.leaves_one_out):
        folds = int(sample.fixed_folds.max()) + 1
    n, p = len(sample.y) * (_DRAWN if kind == "bootstrap" else 1), features

    shared = 0.2 * extracted + 4e-9 * n * p * analyses[0].applied.changes_features
    if any(analysis.learner.model in KERNEL_MODELS for analysis in analyses):
        shared += _kernels(n, p)
    own = sum(_fit(analysis, n, p, kind) for analysis in analyses)
    return Cost(folds * own, folds * shared, PERMUTATIONS_PER_SPLIT if shares_folds else 1, folds)


def worker_megabytes(analysis: Analysis, *, features: int, held_bytes: int) -> int:
    """The libraries, the features or the part of them that is held, and the model's own arrays."""
    n, model = len(analysis.population.rows), analysis.learner.model
    matrix = 4 * n * features
    own = 0 if model in ("gaussian_process", "kernel_rvr") else matrix
    own += 8 * 8 * n * n * (model in KERNEL_MODELS) + 350 * features
    copies = 1.7 + analysis.applied.changes_features
    return round(350 + (copies * min(matrix, held_bytes) + own) / 2**20)


def _kernels(n: float, p: int) -> float:
    decomposition = 2e-8 * n * n if p <= FEW_FEATURES * n else 1.2e-10 * n**3
    return 5e-4 + 2e-9 * n * p + 1e-11 * n * n * p + decomposition


def _fit(analysis: Analysis, n: float, p: int, kind: Kind) -> float:
    model = analysis.learner.model
    two_valued = analysis.population.sample.two_valued
    adjustment = analysis.learner.adjustment
    keeps_inner = kind == "repeat" and analysis.learner.keeps_inner
    needs_inner = two_valued or keeps_inner or bool(adjustment.removed)
    refits = 1 + INNER_FOLDS * needs_inner
    net = (2e-3 + 4e-5 * n + 5e-7 * p + 3.6e-9 * n * p) * (0.45 if kind == "permutation" else 1)
    if p <= n:  # the whole path is followed, whatever the signal
        net = 2e-3 + 2e-7 * n * p
    process = 1e-4 + 1e-9 * n * n + (kind != "permutation") * 1e-9 * n * p
    process += needs_inner * (1e-3 + 1e-11 * n**3)
    if not isinstance(model, str):
        return 0.2 if analysis.model == "clark_ensemble" else refits * (0.01 + 3e-8 * n * p)
    return (
        3e-4 * two_valued
        + 1e-3 * bool(adjustment.columns and analysis.sets)
        + {
            "mean": 1e-4,
            "baseline": 2e-4 * refits,
            "elastic_net": net,
            "gaussian_process": process,
            "stack": net + process,
            "kernel_rvr": refits * (5e-3 + 6e-10 * n**3) + (refits - 1) * _kernels(n, p),
            "rvr": refits * (0.02 + 6e-8 * n * p),
        }[model]
    )
