"""Who converts from mild cognitive impairment (MCI) to dementia, read from the visit history."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.study.targets import STAGES

DAYS_PER_MONTH = 365.25 / 12
STATUSES = ("progressive", "stable", "unknown")


class Course(NamedTuple):
    status: str
    reason: str
    months: float
    event: bool


def label_conversion(visits: pd.DataFrame, *, horizon: float = 36) -> pd.DataFrame:
    """Label everyone who starts as MCI, from their whole history.

    `visits` has `person`, `months` and `diagnosis` (CN, MCI, dementia or missing), in any order.
    A visit without a diagnosis says nothing, so baseline is the first visit that has one.

    The result is indexed by person. `status` is *progressive* (dementia within `horizon` months,
    and ever after), *stable* (always MCI, and followed that long) or *unknown*; `reason` says why.
    `event` is true where the history ends in dementia, however late, and `months` runs from
    baseline to the start of that dementia, or else to the last diagnosis.
    """
    courses = {
        person: _course(history["months"].to_numpy(float), history["diagnosis"].to_numpy(), horizon)
        for person, history in _diagnosed(visits).groupby("person", observed=True)
        if "MCI" in history["diagnosis"].to_numpy()[history["months"] == history["months"].iloc[0]]
    }
    labels = pd.DataFrame(
        list(courses.values()), index=pd.Index(list(courses), name="person"), columns=Course._fields
    )
    return labels.astype({"months": float, "event": bool})


def baseline_months(visits: pd.DataFrame) -> pd.Series:
    """For each person, the `months` of the visit from which `label_conversion` counts."""
    return _diagnosed(visits).groupby("person", observed=True)["months"].min()


def _diagnosed(visits: pd.DataFrame) -> pd.DataFrame:
    """The distinct visits that have a diagnosis, in time order."""
    known = visits.loc[visits["diagnosis"].notna(), ["person", "months", "diagnosis"]]
    problems = [
        f"The visit history has the diagnosis '{found}'; expected one of {', '.join(STAGES)}. "
        "Recode it, or leave it blank."
        for found in known["diagnosis"].unique()
        if found not in STAGES
    ] + [
        f"A visit of '{person}' has a diagnosis but no time. Give its time, or remove the row."
        for person in known.loc[known["months"].isna(), "person"].unique()
    ]
    if problems:
        raise InputError(*problems)
    return known.drop_duplicates().sort_values(["months", "diagnosis"])


def _course(months: np.ndarray, diagnosis: np.ndarray, horizon: float) -> Course:
    # Rounded so that the subtraction cannot move a visit across the horizon.
    months = np.round(months - months[0], 9)
    demented = diagnosis == "dementia"
    last_without = np.flatnonzero(~demented)[-1]
    event = bool(demented[-1])
    end = months[last_without + 1] if event else months[-1]

    status = "unknown"
    if (np.diff(months) == 0).any():
        reason = "two diagnoses for one visit"
    elif demented[:last_without].any():
        reason = "reverted from dementia"
    elif event and end <= horizon:
        status, reason = "progressive", f"dementia within {horizon:g} months"
    elif event:
        reason = f"dementia first seen after {horizon:g} months"
    elif (diagnosis == "CN").any():
        reason = "reverted to normal cognition"
    elif end < horizon:
        reason = f"followed for less than {horizon:g} months"
    else:
        status, reason = "stable", f"MCI throughout {horizon:g} months or more"
    return Course(status, reason, end, event)
