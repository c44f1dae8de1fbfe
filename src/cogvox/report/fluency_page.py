"""A page for one person: their lists with clusters and errors, their timeline and their norms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from math import ceil, isnan

import pandas as pd

from cogvox.fluency.categories import is_switching
from cogvox.fluency.clusters import cluster_switches
from cogvox.fluency.columns import SWITCHES, TOTALS
from cogvox.fluency.labels import Item
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.lists import is_checked, word_scores
from cogvox.fluency.tasks import cue, in_order, is_letter
from cogvox.fluency.timing import BIN, MINUTE
from cogvox.report.page import render
from cogvox.study.fluency import FluencyFeatures

_SHOWN = {
    "raw": "correct",
    "repetitions": "repetitions",
    "intrusions": "intrusions",
    SWITCHES: "correct switches",
    "switching": "switches between clusters",
    "first_latency": "first word after",
    "interval_within": "mean interval within clusters",
    "interval_switch": "mean interval across switches",
}


@dataclass(frozen=True)
class Cluster:
    name: str
    items: list[Item]


@dataclass(frozen=True)
class ShownList:
    title: str
    scores: dict[str, float]
    clusters: list[Cluster]
    ignored: list[Item]
    bins: list[list[Item]]
    """The items of each 15 seconds, if all have a time."""
    has_onsets: bool


def fluency_page(
    person: str,
    lists: Mapping[str, Sequence[Item]],
    lexicons: Mapping[str, Lexicon],
    settings: FluencyFeatures,
    *,
    published: Mapping[str, pd.Series],
    own: Mapping[str, pd.Series],
    flags: Sequence[str],
) -> str:
    """The norms are by task: this person's `count`, `expected`, `z` and `centile`."""
    norms = [
        {"task": _title(task), "source": source, **scores}
        for source, by_task in (("UDS 3", published), ("own controls", own))
        for task, scores in by_task.items()
        if not isnan(scores["z"])
    ]
    shown = [_shown(task, lists[task], lexicons[cue(task)], settings) for task in in_order(lists)]
    return render("fluency.html", person=person, lists=shown, norms=norms, flags=flags, bin=BIN)


def _title(task: str) -> str:
    name, _, number = task.partition("_")
    title = f"Letter {name.upper()}" if is_letter(task) else name.capitalize()
    if name in TOTALS:
        title = " + ".join(name.upper())
    return f"{title}, list {number}" if number else title


def _shown(
    task: str, items: Sequence[Item], lexicon: Lexicon, settings: FluencyFeatures
) -> ShownList:
    said = [item for item in items if item.label != "ignored"]
    alternates = is_switching(cue(task))
    unasked = {"switching", "interval_within", "interval_switch"} if alternates else {SWITCHES}
    wanted = _SHOWN.keys() - unasked
    scores = word_scores(items, task, wanted, settings, lexicon)
    switches = [True] * len(said)
    if is_checked(task, lexicon):
        switches = cluster_switches(said, task, settings)
    numbered = zip(accumulate(switches, initial=0), said, strict=False)
    groups = [[item for _, item in own] for _, own in groupby(numbered, key=lambda pair: pair[0])]
    return ShownList(
        _title(task),
        {
            text: scores[name]
            for name, text in _SHOWN.items()
            if name in wanted and name in scores and not isnan(scores[name])
        },
        [Cluster(_shared(group) if group[1:] or alternates else "", group) for group in groups],
        [item for item in items if item.label == "ignored"],
        _bins(said),
        all(item.exact for item in said),
    )


def _shared(items: Sequence[Item]) -> str:
    shared = frozenset.intersection(*(item.meaning.subcategories for item in items))
    return ", ".join(sorted(shared)).replace("_", " ")


def _bins(items: Sequence[Item]) -> list[list[Item]]:
    if not items or any(isnan(item.second) for item in items):
        return []
    end = max(MINUTE, *(item.second if item.exact else item.second + BIN for item in items))
    bins: list[list[Item]] = [[] for _ in range(ceil(end / BIN))]
    for item in items:
        bins[min(int(item.second // BIN), len(bins) - 1)].append(item)
    return bins
