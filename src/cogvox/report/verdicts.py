"""Whether a saved model holds in another cohort, and whether adapting it there helped."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogvox.outcomes import Outcome
from cogvox.prediction.adaptation import LOW_CENTILES
from cogvox.prediction.schema import Card
from cogvox.report.wording import estimate, listed, measure, percent

NOMINAL, LEAST_COVERAGE = 0.9, 0.85
NOTABLE_BIAS = 0.25
"""Of the RMSE, for a score."""
NOTABLE_RISK_BIAS = 0.05
NOTABLE_FALL = 0.05
Rows = Mapping[str, Mapping[str, Any]]


class Verdict(NamedTuple):
    headline: str
    holds: bool
    findings: list[str]
    judged: str
    """The group whose metrics these are."""

    def __str__(self) -> str:
        return " ".join([self.headline, *self.findings])


def validation_verdict(
    card: Card, metrics: pd.DataFrame, *, is_shifted: bool, controls: str | None
) -> Verdict:
    """A fault must be beyond chance and large enough to matter. Within sites, if there are any.

    A model that knows only controls is judged by the group `controls`, if the cohort has it.
    """
    by_group = {
        group: own.set_index("metric").to_dict("index") for group, own in metrics.groupby("group")
    }
    judged, main = "all", card.outcome.headline
    group = next((g for g in by_group if g.startswith("within ") and "=" not in g), "all")
    if card.knows_only_controls and controls and controls in by_group:
        group = judged = controls
    rows = by_group[judged]
    tested, place = by_group[group][main.name], "" if group == "all" else f" {group}"
    if group == controls:
        place = " in the controls, who alone are judged,"
    faults = list(_faults(card, rows))
    findings = [
        f"{main.title}{place} is {estimate(tested) or 'undefined'}.",
        *_findings(card, rows),
    ]
    if card.knows_only_controls and judged == "all":
        findings.append("The model knows only controls, so any patient's gap counts as error.")
    if faults:
        doubt = f"The model does not hold here as it is: {listed(faults)}."
    elif not tested["ci_low"] > main.chance:
        doubt = "The model was not shown to beat chance here."
    elif "coverage" in rows and rows["coverage"]["value"] < LEAST_COVERAGE:
        doubt = "The model beats chance here, but these people are too few to trust its intervals."
    else:
        despite = ", although the cohort is shifted" if is_shifted else ""
        headline = f"The model holds here, as far as these people show{despite}."
        return Verdict(headline, True, findings, judged)
    return Verdict(doubt, False, findings, judged)


def _biases(card: Card) -> list[str]:
    return [own.name for own in card.outcome.external_metrics if own.name.startswith("bias")]


def _faults(card: Card, rows: Rows) -> Iterator[str]:
    notable = NOTABLE_BIAS * rows["rmse"]["value"] if "rmse" in rows else NOTABLE_RISK_BIAS
    for bias in map(rows.__getitem__, _biases(card)):
        if bias["ci_low"] * bias["ci_high"] > 0 and abs(bias["value"]) > notable:
            yield f"its predictions are too {'high' if bias['value'] > 0 else 'low'}"
            break
    coverage = rows.get("coverage")
    if coverage and coverage["ci_high"] < NOMINAL and coverage["value"] < LEAST_COVERAGE:
        yield "its intervals miss too often"
    main = card.outcome.headline
    expected = card.performance.get(main.name)
    if expected is not None and rows[main.name]["ci_high"] < expected - NOTABLE_FALL:
        yield f"its {main.title} is below the {expected:.2f} of its cross-validation"


def _findings(card: Card, rows: Rows) -> Iterator[str]:
    for name in _biases(card):
        if text := estimate(rows[name], in_units=True):
            yield f"{card.outcome.metric(name).title} (predicted less observed) is {text}."
    if "coverage" in rows:
        yield f"Coverage of the 90% intervals is {percent(rows['coverage'])}."


def gains_table(outcome: Outcome, gains: pd.DataFrame) -> pd.DataFrame:
    def cells(row: Mapping[str, Any]) -> dict[str, str]:
        is_norms = row["metric"] == LOW_CENTILES
        title = "Controls' values below the 5th centile"
        return {
            "metric": title if is_norms else outcome.metric(row["metric"]).title,
            "before": measure(row["before"]),
            "after": measure(row["after"]),
            "change [95% CI]": estimate(row, value="change", in_units=True),
        }

    return pd.DataFrame(map(cells, gains.to_dict("records")))


def adaptation_verdict(outcome: Outcome, gains: pd.DataFrame) -> str:
    rows = gains.set_index("metric")
    error = next((own for own in outcome.metrics if own.is_error and own.name in rows.index), None)
    if error is None:
        return "Without the target, what this gains in accuracy is unknown."
    row = rows.loc[error.name]
    if np.sign(row["ci_low"]) != np.sign(row["ci_high"]) or not row["ci_low"]:
        return f"Adapting was not shown to change the error ({error.title})."
    if row["change"] > 0:
        return f"Adapting made the error ({error.title}) larger. Keep the original model."
    return f"Adapting cut the error ({error.title}) by {-row['change'] / row['before']:.0%}."
