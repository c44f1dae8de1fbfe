"""How each kind of outcome is shown: its figures, its own tables and its sentences."""

from cogvox.outcomes import Outcome, Score, SeveralClasses, TimeToEvent, TwoClasses
from cogvox.report.names import Names
from cogvox.report.outcomes.score import ScoreView
from cogvox.report.outcomes.several_classes import SeveralClassesView
from cogvox.report.outcomes.time_to_event import TimeToEventView
from cogvox.report.outcomes.two_classes import TwoClassesView
from cogvox.report.outcomes.view import View
from cogvox.report.run import Run

VIEWS: dict[type[Outcome], type[View]] = {
    Score: ScoreView,
    TwoClasses: TwoClassesView,
    SeveralClasses: SeveralClassesView,
    TimeToEvent: TimeToEventView,
}


def view_of(outcome: Outcome, target: str, names: Names) -> View:
    return VIEWS[type(outcome)](outcome, target, names)


def run_view(run: Run, target: str) -> View:
    return view_of(run.outcome(target), target, run.names)
