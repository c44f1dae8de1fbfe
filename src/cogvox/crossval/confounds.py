"""What a correction of the study file comes to for the people of one target and subset."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cogvox.crossval.joint import Adjustment
from cogvox.crossval.rows import AnalysisRows
from cogvox.preprocessing.coding import Coding
from cogvox.preprocessing.combat import FEWEST_PEOPLE
from cogvox.preprocessing.corrections import Covariates


@dataclass(frozen=True)
class AppliedCorrection:
    """Only what is really done. The default does nothing."""

    name: str = "none"
    confounds: tuple[str, ...] = ()
    site: str | None = None
    preserved: tuple[str, ...] = ()
    on_controls: bool = False
    paper: bool = False
    """Whether the confounds are subtracted from each feature, as by Moradi et al. (2017)."""

    @property
    def runs(self) -> bool:
        return bool(self.confounds or self.site)

    @property
    def changes_features(self) -> bool:
        return self.paper or self.site is not None

    def adjustment(self, baseline: tuple[str, ...]) -> Adjustment:
        """The site is a term too: from many features, a model reads what ComBat has left of it."""
        if self.paper:
            return Adjustment(baseline)
        removed = (*self.confounds, *filter(None, [self.site]))
        return Adjustment(baseline, removed, self.preserved, self.on_controls)

    def covariates(self, people: AnalysisRows) -> Covariates | None:
        """For the part that changes the features."""
        if not self.changes_features:
            return None
        subtracted = self.confounds if self.paper else ()
        preserved = [name for name in (*self.confounds, *self.preserved) if name not in subtracted]
        confounds, preserve = (
            Coding.of(people.table, names).encode(people.table) for names in (subtracted, preserved)
        )
        site = people.labels(self.site) if self.site else None
        return Covariates(confounds, self._reference(people), site, preserve)

    def problems(self, people: AnalysisRows) -> Iterator[str]:
        setting, resampler = f"corrections.{self.name}", people.resampler
        yield from people.term_problems((*self.confounds, *self.preserved), setting)
        if not self.confounds:
            return
        needed = len(Coding.of(people.table, self.confounds).names) + 2
        fewest = min(
            resampler.fewest_trained(resampler.plan("repeat", index).folds, self._reference(people))
            for index in range(people.repeats)
        )
        if fewest < needed:
            yield (
                f"{setting}: for {people.name}, a training fold has {fewest} of the people that it "
                f"is fitted on, and needs {needed}. Add controls, name fewer confounds, or set "
                'fit_on = "all".'
            )

    def _reference(self, people: AnalysisRows) -> np.ndarray:
        if self.on_controls:
            return np.asarray(people.resampler.is_control) == 1
        return np.ones(len(people.positions), bool)


def apply_correction(people: AnalysisRows, name: str) -> tuple[AppliedCorrection, list[str]]:
    """The correction, and a sentence for each part of it that cannot be done as asked."""
    settings = people.study.corrections[name]
    about = f"For {people.name}, the correction {name}"
    on_controls = settings.fit_on == "controls"
    if on_controls and not np.any(people.resampler.is_control == 1):
        return AppliedCorrection(name), [f"{about} is skipped: there are no controls."]
    confounds, sites = people.usable(settings.confounds), people.usable((settings.harmonise,))
    unusable = people.unusable((*settings.confounds, settings.harmonise))
    if not (confounds or sites):
        return AppliedCorrection(name), [f"{about} is skipped: it has only {'; '.join(unusable)}."]

    notes = [f"{about} does not remove {why}." for why in unusable]
    preserved: tuple[str, ...] = ()
    if sites:
        preserved = tuple(c for c in people.usable(settings.preserve) if c not in confounds)
        notes += [f"{about} does not preserve {why}." for why in people.unusable(settings.preserve)]
        if count := _unharmonised(people, sites[0]):
            notes.append(
                f"{about} cannot harmonise {count} of {len(people.positions)} rows when they are "
                f"tested, since their {sites[0]} is held out with them or is too small. They are "
                "taken to come from the average site."
            )
    if lacking := people.incomplete(confounds):
        notes.append(
            f"{about} takes a missing confound as average, in {lacking} of {len(people.positions)} "
            "rows."
        )
    paper = settings.variant == "paper" and bool(confounds)
    on_controls = on_controls and not np.all(people.resampler.is_control == 1)
    site = sites[0] if sites else None
    return AppliedCorrection(name, confounds, site, preserved, on_controls, paper), notes


def _unharmonised(people: AnalysisRows, column: str) -> int:
    """In the first repeat, the rows whose site is held out with them, or nearly so."""
    resampler, site = people.resampler, people.labels(column)
    folds = resampler.plan("repeat", 0).folds
    count = 0
    for name in np.unique(site):
        own = site == name
        for fold in np.unique(folds[own]):
            if len(set(resampler.person[own & (folds != fold)])) < FEWEST_PEOPLE:
                count += int(np.sum(own & (folds == fold)))
    return count
