"""The part of a person's page that sets their measures against the norms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from cogvox.prediction.model import SavedModel, SavedSet
from cogvox.prediction.person import Deviations, Person
from cogvox.report.wording import listed

MOST_ROWS, FEWEST_ROWS = 12, 4
MOST_LISTED = 300
FEWEST_TO_COUNT = 20
EDGE = float(ndtri(0.95))
"""Beyond this lie the lowest and the highest 5% of controls."""
AXIS = 4
MAP_FROM = 2


class Centile(NamedTuple):
    name: str
    value: str
    centile: str
    place: float
    """In percent of the axis."""
    side: str


class SetComparison(NamedTuple):
    name: str
    summary: str
    rows: list[Centile]
    every: list[Centile]
    """On screen, a longer list if `rows` leaves some out."""
    picture: str | None


def comparisons(model: SavedModel, person: Person) -> Iterator[SetComparison]:
    most = max(MOST_ROWS // max(len(person.deviations), 1), FEWEST_ROWS)
    for name, found in person.deviations.items():
        saved, known = model.sets[name], np.flatnonzero(~np.isnan(found.parts))
        furthest = known[np.argsort(-np.abs(found.parts[known]), kind="stable")[:MOST_LISTED]]
        rows, every = (
            [_centile(saved, found, own) for own in sorted(some, key=found.parts.__getitem__)]
            for some in (furthest[:most], furthest if len(known) > most else ())
        )
        summary = [_summary(saved, found)]
        if every:
            summary.append(f"Shown are the {most} most unusual of {len(known):,}.")
        if saved.parts.are_sectors:
            summary.append("The model has no atlas, so these are plain sectors of the map.")
        yield SetComparison(name, " ".join(summary), rows, every, _picture(saved, found))


def norms_caption(model: SavedModel, person: Person) -> str:
    if not (references := model.card.references):
        return ""
    who = f"{references.norms.people:,} " + (
        "controls" if references.norms_are_of_controls else "people of training, healthy or not"
    )
    return f"Against {who}" + (
        f", allowing for {listed(person.matched_by)}." if person.matched_by else "."
    )


def centile_text(z: float) -> str:
    centile = 100 * ndtr(z)
    return "<1" if centile < 1 else ">99" if centile > 99 else f"{centile:.0f}"


def _centile(saved: SavedSet, found: Deviations, part: int) -> Centile:
    z = float(found.parts[part])
    value = found.values[part]
    return Centile(
        saved.parts.names[part],
        "" if saved.space else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}",
        centile_text(z),
        round(50 + 50 * np.clip(z / AXIS, -1, 1), 1),
        "low" if z < -EDGE else "high" if z > EDGE else "",
    )


def _summary(saved: SavedSet, found: Deviations) -> str:
    z = found.features[~np.isnan(found.features)]
    if not len(z):
        return "No centiles: too few people, or too few different values, for a norm."
    low, high = (z < -EDGE).sum(), (z > EDGE).sum()
    if not len(saved.names):
        things = "voxels" if saved.space else "values"
        return (
            f"{low / len(z):.0%} of {things} are below the 5th centile and {high / len(z):.0%} "
            "above the 95th; 5% of each is usual."
        )
    sentences = []
    if len(z) >= FEWEST_TO_COUNT:
        sentences.append(
            f"Of {len(z):,} measures, {low:,} below the 5th centile and {high:,} above the 95th; "
            f"{0.05 * len(z):,.0f} of each is usual."
        )
    if lacking := len(found.features) - len(z):
        sentences.append(f"No value or no norm for {lacking:,} more.")
    return " ".join(sentences)


def _picture(saved: SavedSet, found: Deviations) -> str | None:
    if not saved.space or np.isnan(found.features).all():
        return None
    from cogvox.report.brains import Layer, slices  # a page of tables needs no pictures

    shown = np.where(np.abs(found.features) >= MAP_FROM, found.features, np.nan)
    return slices(saved.space, saved.typical.mean, [Layer("", shown, limit=AXIS)])
