"""The results in a few lines and one short table."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.report.gap import gap_answer
from cogvox.report.outcomes import run_view
from cogvox.report.page import Table
from cogvox.report.run import ALPHA, ReportedAnalysis, Run
from cogvox.report.wording import (
    counted,
    estimate,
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
        "n": str(run.people(analysis, group)),
        f"{main.title} [95% CI]": "no signal" if analysis.silent else estimate(found),
        "p": "",
    }
    if group == "all" and not analysis.silent:
        for null in (analysis.null, *(null for null in analysis.ran.nulls[1:] if null.requested)):
            tested, place = run.test(analysis, null), run.names.group(null.group)
            if null.within:
                shown = tested if intervals else tested | {"ci_low": np.nan}
                cells[f"{main.title} {place}"] = estimate(shown)
            size = f" ({counted(null.permutations, 'permutation')})" if null.requested else ""
            cells[f"p {place}" if null.within else "p"] = p_text(tested["p_value"]) + size
    for metric in rest:
        if metric.meaning:
            row = run.metric(analysis, metric.name, group)
            shown = row if intervals else row | {"ci_low": np.nan}
            cells[metric.title] = estimate(shown, in_units=metric.in_units)
    return cells


def plain_answers(results: xr.DataTree) -> list[str]:
    return [f"{question}: {answer}" for question, answer in answers(Run(results))]


def answers(run: Run) -> Iterator[tuple[str, str]]:
    """The primary one first. Each says how well, how sure, and what the features add."""
    for lead in _answering(run):
        told = _answer if lead.correction == "none" else _corrected_answer
        yield _question(run, lead), f"{told(run, lead)} {gap_answer(run, lead)}".strip()
    for target in run.targets:
        yield from _requested_answers(run, target)


def other_answers(run: Run) -> Iterator[Table]:
    """All but the primary one: in brief, and then in words."""
    if others := _answering(run)[1:]:
        yield Table(
            pd.DataFrame(_brief(run, lead) for lead in others).fillna(""),
            "The other analyses",
            "Each is of the first tested model, and not of the one that did best. Tests against "
            "chance are not adjusted for their number.",
            labels=3,
            sources=("metrics", "comparisons"),
        )
    if in_words := list(answers(run))[1:]:
        cells = pd.DataFrame(in_words, columns=["Question", "Answer"])
        yield Table(
            cells, "The other answers, in words", labels=2, folded=True, sources=("metrics",)
        )


def _answering(run: Run) -> list[ReportedAnalysis]:
    """One for each target, feature set and correction."""
    found = [run.primary]
    for target in run.targets:
        corrected = [lead for name in run.study.corrections for lead in run.leads(target, name)]
        for lead in run.leads(target):
            found += [lead, *(own for own in corrected if own.features == lead.features)]
    return list(dict.fromkeys(found))


def _brief(run: Run, lead: ReportedAnalysis) -> dict[str, str]:
    null, names = lead.null, run.names
    place = f" {names.group(null.group)}" if null.within and not lead.silent else ""
    p = np.nan if lead.silent or lead.ran.paper else run.test(lead, null)["p_value"]
    verdicts = ["Better than chance" if run.beats_chance(lead) else "Not shown to beat chance"]
    if lead.ran.paper:
        control = _score(run, _negative_control(run, lead), null.group)
        verdicts = [f"The paper's variant, whose negative control gives {control}{place}"]
    elif not (lead.silent or _is_testable(lead)):
        verdicts = ["Not tested against chance"]
    if lead.correction == "none" and (joint := run.with_baseline(lead)):
        gain = _gain(run, joint)
        known = _baseline_name(run.baseline_of(joint))
        if not np.isnan(gain["p_holm"]):
            verdicts.append(f"{'adds' if _adds(gain) else 'not shown to add'} to {known}")
    return {
        "Target": names.of(lead.target),
        "From": names.of(lead.features) + _removed(run, lead),
        "Verdict": "; ".join(verdicts),
        "n": str(run.people(lead)),
        "Result [95% CI]": _score(run, lead, null.group) + place.replace(" ", "\n", 1),
        "p": p_text(p),
    }


def _removed(run: Run, lead: ReportedAnalysis) -> str:
    return f", with {run.names.listed(lead.removed)} removed" if lead.removed else ""


def _baseline_name(baseline: ReportedAnalysis) -> str:
    return "demographics" if baseline.model == "demographics" else "the baseline"


def _is_testable(lead: ReportedAnalysis) -> bool:
    return 1 / (lead.null.permutations + 1) <= ALPHA


def _requested_answers(run: Run, target: str) -> Iterator[tuple[str, str]]:
    for analysis in run.where(target=target):
        for null in analysis.ran.nulls:
            if null.requested:
                found = run.test(analysis, null)
                place = run.names.group(null.group) if null.within else "over everyone"
                result = (
                    f"{_score(run, analysis, null.group)} {place} ({found['n']:.0f} people), "
                    f"{p_phrase(found['p_value'])}"
                )
                yield (
                    f"{run.names.of(target)} shuffled {place}, on request ({run.label(analysis)})",
                    f"{NO_SIGNAL if analysis.silent else result}, from "
                    f"{counted(null.permutations, 'permutation')}, of which "
                    f"{null.requested:,} on request.",
                )


def _question(run: Run, lead: ReportedAnalysis) -> str:
    removed = _removed(run, lead)
    details = [lead.model_name, f"{run.people(lead)} people"]
    if lead.ran.candidates:
        details[0] += f", which also had {run.names.listed(lead.ran.candidates)}"
    if removed:
        details.insert(0, f"correction {run.names.of(lead.correction)}")
    target, features = map(run.names.of, (lead.target, lead.features))
    return f"{target} from {features}{removed} ({', '.join(details)})"


def _answer(run: Run, lead: ReportedAnalysis) -> str:
    added = _beyond_baseline(run, lead)
    if lead.silent:
        return f"{NO_SIGNAL}. {added}".strip()
    view = run_view(run, lead.target)
    if added and (joint := run.with_baseline(lead)):
        added = f"{added} {view.beside_baseline(run, joint)}".strip()
    parts = [_chance(run, lead), _usefulness(run, lead)]
    comes_first = run.study.analysis.baseline or lead.outcome.models_baseline
    return " ".join(filter(None, [added, *parts] if comes_first else [*parts, added]))


def _usefulness(run: Run, lead: ReportedAnalysis) -> str:
    useful = run_view(run, lead.target).usefulness(run, lead)
    if not (useful and lead.null.within):
        return useful
    if lead.removed:
        return f"{useful} That is over everyone."
    groups = run.names.listed(lead.null.within)
    return f"{useful} That is over everyone, with all that {groups} can tell."


def _corrected_answer(run: Run, lead: ReportedAnalysis) -> str:
    if not lead.ran.paper:
        if lead.silent:
            return f"{NO_SIGNAL}."
        return f"{_chance(run, lead)} {_usefulness(run, lead)}".strip()
    found, dealt = (_score(run, own) for own in (lead, _negative_control(run, lead)))
    return (
        f"The paper's variant gives {found}. Its negative control, the same correction on features "
        f"dealt to the wrong people, gives {dealt}; both are over everyone. This "
        "correction can write "
        f"{run.names.listed(lead.ran.confounds)} into the features, so use it only to compare with "
        "Moradi et al. (2017)."
    )


def _negative_control(run: Run, lead: ReportedAnalysis) -> ReportedAnalysis:
    labels = dict(zip(LABELS, lead.labels, strict=True))
    return run.where(**labels | {"correction": lead.correction + NEGATIVE_CONTROL})[0]


def _score(run: Run, analysis: ReportedAnalysis, group: str = "all") -> str:
    if analysis.silent:
        return "no signal"
    return f"{analysis.outcome.headline.title} = {estimate(run.metric(analysis, group=group))}"


def _chance(run: Run, lead: ReportedAnalysis) -> str:
    """The verdict, with the statistic that its p tests; then what stands behind any strata."""
    null, found = lead.null, run.test(lead, lead.null)
    score, place, context = _score(run, lead, null.group), "", ""
    if null.within:
        place = f" {run.names.group(null.group)}"
        context = f" Over everyone, {_score(run, lead)}{_site_alone(run, lead)}."
    if np.isnan(found["value"]):
        return (
            f"Not shown to beat chance: {run.names.of(lead.target)} does not vary{place}.{context}"
        )
    if not _is_testable(lead):
        why = "with too few permutations to test it" if null.permutations else "not tested"
        return f"{score}{place}, {why} against chance.{context}"
    beats = run.beats_chance(lead)
    if beats and found["ci_low"] < lead.outcome.headline.chance:
        context = f" Its interval, which is cautious, still includes chance.{context}"
    verdict = "Predicted better than chance" if beats else "Not shown to beat chance"
    return f"{verdict}{place}, with {score}, {p_phrase(found['p_value'])}.{context}"


def _site_alone(run: Run, lead: ReportedAnalysis) -> str:
    alone = run.where(target=lead.target, subset="all", model="site")
    if not alone or not alone[0].is_baseline or alone[0].silent or lead.removed:
        return ""
    return f", where {run.names.of(alone[0].ran.baseline[0])} alone gives {_score(run, alone[0])}"


def _beyond_baseline(run: Run, lead: ReportedAnalysis) -> str:
    if not (joint := run.with_baseline(lead)):
        return ""
    baseline, metric, row = run.baseline_of(joint), lead.outcome.compared[0], _gain(run, joint)
    group = row["compared_group"]
    before, after = (
        number(run.metric(analysis, metric.name, group)["value"]) for analysis in (baseline, joint)
    )
    place = "" if group == "all" else f" {run.names.group(group)}"
    change = (
        f"{metric.title}{place} goes from {before} to {after}, a change of "
        f"{estimate(row, value='difference')}"
    )
    known = f"{_baseline_name(baseline)} ({run.names.listed(baseline.ran.baseline)})"
    if np.isnan(row["p_holm"]):
        return f"Added to {known}, {change}, untested without bootstraps."
    verdict = "It adds to" if _adds(row) else "It was not shown to add to"
    return f"{verdict} {known}: {change}, Holm's {p_phrase(row['p_holm'])}."


def _gain(run: Run, joint: ReportedAnalysis) -> pd.Series:
    """Its row of comparisons.csv against its baseline."""
    rows = run.table("comparisons", joint)
    is_wanted = rows["reference_model"] == run.baseline_of(joint).model
    return rows[is_wanted & (rows["metric"] == joint.outcome.compared[0].name)].iloc[0]


def _adds(gain: pd.Series) -> bool:
    return bool(gain["p_holm"] <= ALPHA and gain["difference"] > 0)
