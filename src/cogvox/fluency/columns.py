"""The names of the scores, and which of them a study asks for."""

import re
from collections.abc import Collection, Iterable

from cogvox.errors import InputError, suggest
from cogvox.fluency.categories import is_switching
from cogvox.fluency.clusters import CLUSTER_SCORES
from cogvox.fluency.lexical import FREQUENCY_SCORES
from cogvox.fluency.similarity import MEASURES
from cogvox.fluency.tasks import cue, in_order, task_name, visit_of
from cogvox.fluency.timing import TIME_SCORES
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.section import as_list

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
SWITCHES = "correct_switches"
TOTAL = "total"
TOTALS = ("fas", "cfl", "fl")
"""The letters whose counts are added up unasked."""
_GROUPS = {"raw": RAW_SCORES, "novel": ALL_SCORES, "time": TIME_SCORES}
_NAMES = (*ALL_SCORES, *TIME_SCORES, SWITCHES, TOTAL)
_COLUMN = re.compile(r"([^\W\d_]+(?:_\d+)?)_(.+)")

Wanted = dict[str, tuple[str, ...]]
"""The scores to compute, by task."""


def wanted_scores(settings: FluencyFeatures, tasks_found: Iterable[str]) -> Wanted:
    groups = as_list(settings.scores)
    if not groups or not _GROUPS.keys() >= set(groups):
        return _named(settings.scores)
    named = [task_name(task) for task in settings.tasks or ()]
    tasks = in_order([*named, *(task for task in tasks_found if not named or cue(task) in named)])
    scores = tuple(dict.fromkeys(score for group in groups for score in _GROUPS[group]))
    counts_switches = "raw" in scores and not settings.as_before
    return {
        task: (*scores, SWITCHES) if counts_switches and is_switching(cue(task)) else scores
        for task in tasks
    }


def letters_of(total: str) -> list[str]:
    """The lists that a total adds up: `fl_2` has `f_2` and `l_2`."""
    return [letter + visit_of(total) for letter in cue(total)]


def lists_needed(wanted: Wanted) -> Wanted:
    """With each total replaced by the lists of its letters."""
    needed = {task: scores for task, scores in wanted.items() if TOTAL not in scores}
    letters = (own for task in wanted if task not in needed for own in letters_of(task))
    return needed | {letter: ("raw",) for letter in letters if letter not in needed}


def without_language(wanted: Wanted, categories: Collection[str]) -> Wanted:
    """Without the scores that need to know the language of these categories."""

    def needs_language(score: str) -> bool:
        return score.startswith(("frequency_", "syllables_", "phonological_", "semantic_"))

    return {
        task: tuple(s for s in scores if not (cue(task) in categories and needs_language(s)))
        for task, scores in wanted.items()
    }


def usual_totals(tasks: Iterable[str]) -> list[str]:
    """Those whose letters are all among `tasks`."""
    tasks = set(tasks)
    visits = sorted(set(map(visit_of, tasks)))
    totals = [letters + visit for letters in TOTALS for visit in visits]
    return [total for total in totals if tasks.issuperset(letters_of(total))]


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
        if score in _NAMES and (score != TOTAL or 1 < len(cue(task)) <= 4):
            wanted[task] = (*wanted.get(task, ()), score)
        else:
            problems.append(
                f"`scores` names '{column}'; expected a task and a score, such as animals_raw."
                + suggest(column, (f"{task}_{known}" for known in _NAMES))
            )
    if problems or not wanted:
        raise InputError(*problems or ['`scores` is empty. Write "raw", "novel" or some columns.'])
    return wanted
