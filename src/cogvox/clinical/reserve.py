"""Cognitive reserve: with the same brain, do people with more education score better?"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from cogvox.clinical.findings import PAPER, Finding

MIN_PEOPLE = 10


def cognitive_reserve(
    observed: ArrayLike, predicted: ArrayLike, education: ArrayLike, person: ArrayLike
) -> pd.DataFrame:
    """The score's change per unit of education, at a given out-of-fold estimate, as findings.

    `predicted` is (n,) or (repeats, n). A person's rows are averaged. The slope is an association,
    not an effect; its standard error is HC3, since scores near a ceiling vary unequally. The
    paper's variant is Spearman's correlation of education with observed − predicted.

    Where the data do not suffice the values are NaN, and `attrs["note"]` says why.
    """
    rows = np.column_stack([observed, np.atleast_2d(predicted).mean(axis=0), education])
    table = pd.DataFrame(rows.astype(float)).assign(person=np.asarray(person)).dropna()
    score, estimate, years = table.groupby("person").mean().to_numpy().T
    n = len(score)
    slope = Finding("reserve_slope", "education", n=n)
    correlation = Finding("residual_spearman", "education", n=n, variant=PAPER)
    note = ""
    if n < MIN_PEOPLE:
        note = f"Cognitive reserve needs {MIN_PEOPLE} people with known education; there are {n}."
    elif np.unique(years, return_counts=True)[1].max() >= n - 1:
        note = "Cognitive reserve needs people who differ in education; at most one does."
    else:
        value, error, freedom = last_slope(np.column_stack([np.ones(n), estimate, years]), score)
        margin = stats.t.ppf(0.975, freedom) * error
        slope = slope._replace(
            value=value,
            ci_low=value - margin,
            ci_high=value + margin,
            p_value=2 * stats.t.sf(abs(value) / error, freedom),
        )
        rho, p_value = stats.spearmanr(score - estimate, years)
        correlation = correlation._replace(value=rho, p_value=p_value)
    findings = pd.DataFrame([slope, correlation])
    findings.attrs["note"] = note
    return findings


def last_slope(
    design: np.ndarray, y: np.ndarray, cluster: np.ndarray | None = None
) -> tuple[float, float, int]:
    """The last least-squares coefficient, its HC3 standard error and the degrees of freedom.

    The errors of one `cluster`, numbered from 0, may be correlated.
    """
    solver = np.linalg.pinv(design, rtol=1e-12)
    coefficients, leverage = solver @ y, np.einsum("ij,ji->i", design, solver)
    influence = solver[-1] * (y - design @ coefficients) / np.maximum(1 - leverage, 1e-6)
    if cluster is not None:
        influence = np.bincount(cluster, influence)[np.unique(cluster)]
    error = float(np.linalg.norm(influence))
    return coefficients[-1], error, len(influence) - round(leverage.sum())
