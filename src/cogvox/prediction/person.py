"""All that a saved model can say about one person, as numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogvox.prediction.contributions import Explanation, explain
from cogvox.prediction.demographics import Demographics, label_key
from cogvox.prediction.model import Background, Prediction, SavedModel, SavedSet, under
from cogvox.prediction.norms import Norms


class Deviations(NamedTuple):
    """Of one feature set from the norms, in SDs. NaN where there is no value, or no norm."""

    features: np.ndarray
    parts: np.ndarray
    values: np.ndarray
    """Each part's own value, as it was measured."""


@dataclass(frozen=True)
class Person:
    row: Mapping[str, Any]
    """Their row of the predictions."""
    covariates: Mapping[str, Any]
    column: str
    """Of `row`: the prediction that the page leads with."""
    explanation: Explanation
    deviations: dict[str, Deviations]
    """By feature set; none if the model has no norms."""
    matched_by: list[str]
    standing: float
    """The prediction's own deviation from those for such controls, in SDs; or NaN."""
    doubts: list[str]


def describe_person(
    model: SavedModel,
    row: Mapping[str, Any],
    covariates: pd.DataFrame,
    measures: Mapping[str, np.ndarray],
    background: Background,
    prediction: Prediction,
) -> Person:
    """`covariates` is their one row."""
    card, columns = model.card, model.card.outcome.shown_columns
    column = max(columns, key=row.__getitem__)  # the likeliest class, or the last horizon
    given = {name: own.iloc[0] for name, own in covariates.items() if own.notna().all()}
    deviations, matched_by, doubts = {}, [], list(prediction.flags)
    standing = np.nan
    if (references := card.references) and model.sets:
        who = Demographics(references.norms)
        terms = who.terms(covariates)
        known = dict(zip(who.card.levels, who.known(terms)[0], strict=True))
        matched_by = [name for name in known if known[name]]
        diagnosis = label_key(given.get(card.roles.get("diagnosis", "")))
        is_in_norms = diagnosis == references.controls or not references.norms_are_of_controls
        is_own = prediction.is_seen and is_in_norms and references.has_every_row
        deviations = {
            name: set_deviations(saved, measures[name], terms[0], is_own and not card.adaptation)
            for name, saved in model.sets.items()
        }
        # The controls' predictions were out of fold, and were not recalibrated.
        is_alike = not (prediction.is_seen or card.link or model.is_constant)
        if is_alike and (stored := under("score_norms", model.arrays)):
            [standing] = Norms(**stored).deviations(np.array([row[column]]), terms[0])
        doubts += _doubts_of_norms(who, known, given)
    explanation = explain(model, measures, background, column)
    return Person(row, given, column, explanation, deviations, matched_by, standing, doubts)


def set_deviations(
    saved: SavedSet, measures: np.ndarray, terms: np.ndarray, is_own: bool = False
) -> Deviations:
    values = saved.unshifted(measures)
    features = Norms(**under("norms", saved.arrays)).deviations(values, terms, is_own=is_own)
    if not (of_parts := under("part_norms", saved.arrays)):
        count = len(saved.parts.names)  # an atlas may miss every voxel
        return Deviations(features, features[:count], measures[:count])
    means, own = saved.parts.means(np.array([values, measures]))
    return Deviations(features, Norms(**of_parts).deviations(means, terms, is_own=is_own), own)


def _doubts_of_norms(
    who: Demographics, known: Mapping[str, bool], given: Mapping[str, Any]
) -> Iterator[str]:
    for name, is_known in known.items():
        if not is_known:
            why = f"the norms lack '{given[name]}'" if name in given else "it was not given"
            yield f"the centiles do not allow for {name}, since {why}"
        elif name in who.card.ranges:
            low, high = who.card.ranges[name]
            if not low <= given[name] <= high:
                yield (
                    f"the centiles are extrapolated: {name} is {given[name]:g}, and the norms "
                    f"cover {low:g} to {high:g}"
                )
