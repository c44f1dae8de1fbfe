"""Troyer's clustering and switching."""

from collections.abc import Sequence
from itertools import pairwise
from math import nan

from cogvox.fluency.labels import Item
from cogvox.fluency.sounds import pronounce, sound_alike
from cogvox.fluency.tasks import is_letter
from cogvox.study.fluency import FluencyFeatures

CLUSTER_SCORES = ("clustering", "switching")


def cluster_scores(items: Sequence[Item], task: str, settings: FluencyFeatures) -> dict[str, float]:
    """Mean cluster size, counted from a cluster's second word, and the number of switches.

    SNAFU counts from the first word, links letter words by their first two letters alone, and
    drops the intrusions of a category task.
    """
    if settings.snafu and not is_letter(task):
        items = [item for item in items if item.meaning.subcategories]
    switches = sum(cluster_switches(items, task, settings))
    size = len(items) / (switches + 1) - (0 if settings.snafu else 1)
    return {"clustering": size if items else nan, "switching": switches}


def cluster_switches(items: Sequence[Item], task: str, settings: FluencyFeatures) -> list[bool]:
    """For each item after the first, whether it starts a new cluster."""
    words = [item.meaning for item in items]
    if not is_letter(task):
        groups = [word.subcategories for word in words]
        return category_switches(groups, fluid=settings.clusters == "fluid")
    by_sound = settings.is_english and not settings.snafu
    return [
        a.key[:2] != b.key[:2]
        and not (by_sound and sound_alike(pronounce(a.word), pronounce(b.word)))
        for a, b in pairwise(words)
    ]


def category_switches(subcategories: Sequence[frozenset[str]], *, fluid: bool) -> list[bool]:
    starts, shared = [], frozenset[str]()
    for own in subcategories:
        common = shared & own
        starts.append(not common)
        shared = own if fluid or not common else common
    return starts[1:]


def correct_switches(items: Sequence[Item]) -> int:
    """In category switching, how often a correct word is of another category than the last."""
    groups = [item.meaning.subcategories for item in items if item.label == "correct"]
    return sum(len(a | b) > 1 for a, b in pairwise(groups) if a and b)
