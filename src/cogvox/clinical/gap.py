"""The gap between a predicted and an actual score, such as brain age less age, between groups.

Predictions lean towards the mean, so the gap falls with the target whatever the brain is like.
Groups are therefore compared with the target among the covariates.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogvox.clinical.reserve import last_slope
from cogvox.inference.intervals import difference_test

FEWEST_IN_GROUP = 5


def gap_differences(
    gap: np.ndarray,
    groups: np.ndarray,
    order: Sequence[str],
    terms: np.ndarray,
    person: np.ndarray,
    cluster: np.ndarray,
) -> pd.DataFrame:
    """A row for each group of `order`, of which the first is the controls.

    Each other group is compared with them alone, at equal `terms` (rows, any). Its difference is
    NaN if it is too small, or if the terms alone tell it from the controls.
    """
    rows = []
    for label in order:
        own = groups == label
        means = pd.Series(gap[own]).groupby(person[own]).mean()
        row = {"diagnosis": label, "n": len(means), "mean_gap": means.mean(), "sd_gap": means.std()}
        row |= dict.fromkeys(("difference", "ci_low", "ci_high", "p_value"), np.nan)
        if label != order[0] and len(set(cluster[own])) >= FEWEST_IN_GROUP:
            both = own | (groups == order[0])
            row |= _difference(gap[both], own[both], terms[both], cluster[both])
        rows.append(row)
    return pd.DataFrame(rows)


def _difference(
    gap: np.ndarray, is_case: np.ndarray, terms: np.ndarray, cluster: np.ndarray
) -> dict[str, float]:
    varying = terms[:, np.ptp(terms, axis=0) > 0]
    scaled = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    design = np.column_stack([np.ones(len(gap)), scaled, is_case])
    if np.linalg.matrix_rank(design) == np.linalg.matrix_rank(design[:, :-1]):
        return {}
    value, error, freedom = last_slope(design, gap, cluster)
    # The smaller group limits how well the standard error is known.
    freedom = min(freedom, *(len(set(cluster[own])) - 1 for own in (is_case, ~is_case)))
    if freedom < 1 or not error > 0:
        return {}
    low, high, p_value = difference_test(value, error, freedom)
    return dict(difference=value, ci_low=low, ci_high=high, p_value=p_value)
