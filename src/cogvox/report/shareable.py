"""Results cut down to what may leave the lab: no person, no small group, no telling label."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import count, product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.errors import InputError
from cogvox.report.names import Names
from cogvox.report.run import FEWEST_SHARED, ReportedAnalysis, Run
from cogvox.report.small_groups import hidden_groups, is_small
from cogvox.results.children import as_child
from cogvox.study.analysis import LABELS
from cogvox.study.labels import DEMENTIA, MCI, NORMAL, NUMBER, SITE_NAMES, canonical, column_key
from cogvox.study.targets import EVENT

_COMMON = re.compile(
    "|".join([*NORMAL, *MCI, *DEMENTIA, NUMBER.pattern])
    + r"|[mfyn]|male|female|man|woman|yes|no|true|false|controls|patients?|cases?|healthy|impaired"
    r"|(non-?)?(demented|converter|carrier)|converted|stable|progressive|[sp]mci|death|dead|died"
    r"|censored|young|older|left|right|positive|negative|e?[234]/?e?[234]",
    re.IGNORECASE,
)
"""Labels that any cohort in the field might have."""
_PATH = re.compile(r"(?<![^\s(])(?:[A-Za-z]:|~|\.{1,2}|(?!http)\w+:/)?[/\\][^\s)]*[^\s).,;]")
_GROUP_COLUMNS = (
    "group",
    "reference",
    "compared_group",
    "tested_group",
    "by",
    "term",
    "feature_name",
)
_CURVES = ("calibration", "net_benefit", "incidence", "intervals")
_CLASS_COLUMNS = ("class", "observed_class", "called", "response")


class Shareable(NamedTuple):
    run: Run
    renamed: dict[str, dict[str, str]]
    """By column, the labels that were replaced. It is for the user alone."""
    withheld: list[str]
    """The groups that lack some or all of their results, likewise."""


def shareable_run(results: xr.DataTree) -> Shareable:
    run = Run(results)
    _refuse_small_classes(run)
    renamed = _renamed(run)
    given = {column_key(column): own for column, own in run.study.value_labels.items()}
    for column, own in renamed.items():
        given[column_key(column)] = given.get(column_key(column), {}) | own
    texts = {
        key: _scrubbed(getattr(run.study, key) or "", run, renamed) for key in ("title", "note")
    }
    study = run.study.model_copy(update=texts | {"value_labels": given})
    departures = [_vague(own, renamed) for own in run.record.departures]

    hidden = {own.labels: set(_hidden(run, own)) for own in run.analyses}
    groups = run.root["group"].values
    is_hidden = [np.isin(groups, list(hidden[own.labels])) for own in run.analyses]
    shown = ~xr.DataArray(is_hidden, dims=("analysis", "group"))
    # No subtraction of correlations or ranks gives a small group's, so a larger one keeps those.
    ranks = [m.name for own in run.analyses for m in own.outcome.metrics if m.chance is not None]
    is_large = run.root["n"] >= FEWEST_SHARED
    shown = is_large & (shown | run.root["metric"].isin(ranks))
    by_group = {
        name: own.where(is_large if name == "n" else shown)
        for name, own in run.root.items()
        if "group" in own.dims
    }
    shared = results.copy()
    order = _as_shown(groups.tolist(), Names(study), renamed)
    shared.dataset = (
        run.root.assign(by_group)
        .sel(group=order)
        .assign_attrs(
            study=study.model_dump_json(),
            record=run.record.model_copy(update={"departures": departures}).model_dump_json(),
            notes=[],
        )
    )
    for name, table in _tables(run, hidden, ranks):
        if "group" in table:
            table = table.sort_values("group", key=lambda own: own.map(order.index), kind="stable")
        shared[name] = as_child(table)
    for name, conversion in run.children("conversion").items():
        course = conversion[["trajectory_mean", "trajectory_sd"]].where(
            conversion["trajectory_n"] >= FEWEST_SHARED
        )
        shared[f"conversion/{name}"] = conversion.assign(course).assign_attrs(note="")
    return Shareable(Run(shared, is_shared=True), renamed, sorted(set().union(*hidden.values())))


def relabelled(table: pd.DataFrame, run: Run) -> pd.DataFrame:
    """With the labels that the report shows, in place of the data's."""
    names, diagnosis = run.names, run.study.participants.diagnosis or ""

    def group(name: object) -> object:
        parts = names.split(name) if isinstance(name, str) else None
        return f"{parts[0]}={names.value(*parts)}" if parts else name

    def label(column: str, text: object) -> object:
        return names.value(column, text) if isinstance(text, str) and text else text

    columns = {name: table[name].map(group) for name in _GROUP_COLUMNS if name in table}
    for name in filter(table.__contains__, _CLASS_COLUMNS):
        columns[name] = list(map(label, table["target"], table[name]))
    if "diagnosis" in table:
        columns["diagnosis"] = [label(diagnosis, own) for own in table["diagnosis"]]
    return table.assign(**columns)


