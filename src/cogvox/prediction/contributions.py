"""What moved one person's prediction away from that for the average person of training.

A linear model's score is split exactly. Any other is asked again and again, while the average
person is turned into this one a part at a time, in several orders (sampled Shapley values).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cogvox.outcomes import Outcome
from cogvox.prediction.model import Background, SavedModel
from cogvox.prediction.parts import Parts

_ORDERS = 2
"""Each is also taken backwards, which makes the split exact for effects of pairs."""
_MOST_PARTS = 64
_AT_ONCE = 16
_STEPS = 64


class Contribution(NamedTuple):
    source: str
    """A feature set; or empty, for a clinical column."""
    name: str
    value: float


class Explanation(NamedTuple):
    """`average`, the contributions and `clipped` add up to the prediction."""

    average: float
    contributions: list[Contribution]
    clipped: float
    """What keeping a score within its range added."""
    is_exact: bool


def explain(
    model: SavedModel, measures: Mapping[str, np.ndarray], background: Background, column: str
) -> Explanation:
    """In the units of that `column` of the predictions."""
    typical = background._replace(terms=model.terms.fill)
    person, average, numbers = [], [], []
    labels: list[tuple[str, str]] = []
    for name, saved in model.sets.items():
        person.append(saved.prepare(measures[name], background)[0])
        average.append(saved.free_of_terms(saved.typical.mean, typical))
        parts = saved.parts
        if not model.is_linear:
            parts = _furthest(parts, (person[-1] - average[-1]) / saved.typical.unit)
        numbers.append(len(labels) + 1 + parts.numbers)
        labels += [(name, part) for part in ("", *parts.names.tolist())]
    person.append(background.terms)
    average.append(typical.terms)
    numbers.append(len(labels) + model.terms.owners)
    labels += [("", name) for name in model.card.terms]

    start, end = (model.scores([own[None] for own in who])[0] for who in (average, person))
    split = _exactly if model.is_linear else _by_sampling
    moves = split(model, average, person, numbers, len(labels))
    first, values, clipped = _in_units(model, column, start, end, moves)
    present = np.unique(np.concatenate(numbers))
    contributions = [Contribution(*labels[own], float(values[own])) for own in present]
    return Explanation(first, contributions, clipped, model.is_linear)


def _furthest(parts: Parts, distances: np.ndarray) -> Parts:
    """The parts that are furthest from average. The others are taken together."""
    squares = parts.means(distances[None] ** 2)[0]
    kept = np.argsort(-squares, kind="stable")[:_MOST_PARTS]
    return Parts.of_labels(parts.numbers, {number: parts.names[number] for number in kept})


Inputs = list[np.ndarray]
"""One array for each feature set, then one for the terms."""


def _exactly(
    model: SavedModel, average: Inputs, person: Inputs, numbers: Inputs, count: int
) -> np.ndarray:
    """(parts, scores)"""
    responses, terms = len(model.card.intercepts), len(person[-1])
    weights = [saved.arrays["coef"] for saved in model.sets.values()]
    weights.append(model.arrays.get("term_coef", np.zeros((responses, terms))))
    if model.card.outcome.models_baseline:
        weights[-1] = np.vstack([weights[-1], np.eye(terms)])
    moves = np.zeros((count, len(weights[-1])))
    for coef, start, end, own in zip(weights, average, person, numbers, strict=True):
        np.add.at(moves[:, : len(coef)], own, (coef * (end.astype(float) - start)).T)
    return moves


def _by_sampling(
    model: SavedModel, average: Inputs, person: Inputs, numbers: Inputs, count: int
) -> np.ndarray:
    rng, moves = np.random.default_rng(0), []
    for forwards in (rng.permutation(count) for _ in range(_ORDERS)):
        for turn in (forwards, count - 1 - forwards):
            scores = [
                model.scores(
                    [
                        np.where(turn[own] < steps[:, None], end, start)
                        for start, end, own in zip(average, person, numbers, strict=True)
                    ]
                )
                for steps in np.array_split(np.arange(count + 1), 1 + count // _AT_ONCE)
            ]
            moves.append(np.diff(np.vstack(scores), axis=0)[turn])
    return np.mean(moves, axis=0)


def _in_units(
    model: SavedModel, column: str, start: np.ndarray, end: np.ndarray, moves: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """Through the link, by its mean slope between the two people (integrated gradients)."""
    card = model.card
    outcome: Outcome = card.outcome.model_copy(update={"limits": None})

    def shown(scores: np.ndarray) -> np.ndarray:
        return outcome.columns(outcome.predict(scores, card.link), np.array(card.cuts))[column]

    path = start + (np.arange(_STEPS)[:, None] + 0.5) / _STEPS * (end - start)
    nudges = 1e-4 * np.abs(moves).sum(axis=0) + 1e-9
    rises = [np.mean(shown(path + own) - shown(path - own)) for own in np.diag(nudges)]
    values = moves @ (rises / (2 * nudges))
    first, last = shown(np.array([start, end]))
    if sizes := np.abs(values).sum():  # the steps and float32 leave a trace, which is shared out
        values += (last - first - values.sum()) * np.abs(values) / sizes
    return float(first), values, float(card.outcome.bounded(last) - last)
