"""What became of a person after their scan, read from their visits.

Each function takes one person's visits in the order of time, with months counted from the scan.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cogvox.clinical.baseline import BASELINE_WINDOW
from cogvox.study.targets import CENSORED, COMPETING, EVENT, STAGES

STALE_MONTHS = 12
"""A diagnosis from longer before the scan does not tell the stage at the scan."""
UNSEEN_MONTHS = 36
"""Who dies longer after their last diagnosis may have had the event unseen, and is censored."""
ALREADY = "had the event already at the scan"


class Derived(NamedTuple):
    """A target's value, or why there is none."""

    value: float = np.nan
    status: float = np.nan
    visits: int = 0
    months: float = np.nan
    """From the scan to the last visit that was used."""
    why_not: str = ""


def time_to_stage(
    months: np.ndarray, diagnosis: np.ndarray, start: Sequence[str], end: str, death: float
) -> Derived:
    """Months to the visit from which every diagnosis is `end` or later; else to death or the last.

    `death` is in months, and NaN for the living.
    """
    at_scan = np.flatnonzero((months >= -STALE_MONTHS) & (months < BASELINE_WINDOW))
    reached = np.array([STAGES.index(own) >= STAGES.index(end) for own in diagnosis], bool)
    if not len(at_scan):
        return Derived(why_not="no diagnosis at the time of the scan")
    if reached[at_scan[-1]]:
        return Derived(why_not=ALREADY)
    if diagnosis[at_scan[-1]] not in start:
        return Derived(why_not=f"not {' or '.join(start)} at the scan")
    time, status = months[-1], CENSORED
    if reached[-1]:
        time, status = months[np.flatnonzero(~reached)[-1] + 1], EVENT
    elif death - months[-1] <= UNSEEN_MONTHS:
        time, status = death, COMPETING
    if time <= 0 or (status == CENSORED and len(months) == at_scan[-1] + 1):
        return Derived(why_not="no follow-up after the scan")
    return Derived(time, status, len(months) - at_scan[-1], time)


def yearly_slope(months: np.ndarray, scores: np.ndarray, least_months: float) -> Derived:
    """By least squares, over the visits from the scan on."""
    used = months >= -BASELINE_WINDOW
    months, scores = months[used], scores[used]
    if not len(months) or np.ptp(months) < least_months:
        return Derived(why_not=f"no two scores {least_months:g} months apart after the scan")
    years = (months - months.mean()) / 12
    return Derived(years @ scores / (years @ years), visits=len(months), months=months[-1])


def current_value(months: np.ndarray, scores: np.ndarray, at: float | None) -> float:
    """The score nearest to the scan, from no visit that `later_value` could take for `at`."""
    is_known = (months >= -STALE_MONTHS) & (months < _first_later_month(at or np.inf))
    return scores[is_known][np.abs(months[is_known]).argmin()] if is_known.any() else np.nan


def _first_later_month(at: float) -> float:
    return min(BASELINE_WINDOW, at / 2)


def later_value(months: np.ndarray, scores: np.ndarray, at: float, window: float) -> Derived:
    """The score of the nearest visit, which is never the scan's own."""
    gap = np.where(months >= _first_later_month(at), np.abs(months - at), np.inf)
    if not len(gap) or gap.min() > window:
        return Derived(why_not=f"no valid score within {window:g} months of month {at:g}")
    return Derived(scores[gap.argmin()], visits=1, months=months[gap.argmin()])
