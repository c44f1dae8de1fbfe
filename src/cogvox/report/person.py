"""One person's page. Its charts are HTML, so that every name stays text that can wrap."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from cogvox.outcomes import TimeToEvent
from cogvox.prediction.model import SavedModel, lack_of_references
from cogvox.prediction.person import Person
from cogvox.prediction.schema import Card
from cogvox.report.page import render
from cogvox.report.person_norms import centile_text, comparisons, norms_caption
from cogvox.report.wording import listed, measure

MOST_MOVES = 10
WEAK = {"r": 0.3, "auc": 0.6, "concordance": 0.6}
"""Below these, a model's cross-validated headline is itself a reason for doubt."""


class Units(NamedTuple):
    """How the predictions of one model are written."""

    is_share: bool
    digits: int

    @classmethod
    def of(cls, card: Card) -> "Units":
        if not card.outcome.is_quantity:
            return cls(True, 0)
        width = card.margins.width if card.margins else 1
        return cls(False, max(0, 1 - int(np.floor(np.log10((width or 1) / 3)))))

    def text(self, value: float) -> str:
        if not self.is_share:
            return _signed(value, self.digits).removeprefix("+")
        return "<1%" if value < 0.005 else ">99%" if value > 0.995 else f"{value:.0%}"

    def finely(self, value: float) -> str:
        return _signed(100 * value, 1) if self.is_share else _signed(value, self.digits + 1)

    def total(self, value: float) -> str:
        return self.finely(value).removeprefix("+") + ("%" if self.is_share else "")


def person_page(model: SavedModel, person: Person, warnings: Sequence[str]) -> str:
    """`warnings` concern the whole batch."""
    card, units = model.card, Units.of(model.card)
    return render(
        "person.html",
        title=f"{person.row['id']}: {card.labels['target']}",
        id=person.row["id"],
        about=[
            (name, own if isinstance(own, str) else f"{own:g}")
            for name, own in person.covariates.items()
        ],
        what=_what(card, person.column),
        value=units.text(person.row[person.column]),
        interval=_interval_text(person, person.column, units),
        remarks=list(_remarks(card, person, units)),
        scale=_scale(card, person, units),
        doubts=[*(own.replace("`", "") for own in warnings), *_doubts(model, person)],
        comparisons=list(comparisons(model, person)),
        norms_caption=norms_caption(model, person),
        moves=_moves(model, person, units),
        provenance=" ".join(_provenance(card)),
    )


def _signed(value: float, digits: int) -> str:
    return f"{round(value, digits) + 0.0:+,.{digits}f}".replace("-", "−")


def _what(card: Card, column: str) -> str:
    outcome, target = card.outcome, card.labels["target"]
    place = outcome.shown_columns.index(column)
    if isinstance(outcome, TimeToEvent):
        follow_up = outcome.follow_up
        time = follow_up.duration(outcome.horizons[place])
        return f"Risk of {target} by {time if follow_up.unit else f'time {time}'}"
    if classes := outcome.classes:
        return f"Probability that {target} is {classes[place if len(classes) > 2 else 1]}"
    return f"Predicted {target}"


def _interval(person: Person, column: str) -> tuple[float, float] | None:
    prefix = "" if column == "predicted" else f"{column}_"
    low, high = (person.row.get(prefix + end, np.nan) for end in ("low", "high"))
    return None if np.isnan(low) else (low, high)


def _interval_text(person: Person, column: str, units: Units) -> str:
    ends = _interval(person, column)
    return f"90% interval {' to '.join(map(units.text, ends))}" if ends else ""


def _remarks(card: Card, person: Person, units: Units) -> Iterator[str]:
    row, outcome = person.row, card.outcome
    for column in outcome.shown_columns:
        if column != person.column:
            interval = _interval_text(person, column, units)
            brackets = f" ({interval})" if interval else ""
            yield f"{_what(card, column)}: {units.text(row[column])}{brackets}."
    if len(outcome.classes) == 2:
        yield f"Called {row['called']}, by a cut at {units.text(row['cut'])}."
    elif outcome.classes:
        yield f"Called {row['called']}, the likeliest class relative to its share in training."
    if not np.isnan(row.get("diagnosis_low", np.nan)):
        alone = " to ".join(units.text(row[f"diagnosis_{end}"]) for end in ("low", "high"))
        yield f"The interval is for people of this {card.diagnosis}, which alone gives {alone}."
    elif outcome.is_quantity and card.knows_only_controls:
        yield "Nine in ten controls' true values lie in such an interval; a patient's need not."
    elif outcome.is_quantity:
        yield "Nine in ten people's true values lie in such an interval; fewer among the impaired."
    elif not _interval(person, person.column):
        why = "it was trained without bootstraps" if outcome.horizons else "it is a probability"
        yield f"There is no interval, since {why}."
    observed = person.covariates.get(card.labels["target"])
    if outcome.is_quantity and isinstance(observed, float):
        gap = _signed(row["predicted"] - observed, units.digits)
        yield f"The gap from the actual {observed:g} is {gap}. Predictions lean to the average."
    if not np.isnan(person.standing):
        alike = f" of the same {listed(person.matched_by)}" if person.matched_by else ""
        centile = centile_text(person.standing)
        yield f"Among controls{alike}, this prediction is at centile {centile}."


