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
    words = [item.meaning for item in items]
    if is_letter(task):
        switches = sum(
            a.key[:2] != b.key[:2]
            and (settings.snafu or not sound_alike(pronounce(a.word), pronounce(b.word)))
            for a, b in pairwise(words)
        )
    else:
        words = [word for word in words if word.subcategories or not settings.snafu]
        groups = [word.subcategories for word in words]
        switches = category_switches(groups, fluid=settings.clusters == "fluid")
    size = len(words) / (switches + 1) - (0 if settings.snafu else 1)
    return {"clustering": size if words else nan, "switching": switches}


def category_switches(subcategories: Sequence[frozenset[str]], *, fluid: bool) -> int:
    clusters, shared = 0, frozenset[str]()
    for own in subcategories:
        common = shared & own
        clusters += not common
        shared = own if fluid or not common else common
    return max(clusters - 1, 0)
