"""What "chance" means for an analysis: who exchanges scores, and so which statistic is tested."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cogvox.crossval.confounds import AppliedCorrection
from cogvox.crossval.resampling import Shuffle
from cogvox.crossval.rows import MIN_PEOPLE, AnalysisRows
from cogvox.errors import InputError
from cogvox.preprocessing.coding import fill_values, filled
from cogvox.preprocessing.terms import Terms


class NullSize(NamedTuple):
    """How many permutations the study file asks for, and how many were added ad hoc."""

    planned: int
    requested: int = 0


@dataclass(frozen=True)
class Null:
    within: tuple[str, ...]
    """The columns within whose groups scores are shuffled, and the statistic is taken."""
    alike: tuple[str, ...]
    """The confounds in which those who exchange scores are alike."""
    shuffle: Shuffle

    @classmethod
    def of(
        cls,
        people: AnalysisRows,
        correction: AppliedCorrection,
        strata: Iterable[str | None],
        beyond: tuple[str, ...] = (),
    ) -> Self:
        """Harmonised sites and fixed folds join the columns of `strata`.

        To test what features add `beyond` some columns, only those at a like risk exchange scores.
        """
        within = tuple(dict.fromkeys(filter(None, [*strata, correction.site])))
        alike = () if correction.paper else correction.confounds
        columns = people.clinical(alike)
        labels = [name for name in alike if columns[name].is_label]
        numbers = [columns[name].values for name in alike if name not in labels]
        order = _expected_score(people, np.column_stack(numbers)) if numbers else None
        if beyond:
            alike, own = beyond, list(people.clinical(beyond).values())
            terms = Terms.with_values(own, people.resampler.weights)[1]
            order = _ranked(people, terms)
        shuffle = Shuffle(people.numbered(*within), people.numbered(*labels), order)
        fixed = people.fold_column
        if (
            fixed
            and fixed not in within
            and people.resampler.shuffles_within_folds(Shuffle(shuffle.strata))
        ):
            within += (fixed,)
        return cls(within, alike, Shuffle(_strata(people, within), shuffle.alike, order))

    @property
    def group(self) -> str:
        """The name of its statistic among the results' groups."""
        return f"within {' and '.join(self.within)}" if self.within else "all"

    def check_groups(self, people: AnalysisRows, setting: str) -> None:
        """Refuse groups so small that most people would keep their own score."""
        rows = self._rows(people).drop_duplicates("cluster")
        sharing = rows.duplicated("stratum", keep=False).sum()
        if sharing < max(len(rows) / 2, MIN_PEOPLE):
            who = "people" if people.resampler.family is None else "families"
            raise InputError(
                f"{setting}: shuffling {people.name} {self.group} leaves almost nobody to exchange "
                f"scores with, since only {sharing} of {people.resampler.clusters} {who} share a "
                "group. Name a column of a few groups, such as the site or the diagnosis."
            )

    def check_scores(self, people: AnalysisRows) -> None:
        if self._rows(people).groupby("stratum")["y"].nunique().max() < 2:
            raise InputError(
                f"{people.name} does not vary {self.group}, so shuffling it there changes "
                "nothing. Name another column."
            )

    def _rows(self, people: AnalysisRows) -> pd.DataFrame:
        resampler = people.resampler
        rows = pd.DataFrame(
            dict(
                stratum=self.shuffle.strata,
                cluster=resampler.cluster,
                y=resampler.outcome.ordering(resampler.y),
            )
        )
        return rows[rows["stratum"] >= 0]


def _strata(people: AnalysisRows, columns: tuple[str, ...]) -> np.ndarray | None:
    """Rows without a site may be from any, and must not pass for a site of their own."""
    if (numbers := people.numbered(*columns)) is None:
        return None
    return np.where(people.table[list(columns)].isna().any(axis=1), -1, numbers)


def _expected_score(people: AnalysisRows, numbers: np.ndarray) -> np.ndarray:
    """One confound is its own order. Several are weighed by what they say about the target."""
    resampler = people.resampler
    numbers = filled(numbers, fill_values(numbers, resampler.weights))
    if numbers.shape[1] == 1:
        return numbers[:, 0]
    return _ranked(people, numbers)


def _ranked(people: AnalysisRows, terms: np.ndarray) -> np.ndarray:
    """As ranks, so that no last digit decides what is stored."""
    expected = people.outcome.expected(people.resampler.y, people.resampler.weights, terms)
    return np.unique(expected.round(9), return_inverse=True)[1]