def _refuse_small_classes(run: Run) -> None:
    """Every metric of such a target describes those few."""
    for analysis in run.where(model="mean"):
        y = run.array("observed", analysis).to_series()
        if analysis.outcome.horizons:
            status = run.array("estimates", analysis).sel(quantity="status").to_series()
            y = ((status == EVENT) & (y <= analysis.outcome.horizons[0])).where(y.notna())
        if not analysis.outcome.is_quantity and is_small(run.persons.groupby(y).nunique()).any():
            where = "" if analysis.subset == "all" else f" in the subset {analysis.subset}"
            raise InputError(
                f"For {analysis.target}{where}, fewer than {FEWEST_SHARED} people are in one "
                "class, or have the event by the first horizon, so its results cannot be shared. "
                "Run the study without that class, horizon or analysis, and export again."
            )


def _labels(run: Run) -> Iterator[tuple[str, list[str]]]:
    """Each column whose labels a report may show, with those labels, the commonest first."""
    study, found = run.study, []
    for role, column in study.described_columns.items():
        if role not in ("person", "family") and run.participants[role].dtype.kind != "f":
            found.append((column, run.participants[role].value_counts().index))
    found += [(own.target, own.outcome.classes) for own in run.analyses]
    if diagnosis := study.participants.diagnosis:
        found += [(diagnosis, own) for own in study.analysis.subsets.values()]
        found.append((diagnosis, run.table("gaps").get("diagnosis", ())))
    found += [(t.status, (*t.event, *t.competing)) for t in study.targets.values() if t.status]
    for column in dict.fromkeys(column for column, _ in found):
        yield column, [own for name, labels in found if name == column for own in labels if own]


def _renamed(run: Run) -> dict[str, dict[str, str]]:
    """A site is renamed whatever its label, since even its code may be known to others."""
    telling: dict[tuple[str, str], tuple[str, str]] = {}
    for column, labels in _labels(run):
        is_site = column == run.study.participants.site or column_key(column) in SITE_NAMES
        for label in labels:
            is_common = not is_site and _COMMON.fullmatch(canonical(label))
            if not (is_common or run.names.given(column, label)):
                telling.setdefault(
                    (column, canonical(label)), (label, "site" if is_site else "group")
                )
    # "site 3" would pass for the data's own site 3.
    has_digits = any(re.search(r"\d", label) for label, _ in telling.values())
    marks = {word: _letters() if has_digits else count(1) for word in ("site", "group")}
    renamed: dict[str, dict[str, str]] = {}
    for (column, _), (label, word) in telling.items():
        renamed.setdefault(column, {})[label] = f"{word} {next(marks[word])}"
    return renamed


def _letters() -> Iterator[object]:
    return ("".join(own) for length in count(1) for own in product(ascii_uppercase, repeat=length))


def _as_shown(groups: list[str], names: Names, renamed: dict[str, dict[str, str]]) -> list[str]:
    """The order of renamed groups would hint at their labels."""
    columns = [_column(names, group) for group in groups]

    def place(group: str) -> tuple[int, str]:
        column, label = names.split(group) or (group, "")
        return columns.index(column), renamed.get(column, {}).get(label, "")

    return sorted(groups, key=place)


def _scrubbed(text: str, run: Run, renamed: dict[str, dict[str, str]]) -> str:
    """The author's own words, without any path, ID or replaced label that is in them."""
    text, ids = _PATH.sub("[path]", text), [*run.participants.index, *run.table("excluded")["id"]]
    for role in filter(run.participants.__contains__, ("person", "family")):
        ids += run.participants[role].tolist()
    labels = (*run.study.value_labels.values(), *renamed.values())
    words = {k: v for own in labels for k, v in own.items() if not _COMMON.fullmatch(k)}
    words |= {own: "[ID]" for own in ids if not (own.isdigit() and len(own) < 4)}
    for word in sorted(words, key=len, reverse=True):
        if len(word) > 2 and word.casefold() in text.casefold():
            pattern = rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
            text = re.sub(pattern, words[word], text, flags=re.IGNORECASE)
    return text


