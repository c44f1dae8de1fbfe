"""The visit history, from which conversion to dementia is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogvox.clinical.baseline import BASELINE_WINDOW
from cogvox.clinical.conversion import DAYS_PER_MONTH, baseline_months, label_conversion
from cogvox.errors import InputError, suggest
from cogvox.storage.cohort.repeats import persons_of
from cogvox.storage.cohort.targets import numbers_in_range
from cogvox.storage.input_log import InputLog, nothing_matches, some
from cogvox.storage.tables import adni
from cogvox.storage.tables.cells import days, is_numeric, numbers, to_numbers
from cogvox.storage.tables.clinical import (
    read_clinical_table,
    unmet_conditions,
    with_ravlt_summaries,
)
from cogvox.storage.tables.reading import find_column, require_columns
from cogvox.study.inputs import Conversion, Participants
from cogvox.study.labels import canonical, identifier
from cogvox.study.section import as_list
from cogvox.study.settings import Study
from cogvox.study.targets import CONVERSION, STAGES

_DEAD = "dead"
_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class DatedTable:
    """A table as text, with each row's person and its months since their baseline."""

    table: pd.DataFrame
    person: np.ndarray
    months: np.ndarray
    holds_participants: bool


@dataclass(frozen=True)
class History:
    """The visit history, with people named as the study's rows name them."""

    visits: pd.DataFrame
    """`person`, `months` since their first visit, `diagnosis` and any targets."""
    scan_months: pd.Series
    """Each row's months on that clock."""
    label: pd.Series
    """Each row's `conversion`."""
    listed: pd.DataFrame
    """Every row of the participants table, by ID: `person`, `at_baseline` and `passes_where`."""
    dated_tables: list[DatedTable]
    """The history's own table, and the participants' if it holds several visits of a person."""
    deaths: pd.Series
    """By person, the months on that clock of those who died."""
    has_dated_scans: bool
    """Whether the participants table gives their times."""

    @cached_property
    def first_months(self) -> pd.Series:
        """By person, their first diagnosis or else their first visit: when an undated scan is."""
        return baseline_months(self.visits).reindex(self.visits["person"].unique(), fill_value=0)


def read_conversion(
    study: Study,
    settings: Conversion,
    rows: pd.DataFrame,
    participants: pd.DataFrame,
    log: InputLog,
) -> History:
    """`participants` are all the rows that pass `where`, as text; `rows` those with features."""
    people = study.participants
    named = [settings.person or people.person or people.id_columns[0]]
    expect = [*filter(None, [settings.diagnosis, settings.clock])]
    whole = read_clinical_table(settings.visits, settings, log, ids=named, expect=expect)
    source = whole.attrs["source"]
    table = with_ravlt_summaries(whole[unmet_conditions(whole, settings.where).isna()])
    settings = _with_defaults(settings, table, study)
    ours, theirs = _person_keys(table, settings, rows, people)
    if not theirs.isin(ours.dropna()).any():
        raise nothing_matches(source, ours.dropna(), theirs.dropna())
    persons = persons_of(rows, people)
    spelling = dict(zip(ours[persons.notna()], persons.dropna(), strict=True))
    visits, deaths = _visits(table, theirs.map(spelling).fillna(theirs), settings, study, log)

    status = label_conversion(visits, horizon=settings.horizon)
    baseline = baseline_months(visits)
    in_rows = settings.model_copy(update={"date": settings.date and (people.date or settings.date)})
    months = _row_months(rows, persons, in_rows)
    has_dated_scans = bool(months.notna().any())
    if people.diagnosis in rows and months.isna().any():
        stages = _stages(rows[people.diagnosis], settings)
        months = _dated_by_diagnosis(months, stages, persons, visits, study, settings, log)
    # Only a person's baseline row is labelled: a later scan may already show the dementia.
    lag = (months - persons.map(baseline).astype(float)).abs()
    is_baseline = (lag <= BASELINE_WINDOW) | (months.isna() & ~persons.duplicated(keep=False))
    label = persons.map(status["status"]).where(lambda s: (s != "unknown") & is_baseline)
    if CONVERSION in study.analysis.targets:
        _, unfiltered = _person_keys(whole, settings, rows, people)
        why = persons.map(status["reason"]).where(is_baseline, "not the baseline visit")
        why = why.where(persons.isin(status.index), "not MCI at baseline")
        why = why.where(persons.isin(baseline.index), f"no dated diagnosis in {source}")
        why = why.where(ours.isin(theirs), "every visit removed by `where` under [conversion]")
        why = why.where(ours.isin(unfiltered), f"not in {source}")
        for id_, reason in why[label.isna()].items():
            log.exclude([id_], f"no conversion label: {reason}", target="conversion")

    everyone = log.with_filtered(participants)
    keys, _ = _person_keys(table, settings, everyone, people)
    listed = pd.DataFrame({"person": keys.map(lambda key: spelling.get(key, key))})
    listed["passes_where"] = np.arange(len(listed)) < len(participants)
    listed_baseline = listed["person"].map(baseline).to_numpy(float)
    since = _listed_months(everyone, months, in_rows) - listed_baseline
    listed["at_baseline"] = ~(np.abs(since) > BASELINE_WINDOW)
    visit_since = visits["months"] - visits["person"].map(baseline).astype(float)
    same_file = settings.visits in as_list(people.table)
    own = DatedTable(
        table.loc[visits.index], visits["person"].to_numpy(), visit_since.to_numpy(), same_file
    )
    dated = [own]
    if (listed.assign(since=since).groupby("person")["since"].nunique() > 1).any():
        others = everyone.drop(columns=table.columns, errors="ignore") if same_file else everyone
        dated.append(DatedTable(others, listed["person"].to_numpy(), since, True))

    first = visits.groupby("person")["months"].min()
    visits["months"] -= visits["person"].map(first)
    visits = visits.sort_values(list(visits.columns), ignore_index=True)
    scan_months = months - persons.map(first).astype(float)
    deaths -= first.reindex(deaths.index)
    return History(
        visits, scan_months, label.astype(object), listed, dated, deaths, has_dated_scans
    )


