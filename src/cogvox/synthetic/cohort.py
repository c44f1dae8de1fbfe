"""A synthetic cohort shaped like ADNI-1: people, scores, follow-up and grey matter.

Group sizes, ages and RAVLT scores follow Table 1 of Moradi et al. (2017). One hidden number per
person, `disease`, lowers scores, shrinks the brain and hastens conversion. Nothing else links brain
and scores, so without atrophy the maps say nothing about any score.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogvox.synthetic.brains import SITES, Brains

GROUPS = ("CN", "MCI", "AD")
GROUP_SIZES = (226, 394, 186)
MORADI_VOXELS = 29_852
VISIT_MONTHS = (0, 6, 12, 18, 24, 36, 48, 60)


@dataclass(frozen=True)
class _Score:
    """Means and SDs for CN, MCI and AD, before the score is cut to its range."""

    means: tuple[float, float, float]
    sds: tuple[float, float, float]
    limits: tuple[float, float]
    decimals: int
    yearly_change_in_dementia: float


_SCORES = {
    "RAVLT_immediate": _Score((43.3, 30.6, 23.2), (9.1, 9.1, 7.7), (0, 75), 0, -3),
    "RAVLT_perc_forgetting": _Score((25.5, 75, 116), (50, 42, 42), (0, 100), 1, 8),
    "MMSE": _Score((29.2, 27.0, 23.3), (1.1, 1.8, 2.0), (0, 30), 0, -2),
    "ADAS13": _Score((9.5, 18.6, 29.0), (4.2, 6.3, 7.6), (0, 85), 1, 4.5),
}


@dataclass(frozen=True)
class SyntheticCohort:
    table: pd.DataFrame
    """ID, DX, Age, Sex, Education, Site and the four scores, one row per person."""
    visits: pd.DataFrame
    """ID, months, DX and the four scores, one row per visit; DX is `dead` at a death."""
    disease: np.ndarray

    def grey_matter(
        self,
        brains: Brains,
        mask: np.ndarray,
        *,
        signal: float = 1.0,
        left_hippocampus_only: bool = False,
    ) -> Iterator[np.ndarray]:
        return brains.draw(
            disease=signal * self.disease,
            age=self.table["Age"].to_numpy(),
            site=pd.factorize(self.table["Site"], sort=True)[0],
            mask=mask,
            left_hippocampus_only=left_hippocampus_only,
        )


def synthetic_features(
    *,
    people: int = 806,
    voxels: int = MORADI_VOXELS,
    signal: float = 1.0,
    seed: int = 0,
    left_hippocampus_only: bool = False,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Smoothed, masked grey matter of a synthetic cohort, and its table.

    Parameters
    ----------
    people : int
        The size of the cohort.
    voxels : int
        How many voxels the mask holds. The grid is 4 mm at the default, and finer or coarser at
        other numbers.
    signal : float
        Scales the atrophy: 0 is none, 1 gives r near 0.55 for RAVLT_immediate, 2 is strong.
    seed : int
        The same seed gives the same cohort.
    left_hippocampus_only : bool
        Put all the atrophy there, to check where a map finds it.

    Returns
    -------
    X : float32 array of shape (people, voxels)
        A row for each person, in the order of `table`.
    table : DataFrame
        ID, diagnosis, demographics and scores.

    Examples
    --------
    >>> from cogvox.synthetic.cohort import synthetic_features
    >>> X, table = synthetic_features(people=40, voxels=300)
    >>> X.shape
    (40, 300)
    """
    cohort = synthetic_cohort(people=people, seed=seed)
    voxel_size = 4 * (MORADI_VOXELS / voxels) ** (1 / 3)
    brains = Brains(voxel_size=voxel_size, smoothing_fwhm=8, seed=seed)
    mask = np.zeros(brains.template.shape, bool)
    mask.flat[np.argsort(brains.template, axis=None)[-voxels:]] = True
    rows = cohort.grey_matter(
        brains, mask, signal=signal, left_hippocampus_only=left_hippocampus_only
    )
    return np.fromiter(rows, np.dtype((np.float32, (voxels,))), count=people), cohort.table


