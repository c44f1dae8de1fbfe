"""People's counts against the published norms, and against the study's own controls."""

from collections import defaultdict
from dataclasses import dataclass, field

import pandas as pd

from cogvox.errors import InputError
from cogvox.fluency.columns import usual_totals
from cogvox.fluency.norms import (
    AGES,
    COVARIATES,
    FEWEST_CONTROLS,
    PUBLISHED,
    control_scores,
    published_scores,
)
from cogvox.fluency.tasks import cue, visit_of
from cogvox.fluency.timing import MINUTE
from cogvox.storage.input_log import some
from cogvox.storage.word_lists import WordLists
from cogvox.study.labels import identifier

_LAST_WORD = MINUTE + 5
"""A word that was begun in time may be stamped a little later."""
_YEARS_OF_EDUCATION = (6, 30)


@dataclass
class Normed:
    published: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By task, each person's `count`, `expected`, `z` and `centile`."""
    own: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The same, against the controls."""
    flags: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By person, why their norms are missing or doubtful."""
    notes: list[str] = field(default_factory=list)

    def added_to(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of scores, with any norms and their flags."""
        if not (self.published or self.own):
            return table
        columns = {
            f"{task}_{source}{name}": scores[name]
            for source, by_task in (("", self.published), ("control_", self.own))
            for task, scores in by_task.items()
            for name in ("z", "centile")
        }
        flags = ["; ".join(self.flags.get(id_, ())) for id_ in table.index]
        return table.join(pd.DataFrame(columns, table.index)).assign(norms_flags=flags)


def normed_scores(lists: WordLists, demographics: pd.DataFrame) -> Normed:
    """Later lists are compared only if `demographics` has the age then, such as `age_2`."""
    keys = [identifier(id_) for id_ in lists.people]
    if not demographics.index.isin(keys).any():
        raise InputError(
            f"No ID of the lists ({some(list(lists.people))}) is among the participants "
            f"({some(demographics.index)}). Give both files the same IDs."
        )
    people = demographics.reindex(keys).set_axis(list(lists.people))
    counts, normed = _counts(lists), Normed()
    if ageless := [t for t in counts if "age" in people and f"age{visit_of(t)}" not in people]:
        counts = counts.drop(columns=ageless)
        normed.notes.append(
            f"No norms for {some(ageless)}: they need the age at that visit. Give it in a column "
            f"headed like that of age, with {visit_of(ageless[0])} at the end."
        )
    given = [name for name in COVARIATES if name in people]
    for id_, row in people.iterrows():
        later_ages = [f"age{visit_of(task)}" for task in lists.labelled[str(id_)]]
        needed = row[row.index.intersection([*given, *later_ages])]
        if lacking := " or ".join(needed.index[needed.isna()]):
            normed.flags[str(id_)].append(f"no {lacking.replace('female', 'sex')}")
    english = [task for task in counts if cue(task) not in lists.foreign]
    if reason := _why_not_published(lists, given, english):
        if "control" not in people:
            raise InputError(f"{reason} To compare with your own controls, give --controls.")
        normed.notes.append(reason)
    else:
        for task in (task for task in english if cue(task) in PUBLISHED):
            scores = published_scores(cue(task), counts[task], _at_visit(people, task))
            normed.published[task] = scores.assign(count=counts[task])
        _flag_published(normed, lists, people)
    if "control" in people:
        _add_controls(normed, counts, people, people["control"].eq(True))
    if flagged := list(normed.flags):
        normed.notes.append(f"People with norms_flags ({len(flagged)}): {some(flagged)}.")
    return normed


def _counts(lists: WordLists) -> pd.DataFrame:
    rows = {
        id_: {task: len(given.words) for task, given in person.lists.items() if given}
        | {total: person.total(total) for total in usual_totals(person.lists)}
        for id_, person in lists.people.items()
    }
    return pd.DataFrame(list(rows.values()), list(rows), dtype=float)


def _at_visit(people: pd.DataFrame, task: str) -> pd.DataFrame:
    """The covariates that are given, with the age at which a task's list was said."""
    covariates = people.filter(COVARIATES)
    return covariates.assign(age=people[f"age{visit_of(task)}"]) if "age" in people else covariates


def _why_not_published(lists: WordLists, given: list[str], english: list[str]) -> str:
    if not lists.settings.is_english or (lists.foreign and not english):
        return "The published norms are for English lists only."
    if len(given) < len(COVARIATES):
        return (
            "The published norms need age, sex and years of education. Name their columns with "
            "--age, --sex and --education."
        )
    if not PUBLISHED.keys() & set(map(cue, english)):
        return "The published norms are only for animals, vegetables, F and L."
    return ""


def _flag_published(normed: Normed, lists: WordLists, people: pd.DataFrame) -> None:
    for name, years in people.filter(regex="age|education").items():
        low, high = _YEARS_OF_EDUCATION if name == "education" else AGES
        for id_ in years.index[(years < low) | (years >= high + 1)]:
            normed.flags[id_].append(f"{name} outside {low} to {high} years")
    for id_, own in lists.labelled.items():
        for task in normed.published:
            if any(item.second > _LAST_WORD for item in own.get(task, ())):
                normed.flags[id_].append(f"{task} took over the norms' one minute")


def _add_controls(
    normed: Normed, counts: pd.DataFrame, people: pd.DataFrame, controls: pd.Series
) -> None:
    scores = {
        task: control_scores(own, _at_visit(people, task), controls).assign(count=own)
        for task, own in counts.items()
    }
    normed.own = {task: own for task, own in scores.items() if own["z"].notna().any()}
    need = f"at least {FEWEST_CONTROLS} controls with complete data, whose counts differ"
    if not normed.own:
        raise InputError(
            f"Norms of your own need {need}; the lists have {controls.sum()} controls."
        )
    if lacking := [task for task in scores if task not in normed.own]:
        normed.notes.append(f"No norms of your own for {some(lacking)}, which need {need}.")
    adjusted = ", ".join(people.filter(COVARIATES)).replace("female", "sex") or "nothing"
    normed.notes.append(f"Norms from {controls.sum()} controls are adjusted for {adjusted}.")
    for name, ages in people.filter(like="age").items():
        low, high = ages[controls].min(), ages[controls].max()
        for id_ in ages.index[(ages < low) | (ages > high)]:
            normed.flags[id_].append(f"{name} outside the controls' {low:g} to {high:g} years")
