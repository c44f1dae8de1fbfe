"""The people whom a model gets wrong however the folds fall."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogvox.outcomes.outcome import Outcome, Unit

REPEATEDLY = 0.8
"""The share of repeats in which someone must be missed to be listed."""


def repeated_misses(ids: ArrayLike, outcome: Outcome, y: np.ndarray, repeats: Unit) -> pd.DataFrame:
    """Columns `id`, `observed`, `predicted`, `error` and `share_missed`, largest error first."""
    error, missed = outcome.misses(y, repeats)
    mean = outcome.columns(repeats["predicted"].mean(axis=0), repeats["cuts"].mean(axis=0))
    everyone = pd.DataFrame(
        {
            "id": np.asarray(ids),
            "observed": outcome.observed(y)["observed"],
            "predicted": mean["predicted"],
            "error": error.mean(axis=0),
            "share_missed": missed.mean(axis=0),
        }
    )
    listed = everyone[everyone["share_missed"] >= REPEATEDLY].sort_values("id")
    return listed.sort_values("error", key=abs, ascending=False, kind="stable", ignore_index=True)
