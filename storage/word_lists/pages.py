"""The files of `cogvox fluency --pages`."""

from cogvox.report.fluency_page import fluency_page
from cogvox.storage.word_lists import WordLists
from cogvox.storage.word_lists.norms import Normed
from cogvox.study.labels import safe_name


def person_pages(lists: WordLists, normed: Normed) -> dict[str, bytes]:
    """By file name."""
    return {
        f"{safe_name(person)}.html": fluency_page(
            person,
            lists.labelled[person],
            lists.lexicons,
            lists.settings,
            published={task: scores.loc[person] for task, scores in normed.published.items()},
            own={task: scores.loc[person] for task, scores in normed.own.items()},
            flags=normed.flags.get(person, ()),
        ).encode()
        for person in lists.people
    }
