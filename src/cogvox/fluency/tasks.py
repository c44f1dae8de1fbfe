"""The names of tasks: `animals`, `f`, and `animals_2` for a person's second list of animals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cogvox.fluency.entries import accented, accented_key, is_filler, key, normalise
from cogvox.fluency.lexicon import BUILT_IN, Lexicon, built_in

CATEGORIES = (*BUILT_IN, "fruits", "foods", "tools", "furniture", "clothing", "supermarket")
_ALIASES = {name.removesuffix("s"): name for name in CATEGORIES} | {
    "veg": "vegetables",
    "veggies": "vegetables",
}
HEADINGS = (*CATEGORIES, "verbs", "fruitsandvegetables", "switching", "fruitfurniture")
"""The tasks that are known as headings of columns."""
_GENERIC_WORDS = [
    "letter", "letters", "word", "words", "item", "items", "response", "responses", "fluency",
    "verbal", "category", "semantic", "phonemic", "phonological", "task", "list", "test", "trial",
    "naming", "sheet", "starting", "with",
]  # fmt: skip
_FAS = {"f": 0, "a": 1, "s": 2}
_NOTHING = {"missing", "na", "nan", "nil", "none", "null"}
_SECONDS = re.compile(r"(?<=\d[05])(s|[ _]?sec(ond)?s?)$", re.IGNORECASE)


@lru_cache(maxsize=2**10)
def task_name(text: str) -> str:
    """`Letter F` is `f`, and `Animal fluency` is `animals`. Empty if the text names no task."""
    text = _SECONDS.sub("", text)
    name = key("".join(word for word in normalise(text).split() if word not in _GENERIC_WORDS))
    if len(name) == len("letterf"):
        name = name.removeprefix("letter")
    if len(name) == 1:  # Å is another task than A
        return next((w for w in accented(text).split() if len(w) == 1 and key(w) == name), name)
    return _ALIASES.get(name, name)


def is_letter(task: str) -> bool:
    return len(cue(task)) == 1


def cue(task: str) -> str:
    """The category or letter that was asked for."""
    return task.partition("_")[0]


def visit_of(task: str) -> str:
    """`_2` for a second list, and nothing for a first."""
    return task.removeprefix(cue(task))


def answers(word: str, task: str, lexicon: Lexicon) -> bool:
    """Whether a word is known to belong to a task. In a category without a lexicon, none is."""
    if lexicon.meanings:
        return bool(lexicon.find(accented_key(word)) or lexicon.find(key(word)))
    return is_letter(task) and key(word).startswith(key(task))


def means_nothing(entry: str, task: str) -> bool:
    """Whether an entry says that there is no word. For the letter N, `none` is one."""
    return key(entry) in _NOTHING and key(entry)[0] != cue(task)


def in_order(tasks: Iterable[str]) -> tuple[str, ...]:
    """Categories, then F, A and S, then other letters."""
    return tuple(sorted(set(tasks), key=lambda t: (is_letter(t), _FAS.get(cue(t), 3), t)))


def evident_task(entries: Sequence[str]) -> str | None:
    """The task that most of these entries answer, if there is one."""
    words = [entry for entry in entries if not is_filler(entry)]
    keys = list(map(key, words[:: 1 + len(words) // 500]))
    fitting = Counter({c: sum(built_in(c).find(k) is not None for k in keys) for c in BUILT_IN})
    fitting.update(letters[0] for letters in keys)
    task, count = fitting.most_common(1)[0]
    return task if count > 0.6 * len(keys) else None