def _dated_by_diagnosis(
    months: pd.Series,
    stages: pd.Series,
    persons: pd.Series,
    visits: pd.DataFrame,
    study: Study,
    settings: Conversion,
    log: InputLog,
) -> pd.Series:
    """An undated scan whose own diagnosis the person reached only later is not from baseline."""
    order = {stage: place for place, stage in enumerate(STAGES)}
    course = visits.assign(stage=visits["diagnosis"].map(order)).dropna(subset="stage")
    course = course.sort_values(["months", "stage"])
    first, last = (
        persons.map(course.groupby("person")["stage"].agg(end)) for end in ("first", "last")
    )
    own = stages.map(order).astype(float)
    onsets = course.groupby(["person", "stage"])["months"].min().to_dict()
    reached = pd.Series(
        [onsets.get(key) for key in zip(persons, own, strict=True)], own.index, float
    )
    is_later = months.isna() & (own > first) & reached.notna()
    if not is_later.any():
        return months
    found = (
        f"{stages.name} is a later stage than at the first visit for {some(own.index[is_later])}, "
        "whose scans have no time."
    )
    remedy = f"Give the participants the column '{settings.clock}', with the time of each scan."
    declined = (last > first) & own.notna()
    if months.notna().any() or not declined.any() or is_later[declined].mean() < _NEARLY_ALL:
        log.notes.append(
            f"{found} They are taken to be from the first visit at that stage. {remedy}"
        )
        return months.mask(is_later, reached)
    doubt = f"{found} Either it is the final diagnosis, or they were scanned after they declined."
    if any(not target.time for target in study.derived_targets.values()):
        raise InputError(f"{doubt} {remedy}")
    log.notes.append(  # studies of version 0.2.0 may have a final diagnosis, and must run
        f"{doubt} The first is assumed. If the second is true, the scans foretell nothing. {remedy}"
    )
    return months


def _visits(
    table: pd.DataFrame, persons: pd.Series, settings: Conversion, study: Study, log: InputLog
) -> tuple[pd.DataFrame, pd.Series]:
    """The visits that have a person and a time; and by person, the months of those who died."""
    source = table.attrs["source"]
    scored = [own.score for own in study.derived_targets.values() if own.score]
    read = [name for name in study.analysis.targets if name not in study.derived_targets]
    visits = pd.DataFrame(
        {
            "person": persons,
            "months": _months(table, settings),
            "diagnosis": _diagnoses(table, settings),
            **_scores(table, [*read, *scored]),
        }
    )
    if n_undated := int(visits[["person", "months"]].isna().any(axis=1).sum()):
        log.notes.append(f"{source}: {n_undated} visits have no person or time; not used.")
    visits = visits.dropna(subset=["person", "months"])
    for name in visits.columns.intersection(scored):
        stated = to_numbers(table.loc[visits.index, find_column(table, name)])
        if impossible := int((stated.notna() & visits[name].isna()).sum()):
            log.notes.append(
                f"{source}: {name} is outside its range, and counts as missing, at {impossible} "
                "visits."
            )
    is_death = visits["diagnosis"] == _DEAD
    deaths, visits = visits[is_death].groupby("person")["months"].min(), visits[~is_death]
    if len(late := visits["person"][visits["months"] > visits["person"].map(deaths)].unique()):
        log.problems.append(
            f"{source}: {some(late)} have visits after their death. Correct the times."
        )
    return visits, deaths


