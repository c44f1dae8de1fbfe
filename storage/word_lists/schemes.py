"""The lexicon of a task, with the user's own scheme and spellings."""

from dataclasses import replace

from cogvox.errors import InputError
from cogvox.fluency.categories import lexicon_of
from cogvox.fluency.entries import accented_key, key
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.tasks import task_name
from cogvox.storage.files import locate
from cogvox.storage.tables.reading import read_rows
from cogvox.study.fluency import FluencyFeatures


def read_lexicon(task: str, settings: FluencyFeatures) -> Lexicon:
    """The user's scheme or else the built-in lexicon, with the user's spellings."""
    schemes = {task_name(name): path for name, path in settings.schemes.items()}
    spellings = {task_name(name): path for name, path in settings.spellings.items()}
    lexicon = lexicon_of(task, settings)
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
