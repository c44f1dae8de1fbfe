"""A measure's course over the visits, and how a score of the same people relates to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogvox.clinical.baseline import TRAJECTORY_STEP

DECIMALS = 6
"""Values are rounded to these before they are compared."""
FEWEST_TO_MATCH = 5
FEWEST_TO_CORRELATE = 10
SAME_SHARE = 0.9
"""Two copies of a score may differ by some slips in typing."""
DERIVED = 0.98
"""A correlation that a rescaled and rounded copy reaches, and another test does not."""
RESCALED = 0.9999
"""To confirm a baseline takes more: a steady measure correlates well with its later values."""


@dataclass(frozen=True)
class Course:
    """The arrays are (people, visits), in time order, with NaN where there is nothing.

    Every `score` is (people,), rounded to `DECIMALS`, with NaN for those who lack it.
    """

    column: str
    source: str
    values: np.ndarray
    months: np.ndarray
    """Since baseline."""
    is_later: np.ndarray
    """Whether the visit came too late for its results to be known at the baseline scan."""

    @property
    def label(self) -> str:
        return f"{self.column} in {self.source}"

    @property
    def early(self) -> np.ndarray:
        return np.where(self.is_later, np.nan, self.values)

    @property
    def later(self) -> np.ndarray:
        return np.where(self.is_later, self.values, np.nan)

    @cached_property
    def baseline(self) -> np.ndarray:
        """Of the values known at the scan, the nearest to baseline."""
        return _least(self.early, np.abs(self.months))

    @property
    def has_baseline(self) -> bool:
        return not np.isnan(self.baseline).all()

    @property
    def change(self) -> np.ndarray:
        return (self.later - self.baseline[:, None]).round(DECIMALS)

    def dates(self, score: np.ndarray) -> bool:
        """Whether the score is this measure at baseline, and the measure belongs to its visit."""
        if not self._agrees(score):
            return False
        if np.isnan(self.later).all():
            return True
        # A column that never changes is the person's, and may hold anything. One that is blank
        # at everyone's last visit looks ahead to the next.
        is_last = self.months == _least(self.months, -self.months)[:, None]
        return bool((np.abs(self.change) > 0).any() and not np.isnan(self.later[is_last]).all())

    def holds_later(self, score: np.ndarray) -> bool:
        """Whether the score, wherever it is not the baseline value, is a later one."""
        is_early = (self.early == score[:, None]).any(axis=1)
        return _is_among(np.where(is_early, np.nan, score), self.later)

    def holds_change(self, score: np.ndarray) -> bool:
        return _is_among(score, self.change) or _is_among(-score, self.change)

    def determines(self, score: np.ndarray) -> bool:
        """Whether, given the baseline value, the score is linear in a summary of the follow-up."""
        if self._agrees(score) or (self.has_baseline and not (np.abs(self.change) > 0).any()):
            return False
        followed = ~np.isnan(score) & ~np.isnan(self.later).all(axis=1)
        start = self.baseline if self.has_baseline else np.zeros(len(score))
        for summary in self._summaries():
            rows = _complete(score, summary, start)
            if len(rows) >= max(FEWEST_TO_CORRELATE, followed.sum() / 2):
                design = np.column_stack([np.ones(len(rows)), rows[:, 2]])
                residuals = rows[:, :2] - design @ np.linalg.lstsq(design, rows[:, :2])[0]
                if abs(_correlation(*residuals.T)) >= DERIVED:
                    return True
        return False

    def ends_nearer(self, score: np.ndarray) -> bool:
        """Whether the score goes more closely with the last value than with the baseline's."""
        own, first, last = _complete(score, self.baseline, _least(self.later, -self.months)).T
        if len(own) < FEWEST_TO_CORRELATE:
            return False
        return _correlation(own, last) > _correlation(own, first)

    def _agrees(self, score: np.ndarray) -> bool:
        own, first = _complete(score, self.baseline).T
        if len(own) < max(FEWEST_TO_MATCH, np.isfinite(score).sum() / 2):
            return False
        if (self.early == score[:, None]).any(axis=1).sum() >= SAME_SHARE * len(own):
            return _is_among(score, self.early)
        return len(own) >= FEWEST_TO_CORRELATE and abs(_correlation(own, first)) >= RESCALED

    def _summaries(self) -> Iterator[np.ndarray]:
        """The usual ways to make one number of a person's follow-up."""
        later, months = self.later, self.months
        filled = ~np.isnan(later)
        # The last visit, the visit of each half-year, and the first, second, ... after baseline.
        choices = [filled]
        for numbers in ((months / TRAJECTORY_STEP).round(), filled.cumsum(axis=1)):
            choices += [filled & (numbers == number) for number in np.unique(numbers[filled])]
        for chosen in choices:
            if chosen.sum() >= FEWEST_TO_CORRELATE:
                value, month = (
                    _least(np.where(chosen, a, np.nan), -months) for a in (later, months)
                )
                yield value
                yield value / np.where(self.baseline == 0, np.nan, self.baseline)
                yield (value - self.baseline) / month
        yield from (_least(later, later), _least(later, -later), _mean(later))
        time = np.where(np.isnan(self.values), np.nan, months)
        time -= _mean(time)[:, None]
        spread = _mean(time**2)
        yield _mean(time * self.values) / np.where(spread > 0, spread, np.nan)  # the slope


def _is_among(score: np.ndarray, values: np.ndarray) -> bool:
    """Whether nearly everyone's score is one of their values, far beyond chance.

    Whole-number scores often match one of several visits, so chance is how often a person's values
    hold the score of just anyone.
    """
    compared = ~np.isnan(score) & ~np.isnan(values).all(axis=1)
    score, values = score[compared], np.sort(values[compared], axis=1)
    matches = (values == score[:, None]).any(axis=1).sum()
    if matches < max(FEWEST_TO_MATCH, len(score) / 2):
        return False
    levels, counts = np.unique(score, return_counts=True)
    at = np.searchsorted(levels, values).clip(max=len(levels) - 1)
    distinct = np.diff(values, axis=1, prepend=-np.inf) > 0
    chance = np.where(distinct & (levels[at] == values), counts[at], 0).sum(axis=1) / len(score)
    excess, possible = matches - chance.sum(), len(score) - chance.sum()
    error = np.sqrt((chance * (1 - chance)).sum())
    return bool(excess >= 0.8 * possible and excess > 4 * error)


def _least(values: np.ndarray, key: np.ndarray) -> np.ndarray:
    """For each person, the value with the least key; NaN if they have none."""
    at = np.where(np.isnan(values), np.inf, key).argmin(axis=1)
    return values[np.arange(len(values)), at]


def _mean(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).mean(axis=1).to_numpy()


def _complete(*columns: np.ndarray) -> np.ndarray:
    rows = np.column_stack(columns)
    return rows[np.isfinite(rows).all(axis=1)]


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if min(x.std(), y.std()) > 1e-9 else 0.0
