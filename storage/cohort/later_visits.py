"""Columns whose names put them after the time from which a target is predicted."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from cogvox.clinical.baseline import BASELINE_WINDOW
from cogvox.storage.input_log import InputLog, some
from cogvox.study.inputs import TableFeatures
from cogvox.study.labels import column_key
from cogvox.study.scores import known_score, named_month
from cogvox.study.settings import Study

_DATED = re.compile(
    r"(?i)(?P<measure>.+?)[\W_]+"
    r"(?:(?:m(?=\d\d)|months?[\W_]?)(?P<month>\d+)|(?:yr|year)[\W_]?(?P<year>\d\d?))"
)
_DATED_SCORE = re.compile(
    r"(?i)(?P<measure>.+?)[\W_]+"
    r"(?:m(?P<month>\d)|(?P<months>\d+)[\W_]?(?:m|mo|months?)|y(?P<year>\d))"
)
"""Not to be trusted after other names: `M1` is the motor cortex, and `falls_6mo` looks back."""
_AT_BASELINE = re.compile(r"(?i).+(bl|baseline|sc)")


def without_later_features(
    tables: Mapping[str, pd.DataFrame],
    table: pd.DataFrame,
    scan_months: pd.Series | None,
    study: Study,
    log: InputLog,
) -> dict[str, pd.DataFrame]:
    """Such a feature is left out unless it is listed. Such a covariate is a problem."""
    kept = dict(tables)
    settings = {n: own for n in tables if isinstance(own := study.features[n], TableFeatures)}
    columns = [column for name in settings for column in tables[name].columns.tolist()]
    months = _visit_months([*columns, *study.covariates])
    if not months:
        return kept
    measures = (months.get(column, 0) for column in columns if not _is_score(column))
    named_scan = min(measures, default=0)
    for target in table.columns.intersection(study.analysis.targets):
        if target in study.made_columns:
            moment = "the scan"
            scan = _scan_month(table[target], scan_months, named_scan, study)
            later = {column for column in months if months[column] >= scan + BASELINE_WINDOW}
            if covariates := [name for name in study.covariates if name in later]:
                log.problems.append(
                    f"By its name, {some(covariates)} is from after the scan, so it cannot be a "
                    f"covariate for {target}. Remove it; or, if it was known by then, rename it."
                )
        else:
            moment, month = target, _month_of_score(target, columns, named_scan)
            later = {column for column in months if months[column] > month and _is_score(column)}
        for name, features in settings.items():
            listed = set(map(column_key, features.columns))
            out = [c for c in kept[name] if c in later and column_key(c) not in listed]
            if not out:
                continue
            kept[name] = kept[name].drop(columns=out)
            remarks = log.notes if kept[name].shape[1] else log.problems
            remarks.append(
                f"features.{name} goes without {some(out, shown=12)}: what is named for a visit "
                f"after {moment} cannot predict {target}. Name under `columns` any that was known "
                "by then."
            )
    return kept


def _scan_month(
    target: pd.Series, scan_months: pd.Series | None, named_scan: int, study: Study
) -> float:
    """Of the earliest scan. Without visits, a month that all the measures' names have."""
    made = study.derived_targets.get(str(target.name))
    if scan_months is None or (made and made.time):
        return named_scan
    return max(0, scan_months[target.dropna().index].fillna(0).min())


def _month_of_score(target: str, columns: list[str], named_scan: int) -> float:
    """Infinite if it cannot be told, so that nothing comes after it."""
    if (month := _visit_months([target]).get(target)) is not None:
        return month
    if not (score := known_score(target)):
        return float("inf")
    if _AT_BASELINE.fullmatch(target):
        return 0
    # Beside `MMSE_bl`, a plain `MMSE` is from some later visit.
    has_earlier = any(_AT_BASELINE.fullmatch(c) and known_score(c) == score for c in columns)
    return float("inf") if has_earlier else named_scan


def _visit_months(columns: Iterable[str]) -> dict[str, int]:
    """For those columns whose names give one."""
    dated = {column: found for column in columns if (found := _measure_and_month(column))}
    # Visits are planned by the quarter, so `module_M12` beside `module_M13` is only a number.
    numbered = {
        measure for measure, month in dated.values() if month % 3 and not known_score(measure)
    }
    return {column: month for column, (measure, month) in dated.items() if measure not in numbered}


def _measure_and_month(column: str) -> tuple[str, int] | None:
    if (month := named_month(column)) is not None:
        return column, month
    short = _DATED_SCORE.fullmatch(column)
    match = short if short and known_score(short["measure"]) else _DATED.fullmatch(column)
    if not match:
        return None
    months = match["month"] or match.groupdict().get("months")
    return match["measure"], int(months) if months else 12 * int(match["year"])


def _is_score(column: str) -> bool:
    measure, _ = _measure_and_month(column) or (column, 0)
    return known_score(measure) is not None