def synthetic_cohort(*, people: int = 806, seed: int = 0) -> SyntheticCohort:
    rng = np.random.default_rng([seed, 0])
    edges = np.cumsum(GROUP_SIZES) / sum(GROUP_SIZES)
    group = rng.permutation(np.searchsorted(edges, (np.arange(people) + 0.5) / people))
    severity = rng.normal(size=people)  # within the person's group
    female = rng.random(people) < 0.42
    education = np.clip(rng.normal(15.6, 3, people), 6, 20).round()
    age = np.clip(rng.normal(75.3, np.take((5.1, 7.3, 7.5), group)), 55, 92).round(1)
    table = pd.DataFrame(
        {
            "ID": [f"S{number:04d}" for number in range(1, people + 1)],
            "DX": np.take(GROUPS, group),
            "Age": age,
            "Sex": np.where(female, "F", "M"),
            "Education": education,
            "Site": [f"site{1 + site}" for site in rng.permutation(people) % SITES],
        }
    )
    reserve = 0.2 * (education - 15.6) / 3 + 0.2 * (female - 0.42) / 0.49
    impairment = 0.5 * severity - reserve + 0.5 * rng.normal(size=people)
    baseline = {}
    for name, score in _SCORES.items():
        worse = np.sign(score.yearly_change_in_dementia)
        deviation = worse * (impairment + 0.66 * rng.normal(size=people))
        baseline[name] = np.take(score.means, group) + np.take(score.sds, group) * deviation
        table[name] = np.clip(baseline[name], *score.limits).round(score.decimals)
    visits = _follow_up(rng, table, baseline, group, severity)
    visits = _with_deaths(np.random.default_rng([seed, 18]), table, visits)
    disease = np.take((-1.1, 0.1, 1.1), group) + 0.6 * severity + rng.normal(0, 0.42, people)
    return SyntheticCohort(table, visits, disease)


def _with_deaths(
    rng: np.random.Generator, table: pd.DataFrame, visits: pd.DataFrame
) -> pd.DataFrame:
    """Some of those who dropped out have died, the oldest most often."""
    last = visits.groupby("ID")["months"].max()[table["ID"]].to_numpy()
    chance = 1 / (1 + np.exp(1 - (table["Age"].to_numpy() - 75) / 6))
    died = (last < VISIT_MONTHS[-1]) & (rng.random(len(table)) < chance)
    months = last + rng.integers(1, 6, len(table))
    deaths = pd.DataFrame({"ID": table["ID"], "months": months, "DX": "dead"})[died]
    return pd.concat([visits, deaths]).sort_values(["ID", "months"], ignore_index=True)


def _follow_up(
    rng: np.random.Generator,
    table: pd.DataFrame,
    baseline: dict[str, np.ndarray],
    group: np.ndarray,
    severity: np.ndarray,
) -> pd.DataFrame:
    """Visits until each person drops out. About 45% of MCI convert within three years."""
    people = len(table)
    onset = 42 * np.exp(-0.8 * severity + 0.6 * rng.normal(size=people))
    last_visit = rng.choice(VISIT_MONTHS[2:], people, p=(0.04, 0.04, 0.07, 0.25, 0.25, 0.35))
    person, visit = np.nonzero(last_visit[:, None] >= np.array(VISIT_MONTHS))
    months = np.take(VISIT_MONTHS, visit)
    converted = (group[person] == 1) & (months >= onset[person])
    visits = pd.DataFrame(
        {
            "ID": table["ID"].to_numpy()[person],
            "months": months,
            "DX": np.take(GROUPS, group[person] + converted),
        }
    )
    pace = np.choose(group, [0.05, np.minimum(1, 20 / onset), 1])[person]
    for name, score in _SCORES.items():
        change = score.yearly_change_in_dementia * pace * months / 12
        retest = (months > 0) * rng.normal(0, 0.3 * score.sds[1], len(visits))
        values = baseline[name][person] + change + retest
        visits[name] = np.clip(values, *score.limits).round(score.decimals)
    return visits
