"""The groups of which an export may say nothing."""

import pandas as pd

from cogvox.report.run import FEWEST_SHARED


def is_small(count: pd.Series) -> pd.Series:
    return (count > 0) & (count < FEWEST_SHARED)


def hidden_groups(sizes: pd.Series, everyone: float) -> pd.Index:
    """The small groups, and the next smallest until no subtraction can single out a few people.

    Those of `everyone` who are in none of the groups count as hidden already.
    """
    sizes = sizes[sizes > 0].sort_values(kind="stable")
    before = max(everyone - sizes.sum(), 0) + sizes.cumsum() - sizes
    return sizes.index[is_small(sizes) | is_small(before)]
