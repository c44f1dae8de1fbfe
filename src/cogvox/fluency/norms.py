"""A count of correct words, beside what is expected for a person's age, sex and education."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special


class Norm(NamedTuple):
    intercept: float
    female: float
    age: float
    education: float
    sd: float


# The Uniform Data Set 3 of the National Alzheimer's Coordinating Center (Weintraub et al. 2018),
# with the coefficients as the R package NpsychBatteryNorms gives them.
PUBLISHED = {
    "animals": Norm(22.600, 0.345, -0.148, 0.567, 5.240),
    "vegetables": Norm(14.435, 2.495, -0.083, 0.312, 4.018),
    "f": Norm(11.666, 0.535, -0.052, 0.417, 4.529),
    "l": Norm(10.247, 0.627, -0.051, 0.447, 4.256),
    "fl": Norm(21.226, 1.122, -0.095, 0.861, 8.170),
}
AGES = (60, 90)
"""The norms are for older adults. These limits are cogvox's own."""
COVARIATES = ("female", "age", "education")
FEWEST_CONTROLS = 15


def published_scores(task: str, counts: pd.Series, people: pd.DataFrame) -> pd.DataFrame:
    """`expected`, `z` and `centile`. `people` has the `COVARIATES`, with `female` as 1 or 0."""
    norm = PUBLISHED[task]
    expected = norm.intercept + people[list(COVARIATES)] @ np.array(
        [norm.female, norm.age, norm.education]
    )
    z = (counts - expected) / norm.sd
    return pd.DataFrame(
        {"expected": expected.where(counts.notna()), "z": z, "centile": 100 * special.ndtr(z)}
    )


def control_scores(counts: pd.Series, people: pd.DataFrame, controls: pd.Series) -> pd.DataFrame:
    """The same, from a regression of the controls' counts on the columns of `people`.

    Each control is compared with the others. The centile is that of Student's t for a new
    observation, so that it holds with few controls, and `z` is its normal equivalent.
    """
    design = np.column_stack([np.ones(len(people)), people.to_numpy(float)])
    values = counts.to_numpy(float)
    complete = ~np.isnan(design).any(axis=1) & ~np.isnan(values)
    reference = complete & controls.to_numpy(bool)
    scores = np.full((len(values), 3), np.nan)
    if reference.sum() >= FEWEST_CONTROLS:
        others = complete & ~reference
        scores[others] = _compared(design, values, reference, others)
        for row in np.flatnonzero(reference):
            own = np.arange(len(values)) == row
            scores[own] = _compared(design, values, reference & ~own, own)
    return pd.DataFrame(scores, counts.index, ["expected", "z", "centile"])


def _compared(
    design: np.ndarray, values: np.ndarray, reference: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    # Centred, so that a covariate in which the controls do not vary has no effect.
    design = design - np.r_[0, design[reference, 1:].mean(axis=0)]
    inverse = np.linalg.pinv(design[reference].T @ design[reference], hermitian=True)
    expected = design @ (inverse @ (values[reference] @ design[reference]))
    freedom = reference.sum() - np.linalg.matrix_rank(inverse, hermitian=True)
    variance = np.sum((values - expected)[reference] ** 2) / freedom
    leverage = np.sum(design[rows] @ inverse * design[rows], axis=1)
    spread = np.sqrt((variance if variance > 1e-12 else np.nan) * (1 + leverage))
    t = (values - expected)[rows] / spread
    z = -np.sign(t) * special.ndtri(special.stdtr(freedom, -np.abs(t)))
    return np.column_stack([expected[rows], z, 100 * special.ndtr(z)])
