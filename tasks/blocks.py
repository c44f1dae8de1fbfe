"""Cutting the missing units into blocks, each of which is one Dask task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from cogvox.crossval.analyses import Analysis
from cogvox.crossval.cost import Cost, unit_cost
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
    seconds: float
    fits: int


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
        size = max(size for size in _SIZES if size == 1 or cost.of(size) <= limit)
        fits = len(self.analyses) * cost.folds
        return [
            Block(self.analyses, self.kind, self.strata, span, cost.of(len(span)), len(span) * fits)
            for span in _spans(self.indices, size)
        ]


def cut_blocks(workload: Workload, lacking: Lacking) -> list[Block]:
    """Repeats first; then long blocks before short ones, which fill the last gaps."""
    batches = list(_batches(workload, lacking))
    total = sum(batch.cost.of(len(batch.indices)) for batch in batches)
    seconds = min(max(total / FEWEST_BLOCKS, SHORTEST_SECONDS), LONGEST_SECONDS)
    cut = [batch.blocks(seconds) for batch in batches]
    cut.sort(key=lambda blocks: (blocks[0].kind != "repeat", -max(b.seconds for b in blocks)))
    return [block for blocks in cut for block in blocks]


def _batches(workload: Workload, lacking: Lacking) -> Iterator[_Batch]:
    together = defaultdict(list)
    for (number, kind, strata), indices in lacking.items():
        analysis = workload.analyses[number]
        apart = kind == "permutation" and _shares_only_kernels(workload, analysis)
        together[kind, strata, frozenset(indices), analysis.sharing(kind), apart].append(number)
    for (kind, strata, shared, *_), numbers in together.items():
        analyses = [workload.analyses[number] for number in numbers]
        cost = unit_cost(
            analyses,
            kind,
            strata,
            features=_width(workload, analyses[0]),
            extracted=_is_extracted(analyses[0]),
        )
        yield _Batch(tuple(numbers), kind, strata, shared, cost)


def _shares_only_kernels(workload: Workload, analysis: Analysis) -> bool:
    """Then its permutations want long blocks, and the other models' have no reason to join them."""
    return (
        analysis.learner.model.uses_kernels
        and not analysis.applied.changes_features
        and not _is_extracted(analysis)
        and not any(
            other.learner.model.reuses_fits and other.permuted for other in workload.analyses
        )
    )


def _is_extracted(analysis: Analysis) -> bool:
    settings = analysis.rows.study.features
    return any(kind_of(settings[name]).extractor() for name in analysis.sets)


def _width(workload: Workload, analysis: Analysis) -> int:
    settings, stored = analysis.rows.study.features, workload.cube.sets
    return sum(
        kind_of(settings[name]).width(stored[name].shape[1] if name in stored else 0)
        for name in analysis.sets
    )


def _spans(indices: frozenset[int], size: int) -> Iterator[range]:
    """Unbroken runs that never cross a multiple of `size`."""
    ordered = enumerate(sorted(indices))
    for _, run in groupby(ordered, lambda pair: (pair[1] - pair[0], pair[1] // size)):
        first, *rest = (index for _, index in run)
        yield range(first, first + 1 + len(rest))
