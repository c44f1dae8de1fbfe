"""Word lists, from their files to what a scorer takes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.fluency.columns import (
    TOTAL,
    Wanted,
    lists_needed,
    usual_totals,
    wanted_scores,
    without_language,
)
from cogvox.fluency.fillers import sift_lists
from cogvox.fluency.labels import is_struck_out
from cogvox.fluency.languages import languages_with_frequencies
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.lists import Labelled, PersonLists, prepare_lists, word_scores
from cogvox.fluency.scorer import FluencyScorer
from cogvox.fluency.tasks import cue, in_order, is_letter, task_name
from cogvox.fluency.timing import BIN_SCORES, TIME_SCORES
from cogvox.storage.features.word_vectors import NoLanguageModel, word_vectors
from cogvox.storage.files import Location, locate
from cogvox.storage.input_log import some
from cogvox.storage.word_lists.labelling import foreign_categories, label_lists, require_english
from cogvox.storage.word_lists.notes import scoring_notes
from cogvox.storage.word_lists.review import (
    as_overrules,
    count_stale,
    read_decisions,
    renamed_decisions,
    review_table,
)
from cogvox.storage.word_lists.schemes import read_lexicon
from cogvox.storage.word_lists.times import set_times
from cogvox.storage.word_lists.transcripts import Spoken, Transcripts, read_transcripts
from cogvox.study.fluency import FluencyFeatures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordLists:
    settings: FluencyFeatures
    people: dict[str, PersonLists]
    review: Callable[[], pd.DataFrame]
    """Makes the table of entries that a person might check."""
    notes: tuple[str, ...]
    """What a user should know, though it stops nothing."""
    ids: Sequence[str]
    """Those of `people`, and of whoever is in the files but was given no list."""
    labelled: Labelled
    """The entries of every list that is scored."""
    lexicons: Mapping[str, Lexicon]
    foreign: Sequence[str]
    """The categories that are not in English, if no language is named."""

    def scores(self, scorer: FluencyScorer | None = None) -> pd.DataFrame:
        """One row a person. Without a fitted scorer, these people are their own reference."""
        people = list(self.people.values())
        scorer = scorer or FluencyScorer(self.settings).fit(people)
        ids = pd.Index(list(self.people), name="id")
        table = pd.DataFrame(scorer.transform(people), ids, scorer.get_feature_names_out())
        if self.settings.scores in ("raw", "novel") and not self.settings.as_before:
            totals = usual_totals(people[0].lists)
            unasked = {f"{t}_{TOTAL}": [person.total(t) for person in people] for t in totals}
            times = self._times() if self.settings.scores == "novel" else None
            table = pd.concat([table, pd.DataFrame(unasked, ids), times], axis=1)
        return table.reindex(pd.Index(self.ids, name="id"))

    def _times(self) -> pd.DataFrame:
        """The scores of time, as far as each task's times allow them."""
        columns: dict[str, dict[str, float]] = {}
        for task, names in _timed_tasks(self.labelled).items():
            lexicon = self.lexicons[cue(task)]
            scores = {
                person: word_scores(lists[task], task, set(names), self.settings, lexicon)
                for person, lists in self.labelled.items()
                if task in lists
            }
            for name in names:
                columns[f"{task}_{name}"] = {p: own.get(name, np.nan) for p, own in scores.items()}
        return pd.DataFrame(columns, list(self.people), dtype=float)


def _timed_tasks(labelled: Labelled) -> Wanted:
    """The scores of time that each task has the times for."""
    found = {
        (task, item.exact)
        for lists in labelled.values()
        for task, items in lists.items()
        for item in items
        if not isnan(item.second)
    }
    return {
        task: TIME_SCORES if (task, True) in found else tuple(BIN_SCORES.values())
        for task in in_order(task for task, _ in found)
    }


