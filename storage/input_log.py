"""What reading a study's files turns up, gathered so that the user sees it all at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from cogvox.errors import InputError
from cogvox.study.cohort import UNUSED
from cogvox.study.labels import column_key, identifier


@dataclass
class InputLog:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    exclusions: list[tuple[str, str, str]] = field(default_factory=list)
    strays: dict[str, str] = field(default_factory=dict)
    """Why the data of an ID that no participant has went unused."""
    filtered: list[pd.DataFrame] = field(default_factory=list)
    """The participants' rows that `where` removed. Their files and IDs are no strays."""

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep the problems of a step that fails, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.problems.extend(error.problems)

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))

    def exclude(self, ids: Iterable[str], reason: str, *, target: str = "all") -> None:
        self.exclusions.extend((id_, target, reason) for id_ in ids)

    def unmatched(self, ids: Iterable[str], strays: Iterable[str], *, lacking: str) -> None:
        """Exclude rows that found no data, each with any stray ID that looks like its own."""
        alike = {loose_id(stray): stray for stray in sorted(strays)}
        for id_ in ids:
            near = alike.get(loose_id(id_))
            self.exclude([id_], lacking + (f" (is it '{near}'?)" if near else ""))

    def with_filtered(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows`, then those that `where` removed, in the same columns. An ID may repeat."""
        spelling = {column_key(name): name for name in rows}
        parts = [rows]
        for table in self.filtered:
            names = {c: c if c in rows else spelling.get(column_key(c), c) for c in table}
            part = table.rename(columns=names)
            parts.append(part.loc[:, part.columns.isin(rows.columns) & ~part.columns.duplicated()])
        everyone = pd.concat(parts)
        everyone.attrs = rows.attrs
        return everyone

    def excluded_table(self, kept: pd.Index) -> pd.DataFrame:
        """A row for each ID that is out, each target that a kept ID lacks, and each stray."""
        reasons: dict[tuple[str, str], list[str]] = {}
        for id_, target, reason in dict.fromkeys(self.exclusions):
            reasons.setdefault((id_, target if id_ in kept else "all"), []).append(reason)
        listed = {identifier(id_) for id_ in (*kept, *(id_ for id_, _ in reasons))}
        for stray, reason in self.strays.items():
            if identifier(stray) not in listed:
                reasons[stray, UNUSED] = [reason]
        rows = [(*key, "; ".join(reasons[key])) for key in sorted(reasons)]
        return pd.DataFrame(rows, columns=["id", "target", "reason"])


def loose_id(text: str) -> str:
    """What `sub-007` and `7` have in common: enough for a suggestion, never for a match."""
    bare = re.sub(r"^sub(ject|j)?", "", identifier(text))
    return "".join(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", bare))


def some(items: Sequence[object] | pd.Index, *, shown: int = 5) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(f"'{item!s:.120}'" for item in items[:shown]) + more


def nothing_matches(source: str, ours: Iterable[str], theirs: Iterable[str]) -> InputError:
    ours, theirs = sorted(set(ours)), sorted(set(theirs))
    alike = {loose_id(text): text for text in theirs}
    pair = next(((id_, alike[loose_id(id_)]) for id_ in ours if loose_id(id_) in alike), None)
    hint = f" '{pair[0]}' looks like '{pair[1]}', but IDs are compared as text." if pair else ""
    return InputError(
        f"No participant is found in {source}: it has {some(theirs, shown=3) or 'no IDs'}, and the "
        f"participants are {some(ours, shown=3)}.{hint} Make the two spell IDs alike."
    )
