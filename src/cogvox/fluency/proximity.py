"""ICA scores: patterns in which words people say close together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cogvox.fluency.columns import ICA_SCORES
from cogvox.models.ica import ica_maps


@dataclass(frozen=True, eq=False)
class ProximityMaps:
    """Maps over pairs of words. A pair's proximity in a list is 1 / the distance between them."""

    vocabulary: np.ndarray
    """(words,), sorted."""
    pairs: np.ndarray
    """(pairs,), sorted; words i < j are the pair i × len(vocabulary) + j."""
    maps: np.ndarray
    """(components, pairs)."""

    @classmethod
    def fit(cls, lists: Sequence[Sequence[str]]) -> "ProximityMaps":
        """Learn from one list a person, using the words that at least two of them said."""
        counts = Counter(word for words in lists for word in set(words))
        vocabulary = sorted(word for word, count in counts.items() if count > 1)
        index = {word: at for at, word in enumerate(vocabulary)}
        said = [_proximities(words, index) for words in lists]
        pairs = np.unique(np.concatenate([np.empty(0, dtype=np.int64), *(own for own, _ in said)]))
        data = np.zeros((len(lists), len(pairs)))
        for row, (own, proximities) in zip(data, said, strict=True):
            row[np.searchsorted(pairs, own)] = proximities
        return cls(np.array(vocabulary, dtype=str), pairs, ica_maps(data, len(ICA_SCORES)))

    def scores(self, words: Sequence[str]) -> dict[str, float]:
        """One score for each map, of which a small cohort gives fewer than twenty."""
        if not len(self.maps):
            return {}
        own, proximities = _proximities(words, self._index)
        at = np.searchsorted(self.pairs, own).clip(max=len(self.pairs) - 1)
        values = self.maps[:, at] @ (proximities * (self.pairs[at] == own))
        return dict(zip(ICA_SCORES, values.tolist(), strict=False))

    @cached_property
    def _index(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.vocabulary.tolist())}


def _proximities(words: Sequence[str], index: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    first_said = {index[word]: at for at, word in reversed(list(enumerate(words))) if word in index}
    known, position = np.array(sorted(first_said.items()), dtype=np.int64).reshape(-1, 2).T
    i, j = _upper_triangle(len(known))
    return known[i] * len(index) + known[j], 1 / np.abs(position[i] - position[j])


@cache
def _upper_triangle(n: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(n, 1)
