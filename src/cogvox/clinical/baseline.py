"""The people whose conversion can be predicted: those who start as MCI and were scanned then."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogvox.clinical.conversion import baseline_months
from cogvox.clinical.survival import concordance
from cogvox.study.targets import STAGES

BASELINE_WINDOW = 3
"""Months from the first diagnosis. A later scan might show the conversion it is to predict."""
TRAJECTORY_STEP = 6
FEWEST_TO_COMPARE = 5
GROUPS = ("progressive", "stable")


def baseline_scans(
    people: pd.DataFrame, visits: pd.DataFrame, labels: pd.DataFrame, absences: Mapping[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """`labels` of the people with a baseline scan, its position in `people` as `row`, and notes.

    `absences` says, by person, why a baseline row is not in `people`, where that is known.
    """
    scans = people.assign(row=np.arange(len(people))).reset_index(drop=True)
    scans = scans[scans["person"].isin(labels.index)]
    months = scans["months"].astype(float) if "months" in scans else np.nan
    scans["lag"] = abs(months - baseline_months(visits).reindex(scans["person"]).to_numpy())
    several = scans.duplicated("person", keep=False)
    nearest = scans.sort_values(["lag", "row"]).drop_duplicates("person")
    nearest = nearest[~(nearest["lag"] > BASELINE_WINDOW) & nearest["observed"].notna()]

    notes = []
    if len(absent := labels.index.difference(nearest["person"])):
        no_scan = f"with no usable scan within {BASELINE_WINDOW} months of baseline"
        reasons = Counter(absences.get(person, no_scan) for person in absent)
        notes.append(
            f"{len(absent)} of the {len(labels)} people who start as MCI in the visit history are "
            f"not analysed: {'; '.join(f'{n} {why}' for why, n in reasons.most_common())}."
        )
    if undated := (nearest["lag"].isna() & several[nearest.index]).sum():
        notes.append(
            f"The first row was taken as baseline for those with several undated scans ({undated})."
        )
    return labels.join(nearest.set_index("person")["row"], how="inner").sort_index(), notes


def score_direction(
    people: pd.DataFrame, visits: pd.DataFrame, cohort: pd.DataFrame
) -> tuple[bool, str]:
    """Whether a higher `observed` is better, and why. `cohort` is from `baseline_scans`."""
    first = visits.dropna(subset="diagnosis").sort_values("months").drop_duplicates("person")
    scans = people.sort_values("months", kind="stable") if "months" in people else people
    scores = scans.groupby("person")["observed"].first()
    groups = scores.groupby(first.set_index("person")["diagnosis"])
    means = groups.mean()[groups.count() >= FEWEST_TO_COMPARE].reindex(STAGES).dropna()
    if len(means) < 2:
        return _direction_by_conversion(people["observed"].to_numpy(float), cohort)
    mildest, worst = means.index[[0, -1]]
    return bool(means[mildest] >= means[worst]), f"from {mildest} against {worst} at baseline"


def _direction_by_conversion(observed: np.ndarray, cohort: pd.DataFrame) -> tuple[bool, str]:
    """Only clear evidence turns a score round, or noise would always have an AUC above 0.5."""
    time, event = cohort["months"].to_numpy(), cohort["event"].to_numpy()
    if event.sum() >= FEWEST_TO_COMPARE:
        as_risk = concordance(time, event, observed[cohort["row"].to_numpy()])
        if as_risk.ci_low > 0.5 or as_risk.value == 1:  # a perfect one has no interval
            return False, "as those with higher scores clearly converted sooner"
    return True, "as neither the diagnoses at baseline nor the conversions show otherwise"


def trajectories(
    visits: pd.DataFrame, status: pd.Series, *, target: str, horizon: float
) -> pd.DataFrame:
    """The `mean`, `sd` and `n` of the score by `group` and `month`, each person counted once.

    `status` is indexed by person. A visit counts at the nearest multiple of six months.
    """
    since = visits["months"] - baseline_months(visits).reindex(visits["person"]).to_numpy()
    scores = pd.DataFrame(
        {
            "group": status.reindex(visits["person"]).to_numpy(object),
            "month": np.floor(since.to_numpy(float) / TRAJECTORY_STEP + 0.5) * TRAJECTORY_STEP,
            "person": visits["person"].to_numpy(),
            "score": visits[target].to_numpy(float) if target in visits else np.nan,
        }
    )
    by_person = scores.groupby(["group", "month", "person"])["score"].mean()
    summary = by_person.groupby(["group", "month"]).agg(mean="mean", sd="std", n="count")
    months = np.arange(0.0, horizon + TRAJECTORY_STEP, TRAJECTORY_STEP)
    grid = pd.MultiIndex.from_product([GROUPS, months], names=["group", "month"])
    return summary.reindex(grid).fillna({"n": 0}).astype({"n": int})
