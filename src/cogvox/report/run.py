"""A run's results as a reader meets them: which analyses there are, and which of them lead."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.models.once import once
from cogvox.outcomes import Outcome
from cogvox.report.names import Names
from cogvox.report.tables import child_table, metric_table
from cogvox.report.wording import counted
from cogvox.results.record import AnalysisRecord, NullRecord, Record
from cogvox.study.analysis import LABELS, NEGATIVE_CONTROL
from cogvox.study.labels import by_severity, file_stem
from cogvox.study.settings import Study

ALPHA = 0.05
MOSTLY_CONSTANT = 0.9
"""From this share of fits predicting the mean, r shows only how the folds' means differ."""
FEWEST_SHARED = 5
"""An export says nothing of a group of fewer people."""
DRAWN_TARGETS = 4
"""Later targets get their tables, but no figures."""


class ReportedAnalysis(NamedTuple):
    name: str
    target: str
    subset: str
    features: str
    correction: str
    model: str
    silent: bool
    """Whether it predicted the training mean in nearly every fit."""
    ran: AnalysisRecord

    @property
    def labels(self) -> tuple[str, ...]:
        return self.target, self.subset, self.features, self.correction, self.model

    @property
    def outcome(self) -> Outcome:
        return self.ran.outcome

    @property
    def is_baseline(self) -> bool:
        return self.ran.role in ("baseline", "mean")

    @property
    def model_name(self) -> str:
        if self.is_baseline:
            return (
                self.ran.model.title if self.ran.role == "mean" else f"{_spaced(self.model)} alone"
            )
        added = f" + {_spaced(self.ran.adds_to or '')}" if self.ran.role == "joint" else ""
        return self.ran.model.title + added

    @property
    def removed(self) -> list[str]:
        return [*self.ran.confounds, *filter(None, [self.ran.harmonised])]

    @property
    def null(self) -> NullRecord:
        """The study's own test, on which the verdict rests."""
        return self.ran.nulls[0]

    @property
    def target_stem(self) -> str:
        """The target as part of a file name."""
        return self.name.partition("__")[0]


