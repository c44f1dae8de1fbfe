"""A model's link, fitted anew to a few dozen people of another clinic.

So few can tell little, so each change is shrunk by how much of it chance would explain.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from cogvox.models.links import Link
from cogvox.outcomes.hazards import Hazards
from cogvox.prediction.conformal import TAIL
from cogvox.prediction.schema import Card, Margins
from cogvox.preprocessing.coding import round_range
from cogvox.study.targets import COMPETING, EVENT

SLOPE_DOUBT = 2
"""A slope is only changed once it lies this many variances from 1: it is the less sure."""
FLATTENED = 0.5
BEYOND = 0.15
"""Of the range of the local scores: how far outside it others like them may lie."""
FEWEST_OF_A_KIND = 4


class Recalibration(NamedTuple):
    update: dict[str, Any]
    """Of the card."""
    changes: list[str]
    score_range: tuple[float, float] | None = None
    """The scores for which a new offset and slope hold."""


def recalibrate(
    card: Card, y: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> Recalibration:
    """`scores` are what the link takes. Rows without weight are not read."""
    y, scores, weights = (own[weights > 0] for own in (y, scores, weights))
    if card.outcome.is_quantity:
        return _offset_and_slope(card, y, scores, weights)
    if isinstance(card.link, Hazards):
        return _baseline_hazards(card, card.link, y, scores, weights)
    if card.link is None:  # a classifier that gives its own probabilities
        return Recalibration({}, [])
    return _base_rates(card, card.link, y, scores, weights)


def _relinked(
    card: Card, link: Link | Hazards, move: Callable[[np.ndarray], np.ndarray] | None = None
) -> dict[str, Any]:
    """The training groups `move` to the new link's scale, or are dropped if they cannot."""
    if not card.references:
        return {"link": link}
    groups = {
        column: [
            own.model_copy(update={"centiles": tuple(move(np.array(own.centiles)).tolist())})
            for own in before
            if move
        ]
        for column, before in card.references.groups.items()
    }
    return {"link": link, "references": card.references.model_copy(update={"groups": groups})}


def _shrunk(change: float, variance: float) -> float:
    """Nothing of a change that is within chance, and nearly all of one far beyond it."""
    return change * max(1 - variance / change**2, 0) if change else 0.0


def _is_narrow(card: Card, y: np.ndarray, shares: np.ndarray) -> bool:
    """Whether these people differ by less than the model errs.

    Among people of one age, even a perfect calibration of brain age shows a slope near 0.
    """
    if not card.margins:
        return False
    error_sd = card.margins.width / (2 * ndtri(1 - TAIL))
    return bool(shares @ (y - shares @ y) ** 2 < error_sd**2)


