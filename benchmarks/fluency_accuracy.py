"""Spelling corrections and lexicons, measured on real lists against SNAFU's published files.

People, and the entries of the spelling list, are halved by a hash. Only the half called `tuning`
was looked at while the rules and the lexicons were written. Needs COGVOX_TEST_DATA.
The argument `tuning` scores that half alone.
"""

import os
import sys
from pathlib import Path
from zlib import crc32

import pandas as pd

from cogvox.fluency.dictionary import is_english, is_word
from cogvox.fluency.entries import key
from cogvox.fluency.lexicon import singulars
from cogvox.storage.word_lists import prepare_word_lists
from cogvox.study.fluency import FluencyFeatures

CATEGORIES = ("fruits", "vegetables", "foods", "supermarket", "tools")


def real_lists(folder: Path, *, tuning: bool) -> pd.DataFrame:
    """One half's entries, with the `list` and the `task` of each."""
    snafu = _read(folder / "snafu/snafu_sample.csv")
    snafu["task"] = snafu["category"].str.removesuffix(" items")
    snafu["list"] = snafu["id"] + " " + snafu["listnum"]
    taler = _read(folder / "taler/long.csv").assign(list=lambda rows: rows["id"])
    rows = pd.concat([snafu.assign(source="snafu"), taler.assign(source="taler")])
    return rows[(rows["id"].map(_is_tuning) == tuning) & (rows["item"].map(key) != "")]


def published_spellings(folder: Path) -> dict[str, str]:
    """The right animal by the key of each misspelling, without the list's plurals."""
    scheme = _read(folder / "snafu/animals_snafu_scheme.csv", names=["group", "word"])
    pairs = _read(folder / "snafu/animals_snafu_spellfile.csv", names=["right", "typed"]).map(key)
    animals = set(scheme["word"].map(key))
    return {
        typed: right
        for right, typed in pairs.to_numpy()
        if typed and right in animals and right not in singulars(typed)
    }


def read_alone(entries: list[str], task: str = "animals", **settings: str) -> list[list]:
    """The items that each entry gives, between two valid words."""
    known = {"animals": "gnu", "tools": "adze", "vegetables": "oca"}.get(task, "sloe")
    spoken = {str(n): {task: [known, entry, known]} for n, entry in enumerate(entries)}
    rules = FluencyFeatures(fluency="-", scores="raw", language="en", **settings)
    labelled = prepare_word_lists(spoken, rules).labelled
    return [labelled[person][task][1:-1] for person in spoken]


def corrections(entries: list[str], right: dict[str, str]) -> pd.DataFrame:
    """For each misspelt entry: whether it was changed, and whether it became the right animal."""
    entries = [entry for entry in entries if key(entry) in right]
    meant = read_alone([right[key(entry)] for entry in entries], spelling="listed")
    rows = []
    for entry, items, (wanted, *_) in zip(entries, read_alone(entries), meant, strict=True):
        words = [item.meaning for item in items if item.label != "intrusion"]
        changed = any(word.remark.startswith(("spelling", "run-on")) for word in words)
        agrees = any(word.key == wanted.meaning.key for word in words)
        # The list also merges true names, such as `bunny` and `grey wolf`, with others.
        named = words and all(is_english(w) or w == words[0].key for w in words[0].word.split())
        if changed or not (named or agrees):
            # `cattke` is read as cattle, which the list itself goes on to call a cow.
            merged = any(right.get(key(word.word)) == right[key(entry)] for word in words)
            read = [word.word for word in words]
            rows.append((entry, wanted.meaning.word, read, changed, agrees, merged and not agrees))
    return pd.DataFrame(rows, columns=["typed", "right", "read", "changed", "recovered", "merged"])


def count_errors(rows: pd.DataFrame, right: dict[str, str], **settings: str) -> pd.Series:
    """Each list's count as typed, less its count after the published corrections."""

    def counts(items: pd.Series, **settings: str) -> pd.Series:
        spoken = {name: {"animals": list(own)} for name, own in items.groupby(rows["list"].values)}
        rules = FluencyFeatures(fluency="-", scores="raw", **settings)
        return prepare_word_lists(spoken, rules).scores()["animals_raw"]

    cleaned = rows["item"].map(lambda item: right.get(key(item), item))
    return counts(rows["item"], **settings) - counts(cleaned, spelling="listed")


def unknown_mentions(rows: pd.DataFrame, task: str, **settings: str) -> pd.Series:
    """Whether each mention is an intrusion."""
    said = rows.loc[rows["task"] == task, "item"]
    distinct = list(said.unique())
    unknown = [
        any(i.label == "intrusion" for i in own) for own in read_alone(distinct, task, **settings)
    ]
    return pd.Series(unknown, distinct)[said]


def spelling_list_half(folder: Path, *, tuning: bool) -> list[str]:
    """What the tuning lists hold is for tuning, and what only the others hold is not."""
    right = published_spellings(folder)
    seen, unseen = (set(real_lists(folder, tuning=t)["item"].map(key)) for t in (True, False))
    return [w for w in right if (w in seen or (w not in unseen and _is_tuning(w))) == tuning]


def report(folder: Path, *, tuning: bool) -> None:
    rows, right = real_lists(folder, tuning=tuning), published_spellings(folder)
    animals = rows[rows["task"] == "animals"]
    print("Tuning half" if tuning else "Held-out half")
    samples = {
        "mentions in the lists": list(animals["item"]),
        "entries of the spelling list": spelling_list_half(folder, tuning=tuning),
    }
    for name, entries in samples.items():
        found = corrections(entries, right)
        changed = found[found["changed"]]
        non_words = found[~found["typed"].map(key).map(is_word)]
        print(
            f"  {len(found)} misspelt {name}: {found['recovered'].mean():.1%} recovered "
            f"({non_words['recovered'].mean():.1%} of the {len(non_words)} that spell no word); "
            f"{(~changed['recovered']).sum()} of {len(changed)} corrections differ, "
            f"{changed['merged'].sum()} of them by a name that the list merges with its own"
        )
    for source, own in animals.groupby("source"):
        now, before = count_errors(own, right), count_errors(own, right, rules="0.2")
        print(
            f"  {len(now)} {source} lists, words from the cleaned count: {now.abs().mean():.2f} "
            f"(by the rules of 0.2, {before.abs().mean():.2f})"
        )
    for task in CATEGORIES:
        unknown, as_typed = (unknown_mentions(rows, task, spelling=s) for s in ("clear", "listed"))
        print(
            f"  {len(unknown)} mentions of {task}: {1 - unknown.mean():.1%} known "
            f"({1 - as_typed.mean():.1%} without corrections)"
        )


def _is_tuning(name: str) -> bool:
    return crc32(name.encode()) % 2 == 0


def _read(file: Path, names: list[str] | None = None) -> pd.DataFrame:
    return pd.read_csv(file, dtype=str, keep_default_na=False, comment="#", names=names)


if __name__ == "__main__":
    for half in (True,) if "tuning" in sys.argv else (True, False):
        report(Path(os.environ["COGVOX_TEST_DATA"]) / "fluency", tuning=half)
