"""The people whom a model gets wrong however the folds fall."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

FAR_OFF = 2
"""A score is missed by an error of more than this many of the repeat's RMSEs."""
REPEATEDLY = 0.8
"""The share of repeats in which someone must be missed to be listed."""


def repeated_misses(
    ids: ArrayLike, observed: ArrayLike, predicted: ArrayLike, *, two_valued: bool
) -> pd.DataFrame:
    """Columns `id`, `observed`, `predicted`, `error` and `share_missed`, largest error first.

    `predicted` is (repeats, n), out of fold. A class is missed when its probability is on the
    wrong side of the base rate: against 0.5, nearly everyone of a rare class would be listed.
    """
    observed, predicted = np.asarray(observed, float), np.atleast_2d(predicted)
    error = predicted - observed
    if two_valued:
        missed = (predicted >= observed.mean()) != (observed == 1)
    else:
        missed = np.abs(error) > FAR_OFF * np.sqrt(np.mean(error**2, axis=1, keepdims=True))
    everyone = pd.DataFrame(
        {
            "id": np.asarray(ids),
            "observed": observed,
            "predicted": predicted.mean(axis=0),
            "error": error.mean(axis=0),
            "share_missed": missed.mean(axis=0),
        }
    )
    listed = everyone[everyone["share_missed"] >= REPEATEDLY].sort_values("id")
    return listed.sort_values("error", key=abs, ascending=False, kind="stable", ignore_index=True)
