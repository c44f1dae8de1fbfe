"""How well a score, observed or estimated from the brain, foretells conversion to dementia."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import spearmanr

from cogvox.clinical import discriminant
from cogvox.clinical.baseline import GROUPS, baseline_scans, score_direction, trajectories
from cogvox.clinical.conversion import DAYS_PER_MONTH, STATUSES, label_conversion
from cogvox.clinical.findings import DEFAULT, PAPER, STATISTICS, Finding
from cogvox.clinical.survival import concordance, concordance_difference
from cogvox.inference.delong import delong_auc, delong_difference
from cogvox.inference.roc import FALSE_POSITIVE_RATES, mean_roc
from cogvox.inference.wald import Estimate

MIN_PEOPLE = 5
"""In each group, and of conversions."""
PAPER_DAYS_WITHOUT_CONVERSION = 1500

SCORES = ("observed", "estimated")
COMPARED = (*SCORES, "observed - estimated")
PREDICTORS = (*SCORES, "both", "two observed", "both - observed")
COORDINATES = {
    "status": STATUSES,
    "score": SCORES,
    "compared": COMPARED,
    "predictor": PREDICTORS,
    "metric": tuple(metric.name for metric in discriminant.METRICS),
    "statistic": STATISTICS,
    "group": GROUPS,
}
FINDINGS: dict[str, tuple[tuple[str, ...], str]] = {
    "auc": (("compared",), DEFAULT),
    "discriminant": (("metric", "predictor"), DEFAULT),
    "separate_discriminant_accuracy": (("predictor",), PAPER),
    "concordance": (("compared",), DEFAULT),
    "spearman_days": (("score",), PAPER),
}
"""The arrays whose last dimension is `statistic`: their other dimensions, and their variant."""


def analyse_conversion(
    people: pd.DataFrame,
    visits: pd.DataFrame,
    *,
    target: str,
    folds: np.ndarray,
    predicted: np.ndarray,
    inner: np.ndarray,
    other_score: str | None = None,
    higher_is_better: bool | None,
    horizon: float,
    absences: Mapping[str, str] | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Judge the baseline score, and its estimate, as predictors of conversion from MCI.

    `people` has a row per scan: `person`, `observed`, `other` if there is an `other_score`, and
    optionally the scan's `months` on the clock of `visits`. `folds` and `predicted` (repeats, n)
    are the outer folds and their estimates; `inner` (repeats, folds, n) has the inner out-of-fold
    estimates of each outer fold's training rows. Trajectories follow `visits[target]`.
    `absences` says, by person, why someone in `visits` has no baseline row in `people`.

    The result always holds the arrays of FINDINGS, and:

    - `labelled`, `analysed` (status): all who start as MCI, and those with a baseline scan;
    - `unknown` (reason): why the status of the labelled is unknown;
    - `roc` (score, false_positive_rate): the sensitivity, averaged over repeats;
    - `trajectory_mean`, `trajectory_sd`, `trajectory_n` (group, month).

    What the data cannot support is NaN, and the attribute `note` says why.
    """
    labels = label_conversion(visits, horizon=horizon)
    cohort, notes = baseline_scans(people, visits, labels, absences or {})
    results = _describe(labels, cohort, visits, target=target, horizon=horizon)
    observed = people["observed"].to_numpy(float)
    if higher_is_better is None:
        higher_is_better, why = score_direction(people, visits, cohort)
        notes.append(
            f"A higher {target} is taken to be {'better' if higher_is_better else 'worse'}, {why}."
        )
    towards_risk = -1 if higher_is_better else 1

    progressive, stable = (int((cohort["status"] == group).sum()) for group in GROUPS)
    if min(progressive, stable) < MIN_PEOPLE:
        notes.append(
            f"Too few people for ROC curves and the discriminant: {progressive} progressive and "
            f"{stable} stable, where each group needs {MIN_PEOPLE}."
        )
    else:
        known = cohort[cohort["status"] != "unknown"]
        rows, y = known["row"].to_numpy(), (known["status"] == "progressive").to_numpy(int)
        _add_roc(results, y, towards_risk * observed[rows], towards_risk * predicted[:, rows])
        tested = folds[:, None, rows] == np.arange(inner.shape[1])[:, None]
        estimated = np.where(tested, predicted[:, None, rows], inner[..., rows])
        other = people["other"].to_numpy(float)[rows] if other_score else None
        notes += _add_discriminants(
            results, y, folds[:, rows], observed[rows], estimated, other, seed
        )

    if (events := cohort["event"].sum()) < MIN_PEOPLE:
        notes.append(
            f"Too few conversions to analyse their timing: {events} of {MIN_PEOPLE} needed."
        )
    else:
        rows = cohort["row"].to_numpy()
        _add_timing(results, cohort, observed[rows], predicted[:, rows], towards_risk)
    return results.assign_attrs(
        target=target, other_score=other_score or "", horizon=float(horizon), note=" ".join(notes)
    )


def conversion_table(dataset: xr.Dataset) -> pd.DataFrame:
    """The counts of people, and every finding that could be computed, one to a row."""
    findings = [
        Finding(f"people_{counted}", status, float(count), n=int(dataset[counted].sum()))
        for counted in ("labelled", "analysed")
        for status, count in dataset[counted].to_series().items()
    ]
    for name, (_, variant) in FINDINGS.items():
        array = dataset[name].sel(statistic=list(STATISTICS))
        measures = {name: array}
        if "metric" in array.dims:
            measures = {f"{name}_{m}": array.sel(metric=m) for m in array["metric"].values}
        findings += [
            Finding(measure, predictor, value, low, high, p_value, int(n), variant)
            for measure, part in measures.items()
            for predictor, value, low, high, p_value, n in part.to_pandas().itertuples()
            if not np.isnan(value)
        ]
    return pd.DataFrame(findings)


