"""The results in a few lines and one short table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.report.run import ReportedAnalysis, Run, model_name
from cogvox.report.wording import METRIC_NAMES, estimate, measure, p_phrase, p_text
from cogvox.study.analysis import LABELS

NO_SIGNAL = "no signal: the model predicts the mean"
ALPHA = 0.05
_IN_UNITS = ("mae", "rmse")


def headline_table(results: xr.DataTree) -> pd.DataFrame:
    """A row of text per analysis. Labels that are the same in every row are left out."""
    run = Run(results)
    rows = [
        dict(zip(LABELS, analysis.labels, strict=True)) | score_cells(run, analysis)
        for analysis in run.analyses
    ]
    same = [label for label in LABELS[:-1] if len({getattr(a, label) for a in run.fitted()}) == 1]
    table = pd.DataFrame(rows).fillna("").drop(columns=same)
    return table[sorted(table, key=lambda name: (name not in (*LABELS, "n"), "CI" not in name))]


def score_cells(
    run: Run, analysis: ReportedAnalysis, *, group: str = "all", intervals: bool = False
) -> dict[str, str]:
    """n, the main metric and its p, then the others, with `intervals` if there is room."""
    main = run.main_metric(analysis.target)
    found = run.metric(analysis, main, group)
    others = {
        name: run.metric(analysis, name, group)
        for name in (("brier",) if main == "auc" else ("q2", "mae"))
    }
    error = others["brier" if main == "auc" else "mae"]  # known even where a group has no spread
    cells = {
        "n": f"{error['n']:.0f}",
        f"{METRIC_NAMES[main]} [95% CI]": "no signal" if analysis.silent else estimate(found),
        "p": "" if analysis.silent else p_text(found["p_value"]),
    }
    for name, row in others.items():
        shown = row if intervals else row | {"ci_low": np.nan}
        cells[METRIC_NAMES[name]] = estimate(shown, in_units=name in _IN_UNITS)
    return cells


def plain_answers(results: xr.DataTree) -> list[str]:
    return [f"{question}: {answer}" for question, answer in answers(Run(results))]


def answers(run: Run) -> Iterator[tuple[str, str]]:
    """For each target and feature set: how well, how sure, and whether beyond demographics."""
    for target in run.targets:
        for lead in run.leads(target):
            people = run.metric(lead)["n"]
            question = f"{target} from {lead.features} ({model_name(lead.model)}, {people} people)"
            if lead.silent:
                yield question, f"{NO_SIGNAL}."
            else:
                parts = _chance(run, lead), _usefulness(run, lead), _beyond_demographics(run, lead)
                yield question, " ".join(filter(None, parts))


def _chance(run: Run, lead: ReportedAnalysis) -> str:
    found = run.metric(lead)
    score, p = f"{METRIC_NAMES[found['metric']]} = {estimate(found)}", found["p_value"]
    if np.isnan(p):
        return f"{score}, not tested against chance."
    if 1 / (found["permutations"] + 1) > ALPHA:
        return f"{score}, with too few permutations to test it against chance."
    within = run.study.analysis.permute_within
    verdict = "Predicted better than chance" if p <= ALPHA else "Not shown to beat chance"
    return f"{verdict}{f' within {within}' if within else ''}, with {score}, {p_phrase(p)}."


def _usefulness(run: Run, lead: ReportedAnalysis) -> str:
    if classes := run.classes.get(lead.target):
        found, cleared = (run.metric(lead, m)["value"] for m in ("sensitivity", "specificity"))
        return (
            f"It recognises {found:.0%} of those who are '{classes[1]}' and {cleared:.0%} of "
            f"those who are '{classes[0]}'."
        )
    [mean] = run.where(target=lead.target, subset="all", model="mean")
    error, guessed = (measure(run.metric(analysis, "mae")["value"]) for analysis in (lead, mean))
    return f"A prediction is off by {error} on average, against {guessed} for guessing the mean."


def _beyond_demographics(run: Run, lead: ReportedAnalysis) -> str:
    peers = run.where(target=lead.target, subset="all", features=lead.features)
    joint = next((analysis for analysis in peers if analysis.adds_demographics), lead)
    rows = run.table("comparisons", joint)
    rows = rows[(rows["reference_model"] == "demographics") & rows["metric"].isin(["q2", "auc"])]
    if rows.empty:
        return ""
    row = rows.iloc[0]
    change = f"{METRIC_NAMES[row['metric']]} changes by {estimate(row, value='difference')}"
    if np.isnan(row["p_holm"]):
        return f"Added to demographics, {change}, untested without bootstraps."
    adds = row["p_holm"] <= ALPHA and row["difference"] > 0
    verdict = "It adds to demographics" if adds else "It was not shown to add to demographics"
    return f"{verdict}: {change}, Holm's {p_phrase(row['p_holm'])}."
