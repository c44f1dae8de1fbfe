"""Targets that are made of several columns or of the visits: a time to an event, and decline."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from cogvox.study.labels import DEMENTIA, MCI, NORMAL, canonical
from cogvox.study.section import Section, Several

CENSORED, EVENT, COMPETING = 0, 1, 2
STAGES = ("CN", "MCI", "dementia")
CONVERSION, TIME_TO_CONVERSION = "conversion", "time_to_conversion"
"""The targets that `[conversion]` offers."""
FEWEST_AT_HORIZON = 3
"""Of events by a horizon, and of people followed beyond it."""
_WAYS = {
    "`time` and `status`": ({"time", "status", "event"}, {"competing", "horizons", "unit"}),
    "`start` and `end`": ({"start", "end"}, {"horizons"}),
    "`slope_of`": ({"slope_of"}, {"min_months"}),
    "`value_of` and `at`": ({"value_of", "at"}, {"window"}),
}
"""Each way to make a target: the keys that it needs, and those that it may have."""


def _stage(label: object) -> object:
    names = dict(zip(STAGES, (NORMAL, MCI, DEMENTIA), strict=True))
    return next((s for s, own in names.items() if canonical(label) in map(canonical, own)), label)


Stage = Annotated[Literal["CN", "MCI", "dementia"], BeforeValidator(_stage)]
Horizons = Annotated[
    Several[Annotated[float, Field(gt=0, allow_inf_nan=False)]],
    AfterValidator(lambda horizons: tuple(sorted(set(horizons)))),
]


class DerivedTarget(Section):
    """A section `[targets.NAME]`."""

    time: str | None = None
    status: str | None = None
    event: Several[str] = ()
    competing: Several[str] = ()
    """Every other status is censored. If it is not given, the statuses that say death compete."""
    unit: str | None = None
    """Of `time`, for the report."""
    start: Several[Stage] = ()
    """Who is at risk, by their diagnosis at the scan."""
    end: Stage | None = None
    """The event is reaching this stage or a later one, for good."""
    horizons: Horizons = ()

    slope_of: str | None = None
    min_months: float | None = Field(default=None, gt=0)
    value_of: str | None = None
    at: float | None = Field(default=None, gt=0)
    window: float | None = Field(default=None, ge=0)

    @property
    def columns(self) -> list[str]:
        """Those of the participants table that it is made of."""
        return list(filter(None, [self.time, self.status]))

    @property
    def score(self) -> str | None:
        """The column of the visits that it is made of."""
        return self.slope_of or self.value_of

    def conflicts(self) -> Iterator[str]:
        """To follow the section's name."""
        given = {key for key, value in self if value not in (None, ())}
        ways = [way for way, (needed, _) in _WAYS.items() if needed & given]
        if len(ways) != 1:
            yield f"needs exactly one of: {'; '.join(_WAYS)}."
            return
        needed, allowed = _WAYS[ways[0]]
        yield from (f"needs `{key}`. Add it." for key in sorted(needed - given))
        yield from (
            f"has no use for `{key}`. Remove it." for key in sorted(given - needed - allowed)
        )
        if set(map(canonical, self.event)) & set(map(canonical, self.competing)):
            yield "has one status under both `event` and `competing`. Choose one."
        if self.end and any(STAGES.index(own) >= STAGES.index(self.end) for own in self.start):
            yield f"must `end` at a later stage than it starts from: {', '.join(STAGES)}."


class FollowUp(Section):
    """What a time to an event means."""

    horizons: tuple[float, ...]
    unit: str | None = None
    event: str = "the event"
    competing: str | None = None
    """In words, if anyone had a competing event."""

    @property
    def meaning(self) -> str:
        return f"{self.event}, with {self.competing or 'nothing'} competing"

    def duration(self, time: float) -> str:
        return f"{time:.3g} {self.unit}" if self.unit else f"{time:.3g}"


def status_column(target: str) -> str:
    """In a cohort's table, beside the target's own column, which has the time."""
    return f"{target} (status)"


def current_score_column(score: str) -> str:
    """In a cohort's table, for a score whose slope or later value is a target."""
    return f"{score} at the scan"


def horizon_problems(
    name: str, time: np.ndarray, status: np.ndarray, horizons: tuple[float, ...]
) -> Iterator[str]:
    for horizon in horizons:
        if (beyond := int((time > horizon).sum())) < FEWEST_AT_HORIZON:
            last = np.sort(time)[-min(FEWEST_AT_HORIZON, len(time))]
            yield (
                f"For {name}, the horizon {horizon:g} is beyond the follow-up: {beyond} people are "
                f"followed for longer, and {FEWEST_AT_HORIZON} are needed. Choose horizons below "
                f"{last:.4g}, in the unit of the times."
            )
        elif (early := int(((status == EVENT) & (time <= horizon)).sum())) < FEWEST_AT_HORIZON:
            yield (
                f"For {name}, only {early} events come by the horizon {horizon:g}, and "
                f"{FEWEST_AT_HORIZON} are needed. Choose later horizons, in the unit of the times, "
                f"whose median is {np.median(time):.4g}."
            )
