"""Whether a space parts two entries, as in `dog cat`, or lies within one, as in `polar bear`."""

from collections.abc import Callable, Iterator, Sequence

from cogvox.fluency.entries import accented_key, is_note, responses, split_entries
from cogvox.fluency.lexicon import Lexicon, singulars
from cogvox.fluency.tasks import answers, is_letter


def entries_of(
    cells: Sequence[str], task: str, lexicon: Lexicon, stays_whole: Callable[[str], bool]
) -> list[str]:
    """A list's entries. Spaces part them where the words show that they were typed so."""
    entries = split_entries(cells)
    parts = {
        entry: list(_parts(entry, lexicon))
        for entry in entries
        if " " in entry and not is_note(entry) and not stays_whole(entry)
    }
    if not parts:
        return entries
    valid = {e: sum(answers(part, task, lexicon) for part in own) for e, own in parts.items()}
    several = len(responses(cells)) > 1
    if several and _is_spaced(cells, parts, valid, task, lexicon):
        parts = {entry: list(_parts(entry, lexicon, most_names=1)) for entry in parts}
    elif several:  # no name is made of three valid words
        parts = {entry: own for entry, own in parts.items() if valid[entry] >= 3}
    return [part for entry in entries for part in parts.get(entry, [entry])]


def _is_spaced(
    cells: Sequence[str],
    parts: dict[str, list[str]],
    valid: dict[str, int],
    task: str,
    lexicon: Lexicon,
) -> bool:
    """Whether spaces are this list's separator. `lion cub` among many single words is a name."""
    said = responses(cells)
    if len(said) > sum(bool(responses([cell])) for cell in cells):  # it has commas
        return False
    if not lexicon.meanings and not is_letter(task):
        lengths = [len(entry.split()) for entry in said]
        return max(lengths, default=0) >= 3 and sum(lengths) >= 2 * len(lengths)
    runs = sum(valid[e] >= 2 and 2 * valid[e] > len(own) for e, own in parts.items())
    # `fast food` is a likelier name than `dog cat`, so a letter needs more such entries.
    return runs * (4 if lexicon.meanings else 2) >= len(said)


def _parts(entry: str, lexicon: Lexicon, *, most_names: int = 2) -> Iterator[str]:
    """An entry cut at its spaces, except within the names that the lexicon knows.

    A compound may be `most_names` names long: `zebra shark` is a shark, but `cow pig whale` is
    no whale.
    """
    words = entry.split()
    run = len(words) > most_names and all(lexicon.find(accented_key(word)) for word in words)
    if len(words) <= 3 and not run and lexicon.find(accented_key(entry)):
        words = [entry]
    while words:
        length = max(n for n in (1, 2, 3, 4) if n == 1 or _is_name(words[:n], lexicon))
        yield " ".join(words[:length])
        words = words[length:]


def _is_name(words: list[str], lexicon: Lexicon) -> bool:
    names = (lexicon.meanings.get(form) for form in singulars(accented_key("".join(words))))
    first = accented_key(words[0])
    # `cat fish` is two animals, but `sea horse` is one, since `sea` is none.
    return any(name and (" " in name.word or not lexicon.find(first)) for name in names)
