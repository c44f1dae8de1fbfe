"""Which columns of a file of word lists hold the IDs, the tasks and the words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise, takewhile

from cogvox.errors import InputError
from cogvox.fluency.entries import accented, is_filler, key, split_entries
from cogvox.fluency.lexicon import BUILT_IN
from cogvox.fluency.tasks import HEADINGS, evident_task, task_name
from cogvox.storage.tables.reading import Rows
from cogvox.storage.word_lists.headings import (
    EVENTS,
    IDS,
    ITEMS,
    MAYBE_TASKS,
    NUMBERED,
    POSITIONS,
    REPEATS,
    TASKS,
    matching,
    named_columns,
    numbers_in,
)
from cogvox.study.fluency import FluencyFeatures
from cogvox.study.labels import column_key

_MOST_TASKS = 30


@dataclass(frozen=True)
class ListLayout:
    """Which columns hold what."""

    id: int
    words: dict[str, list[int]]
    """By the task that their heading names, which may be none."""
    tasks: Sequence[int] = ()
    repeats: Sequence[int] = ()
    position: int | None = None
    ignored: Sequence[int] = ()
    """Those for which no role is to be guessed."""
    times: Mapping[int, int] = field(default_factory=dict)
    """The column of times for each column of words that has one."""

    @property
    def word_columns(self) -> list[int]:
        return [at for own in self.words.values() for at in own]

    @property
    def read(self) -> set[int]:
        roles = [self.id, *self.tasks, *self.repeats, self.position, *self.times.values()]
        return {at for at in roles if at is not None}.union(self.word_columns)


def find_layout(
    source: str, header: list[str], body: Rows, settings: FluencyFeatures, row_ids: Sequence[str]
) -> ListLayout:
    """A column has the role that the settings give it, or else its heading or its cells.

    `row_ids` are the headings that together name a row of the study, if it takes several.
    """
    named = {
        setting: list(dict.fromkeys(at for name in names for at in matching(header, name)))
        for setting, names in named_columns(settings).items()
    }
    taken = {at for columns in named.values() for at in columns}
    categories = {*HEADINGS, *map(task_name, (*(settings.tasks or ()), *settings.schemes))}

    def columns(known: Sequence[str]) -> list[int]:
        return [at for name in known for at in matching(header, name) if at not in taken]

    def names_tasks(at: int) -> bool:
        found = {task_name(cell) for cell in {row[at] for row in body.values()} if cell}
        return bool(found) and all(task in categories or len(task) == 1 for task in found)

    headed = [at for at, heading in enumerate(header) if heading and at not in taken]
    id_ = (named["id"] or columns(IDS) or columns(row_ids) or headed or [0])[0]
    taken.add(id_)
    tasks = named["task_column"] or columns(TASKS) or [*filter(names_tasks, columns(MAYBE_TASKS))]
    if not any(header) and len(header) > 2 and names_tasks(1):
        tasks = [1]
    events = columns(row_ids)
    taken.update(tasks, events)
    if named["word_columns"]:
        others = {id_, *tasks}.union(*(own for n, own in named.items() if n != "word_columns"))
        chosen = [at for at in named["word_columns"] if at not in others]
        words = _named_words(header, body, chosen, categories, bool(tasks))
    else:
        items = [at for at in columns(ITEMS) if has_words(body, at)][:1]
        items = items and columns([header[items[0]]])
        words = _headed_words(header, body, id_, items, taken, categories)
    if not words:
        known = [at for at in headed if at not in taken and _evident(body, [at]) in BUILT_IN]
        if len(known) != 1:
            raise InputError(
                f"{source}: no column of words among ({', '.join(filter(None, header[:12]))}). "
                "Name them with `word_columns` (--word-column), or head them `item`, or `word1`, "
                "`word2`, ..., or with a task such as `animals`."
            )
        words = {"": known}
    words = {task: _by_number(header, own) for task, own in words.items()}
    taken.update(*words.values())
    if not tasks and "" in words:
        unused = (at for at in headed if at not in taken)
        tasks = [at for at in unused if _holds_tasks(body, at, id_, words[""], categories)][:1]
        taken.update(tasks)
    position = named["position_column"] or columns(POSITIONS) or columns(["item"])
    usual = [at for at in columns([*EVENTS, *REPEATS]) if not _numbers_words(body, at, words)]
    repeats = list(dict.fromkeys([*events, *named["visit_columns"], *usual]))
    ignored = [*named["ignore_columns"], *named["time_column"]]
    return ListLayout(id_, words, tasks, repeats, next(iter(position), None), ignored)


def _headed_words(
    header: list[str],
    body: Rows,
    id_: int,
    items: list[int],
    taken: Collection[int],
    categories: Collection[str],
) -> dict[str, list[int]]:
    """The columns of words by the task in their heading, or under no task."""
    alike = defaultdict(list)
    for at, heading in enumerate(header):
        if not items and at not in taken:
            alike[task_name(heading)].append(at)
    # A task's columns are judged together, since the last of them hold few words.
    heads = {
        at: task
        for task, columns in alike.items()
        if _heads_task(task, body, columns, categories)
        for at in dropwhile(lambda at: _holds_totals(body, at), columns)
    }
    words: dict[str, list[int]] = defaultdict(list)
    above: str | None = None
    for at, heading in enumerate(header):
        if at in taken:
            above = None
        elif at in heads:
            above = heads[at]
        elif at in items or (not items and NUMBERED.fullmatch(column_key(heading))):
            above = above or ""
        elif heading or (above is None and (items or at < id_)):
            above = None
        else:
            above = above or ""  # a blank heading continues the one before
        if above is not None:
            words[above].append(at)
    if len(words) > 1 and not any(has_words(body, at) for at in words.get("", ())):
        words.pop("", None)
    return dict(words)


def _named_words(
    header: list[str], body: Rows, named: list[int], categories: Collection[str], has_tasks: bool
) -> dict[str, list[int]]:
    """Headings that differ in more than their numbers may stand for different tasks."""
    stems: dict[str, list[int]] = defaultdict(list)
    for at in sorted(named):
        unheaded = takewhile(lambda later: not header[later], range(at + 1, len(header)))
        stems[accented(header[at])] += [at, *unheaded]
    stems = {stem: own for stem, own in stems.items() if any(has_words(body, at) for at in own)}
    words: dict[str, list[int]] = defaultdict(list)
    for stem, columns in stems.items():
        mentioned = map(task_name, [stem, *stem.split()])
        task = next((t for t in mentioned if _heads_task(t, body, columns, categories)), "")
        if not task and len(stems) > 1:
            task = _evident(body, columns) or task_name(stem)
        words["" if has_tasks else task] += columns
    return {task: sorted(columns) for task, columns in words.items()}


def _by_number(header: list[str], columns: list[int]) -> list[int]:
    """`word2` comes before `word10`, wherever an export has put it."""
    numbers = {at: numbers_in(header[at]) for at in columns}
    one_series = len({key(header[at]) for at in columns}) == 1 and all(numbers.values())
    distinct = len(set(numbers.values())) == len(columns)
    return sorted(columns, key=numbers.__getitem__) if one_series and distinct else columns


def has_words(body: Rows, at: int) -> bool:
    return not all(is_filler(row[at]) for row in body.values())


def words_in(rows: Iterable[list[str]], columns: Sequence[int]) -> list[str]:
    """The entries in some columns, without their fillers."""
    entries = split_entries([row[at] for row in rows for at in columns if not is_filler(row[at])])
    return [entry for entry in entries if not is_filler(entry)]


def _evident(body: Rows, columns: Sequence[int]) -> str | None:
    return evident_task(words_in(body.values(), columns))


def _holds_totals(body: Rows, at: int) -> bool:
    return not has_words(body, at) and any(row[at].isdecimal() for row in body.values())


def _numbers_words(body: Rows, at: int, words: dict[str, list[int]]) -> bool:
    """Whether a column such as `trial` counts the words of a list, and not the lists."""
    cells = [row[at] for row in body.values()]
    steps = sum(a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(cells))
    if steps < 2 or 2 * steps <= len(cells):
        return False
    entries = words_in(body.values(), [column for own in words.values() for column in own])
    return len(" ".join(entries).split()) < 1.5 * len(cells)


def _heads_task(task: str, body: Rows, columns: list[int], categories: Collection[str]) -> bool:
    """`F1` heads words that start with F, but `V1` is only the first of R's columns."""
    if len(task) != 1:
        return task in categories
    # Each word once, so that no remark outvotes them by standing in many cells.
    words = set(map(key, words_in(body.values(), columns)))
    fitting = sum(word.startswith(key(task)) for word in words)
    if not fitting or 4 * fitting < len(words):
        return False
    return 2 * fitting > len(words) or evident_task(sorted(words)) not in BUILT_IN


def _holds_tasks(
    body: Rows, at: int, id_: int, words: list[int], categories: Collection[str]
) -> bool:
    """Whether a column of any heading names tasks. The letters F and M may be sexes."""
    rows_of = defaultdict(list)
    for row in body.values():
        if row[at]:
            rows_of[task_name(row[at])].append(row)
    everyone = {row[id_] for row in body.values() if row[id_]}
    covered = {row[id_] for rows in rows_of.values() for row in rows}
    if len(rows_of) > _MOST_TASKS or not everyone <= covered:
        return False
    if any(task in categories for task in rows_of):
        return True
    letters = [task for task in rows_of if len(task) == 1]
    return bool(letters) and all(
        evident_task(words_in(rows_of[task], words)) == key(task) for task in letters
    )