def _scale(card: Card, person: Person, units: Units) -> dict[str, Any]:
    """Places are in percent of the axis."""
    groups = card.references.groups[person.column] if card.references else []
    value, interval = person.row[person.column], _interval(person, person.column)
    shown = [value, *(interval or ()), *(own for group in groups for own in group.centiles)]
    if units.is_share:
        shown += [0, 1 if card.outcome.classes else 0.01]
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(min(shown), max(shown))

    def places(values: Any) -> list[float]:
        return np.round(100 * (np.array(values) - ticks[0]) / np.ptp(ticks), 2).tolist()

    labels = [
        f"{100 * own:g}%" if units.is_share else f"{own + 0.0:g}" for own in np.round(ticks, 10)
    ]
    return {
        "value": places([value])[0],
        "interval": interval and places(interval),
        "groups": [(group.label, group.people, places(group.centiles)) for group in groups],
        "ticks": list(zip(labels, places(ticks), strict=True)),
    }


def _doubts(model: SavedModel, person: Person) -> Iterator[str]:
    card = model.card
    for doubt in person.doubts:
        is_named = doubt.startswith((*model.sets, *card.columns))
        yield f"{doubt if is_named else doubt[0].upper() + doubt[1:]}."
    main, found = card.outcome.headline, card.performance
    if (value := found.get(main.name)) is not None and value < WEAK.get(main.name, -np.inf):
        yield f"The model is weak: in cross-validation its {main.title} was {value:.2f}."
    if not card.references:
        yield lack_of_references(card)


def _moves(model: SavedModel, person: Person, units: Units) -> dict[str, Any] | None:
    explanation = person.explanation
    ranked = sorted((c for c in explanation.contributions if c.value), key=lambda c: -abs(c.value))
    if not ranked:
        return None
    named = [own for own in ranked if own.name][:MOST_MOVES]
    rows = [(own.name, own.source if len(model.sets) > 1 else "", own.value) for own in named]
    if rest := [own.value for own in ranked if own not in named]:
        rows.append(("Everything else", f"({len(rest):,})", sum(rest)))
    if explanation.clipped:
        rows.append(("Kept within the scale", "", explanation.clipped))
    if named and not units.is_share and abs(named[0].value) < 0.5 * 10.0**-units.digits:
        units = units._replace(digits=units.digits + 1)
    longest = max(abs(value) for *_, value in rows) or 1
    return {
        "average": units.total(explanation.average),
        "rows": [(*row[:2], units.finely(row[2]), round(50 * row[2] / longest, 1)) for row in rows],
        "total": units.total(person.row[person.column]),
        "is_share": units.is_share,
        "is_exact": explanation.is_exact,
    }


def _provenance(card: Card) -> Iterator[str]:
    labels, adapted = card.labels, card.adaptation
    inputs = listed([*(own.name for own in card.sets), *card.terms]) or "nothing but the mean"
    corrected = "" if labels["correction"] == "none" else f", corrected ({labels['correction']})"
    subset = "" if labels["subset"] == "all" else f" of the subset {labels['subset']}"
    yield (
        f"The model is {labels['model']}, of {inputs}{corrected}, trained on {card.people:,} "
        f"people{subset}."
    )
    if adapted:
        who = "controls" if adapted.controls_alone else "people"
        yield f"It was adapted to a clinic with {adapted.people:,} of its {who}."
    found = [
        f"{metric.title} {measure(value)}"
        for metric in card.outcome.metrics
        if metric.meaning and (value := card.performance.get(metric.name)) is not None
    ]
    if found:
        place = "that clinic" if adapted and not adapted.controls_alone else "training"
        yield f"Cross-validated in {place}: {listed(found)}."
