"""People's counts against the published norms, and against the study's own controls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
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
from cogvox.fluency.tasks import cue, task_name
from cogvox.fluency.timing import MINUTE
from cogvox.storage.input_log import some
from cogvox.storage.word_lists import WordLists
from cogvox.study.fluency import FluencyFeatures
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

    def table(self, ids: pd.Index) -> pd.DataFrame:
        columns = {
            f"{task}_{source}{name}": scores[name]
            for source, by_task in (("", self.published), ("control_", self.own))
            for task, scores in by_task.items()
            for name in ("z", "centile")
        }
        flags = ["; ".join(self.flags.get(id_, ())) for id_ in ids]
        return pd.DataFrame(columns, ids).assign(norms_flags=flags)


def normed_scores(lists: WordLists, demographics: pd.DataFrame) -> Normed:
    """`demographics` is from `read_demographics`. Only each person's first lists are compared."""
    keys = [identifier(id_) for id_ in lists.people]
    if not demographics.index.isin(keys).any():
        raise InputError(
            f"No ID of the lists ({some(list(lists.people))}) is among the participants "
            f"({some(demographics.index)}). Give both files the same IDs."
        )
    people = demographics.reindex(keys).set_axis(list(lists.people))
    counts, normed = _counts(lists), Normed()
    if any(cue(task) != task for own in lists.labelled.values() for task in own):
        normed.notes.append("Norms are given for first lists only: later ones have other ages.")
    given = [name for name in COVARIATES if name in people]
    for id_, row in people[given].iterrows():
        if lacking := [name.replace("female", "sex") for name in given if pd.isna(row[name])]:
            normed.flags[str(id_)].append(f"no {' or '.join(lacking)}")
    if reason := _why_not_published(lists.settings, given, counts):
        if "control" not in people:
            raise InputError(f"{reason} To compare with your own controls, give --controls.")
        normed.notes.append(reason)
    else:
        for task in counts.columns.intersection(list(PUBLISHED)):
            scores = published_scores(task, counts[task], people)
            normed.published[task] = scores.assign(count=counts[task])
        _flag_published(normed, lists, people)
    if "control" in people:
        _add_controls(normed, counts, people[given], people["control"].eq(True))
    if flagged := list(normed.flags):
        normed.notes.append(f"People with norms_flags ({len(flagged)}): {some(flagged)}.")
    return normed


def _counts(lists: WordLists) -> pd.DataFrame:
    rows = {
        id_: {task: len(given.words) for task, given in person.lists.items() if given}
        | {total: person.total(total) for total in usual_totals(person.lists)}
        for id_, person in lists.people.items()
    }
    counts = pd.DataFrame(list(rows.values()), list(rows), dtype=float)
    return counts[[task for task in counts if cue(task) == task]]


def _why_not_published(settings: FluencyFeatures, given: list[str], counts: pd.DataFrame) -> str:
    if not settings.is_english:
        return "The published norms are for English lists only."
    if len(given) < len(COVARIATES):
        return (
            "The published norms need age, sex and years of education. Name their columns with "
            "--age, --sex and --education."
        )
    if not PUBLISHED.keys() & set(counts):
        return "The published norms are only for animals, vegetables, F and L."
    return ""


def _flag_published(normed: Normed, lists: WordLists, people: pd.DataFrame) -> None:
    for name, (low, high) in (("age", AGES), ("education", _YEARS_OF_EDUCATION)):
        for id_ in people.index[(people[name] < low) | (people[name] >= high + 1)]:
            normed.flags[id_].append(f"{name} outside {low} to {high} years")
    for id_, own in lists.labelled.items():
        for task in normed.published:
            if any(item.second > _LAST_WORD for item in own.get(task, ())):
                normed.flags[id_].append(f"{task} took over the norms' one minute")
    if schemes := normed.published.keys() & set(map(task_name, lists.settings.schemes)):
        normed.notes.append(f"The norms of {some(sorted(schemes))} are for lists in English.")


def _add_controls(
    normed: Normed, counts: pd.DataFrame, people: pd.DataFrame, controls: pd.Series
) -> None:
    scores: Mapping[str, pd.DataFrame] = {
        task: control_scores(counts[task], people, controls).assign(count=counts[task])
        for task in counts
    }
    normed.own = {task: own for task, own in scores.items() if own["z"].notna().any()}
    need = f"at least {FEWEST_CONTROLS} controls with complete data, whose counts differ"
    if not normed.own:
        raise InputError(
            f"Norms of your own need {need}; the lists have {controls.sum()} controls."
        )
    if lacking := [task for task in scores if task not in normed.own]:
        normed.notes.append(f"No norms of your own for {some(lacking)}, which need {need}.")
    adjusted = ", ".join(people).replace("female", "sex") or "nothing"
    normed.notes.append(f"Norms from {controls.sum()} controls are adjusted for {adjusted}.")
    if "age" in people:
        low, high = np.nanmin(people["age"][controls]), np.nanmax(people["age"][controls])
        for id_ in people.index[(people["age"] < low) | (people["age"] > high)]:
            normed.flags[id_].append(f"age outside the controls' {low:g} to {high:g} years")