def _offset_and_slope(
    card: Card, y: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> Recalibration:
    people, shares, score = weights.sum(), weights / weights.sum(), scores[:, 0]
    centre, error = shares @ score, y - score
    spread, bias = score - centre, shares @ (y - score)
    slope, variance, is_narrow = 1.0, shares @ spread**2, _is_narrow(card, y, shares)
    if not is_narrow and variance > 1e-12 * (shares @ error**2):
        change = shares @ (spread * error) / variance
        left = error - bias - change * spread
        uncertainty = shares @ (spread * left) ** 2 / variance**2 / max(people - 4, 1)
        slope = max(1 + _shrunk(change, SLOPE_DOUBT * uncertainty), 0)
    left = error - bias - (slope - 1) * spread
    offset = _shrunk(bias, shares @ left**2 / (people - 1))
    changes = [f"predictions are moved by {offset:+.3g} on average"] if offset else []
    if slope != 1:
        changes.append(f"the spread of the predictions is multiplied by {slope:.2f}")
    if not changes:
        return Recalibration({}, [])
    if is_narrow or slope < FLATTENED:
        low, high = round_range(y)
        changes[-1] += f", so the model suits only people like these, from {low:g} to {high:g}"
    link = Link((float(slope),), (float(centre + offset - slope * centre),))
    update = _relinked(card, link, lambda own: card.outcome.predict(own[:, None], link))
    room = BEYOND * np.ptp(score)
    return Recalibration(update, changes, round_range(np.r_[score - room, score + room]))


def _base_rates(
    card: Card, link: Link, y: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> Recalibration:
    """Probabilities follow the local share of each class. Who is called what stays the same."""
    count, linear = len(card.outcome.classes), link.apply(scores)
    observed = np.bincount(y.astype(int), weights, count)
    if observed.min() < FEWEST_OF_A_KIND:
        return Recalibration({}, [])
    if count == 2:
        linear = np.column_stack([np.zeros(len(y)), linear])
    offsets = np.zeros(count)
    for _ in range(200):
        fitted = softmax(linear + offsets, axis=1)
        offsets += np.log(observed / (weights @ fitted))
    offsets -= offsets.mean()
    information = np.diag(weights @ fitted) - fitted.T * weights @ fitted
    offsets *= _shrunk(1, (count - 1) / max(offsets @ information @ offsets, 1e-12))
    if not offsets.any():
        return Recalibration({}, [])
    cuts, move = np.array(card.cuts), None
    if count == 2:
        offsets = offsets[1:] - offsets[0]

        def move(probabilities: np.ndarray) -> np.ndarray:
            return expit(logit(probabilities) + offsets)

        moved = move(cuts)
        is_fixed = isinstance(getattr(card.outcome, "cut", None), float)
        cuts = np.r_[cuts[:1] if is_fixed else moved[:1], moved[1:]]
    else:
        cuts = softmax(np.log(cuts) + offsets)
    link = link._replace(intercepts=tuple((link.intercepts + offsets).tolist()))
    change = "probabilities follow how common each class is here"
    return Recalibration(_relinked(card, link, move) | {"cuts": tuple(cuts.tolist())}, [change])


def _baseline_hazards(
    card: Card, link: Hazards, y: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> Recalibration:
    """Each cause's hazard is multiplied by its observed over its expected events."""
    time, status = y.T
    relative = np.exp((scores[:, : len(link.mean)] - link.mean) @ np.transpose(link.coef))
    baselines, changes = [], []
    causes = zip((EVENT, COMPETING), ("event", "competing event"), link.baseline, strict=False)
    for place, (cause, name, baseline) in enumerate(causes):
        until = np.interp(time, (0, *link.times), (0, *baseline))
        expected = weights @ (until * relative[:, place])
        observed = weights @ ((status == cause) & (time <= link.times[-1]))
        factor = 1.0
        if max(observed, expected) >= FEWEST_OF_A_KIND:
            ratio = (observed + 0.5) / (expected + 0.5)
            factor = float(np.exp(_shrunk(np.log(ratio), 2 / (observed + expected))))
        baselines.append(tuple(factor * own for own in baseline))
        if factor != 1:
            changes.append(f"the hazard of the {name} is multiplied by {factor:.2f}")
    link = link._replace(baseline=tuple(baselines))
    return Recalibration(_relinked(card, link) if changes else {}, changes)


def widened(margins: Margins, controls: str | None, local: tuple[float, float]) -> Recalibration:
    """Everyone's intervals grow as those of the local controls have to."""
    if not (theirs := margins.by_diagnosis.get(controls or "")):
        return Recalibration({}, [])
    (low, high), (local_low, local_high) = theirs.errors, local
    below, above = max(low - local_low, 0), max(local_high - high, 0)
    if not (below or above):
        return Recalibration({}, [])
    groups = {
        label: own.model_copy(update={"errors": (own.errors[0] - below, own.errors[1] + above)})
        for label, own in margins.by_diagnosis.items()
    }
    update = {
        "low": [end - below for end in margins.low],
        "high": [end + above for end in margins.high],
        "by_diagnosis": groups,
    }
    change = f"intervals are widened by {below + above:.3g}"
    return Recalibration({"margins": margins.model_copy(update=update)}, [change])
