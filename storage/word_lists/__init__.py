"""Word lists, from their files to what a scorer takes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.fluency.columns import Wanted, wanted_scores
from cogvox.fluency.entries import accented_key, key
from cogvox.fluency.fillers import sift_lists
from cogvox.fluency.labels import Item, is_struck_out, label_list
from cogvox.fluency.lexicon import BUILT_IN, Lexicon, built_in
from cogvox.fluency.lists import PersonLists, prepare_lists
from cogvox.fluency.scorer import FluencyScorer
from cogvox.fluency.tasks import cue, in_order, is_letter, task_name
from cogvox.storage.features.word_vectors import NoLanguageModel, word_vectors
from cogvox.storage.files import Location, locate
from cogvox.storage.input_log import some
from cogvox.storage.tables.reading import read_rows
from cogvox.storage.word_lists.notes import scoring_notes
from cogvox.storage.word_lists.review import (
    as_overrules,
    count_stale,
    read_decisions,
    renamed_decisions,
    review_table,
)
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

    def scores(self, scorer: FluencyScorer | None = None) -> pd.DataFrame:
        """One row a person. Without a fitted scorer, these people are their own reference."""
        people = list(self.people.values())
        scorer = scorer or FluencyScorer(self.settings).fit(people)
        ids = pd.Index(list(self.people), name="id")
        table = pd.DataFrame(scorer.transform(people), ids, scorer.get_feature_names_out())
        return table.reindex(self.ids)


def score_fluency(path: Location, **settings: Any) -> pd.DataFrame:
    """Score a file of verbal-fluency word lists, as `cogvox fluency` does.

    Parameters
    ----------
    path : path or URL
        A csv, tsv or xlsx file, in any of the usual layouts; `*` matches several.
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
    lists = read_word_lists(FluencyFeatures(fluency=str(path), **settings))
    for note in lists.notes:
        log.warning(note)
    return lists.scores()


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
    more : list of str
        Further files.
    row_ids, borrowed
        As for `read_transcripts`.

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
    wanted = wanted_scores(settings, found)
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
    sifted = sift_lists(lists, lexicons, settings, overrules)
    labelled: dict[str, dict[str, list[Item]]] = {}
    for (person, task), cells in sifted.given.items():
        labelled.setdefault(person, {})[task] = label_list(
            cells, task, lexicons[cue(task)], settings, person=person, overrules=overrules
        )
    if not labelled:
        marks = sorted({entry for entries in sifted.not_given.values() for entry in entries})
        raise InputError(
            f"No list of {', '.join(wanted)} holds a word of its task, only {some(marks)}. Check "
            "the columns and the tasks; words of another language need `schemes` (--scheme)."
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
    people = prepare_lists(given, wanted, lexicons, settings, embed)
    review = partial(review_table, labelled, sifted.not_given, wanted, lexicons, decided)
    if settings.overrules and (stale := count_stale(review())):
        notes.append(f"{stale} overrules match no entry by id, task, position and typed.")
    # Whoever has lists, but of other tasks alone, is no part of this table.
    ids = [id_ for id_ in read.everyone if id_ not in spoken or spoken[id_].keys() & wanted.keys()]
    return WordLists(settings, people, review, tuple(notes), ids)


def read_lexicon(task: str, settings: FluencyFeatures) -> Lexicon:
    """The user's scheme or else the built-in lexicon, with the user's spellings."""
    schemes = {task_name(name): path for name, path in settings.schemes.items()}
    spellings = {task_name(name): path for name, path in settings.spellings.items()}
    lexicon = built_in(task) if task in BUILT_IN else Lexicon({})
    if task in schemes:
        pairs = _pairs(schemes[task], "subcategory,word")
        own = Lexicon.from_scheme(pairs, accents=settings.keeps_accents)
        # A scheme changes the clusters; what a word means stays as it is.
        meanings = {
            letters: replace(known, key=letters, subcategories=meaning.subcategories)
            for letters, meaning in own.meanings.items()
            for known in [lexicon.meanings.get(letters, meaning)]
        }
        lexicon = Lexicon(
            meanings, {w: r for w, r in lexicon.spellings.items() if w not in meanings}
        )
    corrections = {} if settings.snafu else dict(lexicon.spellings)
    if settings.accents == "words":  # `leon` is the scheme's `león`, typed in haste
        names = lexicon.meanings
        corrections |= {key(n): n for n in names if not n.isascii() and key(n) not in names}
    letters_of = accented_key if settings.keeps_accents else key
    if task in spellings:
        for right, wrong in _pairs(spellings[task], "correct,as typed"):
            # SNAFU compares what it has stripped to letters with the list as it stands.
            if settings.snafu:
                corrections[wrong] = right
            elif letters_of(wrong) != letters_of(right):
                corrections[letters_of(wrong)] = right
    return replace(lexicon, spellings=corrections)


def _pairs(path: str, expected: str) -> list[tuple[str, str]]:
    file = locate(path)
    rows = {n: row for n, row in read_rows(file).items() if not row[0].startswith("#")}
    if odd := [n for n, row in rows.items() if len(row) < 2 or any(row[2:])]:
        raise InputError(f"{file}, row {odd[0]}: expected two cells, `{expected}`.")
    if not (pairs := [(row[0], row[1]) for row in rows.values() if key(row[1])]):
        raise InputError(f"{file} holds no words; expected lines of `{expected}`.")
    return pairs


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
