"""An interval for one person, from the errors that cross-validation made.

The impaired are predicted worse than the healthy, and too high. So the errors are signed, and are
those of people with the same diagnosis, or else are scaled to the predicted score.
"""

from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from cogvox.models.folds import person_numbers, visit_weights
from cogvox.outcomes.ranking import auc
from cogvox.prediction.schema import GroupMargins, Margins

TAIL = 0.05
FEWEST_TO_RANK = 19
FEWEST_IN_GROUP = 4
CUT_FROM_SCORE = 0.99
"""Neighbouring diagnoses that the score tells apart with this AUC were defined by it."""
_LEAST_SCALE = 0.25


def limits(values: np.ndarray, weights: np.ndarray, people: int) -> tuple[float, float]:
    """Where a new person's value lies 9 times in 10, from (repeats, rows); the mean over repeats.

    With m people it is the ⌊0.05 (m + 1)⌋-th from each end, or if they are few, Student's interval.
    """
    if people >= FEWEST_TO_RANK:
        level = np.floor(TAIL * (people + 1) + 1e-9) / people - 1e-9
        low, high = (
            sign * np.quantile(sign * values, level, 1, method="inverted_cdf", weights=weights)
            for sign in (1, -1)
        )
    else:
        mean = np.average(values, 1, weights)
        variance = np.average((values - mean[:, None]) ** 2, 1, weights) * people / (people - 1)
        arm = stdtrit(people - 1, 1 - TAIL) * np.sqrt(variance * (1 + 1 / people))
        low, high = mean - arm, mean + arm
    return float(low.mean()), float(high.mean())


def conformal_margins(
    y: np.ndarray,
    predicted: np.ndarray,
    person: np.ndarray,
    diagnosis: np.ndarray | None = None,
) -> Margins:
    """`predicted` is (repeats, rows), out of fold. `diagnosis` is empty where it is unknown.

    Each repeat is taken by itself: the mean over repeats is a better model than the one that is
    saved, and its errors would be too small.
    """
    weights, errors = visit_weights(person), y - predicted
    ends, scales = _error_scale(predicted, errors, weights)
    scaled = errors / np.interp(predicted, ends, scales)
    low, high = _between_signed_and_unsigned(scaled, weights, len(set(person)))
    groups = {} if diagnosis is None else _groups(diagnosis, person)
    is_cut = len(groups) > 1 and _is_cut_from(y, list(groups.values()))

    def of_group(rows: np.ndarray) -> GroupMargins:
        own = person_numbers(person[rows], rows.sum())
        shares, people = visit_weights(own), int(own.max()) + 1
        return GroupMargins(
            people=people,
            errors=limits(errors[:, rows], shares, people),
            scores=limits(y[None, rows], shares, people),
        )

    usable = {} if is_cut or len(groups) < 2 else groups
    return Margins(
        predicted=ends.tolist(),
        low=(low * scales).tolist(),
        high=(high * scales).tolist(),
        by_diagnosis={label: of_group(rows) for label, rows in usable.items()},
        diagnosis_is_cut_from_score=is_cut,
    )


def _between_signed_and_unsigned(
    errors: np.ndarray, weights: np.ndarray, people: int
) -> tuple[float, float]:
    """Under a ceiling, signed limits alone are a sixth wider, and one margin fails the impaired."""
    level = min(1, (1 - 2 * TAIL) * (people + 1) / people - 1e-12)
    margin = np.quantile(np.abs(errors), level, 1, method="inverted_cdf", weights=weights).mean()
    low, high = limits(errors, weights, people)
    return (low - margin) / 2, (high + margin) / 2


def _error_scale(
    predicted: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A low and a high prediction, and the typical error at each, from a straight line."""
    ends, sizes = np.quantile(predicted, (TAIL, 1 - TAIL)), np.abs(errors).mean(axis=0)
    at = np.clip(predicted.mean(axis=0), *ends)
    centre, typical = np.average(at, weights=weights), np.average(sizes, weights=weights) or 1
    # Predictions that hardly differ, as those of the mean do, say nothing about their errors.
    spread = weights @ (at - centre) ** 2 + weights.sum() * (typical / 10) ** 2
    slope = weights @ ((at - centre) * sizes) / spread
    return ends, np.maximum(typical + slope * (ends - centre), _LEAST_SCALE * typical)


def _groups(diagnosis: np.ndarray, person: np.ndarray) -> dict[str, np.ndarray]:
    groups = {label: diagnosis == label for label in sorted(set(diagnosis.tolist()) - {""})}
    return {k: rows for k, rows in groups.items() if len(set(person[rows])) >= FEWEST_IN_GROUP}


def _is_cut_from(y: np.ndarray, groups: list[np.ndarray]) -> bool:
    """Whoever knows such a diagnosis has measured the score already."""
    ordered = sorted(groups, key=lambda rows: y[rows].mean())
    return all(
        auc(higher, y, 1.0 * (lower | higher)) >= CUT_FROM_SCORE
        for lower, higher in pairwise(ordered)
    )
