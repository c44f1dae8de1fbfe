"""The results in a few lines and one short table."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.report.gap import gap_answer
from cogvox.report.outcomes import view_of
from cogvox.report.run import ALPHA, ReportedAnalysis, Run
from cogvox.report.wording import (
    counted,
    estimate,
    listed,
    number,
    p_phrase,
    p_text,
)
from cogvox.study.analysis import LABELS, NEGATIVE_CONTROL

NO_SIGNAL = "no signal: the model predicts the mean"


def headline_tables(results: xr.DataTree) -> list[pd.DataFrame]:
    """One for each kind of target, with a row of text per analysis.

    Labels that are the same in every row are left out.
    """
    run, rows = Run(results), defaultdict(list)
    for analysis in run.analyses:
        labels = dict(zip(LABELS, analysis.labels, strict=True))
        rows[type(analysis.outcome)].append(labels | score_cells(run, analysis))
    same = [label for label in LABELS[:-1] if len({getattr(a, label) for a in run.fitted()}) == 1]
    tables = (pd.DataFrame(own).fillna("").drop(columns=same) for own in rows.values())
    return [table[sorted(table, key=column_order)] for table in tables]


def column_order(name: str) -> tuple[bool, ...]:
    """Labels, the main metric and its p, the same within strata, then the other metrics."""
    is_label, is_main = name in (*LABELS, "Model", "n"), "CI" in name
    return not is_label, not is_main, name != "p", " within " not in name, name.startswith("p ")


def score_cells(
    run: Run, analysis: ReportedAnalysis, *, group: str = "all", intervals: bool = False
) -> dict[str, str]:
    """n, the main metric and its p, then the others, with `intervals` if there is room.

    A p from shuffles within strata stands beside the metric within them, and nowhere else.
    """
    main, *rest = analysis.outcome.metrics
    found = run.metric(analysis, group=group)
    cells = {
        "n": f"{run.array('n', analysis).sel(group=group).item():.0f}",
        f"{main.title} [95% CI]": "no signal" if analysis.silent else estimate(found),
        "p": "",
    }
    if group == "all" and not analysis.silent:
        for null in (analysis.null, *(null for null in analysis.ran.nulls[1:] if null.requested)):
            tested = run.test(analysis, null)
            if null.within:
                shown = tested if intervals else tested | {"ci_low": np.nan}
                cells[f"{main.title} {null.group}"] = estimate(shown)
            size = f" ({counted(null.permutations, 'permutation')})" if null.requested else ""
            cells[f"p {null.group}" if null.within else "p"] = p_text(tested["p_value"]) + size
    for metric in rest:
        if metric.meaning:
            row = run.metric(analysis, metric.name, group)
            shown = row if intervals else row | {"ci_low": np.nan}
            cells[metric.title] = estimate(shown, in_units=metric.in_units)
    return cells


def plain_answers(results: xr.DataTree) -> list[str]:
    return [f"{question}: {answer}" for question, answer in answers(Run(results))]


def answers(run: Run) -> Iterator[tuple[str, str]]:
    """For each target and feature set: how well, how sure, what it adds, and each correction."""
    for target in run.targets:
        corrected = [lead for name in run.study.corrections for lead in run.leads(target, name)]
        for lead in run.leads(target):
            yield _question(run, lead), f"{_answer(run, lead)} {gap_answer(run, lead)}".strip()
            for own in corrected:
                if own.features == lead.features:
                    yield (
                        _question(run, own),
                        f"{_corrected_answer(run, own)} {gap_answer(run, own)}".strip(),
                    )
        yield from _requested_answers(run, target)


def _requested_answers(run: Run, target: str) -> Iterator[tuple[str, str]]:
    for analysis in run.where(target=target):
        for null in analysis.ran.nulls:
            if null.requested:
                found = run.test(analysis, null)
                place = null.group if null.within else "over everyone"
                result = (
                    f"{_score(run, analysis, null.group)} {place} ({found['n']:.0f} people), "
                    f"{p_phrase(found['p_value'])}"
                )
                yield (
                    f"{target} shuffled {place}, on request ({run.label(analysis)})",
                    f"{NO_SIGNAL if analysis.silent else result}, from "
                    f"{counted(null.permutations, 'permutation')}, of which "
                    f"{null.requested:,} on request.",
                )


def _question(run: Run, lead: ReportedAnalysis) -> str:
    removed = f", with {lead.removed} removed" if lead.removed else ""
    details = [lead.model_name, f"{run.array('n', lead).sel(group='all').item():.0f} people"]
    if lead.ran.candidates:
        details[0] += f", which also had {listed(lead.ran.candidates)}"
    if removed:
        details.insert(0, f"correction {lead.correction}")
    return f"{lead.target} from {lead.features}{removed} ({', '.join(details)})"


def _answer(run: Run, lead: ReportedAnalysis) -> str:
    added = _beyond_baseline(run, lead)
    if lead.silent:
        return f"{NO_SIGNAL}. {added}".strip()
    view = view_of(lead.outcome)
    if (useful := view.usefulness(run, lead)) and lead.null.within:
        useful += f" That is over everyone, with all that {listed(lead.null.within)} can tell."
    if added and (joint := run.with_baseline(lead)):
        added = f"{added} {view.beside_baseline(run, joint)}".strip()
    parts = [_chance(run, lead), useful]
    comes_first = run.study.analysis.baseline or lead.outcome.models_baseline
    return " ".join(filter(None, [added, *parts] if comes_first else [*parts, added]))


def _corrected_answer(run: Run, lead: ReportedAnalysis) -> str:
    if not lead.ran.paper:
        return f"{NO_SIGNAL}." if lead.silent else _chance(run, lead)
    labels = dict(zip(LABELS, lead.labels, strict=True))
    [control] = run.where(**labels | {"correction": lead.correction + NEGATIVE_CONTROL})
    found, dealt = ("no signal" if a.silent else _score(run, a) for a in (lead, control))
    return (
        f"The paper's variant gives {found}. Its negative control, the same correction on features "
        f"dealt to the wrong people, gives {dealt}. This correction can write "
        f"{listed(lead.ran.confounds)} into the features, so use it only to compare with Moradi et "
        "al. (2017)."
    )


def _score(run: Run, analysis: ReportedAnalysis, group: str = "all") -> str:
    return f"{analysis.outcome.headline.title} = {estimate(run.metric(analysis, group=group))}"


def _chance(run: Run, lead: ReportedAnalysis) -> str:
    """The verdict, with the statistic that its p tests; then what stands behind any strata."""
    null, found = lead.null, run.test(lead, lead.null)
    score, place, context = _score(run, lead, null.group), "", ""
    if null.within:
        place = f" {null.group}"
        context = f" Over everyone, {_score(run, lead)}{_site_alone(run, lead)}."
    if np.isnan(found["value"]):
        return f"Not shown to beat chance: {lead.target} does not vary{place}.{context}"
    if 1 / (null.permutations + 1) > ALPHA:
        why = "with too few permutations to test it" if null.permutations else "not tested"
        return f"{score}{place}, {why} against chance.{context}"
    beats = run.beats_chance(lead)
    verdict = "Predicted better than chance" if beats else "Not shown to beat chance"
    return f"{verdict}{place}, with {score}, {p_phrase(found['p_value'])}.{context}"


def _site_alone(run: Run, lead: ReportedAnalysis) -> str:
    alone = run.where(target=lead.target, subset="all", model="site")
    if not alone or not alone[0].is_baseline or alone[0].silent or lead.removed:
        return ""
    return f", where {alone[0].ran.baseline[0]} alone gives {_score(run, alone[0])}"


def _beyond_baseline(run: Run, lead: ReportedAnalysis) -> str:
    if not (joint := run.with_baseline(lead)):
        return ""
    everyone = run.where(target=lead.target, subset="all", model=joint.ran.adds_to or "")
    [baseline] = (analysis for analysis in everyone if analysis.is_baseline)
    metric = lead.outcome.compared[0]
    rows = run.table("comparisons", joint)
    is_wanted = (rows["reference_model"] == baseline.model) & (rows["metric"] == metric.name)
    row = rows[is_wanted].iloc[0]
    group = row["compared_group"]
    before, after = (
        number(run.metric(analysis, metric.name, group)["value"]) for analysis in (baseline, joint)
    )
    place = "" if group == "all" else f" {group}"
    change = (
        f"{metric.title}{place} goes from {before} to {after}, a change of "
        f"{estimate(row, value='difference')}"
    )
    name = "demographics" if baseline.model == "demographics" else "the baseline"
    known = f"{name} ({listed(baseline.ran.baseline)})"
    if np.isnan(row["p_holm"]):
        return f"Added to {known}, {change}, untested without bootstraps."
    adds = row["p_holm"] <= ALPHA and row["difference"] > 0
    verdict = "It adds to" if adds else "It was not shown to add to"
    return f"{verdict} {known}: {change}, Holm's {p_phrase(row['p_holm'])}."