def _describe(
    labels: pd.DataFrame, cohort: pd.DataFrame, visits: pd.DataFrame, *, target: str, horizon: float
) -> xr.Dataset:
    """The counts and trajectories, with every other array laid out as NaN."""
    reasons = labels.loc[labels["status"] == "unknown", "reason"].value_counts().sort_index()
    course = trajectories(visits, cohort["status"], target=target, horizon=horizon)
    names = {**COORDINATES, "reason": tuple(reasons.index)}
    results = xr.Dataset(
        coords={
            **{dimension: np.array(values, dtype=object) for dimension, values in names.items()},
            "false_positive_rate": FALSE_POSITIVE_RATES,
            "month": course.index.unique("month").to_numpy(),
        }
    )
    for name, table in (("labelled", labels), ("analysed", cohort)):
        results[name] = "status", [(table["status"] == status).sum() for status in STATUSES]
    results["unknown"] = "reason", reasons.to_numpy()
    for name, values in course.items():
        results[f"trajectory_{name}"] = (
            ("group", "month"),
            values.to_numpy().reshape(len(GROUPS), -1),
        )
    blank = {name: (*dimensions, "statistic") for name, (dimensions, _) in FINDINGS.items()}
    for name, dimensions in {**blank, "roc": ("score", "false_positive_rate")}.items():
        results[name] = dimensions, np.full([results.sizes[d] for d in dimensions], np.nan)
    return results


def _add_roc(
    results: xr.Dataset, y: np.ndarray, observed: np.ndarray, estimated: np.ndarray
) -> None:
    """The scores come signed so that higher means more risk."""
    for name, repeats in zip(SCORES, (observed[None], estimated), strict=True):
        results["roc"].loc[name] = mean_roc(y, repeats)
    aucs = (
        delong_auc(y, observed),
        delong_auc(y, estimated),
        delong_difference(y, observed, estimated),
    )
    results["auc"][:] = [_statistics(estimate, len(y)) for estimate in aucs]


def _add_discriminants(
    results: xr.Dataset,
    y: np.ndarray,
    folds: np.ndarray,
    observed: np.ndarray,
    estimated: np.ndarray,
    other: np.ndarray | None,
    seed: int,
) -> list[str]:
    """`estimated` is (repeats, folds, n). Returns notes on what could not be done."""
    predictors = {
        "observed": observed[None, None, :, None],
        "estimated": estimated[..., None],
        "both": np.stack(np.broadcast_arrays(observed, estimated), axis=-1),
    }
    if other is not None:
        predictors["two observed"] = np.column_stack([observed, other])[None, None]
    notes, runs = [], {}
    for name, predictor in predictors.items():
        # Only the second observed score can be missing for a person.
        kept = ~np.isnan(predictor).all(axis=(0, 1)).any(axis=-1)
        if np.bincount(y[kept], minlength=2).min() < MIN_PEOPLE:
            notes.append(f"Too few people have the scores for the discriminant on {name}.")
            continue
        data = predictor[:, :, kept], y[kept], folds[:, kept]
        runs[name] = discriminant.evaluate(*data, seed=seed)
        results["discriminant"].loc[:, name] = _with_n(
            discriminant.summarise(runs[name]), kept.sum()
        )
        results["separate_discriminant_accuracy"].loc[name, ["value", "n"]] = [
            discriminant.paper_accuracy(*data, seed=seed),
            kept.sum(),
        ]
    gain = discriminant.compare(runs["both"], runs["observed"])
    results["discriminant"].loc[:, "both - observed"] = _with_n(gain, len(y))
    if np.isnan(runs["observed"].repeats).all():
        notes.append(
            "No discriminant: one fold holds all the progressive or all the stable people."
        )
    return notes


def _add_timing(
    results: xr.Dataset,
    cohort: pd.DataFrame,
    observed: np.ndarray,
    estimated: np.ndarray,
    towards_risk: int,
) -> None:
    """Everyone counts here, whatever their status: censoring allows for short follow-up."""
    time, event = cohort["months"].to_numpy(), cohort["event"].to_numpy()
    risks = towards_risk * observed, towards_risk * estimated
    estimates = [concordance(time, event, risk) for risk in risks]
    estimates.append(concordance_difference(time, event, *risks))
    results["concordance"][:] = [_statistics(estimate, len(time)) for estimate in estimates]

    days = np.where(event, time * DAYS_PER_MONTH, PAPER_DAYS_WITHOUT_CONVERSION)
    for name, score in zip(SCORES, (observed, estimated.mean(axis=0)), strict=True):
        if np.ptp(score) > 0 and np.ptp(days) > 0:
            rho, p_value = spearmanr(score, days)
            results["spearman_days"].loc[name] = [rho, np.nan, np.nan, p_value, len(days)]


def _statistics(estimate: Estimate, n: int) -> list[float]:
    return [estimate.value, estimate.ci_low, estimate.ci_high, estimate.p_value, n]


def _with_n(statistics: np.ndarray, n: int) -> np.ndarray:
    return np.column_stack([statistics, np.full(len(statistics), n)])
