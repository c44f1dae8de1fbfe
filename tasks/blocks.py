"""Cutting the missing units into blocks, each of which is one Dask task."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.cost import Cost, has_one_kernel, unit_cost
from cogvox.crossval.engine import Units, cross_validate
from cogvox.crossval.patients import repeats_with_others
from cogvox.crossval.resampling import Kind
from cogvox.storage.features import kind_of
from cogvox.tasks.workload import Workload

LONGEST_SECONDS, SHORTEST_SECONDS, FEWEST_BLOCKS = 4, 0.5, 50
"""Blocks are long enough that files are few, and many enough that workers finish together."""
_SIZES = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000)

Lacking = Mapping[tuple[int, Kind, str | None], set[int]]
"""By analysis, kind and strata, the numbers of the units to compute."""


@dataclass(frozen=True)
class Block:
    """Consecutive units of analyses that have the same inputs."""

    analyses: tuple[int, ...]
    kind: Kind
    strata: str | None
    indices: range
    cost: Cost

    @property
    def seconds(self) -> float:
        """Before anything is timed."""
        return self.cost.of(len(self.indices))

    @property
    def fits(self) -> int:
        return len(self.indices) * len(self.analyses) * self.cost.folds


@dataclass(frozen=True)
class _Batch:
    """All the units that some analyses compute together."""

    analyses: tuple[int, ...]
    kind: Kind
    strata: str | None
    indices: frozenset[int]
    cost: Cost

    def blocks(self, seconds: float) -> list[Block]:
        cost = self.cost
        # Units that share folds are split up only while that wastes little.
        limit = max(seconds, 8 * cost.shared) if cost.sharing > 1 else seconds
        size = max(s for s in _SIZES if s == 1 or (cost.of(s) <= limit and s <= cost.most))
        spans = _spans(self.indices, size)
        return [Block(self.analyses, self.kind, self.strata, span, cost) for span in spans]


def block_units(
    workload: Workload, block: Block, is_enough: Callable[[], bool] = bool
) -> tuple[str, list[Units]]:
    """The name of their series, and each analysis's units."""
    analyses, kind = [workload.analyses[number] for number in block.analyses], block.kind
    if kind == "repeat" and analyses[0].predicts_others:
        return kind, repeats_with_others(analyses, workload.feature_set, block.indices, is_enough)
    shuffle = analyses[0].shuffle(kind, block.strata)
    resampler, learners = analyses[0].rows.resampler, [analysis.learner for analysis in analyses]
    predictors = workload.predictors(*analyses)
    units = cross_validate(resampler, predictors, learners, kind, block.indices, shuffle, is_enough)
    return resampler.series_name(kind, shuffle), units


def cut_blocks(workload: Workload, lacking: Lacking) -> list[Block]:
    """Long blocks come before short ones, which fill the last gaps.

    But resamples are first: they displace a cohort's decomposition, which gathering needs again.
    """
    batches = list(_batches(workload, lacking))
    total = sum(batch.cost.of(len(batch.indices)) for batch in batches)
    seconds = min(max(total / FEWEST_BLOCKS, SHORTEST_SECONDS), LONGEST_SECONDS)
    cut = [batch.blocks(seconds) for batch in batches]
    last = "repeat", "permutation"
    cut.sort(key=lambda blocks: (blocks[0].kind in last, -max(b.seconds for b in blocks)))
    return [block for blocks in cut for block in blocks]


def gathering_jobs(workload: Workload) -> list[list[int]]:
    """Each analysis by itself; but those of streamed features together, which read them once."""
    analyses = list(enumerate(workload.analyses))
    streamed = [number for number, analysis in analyses if workload.is_streamed(analysis)]
    return [job for job in [streamed, *([n] for n, _ in analyses if n not in streamed)] if job]


def _batches(workload: Workload, lacking: Lacking) -> Iterator[_Batch]:
    together = defaultdict(list)
    for (number, kind, strata), indices in lacking.items():
        analysis = workload.analyses[number]
        wants_long_blocks = kind == "permutation" or has_one_kernel(analysis)
        apart = wants_long_blocks and _shares_only_kernels(workload, analysis, kind)
        together[kind, strata, frozenset(indices), analysis.sharing(kind), apart].append(number)
    for (kind, strata, shared, *_), numbers in together.items():
        analyses = [workload.analyses[number] for number in numbers]
        cost = unit_cost(
            analyses,
            kind,
            strata,
            features=workload.width(analyses[0]),
            extracted=_is_extracted(analyses[0]),
        )
        yield _Batch(tuple(numbers), kind, strata, shared, cost)


def _shares_only_kernels(workload: Workload, analysis: Analysis, kind: Kind) -> bool:
    """Then the other models have no reason to join its blocks."""
    return (
        analysis.learner.model.uses_kernels
        and not analysis.applied.changes_features
        and not _is_extracted(analysis)
        and not any(
            other.learner.model.reuses_fits and (other.permuted or kind == "repeat")
            for other in workload.analyses
        )
    )


def _is_extracted(analysis: Analysis) -> bool:
    settings = analysis.rows.study.features
    return any(kind_of(settings[name]).extractor() for name in analysis.sets)


def _spans(indices: frozenset[int], size: int) -> Iterator[range]:
    """Unbroken runs that never cross a multiple of `size`."""
    ordered = enumerate(sorted(indices))
    for _, run in groupby(ordered, lambda pair: (pair[1] - pair[0], pair[1] // size)):
        first, *rest = (index for _, index in run)
        yield range(first, first + 1 + len(rest))
