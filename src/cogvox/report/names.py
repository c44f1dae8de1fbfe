"""What a report calls the study's columns, feature sets and groups."""

import re
from collections.abc import Iterable

from cogvox.report.wording import listed
from cogvox.study.labels import NUMBER, canonical, column_key
from cogvox.study.settings import Study

_ANSWERS = {"true": "yes", "false": "no", "yes": "yes", "no": "no", "y": "yes", "n": "no"}


class Names:
    """From the study's `labels`, `units` and `value_labels`; else as in the data."""

    def __init__(self, study: Study) -> None:
        self._labels = study.labels
        # The label of a correction `age` is not that of a column `Age`.
        loose = study.labels.keys() - study.names
        self._loose_labels = {column_key(name): study.labels[name] for name in loose}
        self._units = {column_key(name): text for name, text in study.units.items()}
        self._values = {
            (column_key(name), canonical(label)): text
            for name, own in study.value_labels.items()
            for label, text in own.items()
        }
        self._columns = sorted(study.columns, key=len, reverse=True)

    def of(self, name: str) -> str:
        return self._labels.get(name) or self._loose_labels.get(column_key(name), name)

    def within(self, sentence: str) -> str:
        """One of cogvox's own sentences on a target, a subset, a correction or a feature set."""
        named = r"\b(For|In|analysis of|subset|correction) ([^\s,]+)"
        return re.sub(named, lambda found: f"{found[1]} {self.of(found[2])}", sentence)

    def listed(self, names: Iterable[str]) -> str:
        return listed(list(map(self.of, names)))

    def unit(self, name: str) -> str:
        """With a space before it, to follow a number; empty if there is none."""
        return f" {self._units.get(column_key(name), '')}".rstrip()

    def with_unit(self, name: str) -> str:
        unit = self.unit(name).strip()
        return f"{self.of(name)} ({unit})" if unit else self.of(name)

    def given(self, column: str, label: str) -> str | None:
        return self._values.get((column_key(column), canonical(label)))

    def value(self, column: str, label: str) -> str:
        """Beside its column's name."""
        if label.casefold() in ("true", "false"):
            return self.given(column, label) or _ANSWERS[label.casefold()]
        return self.given(column, label) or label

    def alone(self, column: str, label: str, *, quote: str = "") -> str:
        """A number, or a yes or no, says little without its column's name."""
        text = self.value(column, label)
        if NUMBER.fullmatch(text) or text.casefold() in _ANSWERS:
            return f"{self.of(column)} = {text}"
        return f"{quote}{text}{quote}"

    def quoted(self, column: str, label: str) -> str:
        return self.alone(column, label, quote="'")

    def who(self, column: str, label: str) -> str:
        """To follow "those" or "people"."""
        text = self.quoted(column, label)
        return f"who are {text}" if text[0] == text[-1] == "'" else f"with {text}"

    def split(self, group: str, sign: str = "=") -> tuple[str, str] | None:
        """The column and the label of such as `DX=MCI`."""
        column = next((name for name in self._columns if group.startswith(name + sign)), None)
        return None if column is None else (column, group.removeprefix(column + sign))

    def group(self, name: str) -> str:
        """A group of metrics.csv, or a term of a model."""
        if parts := self.split(name):
            return f"{self.of(parts[0])}: {self.value(*parts)}"
        if name.startswith("within "):
            return f"within {self.listed(name.removeprefix('within ').split(' and '))}"
        return self.of(name)

    def event(self, text: str) -> str:
        """Of a follow-up, such as `status = 1 or 2`."""
        if not (parts := self.split(text, " = ")):
            return text
        labels = (self.value(parts[0], label) for label in parts[1].split(" or "))
        return f"{self.of(parts[0])} = {' or '.join(labels)}"
