"""The tidy form in which clinical analyses report."""

from typing import NamedTuple

import numpy as np

DEFAULT, PAPER = "default", "paper"
STATISTICS = ("value", "ci_low", "ci_high", "p_value", "n")


class Finding(NamedTuple):
    measure: str
    predictor: str
    value: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p_value: float = np.nan
    n: int = 0
    variant: str = DEFAULT
    """PAPER marks a figure that is given only for comparison with the original study."""
