"""How far a measure may lie from the training rows before it is taken for a mistake.

The same limits serve cross-validation, the quality control of a cohort, and `predict`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

WILD_Z = 6
CAP_RANGES = 2
TAIL_SHARE = 0.03
"""More far values than this share of a column are its tail, and no slips."""
FAILED_SHARE = 0.4
"""Of a row's measures. One hemisphere is enough."""
FEWEST_ROWS = 10
_FEWEST_DISTINCT = 6
_SCALE_RANGES = 5

Real = Mapping[int, Sequence[float]]
"""By column number, the values that the study file vouches for."""


@dataclass(frozen=True)
class Limits:
    """Each array has a value for each column. A limit is infinite where the rows cannot tell."""

    low: np.ndarray
    high: np.ndarray
    """A value beyond these two is wild, and counts as missing."""
    floor: np.ndarray
    ceiling: np.ndarray
    """Any other value is kept between these, so that a long tail cannot sway a prediction."""
    positive: np.ndarray
    """Whether it is a quantity, such as a volume, for which 0 means that nothing was measured."""

    @classmethod
    def of(cls, values: np.ndarray, real: Real | None = None, *, z: float = WILD_Z) -> Self:
        """From the training rows (rows, columns), with NaN where a value is missing."""
        ordered = np.array(values.T, np.float32, order="C")
        ordered.sort(axis=1)  # NaN goes last
        count = np.count_nonzero(~np.isnan(ordered), axis=1)
        tail = np.maximum(2, TAIL_SHARE * count).astype(int)
        least, most = _ends(ordered, count, tail)
        further_in = _ends(ordered, count, tail + 1)
        third_least, third_most = _ends(ordered, count, 2)
        smallest = ordered[:, 0].copy()
        distinct = count - _drop_ties(ordered)

        span = np.where((most > least) & (count >= FEWEST_ROWS), most - least, np.inf)
        low, high = _log_normal_ends(ordered, distinct, z)
        # A short scale, such as 0 and 1, has no shape to go by. Its ends are values that recur.
        is_scale = (further_in[0] == least) & (further_in[1] == most)
        reach = np.where(is_scale, _SCALE_RANGES * span, np.inf)
        shaped = distinct >= _FEWEST_DISTINCT
        low = np.where(shaped, np.minimum(low, least - span), least - reach)
        high = np.where(shaped, np.maximum(high, most + span), most + reach)
        margin = np.where(np.isfinite(span), CAP_RANGES * (third_most - third_least), np.inf)
        floor, ceiling = third_least - margin, third_most + margin

        # Among many measures, even skewed ones are never 0 together.
        clear_of_zero = (least > span / 4) | ((smallest > 0) & (len(ordered) >= 10))
        positive = clear_of_zero & np.isfinite(span) & (distinct >= np.minimum(count / 2, 50))
        for column, vouched in (real or {}).items():
            for lower, upper in ((low, high), (floor, ceiling)):
                lower[column] = min(lower[column], *vouched)
                upper[column] = max(upper[column], *vouched)
            positive[column] &= min(vouched) > 0

        # Rounded outwards, so that a saved model keeps nobody's exact value.
        step = 10 ** np.floor(np.log10(np.where(np.isfinite(span), span, 1)) - 1)
        low, floor = (np.floor(end / step) * step for end in (low, floor))
        high, ceiling = (np.ceil(end / step) * step for end in (high, ceiling))
        with np.errstate(over="ignore"):  # a limit beyond float32 is no limit
            low, high, floor, ceiling = np.array([low, high, floor, ceiling], np.float32)
        return cls(low, high, floor, ceiling, positive)

    def wild(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low) | (values > self.high)

    def capped(self, values: np.ndarray) -> np.ndarray:
        return ((values < self.floor) | (values > self.ceiling)) & ~self.wild(values)

    def impossible(self, values: np.ndarray) -> np.ndarray:
        return self.wild(values) | ((values <= 0) & self.positive)

    def failed(self, values: np.ndarray) -> np.ndarray:
        """Whether each row has so many impossible values that the others cannot be trusted."""
        return fills_row(self.impossible(values), values)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Wild values as NaN, and the others between floor and ceiling."""
        lowest, highest = np.maximum(self.low, self.floor), np.minimum(self.high, self.ceiling)
        if not ((values < lowest).any() or (values > highest).any()):
            return values
        kept = np.clip(values, self.floor, self.ceiling)
        kept[self.wild(values)] = np.nan
        return kept


def fills_row(marked: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether the marked cells are `FAILED_SHARE` of each row's values: three, or both of two."""
    known = np.count_nonzero(~np.isnan(values), axis=1)
    fewest = np.clip(values.shape[1], 2, 3)
    return np.count_nonzero(marked, axis=1) >= np.maximum(FAILED_SHARE * known, fewest)


def _at(ordered: np.ndarray, rank: np.ndarray | int) -> np.ndarray:
    places = np.clip(rank, 0, ordered.shape[1] - 1)
    return np.nan_to_num(ordered[np.arange(len(ordered)), places]).astype(float)


def _ends(
    ordered: np.ndarray, count: np.ndarray, skipped: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value, once so many are skipped at either end."""
    return _at(ordered, skipped), _at(ordered, count - 1 - skipped)


def _drop_ties(ordered: np.ndarray) -> np.ndarray:
    """Keep each value once, in place, and count those dropped. Many zeros must not set a spread."""
    tied = ordered[:, 1:] == ordered[:, :-1]
    np.copyto(ordered[:, 1:], np.nan, where=tied)
    ordered.sort(axis=1)
    return np.count_nonzero(tied, axis=1)


def _log_normal_ends(
    ordered: np.ndarray, count: np.ndarray, z: float
) -> tuple[np.ndarray, np.ndarray]:
    """At ±z, the shifted log-normal through the 10th, 50th and 90th centiles.

    Neither end is nearer than a normal's would be: a skew that is only chance would otherwise cut
    into the short side. The normal is widened where there are few values to judge it by.
    """
    count = np.maximum(count, _FEWEST_DISTINCT)
    skipped = np.maximum(1, count // 10)
    lower, upper = _ends(ordered, count, skipped)
    median = (_at(ordered, (count - 1) // 2) + _at(ordered, count // 2)) / 2
    below, above = (np.maximum(side, 1e-30) for side in (median - lower, upper - median))
    steps = z / -ndtri((skipped + 0.625) / (count + 0.25))
    normal = steps * (1 + 10 / count) * (below + above) / 2

    def reach(side: np.ndarray, other: np.ndarray) -> np.ndarray:
        skew = np.clip(side / other, 1 + 1e-6, 1e3)
        return np.maximum(normal, side * (skew**steps - 1) / (skew - 1))

    return median - reach(below, above), median + reach(above, below)
