"""Which units a study needs, which of them are missing, and how those are cut into blocks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, groupby, islice
from typing import Any

import pandas as pd
from upath import UPath

from cogvox import __version__
from cogvox.digest import digest
from cogvox.errors import InputError, suggest
from cogvox.storage.atlas import read_atlas
from cogvox.storage.cube import Cube
from cogvox.storage.units import stored_series, unit_folder
from cogvox.study.analysis import MAX_UNITS
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.tasks.fingerprints import series_name, unit_folders
from cogvox.tasks.workload import HELD_BYTES, Workload
from cogvox.validation.analyses import Analysis, list_analyses
from cogvox.validation.cost import Cost, unit_cost, worker_megabytes
from cogvox.validation.plans import KINDS, Kind

_BLOCK_SIZES = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000)
_BLOCK_SECONDS, _FEWEST_BLOCKS = 4, 50
"""Long enough that files are few, short enough that workers finish together."""
_WORD_LIST_FEATURES = 300


@dataclass(frozen=True)
class MorePermutations:
    target: str
    model: str
    number: int
    strata: str | None = None
    """A column to permute within; by default the study's own choice."""


@dataclass(frozen=True)
class Block:
    """One Dask task: consecutive units of analyses that have the same inputs."""

    analyses: tuple[int, ...]
    kind: Kind
    strata: str | None
    indices: range
    seconds: float
    fits: int


@dataclass(frozen=True)
class Schedule:
    study: Study
    cohort: Cohort
    workload: Workload
    missing: list[Block]
    nulls: list[list[str | None]]
    """For each analysis, the strata of each null distribution that it will have."""
    digest: str
    """The same for two runs that would publish the same results."""

    @property
    def cube(self) -> Cube:
        return self.workload.cube

    @property
    def unit_folders(self) -> list[str]:
        return self.workload.folders

    @property
    def worker_megabytes(self) -> int:
        """Roughly, for the analysis that needs the most."""
        sets = self.cube.sets
        return max(
            worker_megabytes(
                analysis,
                features=sum(sets[name].shape[1] for name in analysis.sets if name in sets),
                held_bytes=HELD_BYTES,
            )
            for analysis in self.workload.analyses
        )

    def describe(self, workers: int) -> str:
        if not self.missing:
            return "All units are stored already."
        units = sum(len(block.indices) * len(block.analyses) for block in self.missing)
        fits = sum(block.fits for block in self.missing)
        seconds = [block.seconds for block in self.missing]
        wait = _roughly(max(sum(seconds) / workers, *seconds))
        staff = f"{workers} worker{'s' * (workers > 1)}"
        return f"{units:,} units to compute ({fits:,} fits): {wait} on {staff}."


Wanted = dict[tuple[Kind, str | None], set[int]]


def schedule_study(
    study: Study,
    cohort: Cohort,
    cube: Cube,
    store: UPath,
    estimators: Mapping[str, Any] | None = None,
    more: MorePermutations | None = None,
) -> Schedule:
    # Workers read features from the cube, so the analyses travel without them.
    analyses = list_analyses(study, replace(cohort, scans={}, tables={}), estimators)
    workload = Workload(analyses, unit_folders(analyses, cube), cube, store)
    extended = _extended(analyses, more) if more else []

    missing: defaultdict[Any, dict[int, set[int]]] = defaultdict(dict)
    claimed: defaultdict[Any, set[int]] = defaultdict(set)
    nulls, totals = [], []
    for number, analysis in enumerate(analyses):
        stored, wanted = _stored(workload, number), _wanted(analysis)
        if more and number in extended:
            series: tuple[Kind, str | None] = (
                "permutation",
                more.strata or study.analysis.permute_within,
            )
            have = wanted.setdefault(series, set()) | _numbers(workload, number, *series)
            wanted[series] |= set(islice((i for i in count() if i not in have), more.number))
        for (kind, strata), indices in wanted.items():
            # Two analyses can be the same under different names, and then share a folder.
            taken = claimed[workload.folders[number], kind, strata]
            if lacking := indices - stored.get((kind, strata), set()) - taken:
                taken |= lacking
                missing[KINDS.index(kind), analysis.inputs, strata or ""][number] = lacking
        sizes = {
            strata: len(wanted.get((kind, strata), set()) | stored.get((kind, strata), set()))
            for kind, strata in [*wanted, *stored]
            if kind == "permutation"
        }
        nulls.append([strata for strata, size in sizes.items() if size])
        totals.append(sorted((strata or "", size) for strata, size in sizes.items()))

    def cut(seconds: float) -> list[Block]:
        return [
            block
            for (order, _, strata), lacking in sorted(missing.items(), key=lambda item: item[0][0])
            for block in _blocks(workload, KINDS[order], strata or None, lacking, seconds)
        ]

    blocks = cut(_BLOCK_SECONDS)
    if (total := sum(block.seconds for block in blocks)) < _FEWEST_BLOCKS * _BLOCK_SECONDS:
        blocks = cut(max(total / _FEWEST_BLOCKS, 0.5))
    everything = digest(
        [__version__, study.model_dump(), cube.path.name, workload.folders, totals],
        [analysis.name for analysis in analyses],
        *_shown_inputs(study, cohort),
    )
    return Schedule(study, cohort, workload, blocks, nulls, everything)


