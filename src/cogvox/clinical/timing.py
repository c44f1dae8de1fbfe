"""Whether a score was known at the baseline scan. Only such a score can foretell conversion.

A later score, or a change, already shows the decline that it would be said to predict.
"""

import re
from collections.abc import Sequence

import pandas as pd

from cogvox.clinical.baseline import BASELINE_WINDOW
from cogvox.clinical.courses import DECIMALS, FEWEST_TO_MATCH, Course
from cogvox.study.scores import known_score, named_month

UNDATED = "neither the visit history nor its name shows when it was measured"
_BASELINE_NAME = re.compile(r"baseline_.+|.+(?<!from)(?<!since)(?<!vs)_(bl|baseline)")


def why_not_baseline(
    score: pd.Series, courses: Sequence[Course], follow_up: pd.Series
) -> str | None:
    """Why a score cannot be taken as known at the baseline scan; None if it can.

    The data decide where they can, and the score's name only where they are silent.

    Parameters
    ----------
    score
        Named for the target. By person, its value in their baseline row; NaN if it has none.
    courses
        Every measure that was recorded by visit, for the people of `score` in their order.
    follow_up
        By person, the months from baseline to the last visit.
    """
    name, known = str(score.name), score.to_numpy(float).round(DECIMALS)
    confirmed = any(course.dates(known) for course in courses)
    for course in courses:
        # A column of previous scores holds the baseline's at the second visit.
        if (course.has_baseline or not confirmed) and course.holds_later(known):
            return f"its values are those of {course.label} at later visits"
        if course.holds_change(known):
            return f"its values are changes in {course.label} after baseline"
    if (month := named_month(_plain(name))) is not None and month >= BASELINE_WINDOW:
        return f"its name puts it at month {month}"
    if confirmed and _has_baseline_name(name):
        return None
    for course in courses:
        if course.determines(known):
            return f"its values follow from {course.label} at later visits"
    if confirmed:
        return None
    test = known_score(name)
    for course in courses:
        if test and known_score(course.column) == test and course.ends_nearer(known):
            return f"it is more like {course.label} at the last visit than at baseline"
    if _needs_follow_up(score, follow_up):
        return "it is missing for everyone whose follow-up was short"
    if _has_baseline_name(name):
        return None
    return UNDATED


def _has_baseline_name(name: str) -> bool:
    """A known score, its z-score, or any name marked as the baseline's."""
    return bool(known_score(_plain(name)) or _BASELINE_NAME.fullmatch(_plain(name)))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).removesuffix("_z")


def _needs_follow_up(score: pd.Series, follow_up: pd.Series) -> bool:
    """Whether those who lack the score are mostly those who left before anyone who has it."""
    months = follow_up.reindex(score.index)
    lacking = score.isna()
    left_early = (months < months[~lacking].min()).sum()
    by_chance = lacking.mean() ** left_early
    return left_early >= max(FEWEST_TO_MATCH, lacking.sum() / 2) and by_chance < 1e-4
