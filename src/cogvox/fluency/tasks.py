"""The names of tasks: `animals`, `f`, and `animals_2` for a person's second list of animals."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cogvox.fluency.entries import key, normalise
from cogvox.fluency.lexicon import BUILT_IN, built_in

CATEGORIES = (*BUILT_IN, "fruits", "foods", "tools", "furniture", "clothing", "supermarket")
_ALIASES = {name.removesuffix("s"): name for name in CATEGORIES} | {
    "veg": "vegetables",
    "veggies": "vegetables",
}
_FILLERS = [
    "letter", "letters", "word", "words", "item", "items", "response", "responses", "fluency",
    "verbal", "category", "semantic", "phonemic", "phonological", "task", "list", "test", "trial",
    "naming", "sheet", "starting", "with",
]  # fmt: skip


@lru_cache(maxsize=2**10)
def task_name(text: str) -> str:
    """`Letter F` is `f`, and `Animal fluency` is `animals`. Empty if the text names no task."""
    name = key("".join(word for word in normalise(text).split() if word not in _FILLERS))
    if len(name) == len("letterf"):
        name = name.removeprefix("letter")
    return _ALIASES.get(name, name)


def is_letter(task: str) -> bool:
    return len(cue(task)) == 1


def cue(task: str) -> str:
    """The category or letter that was asked for."""
    return task.partition("_")[0]


def in_order(tasks: Iterable[str]) -> tuple[str, ...]:
    """Categories, then F, A and S, then other letters."""
    return tuple(sorted(set(tasks), key=lambda t: (is_letter(t), -"saf".find(cue(t)), t)))


def evident_task(entries: Sequence[str]) -> str | None:
    """The task that most of these entries answer, if there is one."""
    keys = [letters for letters in map(key, entries[:: 1 + len(entries) // 500]) if letters]
    answers = Counter({c: sum(built_in(c).find(k) is not None for k in keys) for c in BUILT_IN})
    answers.update(letters[0] for letters in keys)
    task, count = answers.most_common(1)[0]
    return task if count > 0.6 * len(keys) else None
