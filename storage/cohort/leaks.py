"""Features that give the target away."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from cogvox.preprocessing.limits import Limits
from cogvox.storage.input_log import some
from cogvox.study.inputs import TableFeatures
from cogvox.study.labels import column_key
from cogvox.study.scores import gives_away, known_score
from cogvox.study.settings import Study
from cogvox.study.targets import EVENT, status_column

NEAR_COPY = 0.95
"""The correlation with the target from which a column is taken for a copy of it."""
_FEWEST_FOR_NEAR_COPY = 20
_HOLDS_THE_TIME = 0.97
_AGE = re.compile(r"(?i)(?<![a-z])age")
_MOST_CODES, _FIRST_ROWS = 12, 100


def target_leaks(
    table: pd.DataFrame,
    tables: Mapping[str, pd.DataFrame],
    study: Study,
    classes: Mapping[str, tuple[str, ...]],
) -> Iterator[str]:
    """Every problem of this kind, among the features and among the covariates."""
    timed = [target for target in study.analysis.targets if status_column(target) in table]
    numeric = [name for name in study.covariates if table[name].dtype == float]
    for target in timed:
        later = _follow_up_columns(table[numeric], table[target], _ages(table, study))
        for column in later + _recoding_columns(table[numeric], _had_event(table, target)):
            yield (
                f"{column} gives away the time or the status of {target}, alone or beside another "
                "age. Keep only covariates that were known at the scan."
            )
    for name, values in tables.items():
        if not isinstance(settings := study.features[name], TableFeatures):
            continue
        for target in study.analysis.targets:
            problems = list(leaks(name, values, table[target], listed=settings.columns))
            if not problems and len(classes.get(target, ())) > 2:
                problems += _recodings(name, values, table[target], settings.columns)
            if not problems and target in timed:
                ages = _ages(table, study).combine_first(values.filter(regex=_AGE).iloc[:, :10])
                problems += _follow_up_leaks(name, values, table[target], ages, settings.columns)
                problems += _recodings(name, values, _had_event(table, target), settings.columns)
            yield from problems


def _had_event(table: pd.DataFrame, target: str) -> pd.Series:
    status = table[status_column(target)].dropna()
    return (status == EVENT).rename(f"who had the event of {target}")


def _ages(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The columns that may be the age at the scan, as numbers.

    Other ages in the table may be from the follow-up, and would put the blame on the true one.
    """
    declared = [study.participants.age, *filter(_AGE.search, study.covariates)]
    names = [name for name in table if name in declared or column_key(name) == "age"]
    return table[names].apply(pd.to_numeric, errors="coerce")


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
    if copies := [c for c in _unlisted(near.index, listed) if not _is_fair(c, score)]:
        strength = f"{near[copies].min():.3f} or more, as a rescaled copy would"
        yield _circular(name, copies, f"and the target {score} correlate at {strength}")


def _recodings(
    name: str, features: pd.DataFrame, classes: pd.Series, listed: Iterable[str]
) -> Iterator[str]:
    if guilty := _unlisted(_recoding_columns(features, classes), listed):
        yield _circular(name, guilty, f"gives away {classes.name}, as other codes for it would")


def _recoding_columns(features: pd.DataFrame, classes: pd.Series) -> list[str]:
    """Columns of a few codes that tell nearly everyone's class, in whatever order."""
    y = classes.dropna()
    first = np.sort(features.loc[y.index[:_FIRST_ROWS]].to_numpy(), axis=0)
    few = (np.diff(first, axis=0) > 0).sum(axis=0) < min(_MOST_CODES, len(y) / 5)
    guilty = []
    for column in features.columns[few]:
        people = pd.crosstab(features.loc[y.index, column], y).to_numpy()
        if people.sum() >= _FEWEST_FOR_NEAR_COPY and len(people) <= _MOST_CODES:
            by_code, by_guess = people.max(axis=1).sum(), people.sum(axis=0).max()
            if by_code - by_guess >= max(NEAR_COPY * (people.sum() - by_guess), 8):
                guilty.append(column)
    return guilty


def _follow_up_columns(values: pd.DataFrame, time: pd.Series, ages: pd.DataFrame) -> list[str]:
    """Columns that hold the time to an event: alone, or less an age, as an age at onset does."""
    found: set[str] = set()
    for age in [None, *ages]:
        start = pd.Series(0.0, time.index) if age is None else ages[age]
        known = time.notna() & start.notna()
        own = values[known].drop(columns=age or [], errors="ignore")
        own = own.loc[:, own.count() >= _FEWEST_FOR_NEAR_COPY]
        correlation = _partial_correlations(own.to_numpy(float), time[known], start[known])
        found.update(own.columns[np.abs(correlation) >= _HOLDS_THE_TIME])
    return sorted(found)


def _follow_up_leaks(
    name: str, features: pd.DataFrame, time: pd.Series, ages: pd.DataFrame, listed: Iterable[str]
) -> Iterator[str]:
    if guilty := _unlisted(_follow_up_columns(features, time, ages), listed):
        why = f"gives away the time of {time.name}, alone or as an age at the end of follow-up does"
        yield _circular(name, guilty, why)


def _partial_correlations(values: np.ndarray, y: pd.Series, given: pd.Series) -> np.ndarray:
    """Of each column with `y`, among the rows that the column has."""
    present = ~np.isnan(values)

    def centred(own: np.ndarray) -> np.ndarray:
        own = np.where(present, own, 0)
        return (own - own.sum(axis=0) / present.sum(axis=0)) * present

    def residuals(own: np.ndarray) -> np.ndarray:
        slope = (own * base).sum(axis=0) / np.maximum((base**2).sum(axis=0), 1e-300)
        return own - slope * base

    base, whole = centred(given.to_numpy()[:, None]), centred(values)
    ours, theirs = residuals(whole), residuals(centred(y.to_numpy()[:, None]))
    left = (ours**2).sum(axis=0)
    spread = np.sqrt(left * (theirs**2).sum(axis=0))
    is_left = (left > 1e-12 * (whole**2).sum(axis=0)) & (spread > 0)
    return np.divide((ours * theirs).sum(axis=0), spread, np.zeros(len(left)), where=is_left)


def _unlisted(columns: Iterable[str], listed: Iterable[str]) -> list[str]:
    vouched = set(map(column_key, listed))
    return [column for column in columns if column_key(column) not in vouched]


def _circular(name: str, columns: list[str], why: str) -> str:
    names = ", ".join(f'"{column}"' for column in columns[:20])
    return (
        f"features.{name}: {some(columns)} {why}, so the prediction may be circular. Add "
        f"drop = [{names}] under [features.{name}]; or, if it was measured apart from the target, "
        "name it among the features under `columns`."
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