def _with_defaults(settings: Conversion, table: pd.DataFrame, study: Study) -> Conversion:
    people, timed, derived = study.participants, settings.clock, study.derived_targets.values()
    only_scores = any(own.score for own in derived) and not (
        CONVERSION in study.analysis.targets or any(own.end for own in derived)
    )
    if not adni.is_adni(table):
        defaults = {"diagnosis": people.diagnosis, "date": None if timed else people.date}
        if only_scores and not find_column(table, people.diagnosis or ""):
            del defaults["diagnosis"]
    elif timed:
        defaults = {"diagnosis": "DX"}
    else:  # the scheduled month: a visit due at 36 months may take place at 35 or 37
        coded = find_column(table, adni.VISIT)
        defaults = {"diagnosis": "DX", "months" if coded else "date": coded or adni.DATE}
    settings = settings.model_copy(
        update={k: getattr(settings, k) or v for k, v in defaults.items()}
    )
    if not ((settings.diagnosis or only_scores) and settings.clock):
        raise InputError(
            "[conversion] needs `diagnosis` and one of `months`, `days`, `years` and `date`. The "
            f"columns of {table.attrs['source']} are {some(table.columns, shown=12)}."
        )
    return settings


def _person_keys(
    table: pd.DataFrame, settings: Conversion, rows: pd.DataFrame, people: Participants
) -> tuple[pd.Series, pd.Series]:
    """The person of each participant's row, and of each visit."""
    if not settings.person and adni.is_adni(table) and adni.is_adni(rows):
        ours, theirs = (t[require_columns(t, [adni.PERSON])[0]] for t in (rows, table))
    else:
        ours = persons_of(rows, people)
        name = settings.person or people.person or people.id_columns[0]
        theirs = table[require_columns(table, [name])[0]]
    return ours.map(identifier, na_action="ignore"), theirs.map(identifier, na_action="ignore")


def _months(table: pd.DataFrame, settings: Conversion) -> pd.Series:
    (name,) = require_columns(table, [settings.clock or ""])
    column = table[name]
    if name == find_column(table, adni.VISIT):
        codes = column.map(adni.visit_code, na_action="ignore").astype(object).replace("bl", "m0")
        return to_numbers(codes.astype(str).str.removeprefix("m"))
    if settings.months:
        return numbers(column)
    if settings.years:
        return 12 * numbers(column)
    return (numbers(column) if settings.days else days(column)) / DAYS_PER_MONTH


def _diagnoses(table: pd.DataFrame, settings: Conversion) -> pd.Series:
    if not settings.diagnosis:
        return pd.Series(np.nan, table.index, object)
    (name,) = require_columns(table, [settings.diagnosis])
    in_adni = adni.is_adni(table) and name == find_column(table, "DX")
    column = adni.diagnosis_at_visit(table) if in_adni else table[name]
    meaning = _meanings(settings)
    unknown = sorted(label for label in column.dropna().unique() if canonical(label) not in meaning)
    if unknown:
        raise InputError(
            f"{table.attrs['source']}: cannot tell what {some(unknown, shown=10)} in '{name}' "
            "mean. List each under `normal`, `mci`, `dementia`, `death` or `missing` in "
            "[conversion]." + suggest(unknown[0], meaning)
        )
    return _stages(column, settings)


def _meanings(settings: Conversion) -> dict[str, str]:
    keys = {"normal": "CN", "mci": "MCI", "dementia": "dementia", "death": _DEAD}
    given_last = sorted(keys, key=lambda key: key in settings.model_fields_set)
    return {canonical(label): keys[k] for k in given_last for label in getattr(settings, k)}


def _stages(diagnoses: pd.Series, settings: Conversion) -> pd.Series:
    return diagnoses.map(canonical, na_action="ignore").map(_meanings(settings)).astype(object)


def _scores(table: pd.DataFrame, targets: Sequence[str]) -> dict[str, pd.Series]:
    scores = {}
    for target in targets:
        column = find_column(table, target)
        if column and target not in ("person", "months", "diagnosis") and is_numeric(table[column]):
            scores[target] = numbers_in_range(table[column], target)
    return scores


def _row_months(rows: pd.DataFrame, persons: pd.Series, settings: Conversion) -> pd.Series:
    if find_column(rows, settings.clock or ""):
        return _months(rows, settings)
    if persons.dropna().duplicated().any():
        raise InputError(
            "Some people have several rows, and the participants table lacks the time column of "
            "[conversion], so baseline cannot be told. Add it, or keep baselines with `where`."
        )
    return pd.Series(float("nan"), index=rows.index)


def _listed_months(everyone: pd.DataFrame, months: pd.Series, settings: Conversion) -> np.ndarray:
    """When every listed row is. A bad time in a row that is not in the study stops nothing."""
    try:
        return _months(everyone.reset_index(drop=True), settings).to_numpy(float)
    except InputError:
        return months.reindex(everyone.index).to_numpy(float)