def _vague(departure: str, renamed: dict[str, dict[str, str]]) -> str:
    """cogvox's own sentences quote their labels, and count rows as "3 of 170"."""
    for labels in renamed.values():
        for label, shown in labels.items():
            departure = departure.replace(f"'{label}'", f"'{shown}'")
    return re.sub(r"(?<![\d,.])[1-4](?= of \d+ rows)", f"fewer than {FEWEST_SHARED}", departure)


def _hidden(run: Run, analysis: ReportedAnalysis) -> Iterator[str]:
    sizes = run.array("n", analysis).to_series().dropna()
    yield from sizes.index[is_small(sizes)]
    columns = sizes.index.map(lambda group: (run.names.split(group) or ("",))[0])
    for column, own in sizes.groupby(columns):
        yield from hidden_groups(own, sizes["all"]) if column else ()


def _tables(
    run: Run, hidden: dict[tuple, set[str]], ranks: list[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    def is_hidden(table: pd.DataFrame, column: str) -> np.ndarray:
        rows = table[[*LABELS, column]].itertuples(index=False, name=None)
        return np.array([row[-1] in hidden[row[:-1]] for row in rows], bool)

    def has_no_model(table: pd.DataFrame) -> np.ndarray:
        """Its errors are the scores themselves, less their mean."""
        flat = [own.labels for own in run.analyses if own.is_baseline or own.silent]
        return table.set_index(list(LABELS)).index.isin(flat)

    def could_tell_a_hidden_group(table: pd.DataFrame) -> pd.Series:
        """Each row's reference is made of the other groups of its column."""
        rows = table[[*LABELS, "column"]].itertuples(index=False, name=None)
        columns = {key: {_column(run.names, own) for own in hidden[key]} for key in hidden}
        return ~table["metric"].isin(ranks) & np.array([r[-1] in columns[r[:-1]] for r in rows])

    def few_on_one_side(table: pd.DataFrame) -> pd.Series:
        people = {own.labels: run.people(own) for own in run.analyses}
        everyone = [people[row] for row in table[list(LABELS)].itertuples(index=False, name=None)]
        return is_small(table["people"]) | is_small((everyone - table["people"]).round(6))

    rare = _columns_with_a_rare_label(run)
    cuts = {
        "subgroups": lambda t: t[~could_tell_a_hidden_group(t)],
        "intervals": lambda t: t[~(is_hidden(t, "by") | is_small(t["n"]) | has_no_model(t))].assign(
            diagnosis_low=np.nan,
            diagnosis_high=np.nan,  # quantiles may be one person's scores
        ),
        "calibration": lambda t: t[~is_small(t["people"])],
        "net_benefit": lambda t: t.assign(
            net_benefit=t["net_benefit"].mask(few_on_one_side(t))
        ).drop(columns="people"),
        "confusion": lambda t: t.drop(columns="people"),
        "incidence": _without_the_last_few,
        "over_time": lambda t: t[t["time"] >= t["target"].map(cache(partial(_fifth_event, run)))],
        "hazard_ratios": lambda t: t[[_column(run.names, own) not in rare for own in t["term"]]],
        "gap": lambda t: t[~is_small(t["n"])],
        "findings": lambda t: t[
            ~(is_small(t["n"]) | t["measure"].str.startswith("people_") & is_small(t["value"]))
        ],
    }
    for name, cut in cuts.items():
        if len(table := run.table(name)):
            # The scores of a subset, taken from everyone's, would leave those of the rest.
            yield name, cut(table[table["subset"] == "all"] if name in _CURVES else table)


def _without_the_last_few(incidence: pd.DataFrame) -> pd.DataFrame:
    is_followed = incidence["at_risk"] >= FEWEST_SHARED
    return incidence.assign(**incidence[["incidence", "at_risk"]].where(is_followed))


def _fifth_event(run: Run, target: str) -> float:
    """Its time, in whichever subset has it last."""

    def time_in(analysis: ReportedAnalysis) -> float:
        status = run.array("estimates", analysis).sel(quantity="status")
        return np.sort(run.array("observed", analysis)[status == EVENT])[FEWEST_SHARED - 1]

    return max(map(time_in, run.where(target=target, model="mean")))


def _column(names: Names, term: str) -> str:
    return (names.split(term) or (term,))[0]


def _columns_with_a_rare_label(run: Run) -> set[str]:
    """Numbers count too if they take two values, as a carrier's 0 and 1 do."""
    rare = set()
    for role, column in run.study.described_columns.items():
        values = run.participants[role]
        has_labels = values.dtype.kind != "f" or values.nunique() == 2
        if has_labels and is_small(run.persons[values != ""].groupby(values).nunique()).any():
            rare.add(column)
    return rare
