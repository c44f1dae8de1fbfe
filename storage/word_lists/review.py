"""The review file: entries worth a second look, and what a person decided about them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import get_args

import pandas as pd
from upath import UPath

from cogvox.errors import InputError, suggest
from cogvox.fluency.columns import Wanted
from cogvox.fluency.entries import accented_key, is_filler, key
from cogvox.fluency.fillers import Place
from cogvox.fluency.labels import OVERRULED, UNKNOWN, Item, Label, Overrule, Overrules
from cogvox.fluency.lexical import FLOOR, FREQUENCY_SCORES, frequency
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.lists import Labelled
from cogvox.fluency.sounds import in_dictionary
from cogvox.fluency.tasks import cue
from cogvox.storage.tables.reading import read_rows
from cogvox.study.labels import column_key, plain_id

WHERE = ["id", "task", "position", "typed"]
FINDINGS = ["scored_as", "label", "reason", "suggestion"]
DECISIONS = ["read_as", "count_as"]


def review_table(
    labelled: Labelled,
    not_given: Mapping[Place, Sequence[str]],
    wanted: Wanted,
    lexicons: Mapping[str, Lexicon],
    decided: pd.DataFrame,
    *,
    english: bool,
) -> pd.DataFrame:
    """Every correction, intrusion, repetition, unknown word and remark, and every decision."""

    @cache
    def nearest(task: str, letters: str) -> str:
        meanings = lexicons[cue(task)].meanings
        alike = (name for name in meanings if abs(len(name) - len(letters)) < 3)
        return "".join(meanings[m].word for m in get_close_matches(letters, [*alike], 1, 0.75))

    rows = []
    for person, lists in labelled.items():
        for task, items in lists.items():
            for item in items:
                reason = item.reason or _doubt(item, wanted[task] if english else ())
                if reason:
                    where = (person, task, str(item.position), item.typed)
                    offer = nearest(task, item.meaning.key) if reason == UNKNOWN else ""
                    rows.append((*where, item.meaning.word, item.label, reason, offer))
    for (person, task), entries in not_given.items():
        remarks = (entry for entry in entries if not is_filler(entry))
        rows += [(person, task, "", text, "", "ignored", "list not given", "") for text in remarks]
    found = pd.DataFrame(rows, columns=WHERE + FINDINGS, dtype=object)
    decided = decided.drop(columns=FINDINGS, errors="ignore")
    unplaced = decided[~decided.set_index(WHERE).index.isin(found.set_index(WHERE).index)]
    placed = found.merge(decided.drop_duplicates(), on=WHERE, how="left")
    return pd.concat([placed, unplaced], ignore_index=True).fillna("")


def count_stale(review: pd.DataFrame) -> int:
    """How many decisions about particular people reached no entry."""
    reached = {
        (row.id, task, position, accented_key(row.typed))
        for row in review[review["reason"] == OVERRULED].itertuples()
        for task in (row.task, "")
        for position in (row.position, "")
    }
    unplaced = review[(review["label"] == "") & (review["id"] != "")].itertuples()
    places = ((r.id, r.task.lower(), r.position, accented_key(r.typed)) for r in unplaced)
    return sum(place not in reached for place in places)


def _doubt(item: Item, scores: tuple[str, ...]) -> str:
    if item.label == "repetition":
        return "said before"
    if FREQUENCY_SCORES[-1] in scores and frequency(item.meaning.word) <= FLOOR:
        return "unknown word: frequency floored"
    listed = bool(item.meaning.subcategories)
    if "syllables_mean" in scores and not listed and not in_dictionary(item.meaning.word):
        return "pronunciation guessed"
    return ""


def read_decisions(file: UPath | None) -> pd.DataFrame:
    """The rows of a review file in which somebody decided something, by row number."""
    if file is None:
        return pd.DataFrame(columns=WHERE + DECISIONS, dtype=object)
    # Not `read_table`, to which the words `nan` and `null` are missing values.
    rows = read_rows(file, expect=WHERE + DECISIONS)
    start = next((n for n, row in rows.items() if "typed" in map(column_key, row)), None)
    own = {column_key(name): name for name in WHERE + FINDINGS + DECISIONS}
    header = [own.get(column_key(name), name) for name in rows.get(start or 0, [])]
    if start is None or not set(DECISIONS) & set(header):
        raise InputError(f"{file} is no review file; expected columns typed, read_as and count_as.")
    cells = {n: dict(zip(header, row, strict=False)) for n, row in rows.items() if n > start}
    names = list(dict.fromkeys(filter(None, WHERE + DECISIONS + header)))
    table = pd.DataFrame(list(cells.values()), index=list(cells), columns=names, dtype=object)
    table = table.fillna("").map(lambda cell: cell.removeprefix("'"))  # see `write_csv`
    return table[(table[DECISIONS] != "").any(axis=1)]


def renamed_decisions(decided: pd.DataFrame, renamed: Mapping[Place, Place]) -> pd.DataFrame:
    """The decisions of a review file, under the names that a study's rows give the lists."""
    if decided.empty:
        return decided
    places = zip(decided["id"].map(plain_id), decided["task"], strict=True)
    ids, tasks = zip(*(renamed.get(place, place) for place in places), strict=True)
    return decided.assign(id=ids, task=tasks)


def as_overrules(decided: pd.DataFrame, source: str) -> Overrules:
    overrules, problems = defaultdict(list), []
    for number, row in decided.iterrows():
        count_as, labels = row["count_as"].lower(), get_args(Label)
        if count_as not in ("", *labels):
            problems.append(
                f"{source}, row {number}: count_as is '{count_as}'; expected one of "
                f"{', '.join(labels)}.{suggest(count_as, labels)}"
            )
        elif row["position"] and not row["position"].isdecimal():
            problems.append(f"{source}, row {number}: position must be a whole number or blank.")
        elif row["read_as"] and not key(row["read_as"]):
            problems.append(f"{source}, row {number}: read_as holds no word. Use count_as ignored.")
        else:
            place = row["id"], row["task"].lower(), int(row["position"] or 0)
            rule = Overrule(*place, row["read_as"], count_as or None)
            overrules[accented_key(row["typed"])].append(rule)
    if problems:
        raise InputError(*problems)
    return overrules
