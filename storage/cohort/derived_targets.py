"""Making the targets of `[targets.NAME]`: from a time and a status, or from the visit history."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from cogvox.clinical.progression import (
    ALREADY,
    Derived,
    current_value,
    later_value,
    time_to_stage,
    yearly_slope,
)
from cogvox.errors import InputError
from cogvox.storage.cohort.repeats import persons_of
from cogvox.storage.cohort.visits import History
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.cells import labels, numbers, to_numbers
from cogvox.storage.tables.codes import CODES, clinical_problems, label_problems, real_values
from cogvox.study.labels import DEATH, canonical, column_key
from cogvox.study.settings import Study
from cogvox.study.targets import (
    CENSORED,
    COMPETING,
    EVENT,
    DerivedTarget,
    FollowUp,
    current_score_column,
    horizon_problems,
    status_column,
)

LEAST_MONTHS, WINDOW_MONTHS = 6, 6
_UNEVEN_GAPS = 0.3
_ROUNDING = 1e-4
"""Of the median time. A difference of two rounded ages can be just below 0."""
_UNIT = re.compile(r"(?i)(?<![a-z])(year|month|week|day)s?(?![a-z])")


def with_derived_targets(
    table: pd.DataFrame, study: Study, history: History | None, log: InputLog
) -> tuple[pd.DataFrame, dict[str, FollowUp]]:
    """The rows with a column for each such target, and what each time to an event means."""
    follow_ups = {}
    for name, settings in study.derived_targets.items():
        if not (settings.time or history) or not set(settings.columns) <= set(table):
            continue  # what it is made of could not be read, and has been reported
        with log.collecting():
            if history and not settings.time:
                found = _from_history(name, settings, history, table, study, log)
            else:
                settings = _with_deaths_competing(name, settings, table, log)
                found = _from_columns(name, settings, table, study, log)
            for id_, why in found["why_not"][found["value"].isna()].items():
                log.exclude([id_], f"no {name}: {why}", target=name)
            table = table.assign(**{name: found["value"]})
            if settings.score:
                column = current_score_column(settings.score)
                table[column] = found["current"].fillna(table.get(column, np.nan)).astype(float)
            else:
                table[status_column(name)] = found["status"]
                follow_ups[name] = _follow_up(name, settings, found, study, log)
    return table, follow_ups


def _with_deaths_competing(
    name: str, settings: DerivedTarget, table: pd.DataFrame, log: InputLog
) -> DerivedTarget:
    """To censor the dead would give the risks of a world where nobody dies."""
    if "competing" in settings.model_fields_set:
        return settings
    events = set(map(canonical, settings.event))
    deaths = tuple(
        label
        for label in sorted(labels(table[settings.status]).dropna().unique())
        if re.split(r"[\W_]", canonical(label))[0] in DEATH and canonical(label) not in events
    )
    if deaths:
        log.notes.append(
            f"For {name}, {some(deaths)} competes with the event; `competing` changes that."
        )
    return settings.model_copy(update={"competing": deaths})


def _from_columns(
    name: str, settings: DerivedTarget, table: pd.DataFrame, study: Study, log: InputLog
) -> pd.DataFrame:
    time, stated = numbers(table[settings.time]), labels(table[settings.status])
    meaning = dict.fromkeys(map(canonical, settings.competing), COMPETING)
    meaning |= dict.fromkeys(map(canonical, settings.event), EVENT)
    status = stated.map(lambda label: meaning.get(canonical(label), CENSORED), na_action="ignore")
    if not (status == EVENT).any():
        raise InputError(
            f"There are no events for {name}: `event` is {some(settings.event)}, but "
            f"{settings.status} holds {some(sorted(stated.dropna().unique()), shown=10)}."
        )
    time = time.mask(time.abs() < _ROUNDING * time.median(), 0)
    problems = list(label_problems(stated[status == CENSORED], study.real(), is_sex=False))
    problems += _status_problems(name, settings, stated, status, time)
    is_code = (time <= -9) & time.isin(CODES) & ~time.isin(real_values(study.real(), time))
    if len(codes := time[is_code & (status == EVENT)]):
        problems.append(
            f"{settings.time} is {codes.iloc[0]:g} for {some(codes.index)}, which looks like a "
            "code for no value. List it under `missing`; or, if the event was before the scan, "
            "`real`."
        )
    if len(early := time.index[(time < 0) & (status != EVENT)]):
        problems.append(
            f"{settings.time} is negative for {some(early)}, who did not have the event. Time runs "
            "from the scan. Correct those cells, or list a code for no value under `missing`."
        )
    problems += clinical_problems(time.where(time > 0).to_frame(), study.real(), "[participants]")
    if problems:
        raise InputError(*problems)
    if len(censored := sorted(stated[status == CENSORED].unique())) > 1:
        log.notes.append(f"For {name}, {some(censored, shown=10)} all count as censored.")
    reasons = {
        f"no {settings.time}": time.isna(),
        f"no {settings.status}": status.isna(),
        ALREADY: (time <= 0) & (status == EVENT),
        "no follow-up after the scan": time <= 0,
    }
    why_not = np.select(list(reasons.values()), list(reasons), "")
    found = pd.DataFrame({"value": time, "status": status.astype(float)})
    return found.where(pd.Series(why_not == "", found.index), axis=0).assign(why_not=why_not)


def _status_problems(
    name: str, settings: DerivedTarget, stated: pd.Series, status: pd.Series, time: pd.Series
) -> Iterator[str]:
    """Mistakes that would leave the risks wrong, and nothing else amiss."""
    censored, seen = stated[status == CENSORED].unique(), set(stated.dropna().map(canonical))
    absent = [own for own in (*settings.event, *settings.competing) if canonical(own) not in seen]
    if absent and len(censored) > 1:
        yield (
            f"targets.{name} names the status {some(absent)}, which nobody has, while "
            f"{some(sorted(censored), shown=10)} would all count as censored. Spell it as "
            f"{settings.status} does, or remove it."
        )
    lacking = time.isna()[status.notna()].groupby(status.dropna()).agg(["sum", "mean"])
    shares = lacking["mean"][lacking["sum"] >= 5]
    if shares.max() - lacking["mean"].min() > _UNEVEN_GAPS:
        most = stated[status == shares.idxmax()].mode()[0]
        yield (
            f"{settings.time} is missing for {shares.max():.0%} of those whose {settings.status} "
            f"is like '{most}', and far less often for others, so risks would be wrong. Everyone "
            "needs a time: to the event, to death, or to the last contact. Leave out with `where` "
            "any who had the event at the scan."
        )


def _from_history(
    name: str,
    settings: DerivedTarget,
    history: History,
    table: pd.DataFrame,
    study: Study,
    log: InputLog,
) -> pd.DataFrame:
    """Each person's earliest row that can have the target has it. Later rows know too much."""
    column = settings.score or "diagnosis"
    if column not in history.visits:
        raise InputError(f"targets.{name}: the visit history has no column of numbers '{column}'.")
    visits = history.visits.dropna(subset=column)
    if settings.score:
        scores = visits.set_index("person")[[column]]
        log.problems += clinical_problems(scores, study.real(), "[conversion]")
    if not history.has_dated_scans:
        log.notes.append(_undated(table, study))
    by_person = dict(list(visits.groupby("person")))
    persons = persons_of(table, study.participants)
    earliest_at = min(
        filter(None, (own.at for own in study.derived_targets.values())), default=None
    )
    found, current, placed = {}, {}, set()
    for id_, scanned in history.scan_months[table.index].sort_values(kind="stable").items():
        if (own := by_person.get(persons[id_])) is None:
            found[id_] = Derived(why_not=f"no {column} in the visit history")
        elif persons[id_] in placed:
            found[id_] = Derived(why_not="an earlier scan of this person is used")
        else:
            start = history.first_months[persons[id_]] if np.isnan(scanned) else scanned
            # Rounded so that the subtraction cannot move a visit across a horizon.
            months = (own["months"].to_numpy() - start).round(9)
            death = history.deaths.get(persons[id_], np.nan) - start
            found[id_] = _rule(settings, death)(months, own[column].to_numpy())
            if settings.score:
                current[id_] = current_value(months, own[column].to_numpy(), earliest_at)
            if not found[id_].why_not or found[id_].why_not == ALREADY:
                placed.add(persons[id_])
    derived = pd.DataFrame(list(found.values()), list(found), Derived._fields).loc[table.index]
    if derived["value"].isna().all():
        raise InputError(f"Nobody has {name}, most often for: {derived['why_not'].mode()[0]}.")
    if settings.score:
        log.notes.append(_summary(name, settings, derived.dropna(subset="value")))
    return derived.assign(current=pd.Series(current, dtype=float))


