"""Which units a study needs, and which of them are missing."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.storage.cube import Cube
from cogvox.storage.units import stored_series, unit_folder
from cogvox.study.analysis import MAX_UNITS
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.tasks.blocks import Block, cut_blocks
from cogvox.tasks.fingerprints import run_digest, series_name, unit_folders
from cogvox.tasks.workload import HELD_BYTES, Workload
from cogvox.validation.analyses import Analysis, list_analyses
from cogvox.validation.cost import worker_megabytes
from cogvox.validation.plans import Kind

Series = tuple[Kind, str | None]
"""A kind of unit, and the column that its permutations stay within."""


@dataclass(frozen=True)
class MorePermutations:
    target: str
    model: str
    number: int
    strata: str | None = None
    """A column to permute within; by default the study's own choice."""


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
    lacking, null_sizes = {}, []
    # Two analyses can be the same under different names, and then share a folder.
    claimed: defaultdict[tuple[str, Series], set[int]] = defaultdict(set)
    for number, analysis in enumerate(analyses):
        stored, wanted = _stored(workload, number), _wanted(analysis)
        if more and number in extended:
            strata = more.strata or study.analysis.permute_within
            asked = wanted.setdefault(("permutation", strata), set())
            have = asked | _numbers(workload, number, "permutation", strata)
            asked |= set(islice((index for index in count() if index not in have), more.number))
        for series, indices in wanted.items():
            taken = claimed[workload.folders[number], series]
            if absent := indices - stored.get(series, set()) - taken:
                taken |= absent
                lacking[number, *series] = absent
        null_sizes.append(_null_sizes(wanted, stored))
    nulls = [[strata for strata, size in sizes.items() if size] for sizes in null_sizes]
    blocks = cut_blocks(workload, lacking)
    return Schedule(study, cohort, workload, blocks, nulls, run_digest(workload, null_sizes))


def _null_sizes(
    wanted: dict[Series, set[int]], stored: dict[Series, set[int]]
) -> dict[str | None, int]:
    """By strata, how many permutations there will be."""
    return {
        strata: len(wanted.get((kind, strata), set()) | stored.get((kind, strata), set()))
        for kind, strata in [*wanted, *stored]
        if kind == "permutation"
    }


def _wanted(analysis: Analysis) -> dict[Series, set[int]]:
    settings = analysis.population.study.analysis
    return {
        ("repeat", None): set(range(analysis.population.repeats)),
        ("bootstrap", None): set(range(analysis.bootstraps)),
        ("permutation", settings.permute_within): set(
            range(settings.permutations * analysis.permuted)
        ),
    }


def _stored(workload: Workload, number: int) -> dict[Series, set[int]]:
    """Null distributions asked for ad hoc are found by trying each column as their strata."""
    people = workload.analyses[number].population
    unexplained = stored_series(unit_folder(workload.store, workload.folders[number]))
    own = list(_wanted(workload.analyses[number]))
    columns = [None, *people.study.columns, *people.table.columns]
    stored = {}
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


def _roughly(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    if seconds < 5400:
        return f"about {max(1, round(seconds / 60))} min"
    return f"about {seconds / 3600:.1f} hours"
