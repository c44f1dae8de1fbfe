"""The kinds of target. Each knows how it is fitted, judged and described."""

from typing import Annotated

from pydantic import Field

from cogvox.outcomes.outcome import Outcome
from cogvox.outcomes.score import Score
from cogvox.outcomes.several_classes import SeveralClasses
from cogvox.outcomes.time_to_event import TimeToEvent
from cogvox.outcomes.two_classes import TwoClasses
from cogvox.study.analysis import Cut
from cogvox.study.scores import known_range
from cogvox.study.targets import FollowUp

AnyOutcome = Annotated[
    Score | TwoClasses | SeveralClasses | TimeToEvent, Field(discriminator="kind")
]
"""How an outcome is stored in results and saved models."""


def outcome_of(
    target: str, classes: tuple[str, ...], cut: Cut, follow_up: FollowUp | None = None
) -> Outcome:
    """`classes` are the labels of 0, 1 and so on; a score has none."""
    if follow_up:
        return TimeToEvent(follow_up=follow_up)
    if not classes:
        return Score(limits=known_range(target))
    if len(classes) == 2:
        return TwoClasses(classes=classes, cut=cut)
    return SeveralClasses(classes=classes)
