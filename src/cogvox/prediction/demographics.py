"""Age, sex and the like, by which a new person is matched with the people of training."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cogvox.prediction.schema import Matching
from cogvox.preprocessing.coding import Coding, round_range
from cogvox.preprocessing.terms import Column, Terms
from cogvox.study.labels import canonical

FEWEST_WITH_A_LABEL = 5
"""The mean of fewer people would tell too much about each."""
FEWEST_FOR_A_CURVE = 60
_SEXES = {"female": "f", "male": "m"}


def label_key(label: object) -> str:
    word = "" if pd.isna(label) else canonical(label)
    return _SEXES.get(word, word)


@dataclass(frozen=True)
class Demographics:
    """Terms that are 0 for the average person, and NaN where a value or a label is unknown."""

    card: Matching

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Floats are numbers. A column is left out if the people are too few for it."""
        levels: dict[str, tuple[str, ...]] = {}
        for name, values in table.items():
            if values.dtype == float:
                own, is_usable = (), values.nunique() > 2 and values.notna().mean() >= 0.5
            else:
                counts = values.map(label_key).value_counts().drop("", errors="ignore")
                own = tuple(sorted(counts.index[counts >= FEWEST_WITH_A_LABEL]))
                is_usable = len(own) > 1
            if is_usable:
                levels[str(name)] = own
        curved = len(table) >= FEWEST_FOR_A_CURVE
        terms = Terms.of(_columns(levels, table), np.ones(len(table)), curved=curved)
        return cls(
            Matching(
                people=len(table),
                levels=levels,
                points=terms.points,
                means=tuple(terms.fill),
                ranges={
                    name: round_range(table[name].dropna().to_numpy())
                    for name in levels
                    if not levels[name]
                },
            )
        )

    @property
    def owners(self) -> np.ndarray:
        """For each term, the place of its column."""
        return Terms(self.card.points, np.zeros(0)).owners

    def terms(self, table: pd.DataFrame) -> np.ndarray:
        means = np.array(self.card.means)
        unfilled = Terms(self.card.points, np.full_like(means, np.nan))
        return unfilled.expand(_columns(self.card.levels, table), len(table)) - means

    def known(self, terms: np.ndarray) -> np.ndarray:
        """(rows, columns) whether each row has a usable value."""
        first = np.unique(self.owners, return_index=True)[1]
        return ~np.isnan(terms[:, first])


def _columns(levels: dict[str, tuple[str, ...]], table: pd.DataFrame) -> list[Column]:
    table = table.reindex(columns=list(levels))
    keyed = table.assign(**{name: table[name].map(label_key) for name in levels if levels[name]})
    coding = Coding(levels)
    return [Column(coding.places(keyed, name), bool(own)) for name, own in levels.items()]