def score_fluency(
    path: Location,
    *,
    participants: Location | None = None,
    age: str | None = None,
    sex: str | None = None,
    education: str | None = None,
    female: str | int | None = None,
    controls: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Score a file of verbal-fluency word lists, as `cogvox fluency` does.

    Parameters
    ----------
    path : path or URL
        A csv, tsv or xlsx file, in any of the usual layouts; `*` matches several.
    participants : path or URL, optional
        A table with a row for each person, or a study file. It adds z-scores and centiles.
    age : str, optional
        The column of age in `participants`, if its heading is unusual.
    sex : str, optional
        The column of sex in `participants`, if its heading is unusual.
    education : str, optional
        The column of education in `participants`, if its heading is unusual.
    female : str or int, optional
        The code for female, if the sexes are numbers.
    controls : str, optional
        A column and a label, such as `group=CN`, for norms of your own.
    **settings
        Those of `FluencyFeatures`, such as `tasks` and `scores`.

    Returns
    -------
    DataFrame
        A row for each person, and a column for each score.

    Examples
    --------
    >>> cogvox.score_fluency("lists.csv", scores="raw")["animals_raw"].tolist()
    [2.0]
    """
    from cogvox.storage.word_lists.demographics import read_norms  # which imports this module

    lists = read_word_lists(FluencyFeatures(fluency=str(path), **settings))
    normed = read_norms(
        lists, participants, female=female, controls=controls, age=age, sex=sex, education=education
    )
    for note in (*lists.notes, *normed.notes):
        log.warning(note)
    return normed.added_to(lists.scores())


def read_word_lists(
    settings: FluencyFeatures,
    *,
    more: Sequence[str] = (),
    row_ids: Sequence[str] = (),
    borrowed: bool = False,
) -> WordLists:
    """Read, label and prepare the lists in `settings.fluency`.

    Parameters
    ----------
    settings : FluencyFeatures
        Which files to read, and by which rules.
    more : list of str
        Further files; `*` matches several.
    row_ids : list of str
        Two or more headings that together name a row of a study, such as a person's and an event's.
        Each such row then has its own lists, under an ID like `7_baseline`.
    borrowed : bool
        Whether the settings were written for other files, whose columns these need not have.

    Returns
    -------
    WordLists
        Its `people` go to a `FluencyScorer`; `scores()` and `review()` are tables.

    Examples
    --------
    >>> from cogvox.storage.word_lists import read_word_lists
    >>> from cogvox.study.fluency import FluencyFeatures
    >>> list(read_word_lists(FluencyFeatures(fluency="lists.csv", scores="raw")).people)
    ['P1']
    """
    files = [file for pattern in (settings.fluency, *more) for file in _matching(pattern)]
    several = row_ids if len(row_ids) > 1 else ()
    return _prepare(read_transcripts(files, settings, row_ids=several, borrowed=borrowed), settings)


def prepare_word_lists(spoken: Spoken, settings: FluencyFeatures) -> WordLists:
    """`read_word_lists` for lists in memory.

    Parameters
    ----------
    spoken : dict
        By person and then by task, the words in the order in which they were said.
    settings : FluencyFeatures
        Its `fluency` is not read.

    Returns
    -------
    WordLists
        As from `read_word_lists`.

    Examples
    --------
    >>> from cogvox.storage.word_lists import prepare_word_lists
    >>> from cogvox.study.fluency import FluencyFeatures
    >>> settings = FluencyFeatures(fluency="-", scores="raw")
    >>> lists = prepare_word_lists({"P1": {"animals": ["dog", "cat", "dog"]}}, settings)
    >>> lists.scores()["animals_repetitions"].tolist()
    [1.0]
    """
    return _prepare(Transcripts(spoken, list(spoken)), settings)


def _prepare(read: Transcripts, settings: FluencyFeatures) -> WordLists:
    spoken = read.spoken
    found = in_order(task for lists in spoken.values() for task in lists)
    wanted = lists_needed(wanted_scores(settings, found))
    lexicons = {task: read_lexicon(task, settings) for task in in_order(map(cue, wanted))}
    notes = read.notes + _check_tasks(wanted, found, lexicons, settings)
    decided = read_decisions(locate(settings.overrules) if settings.overrules else None)
    if settings.overrules and decided.empty:
        raise InputError(
            f"{settings.overrules} holds no decisions. Write them in its columns read_as (another "
            "word) and count_as (another label); changes to other columns have no effect."
        )
    decided = renamed_decisions(decided, read.renamed)
    overrules = as_overrules(decided, str(settings.overrules))
    lists = {(p, task): own[task] for p, own in spoken.items() for task in wanted if task in own}
    require_english(lists, lexicons, settings)
    notes += set_times(lists.items(), settings)
    sifted = sift_lists(lists, lexicons, settings, overrules)
    labelled = label_lists(sifted.given, lexicons, settings, overrules)
    if not labelled:
        marks = sorted({entry for entries in sifted.not_given.values() for entry in entries})
        raise InputError(
            f"No list of {', '.join(wanted)} holds a word of its task, only {some(marks)}. Check "
            "the columns and the tasks; words of another language need `language` (--language) and "
            "`schemes` (--scheme)."
        )
    notes += scoring_notes(read, wanted, lexicons, sifted, labelled)

    def embed(texts: Sequence[str]) -> Mapping[str, np.ndarray]:
        try:
            return word_vectors(texts, folder=settings.model_folder)
        except NoLanguageModel as error:
            notes.append(f"{error} The semantic scores are left empty; all others are computed.")
            return {}

    given = {
        person: kept
        for person, own in labelled.items()
        if (kept := {task: items for task, items in own.items() if not is_struck_out(items)})
    }
    if not given:
        raise InputError(f"{settings.overrules} ignores every list. Leave some words to score.")
    _check_times(wanted, given, settings)
    foreign = foreign_categories(sifted.given, lexicons, settings)
    wanted = without_language(wanted, foreign)
    notes += _language_notes(settings, foreign)
    people = prepare_lists(given, wanted, lexicons, settings, embed)
    review = partial(
        review_table,
        labelled,
        sifted.not_given,
        wanted,
        lexicons,
        decided,
        english=settings.is_english,
    )
    if settings.overrules and (stale := count_stale(review())):
        notes.append(f"{stale} overrules match no entry by id, task, position and typed.")
    # Whoever has lists, but of other tasks alone, is no part of this table.
    ids = [id_ for id_ in read.everyone if id_ not in spoken or spoken[id_].keys() & wanted.keys()]
    return WordLists(settings, people, review, tuple(notes), ids, given, lexicons, foreign)


def _check_times(wanted: Wanted, labelled: Labelled, settings: FluencyFeatures) -> None:
    asked = [task for task, scores in wanted.items() if set(scores) & set(TIME_SCORES)]
    if asked and not _timed_tasks(labelled).keys() & set(asked):
        fix = (
            "They are not read with `snafu` (--snafu)."
            if settings.snafu
            else "Give a column `onset` or `bin`, or name one with `time_column` (--time-column); "
            "or head the columns of words like `animals_0_15`."
        )
        raise InputError(f"Scores of time need times, which no list of {some(asked)} has. {fix}")


def _language_notes(settings: FluencyFeatures, foreign: Sequence[str]) -> list[str]:
    if foreign:
        return [
            f"The words for {some(foreign)} seem not to be English, so scores of frequency, sound "
            "and meaning are left empty. Name the language with `language` (--language)."
        ]
    if settings.is_english:
        return []
    lacking = "pronunciations, word vectors or letter rules"
    if settings.language not in languages_with_frequencies():
        lacking = f"word frequencies, spelling corrections, {lacking}"
    return [
        f"For the language '{settings.language}' there are no {lacking}. Scores that need them "
        "are left empty, and any word with a task's letter is valid."
    ]


def _matching(pattern: str) -> list[UPath]:
    path = locate(pattern)
    if "*" not in path.name:
        return [path]
    found = path.parent.glob(path.name)
    # Excel leaves a lock file beside an open workbook, and macOS a file of attributes beside any.
    if files := sorted(file for file in found if not file.name.startswith(("~$", "._"))):
        return files
    raise InputError(f"No file matches {path}.")


def _check_tasks(
    wanted: Wanted, found: Sequence[str], lexicons: Mapping[str, Lexicon], settings: FluencyFeatures
) -> list[str]:
    """Refuse tasks that nobody was given, and say which cannot be checked."""
    named = {*wanted, *map(task_name, [*settings.schemes, *settings.spellings])}
    if absent := in_order(named - set(found)):
        raise InputError(
            *(
                f"The lists have no task '{task}'; they have {', '.join(found)}."
                + suggest(task, found)
                for task in absent
            )
        )
    return [
        f"There is no lexicon of {task}, so every word counts as valid, and intrusions, clustering "
        "and switching are left empty. Give one with `schemes` (--scheme)."
        for task, lexicon in lexicons.items()
        if not lexicon.meanings and not is_letter(task)
    ]
