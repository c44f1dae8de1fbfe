"""Which targets were known at the baseline scan, and why some people have no such score."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cogvox.clinical.baseline import BASELINE_WINDOW
from cogvox.clinical.conversion import baseline_months
from cogvox.clinical.courses import DECIMALS, Course
from cogvox.clinical.timing import UNDATED, why_not_baseline
from cogvox.storage.cohort.repeats import persons_of
from cogvox.storage.cohort.targets import numbers_in_range
from cogvox.storage.cohort.visits import DatedTable, History
from cogvox.storage.input_log import InputLog
from cogvox.storage.tables.reading import find_column
from cogvox.study.inputs import Participants
from cogvox.study.scores import known_score

MOST_COLUMNS = 300
"""Of a wider table, the rest are taken for features, unless they are known scores or targets."""
_REMEDY = " If {name} is one, rename it {name}_bl, or add it to the history's baseline visits."


def baseline_targets(
    history: History,
    rows: pd.DataFrame,
    scores: Sequence[str],
    people: Participants,
    log: InputLog,
) -> tuple[str, ...]:
    """Those of `scores` that may foretell conversion, with a note for each of the others.

    `rows` are all that have features: who lacks a score can show when it was measured.
    """
    baseline = baseline_months(history.visits)
    persons = persons_of(rows, people)
    lag = history.scan_months - baseline.reindex(persons).to_numpy(float)
    scans = pd.DataFrame({"person": persons, "lag": lag})
    scans = scans[persons.isin(baseline.index) & ~(scans["lag"].abs() > BASELINE_WINDOW)]
    scans = scans.sort_values("lag", key=abs, kind="stable").drop_duplicates("person")
    lags = scans.set_index("person")["lag"]
    follow_up = history.visits.groupby("person")["months"].max() - baseline

    doubtful = [name for name in scores if name not in (people.age, people.education)]
    tables = history.dated_tables if doubtful else []
    courses = [course for table in tables for course in _courses(table, lags, scores)]
    withheld = []
    for name in doubtful:
        score = rows.loc[scans.index, name].set_axis(lags.index)
        if why := why_not_baseline(score, courses, follow_up):
            withheld.append(name)
            log.notes.append(
                f"Neither {name} nor its estimate is judged as a predictor of conversion, since "
                f"{why}. Only a score known at the baseline scan can foretell it."
                + (_REMEDY.format(name=name) if why == UNDATED else "")
            )
    return tuple(name for name in scores if name not in withheld)


def _courses(dated: DatedTable, lags: pd.Series, targets: Sequence[str]) -> Iterator[Course]:
    """Each column of numbers. `lags` has the months from baseline to the scan, by person."""
    table = dated.table
    visits = pd.DataFrame({"person": lags.index.get_indexer(dated.person), "months": dated.months})
    visits = visits[visits["person"] >= 0].dropna().sort_values("months")
    if visits.empty:
        return
    person, visit = visits["person"].to_numpy(), visits.groupby("person").cumcount().to_numpy()

    def by_person(column: pd.Series) -> np.ndarray:
        wide = np.full((len(lags), visit.max() + 1), np.nan)
        wide[person, visit] = column.to_numpy(float)
        return wide

    months = by_person(visits["months"])
    is_later = (months >= BASELINE_WINDOW) & ~(months <= lags.to_numpy()[:, None])
    own = {find_column(table, target) for target in targets}
    for place, column in enumerate(table.columns):
        if place >= MOST_COLUMNS and column not in own and not known_score(column):
            continue
        numbers = numbers_in_range(table[column].iloc[visits.index], column)
        values = by_person(numbers.round(DECIMALS))
        # In the participants' own table, a target agrees with itself whenever it was measured.
        is_itself = dated.holds_participants and column in own
        if not np.isnan(values[is_later] if is_itself else values).all():
            yield Course(column, table.attrs["source"], values, months, is_later)


def absences(history: History, score: pd.Series, kept: pd.Index) -> dict[str, str]:
    """For people of the history whose baseline `score` is not in the study, the reason.

    `score` has every row with features, and `kept` those in the study. Someone whose rows are
    merely all too late gets no entry. Each reason reads on from a count of people.
    """
    listed = history.listed
    obstacles = {
        "removed by the `where` setting": ~listed["passes_where"],
        "lacking a scan or another feature set": ~listed.index.isin(score.index),
        f"with no {score.name} at baseline": ~listed.index.isin(score.dropna().index),
        "lacking a column that places them in a fold": ~listed.index.isin(kept),
    }
    reasons = list(obstacles)
    # Of someone's several rows, the one that got furthest speaks for them.
    passed = np.select(list(obstacles.values()), range(len(reasons)), len(reasons))
    furthest = listed.assign(passed=passed)[listed["at_baseline"]].groupby("person")["passed"].max()
    found = {person: reasons[n] for person, n in furthest.items() if n < len(reasons)}
    stays = listed.groupby("person")["passes_where"].any()
    found |= dict.fromkeys(stays.index[~stays], reasons[0])
    unlisted = "not in the participants table"
    if listed.loc[~listed["passes_where"], "person"].isna().any():  # named by a joined table
        unlisted = f"{reasons[0]} or {unlisted}"
    return found | dict.fromkeys(sorted(set(history.visits["person"]) - set(stays.index)), unlisted)