def _undated(table: pd.DataFrame, study: Study) -> str:
    """A note; or an error, if the scans' times seem to be there under nearly the history's name."""
    clock = (study.conversion and study.conversion.clock) or "its time column"
    for column in table:
        if column_key(column).rstrip("s") == column_key(clock).rstrip("s") and (
            column not in study.columns and to_numbers(table[column].astype(str)).any()
        ):
            raise InputError(
                f"The participants have the column '{column}', and the visits '{clock}'. If it "
                "dates the scans, name both alike. If not, rename it."
            )
    return "Scans have no time on the visits' clock, and are taken to be at the first visit."


def _rule(settings: DerivedTarget, death: float) -> Callable[[np.ndarray, np.ndarray], Derived]:
    if settings.end:
        return partial(time_to_stage, start=settings.start, end=settings.end, death=death)
    if settings.at:
        window = min(WINDOW_MONTHS, settings.at / 4) if settings.window is None else settings.window
        return partial(later_value, at=settings.at, window=window)
    return partial(yearly_slope, least_months=settings.min_months or LEAST_MONTHS)


def _summary(name: str, settings: DerivedTarget, derived: pd.DataFrame) -> str:
    months = "{:.3g} months ({:.3g} to {:.3g})".format(
        *derived["months"].agg(["median", "min", "max"])
    )
    if settings.at:
        return (
            f"{name} is {settings.score} a median of {months} after the scan, for {len(derived)} "
            "people."
        )
    return (
        f"{name} is the least-squares slope of {settings.score} a year, for {len(derived)} people, "
        f"from a median of {derived['visits'].median():g} visits over {months}."
    )


