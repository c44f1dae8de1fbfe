"""Which units a study needs, and which of them are missing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from upath import UPath

from cogvox.crossval.analyses import Analysis, design_notes, list_analyses
from cogvox.crossval.cost import worker_megabytes
from cogvox.crossval.nulls import NullSize
from cogvox.crossval.resampling import Kind
from cogvox.digest import digest
from cogvox.storage.run.cube import Cube
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.tasks.ad_hoc import AdHoc, MorePermutations, plan_ad_hoc
from cogvox.tasks.blocks import Block, cut_blocks
from cogvox.tasks.fingerprints import run_digest, unit_folders
from cogvox.tasks.quality import with_scaling_decided
from cogvox.tasks.workload import HELD_BYTES, Workload


@dataclass(frozen=True)
class Schedule:
    study: Study
    cohort: Cohort
    workload: Workload
    missing: list[Block]
    nulls: list[dict[str | None, NullSize]]
    """For each analysis, the null distributions that it will have, by their strata."""
    ad_hoc: AdHoc
    digest: str
    """The same for two runs that would publish the same results."""
    scaling: list[str]
    """Sentences on maps that are standardised after all."""

    @property
    def cube(self) -> Cube:
        return self.workload.cube

    @property
    def unit_folders(self) -> list[str]:
        return self.workload.folders

    @property
    def notes(self) -> list[str]:
        return [*design_notes(self.workload.analyses), *self.scaling, *self.ad_hoc.notes]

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


def schedule_study(
    study: Study,
    cohort: Cohort,
    cube: Cube,
    store: UPath,
    estimators: Mapping[str, Any] | None = None,
    more: MorePermutations | None = None,
    out: UPath | None = None,
) -> Schedule:
    """`out` is the output folder, which records the permutations that were added on request."""
    decided, scaling = with_scaling_decided(study, cube)
    # Workers read features from the cube, so the analyses travel without them.
    analyses = list_analyses(decided, replace(cohort, scans={}, tables={}), estimators)
    workload = Workload(analyses, unit_folders(analyses, cube), cube, store)
    ad_hoc = plan_ad_hoc(analyses, workload.folders, out, more)
    lacking, nulls = {}, []
    if not any(analysis.learner.model.uses_kernels for analysis in analyses):
        scaling = []
    # Two analyses can be the same under different names, and then share a folder.
    claimed: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for number, (analysis, folder) in enumerate(zip(analyses, workload.folders, strict=True)):
        nulls.append(_null_sizes(analysis, ad_hoc.numbers(analysis, folder)))
        for kind, strata, count in _wanted(analysis, nulls[-1]):
            name = analysis.series_name(kind, strata)
            stored = set().union(*workload.series(number, name).spans())
            if absent := set(range(count)) - stored - claimed[folder, name]:
                claimed[folder, name] |= absent
                lacking[number, kind, strata] = absent
    blocks, shown = cut_blocks(workload, lacking), digest(run_digest(workload, nulls), ad_hoc.notes)
    return Schedule(study, cohort, workload, blocks, nulls, ad_hoc, shown, scaling)


def _null_sizes(analysis: Analysis, requests: dict[str | None, int]) -> dict[str | None, NullSize]:
    """What the study file and the ad hoc requests ask for, whatever else may be stored."""
    planned = {analysis.strata: analysis.permutations}
    sizes = {
        strata: NullSize(planned.get(strata, 0), requests.get(strata, 0))
        for strata in (*planned, *requests)
    }
    return {strata: size for strata, size in sizes.items() if sum(size)}


def _wanted(
    analysis: Analysis, nulls: dict[str | None, NullSize]
) -> Iterator[tuple[Kind, str | None, int]]:
    """Each series' kind, strata and length."""
    for kind, count in analysis.counts.items():
        if count and kind != "permutation":
            yield kind, None, count
    for strata, size in nulls.items():
        yield "permutation", strata, sum(size)
