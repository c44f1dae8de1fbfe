"""The names of the scores, and which of them a study asks for."""

import re
from collections.abc import Iterable

from cogvox.errors import InputError, suggest
from cogvox.fluency.clusters import CLUSTER_SCORES
from cogvox.fluency.lexical import FREQUENCY_SCORES
from cogvox.fluency.similarity import MEASURES
from cogvox.fluency.tasks import cue, in_order, task_name
from cogvox.study.fluency import FluencyFeatures

RAW_SCORES = ("raw", "intrusions", "repetitions")
WEIGHTED_SCORES = (
    "algebraic_connectivity",
    "average_degree",
    "diameter",
    "radius",
    "coherence",
    "similarity_range",
)
THRESHOLDED_SCORES = (
    "clustering_coefficient",
    "transitivity",
    "max_betweenness",
    "ph_clustering",
    "ph_switching",
)
ICA_SCORES = tuple(f"ica_{number:02}" for number in range(1, 21))
ALL_SCORES = (
    *RAW_SCORES,
    *FREQUENCY_SCORES,
    "syllables_mean",
    *CLUSTER_SCORES,
    *(f"{m}_{score}" for m in MEASURES for score in WEIGHTED_SCORES + THRESHOLDED_SCORES),
    *ICA_SCORES,
)
_COLUMN = re.compile(r"([^\W\d_]+(?:_\d+)?)_(.+)")

Wanted = dict[str, tuple[str, ...]]
"""The scores to compute, by task."""


def wanted_scores(settings: FluencyFeatures, tasks_found: Iterable[str]) -> Wanted:
    if not isinstance(settings.scores, str):
        return _named(settings.scores)
    named = [task_name(task) for task in settings.tasks or ()]
    tasks = in_order([*named, *(task for task in tasks_found if not named or cue(task) in named)])
    return dict.fromkeys(tasks, RAW_SCORES if settings.scores == "raw" else ALL_SCORES)


def measures_of(scores: Iterable[str]) -> list[str]:
    """The similarities behind some scores."""
    prefixes = {score.partition("_")[0] for score in scores}
    return [measure for measure in MEASURES if measure in prefixes]


def _named(columns: Iterable[str]) -> Wanted:
    wanted: Wanted = {}
    problems = []
    for column in dict.fromkeys(columns):
        parts = _COLUMN.fullmatch(column.lower())
        task, score = parts.groups() if parts else ("animals", "")
        if score in ALL_SCORES:
            wanted[task] = (*wanted.get(task, ()), score)
        else:
            problems.append(
                f"`scores` names '{column}'; expected a task and a score, such as animals_raw."
                + suggest(column, (f"{task}_{known}" for known in ALL_SCORES))
            )
    if problems or not wanted:
        raise InputError(*problems or ['`scores` is empty. Write "raw", "novel" or some columns.'])
    return wanted
