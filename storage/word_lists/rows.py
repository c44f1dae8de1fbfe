"""Giving each row of a study its own word lists."""

import pandas as pd

from cogvox.fluency.lists import PersonLists
from cogvox.storage.input_log import InputLog, nothing_matches
from cogvox.storage.tables.reading import find_column
from cogvox.storage.word_lists import WordLists, read_word_lists
from cogvox.storage.word_lists.visits import names_visits
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.inputs import Participants
from cogvox.study.labels import identifier, plain_id


def match_word_lists(
    name: str,
    settings: FluencyFeatures,
    rows: pd.DataFrame,
    people: Participants,
    log: InputLog,
) -> dict[str, PersonLists]:
    """By the rows' IDs, or else by their person and visit."""
    read = read_word_lists(settings, row_ids=people.id_columns)
    keys = {id_: identifier(id_) for id_ in rows.index}
    if not _matched(read, keys) and len(people.id_columns) > 1:  # the IDs may be whole as they are
        whole = read_word_lists(settings)
        read = whole if _matched(whole, keys) else read
    if not _matched(read, keys) and (columns := _person_and_visit(settings, rows, people)):
        read = read_word_lists(settings, row_ids=columns)
        cells = rows[columns].dropna().map(plain_id)
        keys = {id_: identifier("_".join(own)) for id_, *own in cells.itertuples()}
    log.notes += read.notes
    found, ours = _matched(read, keys), set(keys.values())
    strays = [id_ for id_ in read.people if identifier(id_) not in ours]
    if not found:
        raise nothing_matches(f"features.{name}", rows.index, strays)
    log.strays.update(dict.fromkeys(strays, f"has word lists in {name}, but no row"))
    log.unmatched(rows.index.difference(list(found)), strays, lacking=f"no lists in {name}")
    return found


def _matched(read: WordLists, keys: dict[str, str]) -> dict[str, PersonLists]:
    theirs = {identifier(id_): lists for id_, lists in read.people.items()}
    return {id_: theirs[key] for id_, key in keys.items() if key in theirs}


def _person_and_visit(
    settings: FluencyFeatures, rows: pd.DataFrame, people: Participants
) -> list[str]:
    """The participants' columns that say whose visit a row is, and which."""
    person = find_column(rows, people.person) if people.person else None
    named = [column for name in settings.visit_columns if (column := find_column(rows, name))]
    visits = named or [column for column in rows if column != person and names_visits(column)][:1]
    return [person, *visits] if person and visits else []
