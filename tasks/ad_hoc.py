"""Permutations added on request: checking a request, and which earlier ones still hold."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from upath import UPath

from cogvox.crossval.analyses import Analysis, list_analyses
from cogvox.errors import InputError, suggest
from cogvox.report.wording import counted
from cogvox.storage.run.permutations import (
    AddedPermutations,
    holds_foreign_file,
    published_null_sizes,
    read_added,
    refuse_foreign_file,
    write_added,
)
from cogvox.study.analysis import MAX_UNITS
from cogvox.study.cohort import Cohort
from cogvox.study.labels import column_key
from cogvox.study.settings import Study

_Test = tuple[str, str, str | None]
"""Target, model and strata."""


@dataclass(frozen=True)
class MorePermutations:
    target: str
    model: str
    number: int
    strata: str | None = None
    """A column to permute within; by default the study's own choice."""
    run: str | None = None
    """The Prefect run that asks."""


@dataclass(frozen=True)
class AdHoc:
    """Every request that an output folder will have had, once this run's units are stored."""

    out: UPath | None
    requests: list[AddedPermutations]
    notes: list[str]
    """About those that the results will lack."""

    def numbers(self, analysis: Analysis, folder: str) -> dict[str | None, int]:
        """By strata, how many permutations were added to the analysis that `folder` stores."""
        numbers: dict[str | None, int] = {}
        for request in self.requests:
            if _holds(request, analysis, folder):
                numbers[request.strata] = numbers.get(request.strata, 0) + request.number
        return numbers

    def save(self) -> None:
        if self.out and self.requests and not holds_foreign_file(self.out):
            write_added(self.out, self.requests)


def check_permutations(
    study: Study,
    cohort: Cohort,
    out: UPath,
    estimators: Mapping[str, Any] | None = None,
    more: MorePermutations | None = None,
) -> None:
    """Refuse, without workers, permutations that could not be done or would mean nothing."""
    if more or study.analysis.permute_within:
        analyses = list_analyses(study, cohort, estimators)
        check_study_strata(analyses)
        if more:
            _resolve(more, analyses)
            refuse_foreign_file(out)


def plan_ad_hoc(
    analyses: list[Analysis], folders: list[str], out: UPath | None, more: MorePermutations | None
) -> AdHoc:
    requests = _earlier(out, analyses) if out else []
    if more:
        chosen, strata = _resolve(more, analyses)
        data = {_features(analyses[number]): folders[number] for number in chosen}
        fields = vars(replace(more, strata=strata))
        new = AddedPermutations(**fields, data=data)
        if not (more.run and any((old.run, old.data) == (new.run, new.data) for old in requests)):
            requests.append(new)
    return AdHoc(out, requests, list(_lack_notes(requests, analyses, folders)))


def _earlier(out: UPath, analyses: list[Analysis]) -> list[AddedPermutations]:
    recorded = read_added(out)
    return list(_unrecorded(out, analyses)) if recorded is None else recorded


def _lack_notes(
    requests: list[AddedPermutations], analyses: list[Analysis], folders: list[str]
) -> Iterator[str]:
    """Each test's last request is named in every run that lacks it, until it is asked for again."""
    for test, last in {_test(request): request for request in requests}.items():
        held = {f for a, f in zip(analyses, folders, strict=True) if _holds(last, a, f)}
        lacking = tuple(name for name, folder in last.data.items() if folder not in held)
        if lacking or not held:
            number = sum(r.number for r in requests if (_test(r), r.data) == (test, last.data))
            yield _lack_note(test, lacking if held else (), bool(last.data), number)


def _holds(request: AddedPermutations, analysis: Analysis, folder: str) -> bool:
    if folder not in request.data.values():
        return False
    return request.strata is None or request.strata in analysis.rows.table


def _test(request: AddedPermutations) -> _Test:
    return request.target, request.model, request.strata


def _features(analysis: Analysis) -> str:
    corrected = "" if analysis.correction == "none" else f" corrected by {analysis.correction}"
    return analysis.features + corrected


def _lack_note(test: _Test, features: tuple[str, ...], is_recorded: bool, number: int) -> str:
    target, model, strata = test
    within = f" within {strata}" if strata else ""
    some = f", for {', '.join(features)}" if features else ""
    why = (
        "the data or the settings have changed since"
        if is_recorded
        else "nothing records which data they were for"
    )
    return (
        f"These results lack the earlier request for {counted(number, 'more permutation')} of "
        f"{target}{within} ({model}{some}): {why}. Ask again with `cogvox serve`, or "
        "delete it from permutations.json."
    )


def _unrecorded(out: UPath, analyses: list[Analysis]) -> Iterator[AddedPermutations]:
    """Those that only the results show: 0.2.0 kept no record, and a record can be deleted."""
    if (results := published_null_sizes(out)) is None:
        return
    settings = json.loads(results.attrs["study"])["analysis"]
    recorded = json.loads(results.attrs.get("record", "{}")).get("analyses")
    untested = {analysis.name for analysis in analyses if not analysis.permuted}
    found = {}
    for row in results["permutations"].to_dataframe().reset_index().to_dict("records"):
        name, strata = row["analysis"], None if row["strata"] == "none" else row["strata"]
        if recorded:
            nulls = recorded[name]["nulls"]
            number = sum(null["requested"] for null in nulls if null["strata"] == row["strata"])
        else:
            is_planned = strata == settings["permute_within"] and name not in untested
            number = row["permutations"] - (settings["permutations"] if is_planned else 0)
        if number > 0:
            found[row["target"], row["model"], strata] = min(int(number), MAX_UNITS)
    for (target, model, strata), number in found.items():
        yield AddedPermutations(target=target, model=model, strata=strata, number=number)


def check_study_strata(analyses: list[Analysis]) -> None:
    targets = {a.rows.target: a for a in analyses if a.rows.subset == "all" and a.sets}
    for analysis in targets.values():
        if analysis.strata:
            analysis.null(analysis.strata).check_groups(analysis.rows, "`permute_within`")


def _resolve(more: MorePermutations, analyses: list[Analysis]) -> tuple[list[int], str | None]:
    """The analyses that a request means, and its strata as the participants table spells them."""
    chosen = _extended(analyses, more)
    first = analyses[chosen[0]]
    if not more.strata:
        return chosen, first.strata
    columns = first.rows.table.columns
    spelt = (name for name in columns if column_key(name) == column_key(more.strata))
    strata = more.strata if more.strata in columns else next(spelt, more.strata)
    null = first.null(strata)
    null.check_groups(first.rows, "The strata")
    null.check_scores(first.rows)
    is_own = set(null.within) == set(first.null(first.strata).within)
    return chosen, first.strata if is_own else strata


def _extended(analyses: list[Analysis], more: MorePermutations) -> list[int]:
    """The analyses that an ad hoc request means: its target and model, on everyone."""
    if not 1 <= more.number <= MAX_UNITS:
        raise InputError(f"Ask for 1 to {MAX_UNITS:,} permutations, not {more.number}.")
    chosen = {
        n: a for n, a in enumerate(analyses) if a.rows.subset == "all" and not a.is_negative_control
    }
    for label, asked in (("target", more.target), ("model", more.model)):
        known = list(dict.fromkeys(analysis.labels[label] for analysis in chosen.values()))
        if asked not in known:
            listed = f"{', '.join(known)}.{suggest(asked, known)}"
            raise InputError(f"The study has no {label} '{asked}'; it has {listed}")
        chosen = {n: a for n, a in chosen.items() if a.labels[label] == asked}
    return list(chosen)