def _follow_up(
    name: str, settings: DerivedTarget, found: pd.DataFrame, study: Study, log: InputLog
) -> FollowUp:
    if already := int((found["why_not"] == ALREADY).sum()):
        log.notes.append(
            f"{already} of {len(found)} rows had the event of {name} at or before the scan, and "
            "are left out of its analyses."
        )
    time, status = found[["value", "status"]].dropna().to_numpy().T
    if not (status == EVENT).any():
        raise InputError(f"There are no events for {name} after the scan.")
    usual = study.conversion.horizon if study.conversion and settings.end else np.median(time)
    horizons = settings.horizons or (_usable_horizon(name, time, status, usual, log),)
    if problems := list(horizon_problems(name, time, status, horizons)):
        raise InputError(*problems)
    if settings.end:
        unit, competing = "months", "death"
        event = "MCI or dementia" if settings.end == "MCI" else str(settings.end)
    else:
        named = _UNIT.search(settings.time or "")
        unit = settings.unit or (f"{named[1].lower()}s" if named else "")
        event, competing = (
            f"{settings.status} = {' or '.join(own)}"
            for own in (settings.event, settings.competing)
        )
    has_competing = (status == COMPETING).any()
    return FollowUp(
        horizons=horizons,
        unit=unit or None,
        event=event,
        competing=competing if has_competing else None,
    )


def _usable_horizon(
    name: str, time: np.ndarray, status: np.ndarray, usual: float, log: InputLog
) -> float:
    """`usual` to two digits, or else the longest shorter time that the follow-up allows."""
    candidates = [float(f"{own:.2g}") for own in (usual, *np.unique(time[time < usual])[::-1])]
    usable = (own for own in candidates if not any(horizon_problems(name, time, status, (own,))))
    horizon = next(usable, candidates[0])
    log.notes.append(
        f"The horizon of {name} is {horizon:g}, in the unit of its times (months, from visits). "
        f"Choose others with `horizons` under [targets.{name}]."
    )
    return horizon