def _wanted(analysis: Analysis) -> Wanted:
    settings = analysis.population.study.analysis
    return {
        ("repeat", None): set(range(analysis.population.repeats)),
        ("bootstrap", None): set(range(analysis.bootstraps)),
        ("permutation", settings.permute_within): set(
            range(settings.permutations * analysis.permuted)
        ),
    }


def _stored(workload: Workload, number: int) -> Wanted:
    """Null distributions asked for ad hoc are found by trying each column as their strata."""
    people = workload.analyses[number].population
    unexplained = stored_series(unit_folder(workload.store, workload.folders[number]))
    own = list(_wanted(workload.analyses[number]))
    columns = [None, *people.study.columns, *people.table.columns]
    stored: Wanted = {}
    for kind, strata in [*own, *(("permutation", column) for column in columns)]:
        if unexplained and (name := series_name(kind, people.numbered(strata))) in unexplained:
            unexplained.remove(name)
            stored[kind, strata] = _numbers(workload, number, kind, strata)
    return stored


def _numbers(workload: Workload, number: int, kind: Kind, strata: str | None) -> set[int]:
    name = series_name(kind, workload.analyses[number].population.numbered(strata))
    return set().union(*workload.series(number, name).spans())


def _extended(analyses: list[Analysis], more: MorePermutations) -> list[int]:
    """The analyses that an ad hoc request means: its target and model, on everyone."""
    if not 1 <= more.number <= MAX_UNITS:
        raise InputError(f"Ask for 1 to {MAX_UNITS:,} permutations, not {more.number}.")
    chosen = {n: a for n, a in enumerate(analyses) if a.population.subset == "all"}
    for label, asked in (("target", more.target), ("model", more.model)):
        known = list(dict.fromkeys(analysis.labels[label] for analysis in chosen.values()))
        if asked not in known:
            listed = f"{', '.join(known)}.{suggest(asked, known)}"
            raise InputError(f"The study has no {label} '{asked}'; it has {listed}")
        chosen = {n: a for n, a in chosen.items() if a.labels[label] == asked}
    return list(chosen)


def _blocks(
    workload: Workload, kind: Kind, strata: str | None, lacking: dict[int, set[int]], seconds: float
) -> Iterator[Block]:
    together: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    for number, indices in lacking.items():
        together[frozenset(indices)].append(number)
    for shared, numbers in together.items():
        cost = _cost(workload, numbers, kind, strata)
        # Units that share folds are split up only while that wastes little.
        limit = max(seconds, 8 * cost.shared * (cost.sharing > 1))
        size = max(size for size in _BLOCK_SIZES if size == 1 or cost.of(size) <= limit)
        for span in _spans(shared, size):
            fits = len(span) * len(numbers) * cost.folds
            yield Block(tuple(numbers), kind, strata, span, cost.of(len(span)), fits)


def _spans(indices: frozenset[int], size: int) -> Iterator[range]:
    """Unbroken runs that never cross a multiple of `size`."""
    ordered = enumerate(sorted(indices))
    for _, run in groupby(ordered, lambda pair: (pair[1] - pair[0], pair[1] // size)):
        first, *rest = (index for _, index in run)
        yield range(first, first + 1 + len(rest))


def _cost(workload: Workload, numbers: list[int], kind: Kind, strata: str | None) -> Cost:
    analyses = [workload.analyses[number] for number in numbers]
    people, sets, stored = analyses[0].population, analyses[0].sets, workload.cube.sets
    components = [getattr(people.study.features[name], "components", 0) for name in sets]
    widths = [stored[name].shape[1] if name in stored else _WORD_LIST_FEATURES for name in sets]
    sample = people.sample
    return unit_cost(
        analyses,
        kind,
        features=sum(few or all_ for few, all_ in zip(components, widths, strict=True)),
        extracted=any(components) or not set(sets) <= set(stored),
        shares_folds=kind == "permutation"
        and (
            sample.fixed_folds is not None or sample.shuffles_within_folds(people.numbered(strata))
        ),
    )


def _shown_inputs(study: Study, cohort: Cohort) -> Iterator[Any]:
    """What shapes the published results without entering any unit."""
    used = cohort.table[[column for column in study.columns if column in cohort.table]]
    for table in (used.reset_index(), cohort.excluded, cohort.visits):
        if table is not None:
            yield pd.util.hash_pandas_object(table, index=False).sort_values().to_numpy()
    yield [cohort.classes, cohort.notes, cohort.scan_months]
    if atlas := study.analysis.atlas:
        regions = read_atlas(atlas)  # read now, so that a bad atlas is refused before any fitting
        yield from (regions.labels.values, regions.labels.grid.affine, regions.names)


def _roughly(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    if seconds < 5400:
        return f"about {max(1, round(seconds / 60))} min"
    return f"about {seconds / 3600:.1f} hours"
