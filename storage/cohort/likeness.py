"""Rows whose features are so alike that they must be one person, or relatives."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.input_log import some
from cogvox.study.settings import Study

RESCAN_RATIO = 0.3
"""Of squared distances, within groups to between them. Rescans give 0.05, and sites 0.4 or more."""
PAIR_RATIO = 0.6
"""Enough where the groups are pairs, which no sites are."""
SUSPECT_RATIO = 0.8
MOST_FEATURES = 1000
_MOST_VISITS = 12
_MOST_COLUMNS = 300
_MOST_ROWS_UNLABELLED = 3000
_MOST_OVERLAP = 0.15
_CHANCE = 1e-4
_STEMS = (
    r"^(\D*\d+)",
    *(rf"^([^_./ -]+(?:[_./ -][^_./ -]+){{0,{more}}})" for more in range(4)),
    r"^(.+)[_./ -]",
    r"^(.*\d)",
    r"^(.+).$",
    r"[_./ -](.+)$",
    r"(\d+)\D*$",
)
"""Ways to cut a visit from an ID. The features decide whether any of them finds people."""
_LEAK = "One person, or relatives, must not be in both training and test folds."


@dataclass(frozen=True)
class _Grouping:
    shared: str
    """What its rows have in common, in words."""
    column: str | None
    pattern: str | None
    example: list[str]
    ratio: float
    size: float
    """The mean size of its groups of several rows."""
    support: int
    """Its pairs of rows that are alike, less those that are not."""

    @property
    def is_certain(self) -> bool:
        return self.ratio < (PAIR_RATIO if self.size <= 2.5 else RESCAN_RATIO)

    def describe(self) -> str:
        if self.pattern:
            fix = (
                f'If they are one person\'s, add person = "Person" and person_pattern = '
                f"'{self.pattern}' under [participants]; if they are relatives or sites, put "
                "those in a column and name it as `family` or `site`."
            )
        else:
            fix = (
                f'Under [participants], add person = "{self.column}" if they are one person\'s, '
                f'family = "{self.column}" for relatives, or site = "{self.column}" for sites.'
            )
        return (
            f"rows that share {self.shared}, such as {some(self.example)}, are alike: their "
            f"squared distance is {self.ratio:.2f} of that between others. {_LEAK} {fix}"
        )


def check_likeness(name: str, values: np.ndarray, table: pd.DataFrame, study: Study) -> list[str]:
    """Refuse repeat scans that the study does not declare, and return notes on weaker signs.

    `values` (rows, features) are of the rows of `table`. To set `person` is to overrule this.
    """
    people = study.participants
    sites = table.get(people.site)
    points = _standardised(values[:, :: ceil(values.shape[1] / MOST_FEATURES)], sites)
    if points.shape[1] < 2:
        return []
    together = pd.factorize(study.participants.families(table))[0]
    found = [
        grouping
        for labels, column, pattern in _candidates(table, study)
        if (grouping := _judged(points, labels, together, column, pattern))
    ]
    best = max(found, key=lambda own: (own.is_certain, own.support), default=None)
    overrule = "If every row is an unrelated person, set `person` to the ID column."
    if best and best.is_certain and not people.person:
        raise InputError(
            f"features.{name} seems to hold repeat visits: {best.describe()} {overrule}"
        )
    if not people.person and len(pairs := _unlabelled_pairs(points, together)):
        named = [" and ".join(table.index[pair]) for pair in pairs]
        raise InputError(
            f"features.{name} seems to hold repeat visits: {len(pairs)} pairs of rows are far "
            f"more alike than any others: {some(named)}. {_LEAK} Add a column that says whose "
            f"each row is, and name it as `person` or `family` under [participants]. {overrule}"
        )
    return [f"features.{name}: {best.describe()}"] if best else []


def _standardised(values: np.ndarray, sites: pd.Series | None) -> np.ndarray:
    """Ranks, which no wild cell or long tail can sway, less the means of any declared sites."""
    ranks = pd.DataFrame(values).rank(pct=True)
    ranks = ranks.loc[:, ranks.std() > 0]
    if sites is not None:
        groups = ranks.groupby(sites.fillna("").to_numpy())
        # A site's only row would be centred to nothing, and so equal every other such row.
        is_large = (sites.map(sites.value_counts()) > 1).to_numpy()
        ranks[is_large] -= (groups.transform("mean") - ranks.mean())[is_large]
    return (ranks - ranks.mean()).fillna(0).to_numpy(np.float32)


def _candidates(
    table: pd.DataFrame, study: Study
) -> Iterator[tuple[pd.Series, str | None, str | None]]:
    """Each way to group the rows: its labels, and its column or else its pattern for the IDs."""
    for column in table.columns.difference(study.columns, sort=False)[:_MOST_COLUMNS]:
        yield table[column], column, None
    for pattern in _STEMS:
        stems = table.index.to_series().str.extract(pattern)[0]
        if stems.notna().all():
            yield stems, None, pattern


def _judged(
    points: np.ndarray,
    labels: pd.Series,
    together: np.ndarray,
    column: str | None,
    pattern: str | None,
) -> _Grouping | None:
    """Compare rows of one label with rows of neighbouring labels.

    People of one age, or whose IDs start alike, resemble their neighbours just as much. Only a
    label that means a person, a family or a site sets its rows apart from those of the next.
    """
    sizes = labels.value_counts()
    if len(sizes) < 6 or sizes.max() < 2 or (size := sizes[sizes > 1].mean()) > _MOST_VISITS:
        return None
    numbers = pd.to_numeric(labels, errors="coerce")
    group = pd.factorize(numbers if numbers.count() == labels.count() else labels, sort=True)[0]
    order = np.lexsort((np.random.default_rng(0).random(len(group)), group))
    order = order[group[order] >= 0]
    distances = (np.diff(points[order], axis=0) ** 2).sum(axis=1)
    same, undeclared = np.diff(group[order]) == 0, np.diff(together[order]) != 0
    within, between = distances[same & undeclared], distances[~same & undeclared]
    if not len(within) or not len(between) or not (usual := np.median(between)):
        return None
    typical = np.median(within)
    ratio = float(typical / usual)
    overlap = np.mean(between <= typical)
    if ratio >= SUSPECT_RATIO or overlap > _MOST_OVERLAP or _chance(within, between) > _CHANCE:
        return None
    nearest = np.where(same & undeclared, distances, np.inf).argmin()
    return _Grouping(
        shared=f"a value of '{column}'" if column else "a part of their ID",
        column=column,
        pattern=pattern,
        example=sorted(labels.index[order[nearest : nearest + 2]]),
        ratio=ratio,
        size=size,
        support=int(np.sign((typical + usual) / 2 - within).sum()),
    )


def _chance(within: np.ndarray, between: np.ndarray) -> float:
    """How often as many of the shortest distances would be within groups, if labels were random."""
    from scipy.stats import hypergeom  # slow to import, and few studies get this far

    every = np.sort(np.r_[within, between])
    cuts = np.quantile(within, (0.5, 0.75, 1), method="higher")
    ours, shortest = (np.searchsorted(d, cuts, side="right") for d in (np.sort(within), every))
    return float(hypergeom.sf(ours - 1, len(every), len(within), shortest).min())


def _unlabelled_pairs(points: np.ndarray, together: np.ndarray) -> np.ndarray:
    """(pairs, 2) rows that are much nearer to each other than to their tenth neighbour."""
    none, rows = np.zeros((0, 2), int), np.arange(len(points))
    # Rows of whole numbers or many zeros agree by chance.
    distinct = 1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
    points = points[:, distinct >= min(len(points) / 2, 50)]
    if points.shape[1] < 10 or not 30 <= len(points) <= _MOST_ROWS_UNLABELLED:
        return none
    norms = (points**2).sum(axis=1)
    distances = np.maximum(norms[:, None] + norms - 2 * points @ points.T, 1e-9)
    distances[together[:, None] == together] = np.inf
    first, tenth, twentieth = np.partition(distances, (0, 9, 19), axis=1)[:, [0, 9, 19]].T
    if not np.isfinite(twentieth).all():
        return none
    close = first < RESCAN_RATIO / 2 * tenth
    # Features that vary in few directions have close pairs by chance. The rate at which neighbours
    # thin out tells how many directions there are, and so how many such pairs to expect.
    half_dimension = np.log(2) / max(np.median(np.log(twentieth / tenth)), 1e-3)
    expected = len(points) * 10 * (RESCAN_RATIO / 2) ** half_dimension
    if close.sum() < max(6, 10 * expected):
        return none
    return np.unique(np.sort(np.c_[rows, distances.argmin(axis=1)][close], axis=1), axis=0)