class Run:
    def __init__(self, results: xr.DataTree, *, is_shared: bool = False) -> None:
        """`is_shared` for an export, whose `results` are from `shareable_results`."""
        self.results, self.root, self.is_shared = results, results.to_dataset(), is_shared
        self.study = Study.model_validate_json(results.attrs["study"])
        self.record = Record.model_validate_json(results.attrs["record"])
        self.names = Names(self.study)
        columns = [self.root[name].values.tolist() for name in ("analysis", *LABELS)]
        silent = (self.root["constant_share"].values >= MOSTLY_CONSTANT).tolist()
        ran = [self.record.analyses[name] for name in columns[0]]
        self.analyses = list(map(ReportedAnalysis._make, zip(*columns, silent, ran, strict=True)))
        first = filter(None, [self.study.analysis.primary.target])
        self.targets = list(dict.fromkeys([*first, *(own.target for own in self.analyses)]))
        self._tables: dict[str, pd.DataFrame] = {}
        self._metrics = {
            tuple(row[key] for key in (*LABELS, "group", "metric")): row
            for row in metric_table(results).to_dict("records")
        }

    def where(self, **labels: str) -> list[ReportedAnalysis]:
        return [a for a in self.analyses if all(getattr(a, k) == v for k, v in labels.items())]

    def fitted(self, **labels: str) -> list[ReportedAnalysis]:
        """The models that the study asked for, uncorrected first."""
        asked = [a for a in self.where(**labels) if a.ran.role == "model"]
        return sorted(asked, key=lambda analysis: analysis.correction != "none")

    def leads(self, target: str, correction: str = "none") -> list[ReportedAnalysis]:
        """For each feature set, the first tested model: chosen by the study file, not by result."""
        fitted = self.fitted(target=target, subset="all", correction=correction)
        joined = {a.ran.model.name for a in self.where(target=target) if a.ran.role == "joint"}
        primary = self.study.analysis.primary

        def rank(own: ReportedAnalysis) -> tuple[bool, ...]:
            is_tested = own.ran.bootstraps or own.null.planned
            return own.model != primary.model, not is_tested, own.model not in joined

        sets = dict.fromkeys(analysis.features for analysis in fitted)
        return [
            min((analysis for analysis in fitted if analysis.features == features), key=rank)
            for features in sorted(sets, key=lambda name: name != primary.features)
        ]

    def main(self, target: str) -> ReportedAnalysis:
        """The analysis that stands for a target. A correction may have been skipped for it."""
        return (self.leads(target, self.study.analysis.primary.correction) or self.leads(target))[0]

    @property
    def primary(self) -> ReportedAnalysis:
        return self.main(self.targets[0])

    def shown(self, target: str) -> list[ReportedAnalysis]:
        """Those that get figures and tables of their own: the main one, then the other leads."""
        return list(dict.fromkeys([self.main(target), *self.leads(target)]))

    @property
    def departures(self) -> list[str]:
        """Those that concern the primary target come first."""
        target = f"For {self.primary.target},"
        ordered = sorted(self.record.departures, key=lambda own: not own.startswith(target))
        return list(map(self.names.within, ordered))

    def baseline_of(self, joint: ReportedAnalysis) -> ReportedAnalysis:
        named = self.where(target=joint.target, subset="all", model=joint.ran.adds_to or "")
        return next(analysis for analysis in named if analysis.is_baseline)

    def compared(self, target: str) -> list[ReportedAnalysis]:
        """The main analysis; and the same beside the baseline, and that alone, if there is one."""
        joint = self.with_baseline(main := self.main(target))
        found = [main, joint, self.baseline_of(joint)] if joint else [main]
        return [own for own in dict.fromkeys(found) if not own.silent]

    def with_baseline(self, lead: ReportedAnalysis) -> ReportedAnalysis | None:
        """The same model beside the fullest baseline: features that only tell sites add nothing."""
        peers = self.where(target=lead.target, subset="all", features=lead.features)
        joints = [a for a in peers if a.ran.adds_to and a.ran.model.name == lead.model]
        return joints[-1] if joints else None

    def outcome(self, target: str) -> Outcome:
        """Among everyone. A subset may have fewer classes."""
        return self.where(target=target, subset="all")[0].outcome

    def metric(
        self, analysis: ReportedAnalysis, name: str = "", group: str = "all"
    ) -> dict[str, Any]:
        """A row of metrics.csv, by default the headline's. All NaN if it has no such row."""
        key = (*analysis.labels, group, name or analysis.outcome.headline.name)
        return self._metrics.get(key) or dict.fromkeys(next(iter(self._metrics.values())), np.nan)

    def test(self, analysis: ReportedAnalysis, null: NullRecord) -> dict[str, Any]:
        """The headline metric's row for the group that a null concerns, with that null's p."""
        row = self.metric(analysis, group=null.group) | {"p_value": np.nan, "p_error": np.nan}
        if null.permutations:
            at = {"strata": null.strata, "metric": analysis.outcome.headline.name}
            row |= {key: self.array(key, analysis).sel(at).item() for key in ("p_value", "p_error")}
        return row

    def beats_chance(self, analysis: ReportedAnalysis) -> bool:
        found = self.test(analysis, analysis.null)
        return bool(found["p_value"] <= ALPHA and found["value"] > analysis.outcome.headline.chance)

    def failed_its_test(self, analysis: ReportedAnalysis) -> bool:
        return analysis.null.permutations > 0 and not self.beats_chance(analysis)

    def people(self, analysis: ReportedAnalysis, group: str = "all") -> int:
        return int(self.array("n", analysis).sel(group=group).item())

    def array(self, name: str, analysis: ReportedAnalysis) -> xr.DataArray:
        return self.root[name].sel(analysis=analysis.name)

    def table(self, name: str, analysis: ReportedAnalysis | None = None) -> pd.DataFrame:
        table = once(self._tables, name, partial(child_table, self.results, name))
        if analysis is None or table.empty:
            return table
        return table[(table[list(LABELS)] == list(analysis.labels)).all(axis=1)]

    def children(self, name: str) -> dict[str, xr.Dataset]:
        nodes = self.results.children[name].children if name in self.results.children else {}
        return {key: node.to_dataset(inherit=False) for key, node in nodes.items()}

    @cached_property
    def participants(self) -> pd.DataFrame:
        """By role, along the results' `id`."""
        return self.table("participants").set_index("id").reindex(self.root["id"].values)

    @property
    def persons(self) -> pd.Series:
        """Whose each row is."""
        return self.participants.get("person", self.participants.index.to_series())

    def observed(self, target: str) -> pd.Series:
        return self.array("observed", self.where(target=target, subset="all")[0]).to_series()

    @property
    def classified_target(self) -> str | None:
        """The first target that is made of labels, by which people can be grouped."""
        return next((target for target in self.targets if self.outcome(target).classes), None)

    def observed_labels(self, target: str) -> pd.Series:
        shown = (self.names.alone(target, label) for label in self.outcome(target).classes)
        return categories(self.observed(target), dict(enumerate(shown)))

    def groups(self, role: str) -> pd.Series | None:
        """Each row's label as it is shown, in the order of a clinical table."""
        if role not in self.participants:
            return None
        column, labels = self.study.described_columns[role], self.participants[role].fillna("")
        shown = {own: self.names.alone(column, own) for own in by_severity(set(labels) - {""})}
        shown |= {"": "not given"} if (labels == "").any() else {}
        return categories(labels, shown)

    def label(self, analysis: ReportedAnalysis) -> str:
        """What tells an analysis from the others of its target."""
        parts = [analysis.model_name]
        if not analysis.is_baseline and len({a.features for a in self.fitted()}) > 1:
            parts.insert(0, self.names.of(analysis.features))
        correction = self.names.of(analysis.correction.removesuffix(NEGATIVE_CONTROL))
        if analysis.ran.role == "negative_control":
            parts.append(f"negative control of {correction}")
        elif analysis.correction != "none":
            parts.append(f"corrected{' as in the paper' * analysis.ran.paper} ({correction})")
        if analysis.subset != "all":
            parts.append(f"in {self.names.of(analysis.subset)}")
        return ", ".join(parts)

    def count(self, count: float) -> str:
        """A number of people or rows. An export tells none that is small."""
        return f"fewer than {FEWEST_SHARED}" if self._hides(count) else f"{count:,.0f}"

    def counted(self, count: float, one: str, many: str = "") -> str:
        if self._hides(count):
            return f"fewer than {counted(FEWEST_SHARED, one, many)}"
        return counted(count, one, many)

    def _hides(self, count: float) -> bool:
        return self.is_shared and 0 < count < FEWEST_SHARED

    def stem(self, *parts: str, of: ReportedAnalysis, response: str) -> str:
        """Of a file about one response, such as a class."""
        shown = self.names.value(of.target, response) if self.is_shared else response
        return file_stem(*parts, response=shown)


def categories(values: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """In the order of `labels`. A value without one is missing."""
    return values.map(labels).astype(pd.CategoricalDtype(list(dict.fromkeys(labels.values()))))


def _spaced(model: str) -> str:
    return model.replace("+", " + ")
