"""Features that give the target away."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cogvox.preprocessing.limits import Limits
from cogvox.storage.input_log import some
from cogvox.study.labels import column_key
from cogvox.study.scores import gives_away, known_score

NEAR_COPY = 0.95
"""The correlation with the target from which a column is taken for a copy of it."""
_FEWEST_FOR_NEAR_COPY = 20


def leaks(
    name: str, features: pd.DataFrame, target: pd.Series, *, listed: Iterable[str] = ()
) -> Iterator[str]:
    """A problem if the features hold the target: by name, rescaled, or as its parts.

    A column that only comes close is allowed if the user has `listed` it.
    """
    score, y = str(target.name), target.dropna()
    guilty, near = _named_alike(features.columns, score), pd.Series()
    if len(y) >= 10:
        known = features.loc[y.index]
        in_step = known.loc[:, _in_step(known.to_numpy(float), y.to_numpy())]
        guilty |= _same_order(in_step, y)
        guilty = guilty or _summands(known, y)
        near = _near_copies(in_step.drop(columns=list(guilty), errors="ignore"), y)
    if guilty:
        yield (
            f"features.{name} holds {some(sorted(guilty))}: the target {score}, or derived from "
            "it, so the prediction would be circular. Leave it out with `drop` or `columns`."
        )
    allowed = set(map(column_key, listed)) if len(near) else set()
    if copies := [c for c in near.index if column_key(c) not in allowed and not _is_fair(c, score)]:
        names = ", ".join(f'"{column}"' for column in copies[:20])
        yield (
            f"features.{name}: {some(copies)} and the target {score} correlate at "
            f"{near[copies].min():.3f} or more, as a rescaled copy would, so the prediction may be "
            f"circular. Add drop = [{names}] under [features.{name}]; or, if it was measured "
            "apart from the target, name it among the features under `columns`."
        )


def _is_fair(column: str, target: str) -> bool:
    """A known score that does not give the target away is another test, or another sitting."""
    return bool(known_score(column) and known_score(target))


def _named_alike(columns: Iterable[str], score: str) -> set[str]:
    own, is_known = column_key(score), known_score(score) is not None
    return {c for c in columns if column_key(c) == own or (is_known and gives_away(c, score))}


def _in_step(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Columns that mostly order a low and a high scorer one way. Only these are worth ranking."""
    order, half = np.argsort(y, kind="stable"), len(y) // 2
    low, high = order[:half], order[-half:]
    differ = y[high] > y[low]
    lows, highs = values[low[differ]], values[high[differ]]
    up, down = (highs > lows).sum(axis=0), (highs < lows).sum(axis=0)
    return np.abs(up - down) >= 0.7 * (up + down)


def _near_copies(features: pd.DataFrame, y: pd.Series) -> pd.Series:
    """The correlations of columns that follow the target but for rounding or a few cells."""
    if features.shape[1]:  # as the models will see them, without their wild cells
        values = features.to_numpy(np.float32)
        features = features.mask(Limits.of(values).wild(values))
    varied = (features > features.min()).sum().clip(upper=(features < features.max()).sum()) > 4
    features = features.loc[:, varied & (features.count() >= _FEWEST_FOR_NEAR_COPY)]
    with np.errstate(invalid="ignore", divide="ignore"):  # a target constant among a column's rows
        by_rank = features.rank().corrwith(_ranks_beside(features, y)).abs()
        # One far row can make a plain correlation, so the ranks must roughly agree.
        plain = features.loc[:, by_rank > 0.8].corrwith(y).abs()
    strength = pd.concat([by_rank, plain], axis=1).max(axis=1)
    return strength[strength >= NEAR_COPY]


def _ranks_beside(features: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """The target's ranks among the rows that each column has."""
    beside = np.where(features.notna(), y.to_numpy()[:, None], np.nan)
    return pd.DataFrame(beside, features.index, features.columns).rank()


def _same_order(features: pd.DataFrame, y: pd.Series) -> set[str]:
    """Columns that rank people just as the target does: copies, z-scores, logarithms."""
    ranks = features.rank().to_numpy()
    present = ~np.isnan(ranks)
    own = _ranks_beside(features, y).to_numpy()
    n = present.sum(axis=0)
    same = ((ranks == own).sum(axis=0) == n) | ((ranks == n + 1 - own).sum(axis=0) == n)
    # With few rows, or one odd row out, a match can be chance.
    telling = (n >= 10) & (
        ((own < (n + 1) / 2).sum(axis=0) > 2) & ((own > (n + 1) / 2).sum(axis=0) > 2)
    )
    return set(features.columns[same & telling])


def _summands(features: pd.DataFrame, y: pd.Series) -> set[str]:
    """Columns of which the target is an exact weighted sum, such as a test's items."""
    complete = np.isnan(features.to_numpy(float)).mean(axis=0) < 0.2
    if len(features) < complete.sum() + 10:
        return set()
    usable = features.loc[:, complete].dropna()
    if len(usable.drop_duplicates()) < usable.shape[1] + 10:
        return set()
    x, goal = (usable - usable.mean()).to_numpy(), y[usable.index].to_numpy()
    weights = np.linalg.lstsq(x, goal - goal.mean())[0]
    if np.std(goal - x @ weights) >= 1e-3 * goal.std():
        return set()
    return set(usable.columns[np.abs(weights) * x.std(axis=0) > 1e-2 * goal.std()])
