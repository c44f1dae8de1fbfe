"""Is one analysis better than another? Both saw the same people, folds and resamples."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.crossval.analyses import Analysis
from cogvox.inference.delong import delong_difference
from cogvox.inference.intervals import difference_test
from cogvox.outcomes.metrics import Metric
from cogvox.study.analysis import LABELS

REFERENCE = ("reference_features", "reference_correction", "reference_model")
FINDINGS = ("difference", "standard_error", "ci_low", "ci_high", "p_value")


def comparison_table(analyses: Sequence[Analysis], assessed: Sequence[xr.Dataset]) -> pd.DataFrame:
    """Each analysis less each of its references, with Holm's p per target, subset and metric.

    Whether features add to a baseline is a family of its own for each model and baseline, so that
    the answer depends neither on the order of the feature sets nor on what else is compared.
    """
    by_name = {analysis.name: found for analysis, found in zip(analyses, assessed, strict=True)}
    rows, questions = [], []
    for analysis in analyses:
        resampler = analysis.rows.resampler
        for reference in _references(analysis, analyses):
            named = (reference.features, reference.correction, reference.model)
            group = _compared_group(analysis, reference)
            pair = by_name[analysis.name], by_name[reference.name]
            for metric in analysis.outcome.compared:
                found = compare(*pair, metric.name, group)
                has_variant = analysis.outcome.is_in_papers and group == "all"
                paper = paper_comparison(*pair, metric) if has_variant else np.nan
                labels = [*analysis.labels.values(), *named, metric.name]
                rows.append([*labels, *found, paper, resampler.people, group])
                adds = reference.model == analysis.adds_to and not reference.sets
                fitted = analysis.learner.model.name
                questions.append(f"{fitted} beyond {reference.model}" if adds else "")
    table = pd.DataFrame(
        rows,
        columns=[*LABELS, *REFERENCE, "metric", *FINDINGS, "paper_p_value", "n", "compared_group"],
    )
    families = table.groupby(["target", "subset", "metric", np.array(questions)])["p_value"]
    table.insert(table.columns.get_loc("p_value") + 1, "p_holm", families.transform(holm))
    return table


def compare(
    first: xr.Dataset, second: xr.Dataset, metric: str, group: str = "all"
) -> tuple[float, ...]:
    """The values of `FINDINGS` for the first less the second.

    The squared standard error is the mean of two variances over shared resamples. That of the
    refitted difference is too large, and that of the stored predictions' difference too small.
    """

    def gap(name: str) -> np.ndarray:
        a, b = (_at(found[name], metric, group) for found in (first, second))
        shared = min(len(a), len(b))
        return a[:shared] - b[:shared]

    difference, resampled = gap("value")[0], [gap("group_bootstraps"), gap("group_unrefitted")]
    freedom = len(resampled[0]) - 1
    error = np.sqrt(np.var(resampled, axis=1, ddof=1).mean()) if freedom > 0 else np.nan
    return difference, error, *difference_test(difference, error, freedom)


def paper_comparison(first: xr.Dataset, second: xr.Dataset, metric: Metric) -> float:
    """The p of the papers' test for the same difference."""
    if metric.has_delong_test:
        return _delong(first, second)
    ours, theirs = (_at(found["repeats"], metric.name, "all") for found in (first, second))
    return _across_repeats(ours - theirs)


def _at(values: xr.DataArray, metric: str, group: str) -> np.ndarray:
    place = {"metric": metric} | ({"group": group} if "group" in values.dims else {})
    return np.atleast_1d(values.sel(place))


def _compared_group(analysis: Analysis, reference: Analysis) -> str:
    """Pooled over held-out sites, each model is blamed for their means, and a weak one the most."""
    ours, theirs = (own.null(own.strata) for own in (analysis, reference))
    is_held_out = analysis.rows.fold_column in ours.within
    return ours.group if is_held_out and ours.group == theirs.group else "all"


def holm(p: pd.Series) -> pd.Series:
    ranked = p.dropna().sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _references(analysis: Analysis, analyses: Sequence[Analysis]) -> Iterator[Analysis]:
    """Baselines, and what differs only in having the first model, features or correction."""
    if not analysis.sets or analysis.is_negative_control:
        return
    peers = [other for other in analyses if other.rows is analysis.rows]
    baselines = {other.model: other for other in peers if not other.sets}
    yield baselines[analysis.adds_to or next(iter(baselines))]
    if analysis.is_extra:
        return
    if "site" in baselines and next(iter(baselines)) != "site":
        yield baselines["site"]
    first = next((other for other in peers if other.sets and other.bootstraps), peers[0])
    for label in ("model", "features", "correction"):
        wanted = analysis.labels | {label: first.labels[label]}
        yield from (other for other in peers if other.labels == wanted and other is not analysis)


def _across_repeats(gaps: np.ndarray) -> float:
    """Moradi's test, which takes repeats of one cohort for independent cohorts."""
    if len(gaps) < 2:
        return np.nan
    return difference_test(gaps.mean(), gaps.std(ddof=1) / len(gaps) ** 0.5, len(gaps) - 1)[2]


def _delong(first: xr.Dataset, second: xr.Dataset) -> float:
    """Clark's test, which takes cross-validated predictions for fixed scores."""
    scores = (
        found["repeat_predicted"].to_numpy() * (found["constant_share"].item() < 1)
        for found in (first, second)
    )
    return delong_difference(first["observed"].to_numpy(), *scores).p_value
