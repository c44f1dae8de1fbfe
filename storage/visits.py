"""The visit history, from which conversion to dementia is read."""

from collections.abc import Sequence

import pandas as pd

from cogvox.clinical.baseline import BASELINE_WINDOW
from cogvox.clinical.conversion import DAYS_PER_MONTH, baseline_months, label_conversion
from cogvox.clinical.scores import known_range
from cogvox.errors import InputError, suggest
from cogvox.storage import adni
from cogvox.storage.cells import days, is_numeric, numbers, to_numbers
from cogvox.storage.clinical_tables import (
    read_clinical_table,
    unmet_conditions,
    with_ravlt_summaries,
)
from cogvox.storage.findings import Findings, nothing_matches, some
from cogvox.storage.tables import find_column, require_columns
from cogvox.study.inputs import Conversion, Participants
from cogvox.study.labels import canonical, identifier
from cogvox.study.settings import Study


def read_conversion(
    study: Study, settings: Conversion, rows: pd.DataFrame, findings: Findings
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """The history, with people named as in `rows`; each row's months on it; and its label."""
    people = study.participants
    named = [settings.person or people.person or people.id_columns[0]]
    expect = [*filter(None, [settings.diagnosis, settings.months, settings.days, settings.date])]
    table = read_clinical_table(settings.visits, settings, findings, ids=named, expect=expect)
    table = with_ravlt_summaries(table[unmet_conditions(table, settings.where).isna()])
    settings = _with_defaults(settings, table, people)
    ours, theirs = _person_keys(table, settings, rows, people)
    if not theirs.isin(ours.dropna()).any():
        raise nothing_matches(table.attrs["source"], ours.dropna(), theirs.dropna())
    persons = rows[people.person] if people.person else rows.index.to_series()
    spelling = dict(zip(ours[persons.notna()], persons.dropna(), strict=True))
    visits = pd.DataFrame(
        {
            "person": theirs.map(spelling).fillna(theirs),
            "months": _months(table, settings),
            "diagnosis": _diagnoses(table, settings),
            **_scores(table, study.analysis.targets),
        }
    )
    if n_undated := int(visits[["person", "months"]].isna().any(axis=1).sum()):
        source = table.attrs["source"]
        findings.notes.append(f"{source}: {n_undated} visits have no person or time; not used.")
    visits = visits.dropna(subset=["person", "months"])
    status = label_conversion(visits, horizon=settings.horizon)
    in_rows = settings.model_copy(update={"date": settings.date and (people.date or settings.date)})
    months = _row_months(rows, persons, in_rows)
    # Only a person's baseline row is labelled: a later scan may already show the dementia.
    lag = (months - persons.map(baseline_months(visits)).astype(float)).abs()
    is_baseline = (lag <= BASELINE_WINDOW) | (months.isna() & ~persons.duplicated(keep=False))
    label = persons.map(status["status"]).where(lambda s: (s != "unknown") & is_baseline)
    if "conversion" in study.analysis.targets:
        why = persons.map(status["reason"]).where(is_baseline, "not the baseline visit")
        why = why.where(persons.isin(status.index), "not MCI at baseline")
        why = why.where(persons.isin(visits["person"]), f"not in {table.attrs['source']}")
        for id_, reason in why[label.isna()].items():
            findings.exclude([id_], f"no conversion label: {reason}", target="conversion")
    first = visits.groupby("person")["months"].min()
    visits["months"] -= visits["person"].map(first)
    visits = visits.sort_values(list(visits.columns), ignore_index=True)
    return visits, months - persons.map(first).astype(float), label.astype(object)


def _with_defaults(settings: Conversion, table: pd.DataFrame, people: Participants) -> Conversion:
    timed = settings.months or settings.days or settings.date
    if not adni.is_adni(table):
        defaults = {"diagnosis": people.diagnosis, "date": None if timed else people.date}
    elif timed:
        defaults = {"diagnosis": "DX"}
    else:  # the scheduled month: a visit due at 36 months may take place at 35 or 37
        coded = find_column(table, adni.VISIT)
        defaults = {"diagnosis": "DX", "months" if coded else "date": coded or adni.DATE}
    settings = settings.model_copy(
        update={k: getattr(settings, k) or v for k, v in defaults.items()}
    )
    if not (settings.diagnosis and (settings.months or settings.days or settings.date)):
        raise InputError(
            "[conversion] needs `diagnosis` and one of `months`, `days` and `date`. The columns "
            f"of {table.attrs['source']} are {some(table.columns, shown=12)}."
        )
    return settings


def _person_keys(
    table: pd.DataFrame, settings: Conversion, rows: pd.DataFrame, people: Participants
) -> tuple[pd.Series, pd.Series]:
    """The person of each participant's row, and of each visit."""
    if not settings.person and adni.is_adni(table) and adni.is_adni(rows):
        ours, theirs = (t[require_columns(t, [adni.PERSON])[0]] for t in (rows, table))
    else:
        ours = rows[people.person] if people.person else rows.index.to_series()
        name = settings.person or people.person or people.id_columns[0]
        theirs = table[require_columns(table, [name])[0]]
    return ours.map(identifier, na_action="ignore"), theirs.map(identifier, na_action="ignore")


def _months(table: pd.DataFrame, settings: Conversion) -> pd.Series:
    (name,) = require_columns(table, [settings.months or settings.days or settings.date or ""])
    column = table[name]
    if name == find_column(table, adni.VISIT):
        codes = column.map(adni.visit_code, na_action="ignore").astype(object).replace("bl", "m0")
        return to_numbers(codes.astype(str).str.removeprefix("m"))
    if settings.months:
        return numbers(column)
    return (numbers(column) if settings.days else days(column)) / DAYS_PER_MONTH


def _diagnoses(table: pd.DataFrame, settings: Conversion) -> pd.Series:
    (name,) = require_columns(table, [settings.diagnosis or ""])
    in_adni = adni.is_adni(table) and name == find_column(table, "DX")
    column = adni.diagnosis_at_visit(table) if in_adni else table[name]
    keys = {"normal": "CN", "mci": "MCI", "dementia": "dementia"}
    given_last = sorted(keys, key=lambda key: key in settings.model_fields_set)
    meaning = {canonical(label): keys[k] for k in given_last for label in getattr(settings, k)}
    unknown = sorted(label for label in column.dropna().unique() if canonical(label) not in meaning)
    if unknown:
        raise InputError(
            f"{table.attrs['source']}: cannot tell what {some(unknown, shown=10)} in '{name}' "
            "mean. List each under `normal`, `mci`, `dementia` or `missing` in [conversion]."
            + suggest(unknown[0], meaning)
        )
    return column.map(canonical, na_action="ignore").map(meaning).astype(object)


def _scores(table: pd.DataFrame, targets: Sequence[str]) -> dict[str, pd.Series]:
    scores = {}
    for target in targets:
        column = find_column(table, target)
        if column and target not in ("person", "months", "diagnosis") and is_numeric(table[column]):
            values = to_numbers(table[column])
            limits = known_range(target)
            scores[target] = values.where(values.between(*limits)) if limits else values
    return scores


def _row_months(rows: pd.DataFrame, persons: pd.Series, settings: Conversion) -> pd.Series:
    if find_column(rows, settings.months or settings.days or settings.date or ""):
        return _months(rows, settings)
    if persons.dropna().duplicated().any():
        raise InputError(
            "Some people have several rows, and the participants table lacks the time column of "
            "[conversion], so baseline cannot be told. Add it, or keep baselines with `where`."
        )
    return pd.Series(float("nan"), index=rows.index)
