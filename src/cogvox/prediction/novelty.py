"""Whether a new row is unlike the training rows, or is one of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cogvox.digest import digest
from cogvox.models.linear import placed

DISTANCE_SDS = 4
MAP_RATIO, MEASURES_RATIO = 1.6, 2.5
"""Times the usual distance that is never flagged. Disease moves regional measures all together."""
COLUMN_SDS = 5
SLABS = 32


@dataclass(frozen=True)
class Typical:
    """Where the training rows lie. Maps are judged as a whole, measures also one by one."""

    mean: np.ndarray
    scale: np.ndarray
    """Each measure's SD; empty for maps, whose voxels share one unit."""
    reach: np.ndarray
    """How far from its mean each measure may lie; empty for maps."""
    distances: np.ndarray
    """The usual distance of a row from the mean, and the furthest that goes unflagged."""
    most_missing: np.ndarray

    @classmethod
    def of_maps(cls, blocks: Iterable[np.ndarray]) -> Self:
        """From (rows, any) blocks in column order."""
        means, squares, missing = [], 0, 0
        for block in blocks:
            mean, deviations = _centred(block)
            means.append(mean)
            squares += np.einsum("ij,ij->i", deviations, deviations)
            missing += np.isnan(block).sum(axis=1)
        mean, nothing = np.concatenate(means), np.zeros(0)
        return cls(mean, nothing, nothing, _distances(np.sqrt(squares), MAP_RATIO), np.max(missing))

    @classmethod
    def of_measures(cls, values: np.ndarray) -> Self:
        mean, deviations = _centred(values)
        known = np.maximum((~np.isnan(values)).sum(axis=0), 1)
        furthest = np.abs(deviations).max(axis=0)
        sd = np.sqrt((deviations**2).sum(axis=0) / known)
        scale = np.where(furthest > 1e-5 * np.abs(mean), sd, np.inf)  # a constant has no say
        reach = np.maximum(COLUMN_SDS * scale, 1.5 * furthest)
        distances = _distances(np.linalg.norm(deviations / scale, axis=1), MEASURES_RATIO)
        return cls(mean, scale, reach, distances, np.isnan(values).sum(axis=1).max())

    @property
    def unit(self) -> np.ndarray | float:
        """What a deviation is measured in."""
        return self.scale if self.scale.size else 1.0

    def doubts(self, row: np.ndarray, names: Sequence[str]) -> Iterator[str]:
        deviations, gaps = row - self.mean, np.isnan(row)
        deviations[gaps] = 0
        if gaps.sum() > self.most_missing:
            yield f"{gaps.sum():,} of {len(row):,} values are missing, and were taken as average"
        if self.reach.size and (beyond := np.abs(deviations) > self.reach).any():
            worst = int(np.argmax(np.abs(deviations) / self.reach))
            more = f", as are {beyond.sum() - 1} more" if beyond.sum() > 1 else ""
            yield f"{names[worst]} is {row[worst]:.4g}, far outside the training range{more}"
            return
        distance = np.linalg.norm(deviations / self.unit)
        usual, limit = self.distances
        if distance > limit > 0:
            yield f"unlike the training data, {distance / usual:.1f} times as far out as is usual"


def _centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = np.isnan(values)
    deviations = np.where(gaps, 0, values)
    mean = deviations.sum(axis=0, dtype=float) / np.maximum(len(values) - gaps.sum(axis=0), 1)
    mean = mean.astype(np.float32)
    deviations -= mean
    deviations[gaps] = 0
    return mean, deviations


def _distances(own: np.ndarray, least_ratio: float) -> np.ndarray:
    # A new row has no part in the mean, and so lies further from it.
    low, usual, high = np.quantile(own, (0.16, 0.5, 0.84)) * len(own) / (len(own) - 1)
    limit = max(least_ratio * usual, usual + DISTANCE_SDS * max(high - usual, usual - low))
    return np.array([usual, limit])


def content_hash(row: Any) -> str | None:
    """Of a row of measures or a person's word lists, unless two people could share it by chance."""
    if isinstance(row, np.ndarray):
        return digest(np.nan_to_num(row)) if (row % 1 > 0).sum() >= 10 else None
    words = sum(len(given.words) for given in row.lists.values() if given)
    return row.digest if words >= 10 else None


def signatures(blocks: Iterable[np.ndarray], width: int) -> np.ndarray:
    """(rows, SLABS) means of consecutive voxels, which outlast a change of number format."""
    total = np.zeros(SLABS)
    for columns, block in placed(blocks):
        slab = np.arange(columns.start, columns.stop) * SLABS // width
        present, first = np.unique(slab, return_index=True)
        sums = np.zeros((len(block), SLABS))
        sums[:, present] = np.add.reduceat(block, first, axis=1, dtype=float)
        total = total + sums
    return (total * SLABS / width).astype(np.float32)


def is_near_copy(row: np.ndarray, known: np.ndarray) -> bool:
    """Whether a map is a hundred times nearer to one training map than to most."""
    if len(row) < SLABS:
        return False
    distances = np.linalg.norm(known - signatures([row[None]], len(row)), axis=1)
    return bool(distances.min() < 0.01 * np.median(distances))
