"""Where one person's measures lie among controls like them: W-scores, as normal deviates.

Each measure is made symmetric and regressed on the controls' demographics. A person's residual over
its predictive SD follows Student's t, which allows for how few the controls are.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtr

from cogvox.models.linear import reciprocal

FEWEST_PEOPLE = 10
FEWEST_FREEDOM = 5
LARGEST_DEVIATION = 8.0
LOG = 9.0
"""Stands among the powers for the logarithm of the value itself."""
POWERS = (1.0, -1.0, 0.0, 0.5, 1.5, 2.0, LOG)
"""Yeo and Johnson's, of the standardised value. None flattens the low tail, where atrophy is."""
_EVIDENCE = 2.5
"""The gain in log likelihood for which a measure is transformed."""
_MOST_TO_CHOOSE_BY = 200

_Fit = dict[str, np.ndarray]
"""For some measures, those fields of `Norms` whose last axis is the measure."""


@dataclass(frozen=True)
class Norms:
    """Means over the controls, and nothing of any one of them."""

    mean: np.ndarray
    scale: np.ndarray
    power: np.ndarray
    """These three make each measure symmetric."""
    coef: np.ndarray
    """(1 + terms, measures)"""
    sd: np.ndarray
    """Of the residuals; NaN for a measure that has no norm."""
    freedom: np.ndarray
    moments: np.ndarray
    """(1 + terms, 1 + terms) sums of products of the controls' terms."""

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray], terms: np.ndarray) -> Self:
        """From (controls, any) blocks in column order, with NaN where a value is missing."""
        design = np.column_stack([np.ones(len(terms)), np.nan_to_num(terms)])
        fits = [_fit_with_gaps(block, design) for block in blocks]
        joined = {
            name: np.concatenate([fit[name] for fit in fits], axis=-1, dtype=np.float32)
            for name in fits[0]
        }
        return cls(**joined, moments=design.T @ design)

    def deviations(self, row: np.ndarray, terms: np.ndarray, *, is_own: bool = False) -> np.ndarray:
        """In SDs, or NaN. A row that `is_own`, one of the controls, is scored without itself."""
        t, freedom = self._student(row, terms, is_own)
        size = np.minimum(-ndtri(stdtr(freedom, -np.abs(t))), LARGEST_DEVIATION)
        return np.copysign(size, t).astype(np.float32)

    def with_spread_of(self, rows: Iterable[np.ndarray], terms: np.ndarray) -> Self:
        """For a scanner whose controls these are. Each measure's own ratio of SDs is shrunk
        towards the common one, as far as chance explains their differences.
        """
        squares, people = np.zeros((2, len(self.sd)))
        for row, own in zip(rows, terms, strict=True):
            t, _ = self._student(row, own, is_own=False)
            squares += np.minimum(np.nan_to_num(t) ** 2, LARGEST_DEVIATION**2)
            people += ~np.isnan(t)
        if not (usable := (people >= FEWEST_PEOPLE) & (squares > 0)).any():
            return self
        freedom, people = self.freedom[usable], people[usable]
        logs = np.log(squares[usable] / (people - 2) * (freedom - 2) / freedom) / 2
        by_chance = 1 / (2 * people) + 1 / (2 * freedom)
        kept = np.maximum(1 - by_chance / max(logs.var(), 1e-9), 0)
        sd = self.sd.copy()
        sd[usable] *= np.exp(logs.mean() + kept * (logs - logs.mean()))
        return replace(self, sd=sd)

    def _student(
        self, row: np.ndarray, terms: np.ndarray, is_own: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each measure's t, and its degrees of freedom."""
        unknown, design = np.r_[False, np.isnan(terms)], np.r_[1, np.nan_to_num(terms)]
        inverse, people = np.linalg.pinv(self.moments, hermitian=True), self.moments[0, 0]
        freedom, variance = self.freedom.astype(float), self.sd.astype(float) ** 2
        # A measure that some controls lack rests on fewer of them.
        leverage = design @ inverse @ design * people / (freedom + len(design))
        values = np.empty(len(row))
        for power in np.unique(self.power):
            own = self.power == power
            values[own] = _symmetric(row[own], self.mean[own], self.scale[own], float(power))
        residual = values - design @ self.coef
        if is_own and not unknown.any():
            kept = np.maximum(1 - leverage, 1e-6)
            others = np.maximum(variance * freedom - residual**2 / kept, 1e-6 * variance)
            freedom = freedom - 1
            spread = others / freedom * kept
        else:
            # Without their age, a person is compared with controls of every age.
            slopes, cell = self.coef[unknown], np.ix_(unknown, unknown)
            covariance = self.moments[cell] / people
            explained = np.einsum("ip,ip->p", slopes, covariance @ slopes)
            by_chance = variance * np.sum(covariance * inverse[cell])
            spread = variance * (1 + leverage) + np.maximum(explained - by_chance, 0)
        return residual / np.sqrt(spread), freedom


def _fit_with_gaps(block: np.ndarray, design: np.ndarray) -> _Fit:
    known, width = ~np.isnan(block), block.shape[1]
    if known.all():
        return _fit(block, design)
    fit = _without_norms(width, design)
    patterns, pattern_of = np.unique(known, axis=1, return_inverse=True)
    for number, rows in enumerate(patterns.T):
        columns = pattern_of.ravel() == number
        for name, part in _fit(block[rows][:, columns], design[rows]).items():
            fit[name][..., columns] = part
    return fit


def _without_norms(width: int, design: np.ndarray) -> _Fit:
    values = dict(mean=1, scale=1, power=1, sd=np.nan, freedom=FEWEST_FREEDOM)
    fit = {name: np.full(width, value, float) for name, value in values.items()}
    return fit | {"coef": np.zeros((design.shape[1], width))}


def _fit(values: np.ndarray, design: np.ndarray) -> _Fit:
    people, width = values.shape
    if people < FEWEST_PEOPLE or people - np.linalg.matrix_rank(design) < FEWEST_FREEDOM:
        return _without_norms(width, design)
    freedom = people - np.linalg.matrix_rank(design)
    mean, scale = (of(values, axis=0, dtype=float).astype(np.float32) for of in (np.mean, np.std))
    some = slice(None, None, 1 + (people - 1) // _MOST_TO_CHOOSE_BY)
    is_positive = values.min(axis=0) > 0
    power = _likeliest_powers(values[some], design[some], mean, scale, is_positive)
    symmetric = np.empty(values.shape)
    for one in np.unique(power):
        own = power == one
        symmetric[:, own] = _symmetric(values[:, own], mean[own], scale[own], float(one))
    coef = np.linalg.pinv(design) @ symmetric
    sd = np.linalg.norm(symmetric - design @ coef, axis=0) / np.sqrt(freedom)
    # Where half of the people have one value, as 0 intrusions, a centile would mislead.
    ordered, half = np.sort(values, axis=0), people // 2
    is_tied = (ordered[half:] == ordered[: people - half]).any(axis=0)
    sd[is_tied | (sd < 1e-5)] = np.nan
    return dict(
        mean=mean, scale=scale, power=power, coef=coef, sd=sd, freedom=np.full(width, freedom)
    )


def _likeliest_powers(
    values: np.ndarray,
    design: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    is_positive: np.ndarray,
) -> np.ndarray:
    basis, solver = design.astype(np.float32), np.linalg.pinv(design).astype(np.float32)
    z = (values - mean) * reciprocal(scale)
    signed_logs = np.copysign(np.log1p(np.abs(z)), z).sum(axis=0)
    likelihoods = []
    for power in POWERS:
        symmetric = _symmetric(values, mean, scale, power)
        residuals = symmetric - basis @ (solver @ symmetric)
        squares = np.einsum("ij,ij->j", residuals, residuals) + 1e-20
        stretch = (power - 1) * signed_logs
        if power == LOG:
            stretch = np.where(is_positive, -symmetric.sum(axis=0), -np.inf)
            stretch += len(values) * np.log(np.maximum(scale * reciprocal(mean), 1e-20))
        likelihoods.append(stretch - len(values) / 2 * np.log(squares) + _EVIDENCE * (power == 1))
    return np.take(POWERS, np.argmax(likelihoods, axis=0))


def _symmetric(values: np.ndarray, mean: np.ndarray, scale: np.ndarray, power: float) -> np.ndarray:
    if power == LOG:
        return np.log(np.maximum(values * reciprocal(mean), 1e-9))
    z = (values - mean) * reciprocal(scale)
    if power == 1:
        return z
    logs = np.log1p(np.abs(z))
    above, below = (np.expm1(own * logs) / own if own else logs for own in (power, 2 - power))
    return np.where(z >= 0, above, -below)
