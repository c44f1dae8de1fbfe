"""The results in a few lines and one short table."""

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.report.tables import LABELS, child_table, metric_table

NO_SIGNAL = "no signal: the model predicts the mean"
MOSTLY_CONSTANT = 0.9
"""From this share of fits predicting the mean, r shows only how the folds' means differ."""
METRIC_NAMES = {"r": "r", "q2": "Q²", "mae": "MAE", "auc": "AUC", "brier": "Brier"}


def headline_table(results: xr.DataTree) -> pd.DataFrame:
    """A row of text per analysis. Labels that are the same in every row are left out."""
    metrics = metric_table(results)
    everyone = metrics[metrics["group"] == "all"].groupby(LABELS, sort=False)
    rows = []
    flat = _constant_shares(results)
    for labels, found in everyone:
        found = found.set_index("metric")
        first, *others = ("auc", "brier") if "auc" in found.index else ("r", "q2", "mae")
        row = dict(zip(LABELS, labels, strict=True)) | {"n": str(found["n"].iloc[0])}
        if first in found.index:
            silent = flat[labels] >= MOSTLY_CONSTANT
            row[f"{METRIC_NAMES[first]} [95% CI]"] = (
                "no signal" if silent else estimate(found.loc[first])
            )
            row["p"] = "" if silent else p_text(found.loc[first, "p_value"])
        shown = found.index.intersection(others)
        rows.append(row | {METRIC_NAMES[m]: number(found.loc[m, "value"]) for m in shown})
    table = pd.DataFrame(rows).fillna("")
    fitted = table[~table["model"].isin(["mean", "demographics"])]
    same = [label for label in LABELS[:-1] if fitted[label].nunique() == 1]
    return table.drop(columns=same)


def plain_answers(results: xr.DataTree) -> list[str]:
    """For each target: how well the first model did, how sure that is, and against demographics."""
    metrics, comparisons = metric_table(results), child_table(results, "comparisons")
    everyone = metrics[(metrics["group"] == "all") & (metrics["subset"] == "all")]
    flat = _constant_shares(results)
    answers = []
    for (target, features), found in everyone.groupby(["target", "features"], sort=False):
        if features in ("none", "demographics"):
            continue
        lead = found[found["metric"].isin(["r", "auc"])]
        first = lead.iloc[lead["p_value"].notna().argmax()]
        opening = f"{target} from {features} ({first['model']}, {first['n']} people): "
        if flat[tuple(first[LABELS])] >= MOSTLY_CONSTANT:
            answers.append(f"{opening}{NO_SIGNAL}.")
            continue
        p = first["p_value"]
        chance = ""
        if not np.isnan(p):
            chance = f", {'better than' if p <= 0.05 else 'not distinguishable from'} chance"
            chance += f" (p = {p_text(p)})"
        added = _beyond_demographics(comparisons, target, features)
        answers.append(
            f"{opening}{METRIC_NAMES[first['metric']]} = {estimate(first)}{chance}.{added}"
        )
    return answers


def _constant_shares(results: xr.DataTree) -> pd.Series:
    shares = results.dataset["constant_share"].to_dataframe()
    return shares.set_index(LABELS)["constant_share"].sort_index()


def _beyond_demographics(comparisons: pd.DataFrame, target: str, features: str) -> str:
    rows = comparisons[
        (comparisons["target"] == target)
        & (comparisons["subset"] == "all")
        & (comparisons["features"] == features)
        & (comparisons["reference_model"] == "demographics")
        & comparisons["metric"].isin(["q2", "auc"])
    ]
    if rows.empty:
        return ""
    row = rows.iloc[rows["model"].str.endswith("+demographics").argmax()]
    change = f"{METRIC_NAMES[row['metric']]} {row['difference']:+.2f}"
    if np.isnan(row["p_holm"]):
        return f" Added to demographics: {change}, untested without bootstraps."
    verdict = "It adds to demographics"
    if row["p_holm"] > 0.05 or row["difference"] <= 0:
        verdict = "It was not shown to add to demographics"
    limits = f"[{number(row['ci_low'])}, {number(row['ci_high'])}]"
    return f" {verdict} ({change} {limits}, Holm's p = {p_text(row['p_holm'])})."


def estimate(row: pd.Series) -> str:
    limits = f" [{number(row['ci_low'])}, {number(row['ci_high'])}]"
    return number(row["value"]) + ("" if np.isnan(row["ci_low"]) else limits)


def number(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{round(value, 2) + 0.0:.2f}" if abs(value) < 100 else f"{value:.0f}"


def p_text(p: float) -> str:
    if np.isnan(p):
        return ""
    return f"{p:.2f}" if p >= 0.1 else f"{p:.3f}" if p >= 0.001 else f"{p:.0e}"
