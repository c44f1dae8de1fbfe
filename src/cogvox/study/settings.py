"""A whole study file, and what its sections require of each other."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic import Field

from cogvox.errors import suggest
from cogvox.study import fluency  # noqa: F401 (registers its kind of feature set)
from cogvox.study.analysis import NEGATIVE_CONTROL, AnalysisSettings, Correction
from cogvox.study.inputs import Conversion, Participants, RealValues, merged_real
from cogvox.study.labels import column_key
from cogvox.study.section import AnyFeatures, Section
from cogvox.study.targets import CONVERSION, TIME_TO_CONVERSION, DerivedTarget

BASELINES = ("mean", "demographics")
_DIMENSIONS = frozenset({"analysis", "detail", "group", "id", "metric", "quantity", "strata"})
"""Of the results, where all sets but plain tables have a child under their own name."""
_SAFE_NAME = re.compile(r"[^\W_][\w+-]{0,63}")


class Study(Section):
    title: str | None = Field(None, min_length=0)
    note: str | None = Field(None, min_length=0)
    """Shown at the top of the report: where the data come from, and whom to credit."""
    participants: Participants
    features: dict[str, AnyFeatures] = Field(min_length=1)
    analysis: AnalysisSettings
    corrections: dict[str, Correction] = Field(default_factory=dict)
    conversion: Conversion | None = None
    targets: dict[str, DerivedTarget] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    """What reports call a column, a feature set, a subset or a correction."""
    units: dict[str, str] = Field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = Field(default_factory=dict)
    """By column, what reports call its groups."""

    @property
    def derived_targets(self) -> dict[str, DerivedTarget]:
        """Those that are analysed. `conversion` is made with the history itself."""
        offered = {}
        if self.conversion:
            own = self.targets.get(TIME_TO_CONVERSION, DerivedTarget())
            to_dementia = {"start": ("MCI",), "end": "dementia"}
            only_horizons = own == DerivedTarget(horizons=own.horizons)
            offered = {
                TIME_TO_CONVERSION: own.model_copy(update=to_dementia) if only_horizons else own
            }
        known = self.targets | offered
        return {name: known[name] for name in self.analysis.targets if name in known}

    @property
    def made_columns(self) -> list[str]:
        """The targets that are no columns of the participants table."""
        return [*([CONVERSION] if self.conversion else []), *self.derived_targets]

    @property
    def grouping_columns(self) -> list[str]:
        """The columns by which rows are split, permuted or harmonised."""
        batches = [correction.harmonise for correction in self.corrections.values()]
        return list(
            filter(None, [self.analysis.fold_column, self.analysis.permute_within, *batches])
        )

    @property
    def covariates(self) -> list[str]:
        """The columns that a correction or the baseline names."""
        named = [n for c in self.corrections.values() for n in (*c.confounds, *c.preserve)]
        return list(dict.fromkeys([*named, *(self.analysis.baseline or ())]))

    @property
    def described_columns(self) -> dict[str, str]:
        """The column of each role, then the other covariates as `covariate_1` and so on."""
        roles = self.participants.roles
        others = [name for name in self.covariates if name not in roles.values()]
        return roles | {f"covariate_{n}": name for n, name in enumerate(others, start=1)}

    @property
    def columns(self) -> list[str]:
        """Every column of the participants that the analysis uses."""
        roles = self.participants.roles.values()
        parts = [column for own in self.derived_targets.values() for column in own.columns]
        return list(
            dict.fromkeys(
                [*self.analysis.targets, *parts, *roles, *self.grouping_columns, *self.covariates]
            )
        )

    @property
    def names(self) -> list[str]:
        """Of all that the study file names, and a report may call otherwise."""
        sets = [*self.features, *self.analysis.combine]
        return list(
            dict.fromkeys([*self.columns, *sets, *self.analysis.subsets, *self.corrections])
        )

    @property
    def measure_sets(self) -> list[str]:
        """The feature sets that are tables of measures, and so have their cells checked."""
        return [name for name, settings in self.features.items() if settings.is_measures]

    @property
    def needs_segmentation(self) -> bool:
        return any(settings.needs_segmentation for settings in self.features.values())

    def real(self, features: str | None = None) -> RealValues:
        """The values declared real, for the participants' columns or for a feature set's."""
        people = self.participants
        if features is None:
            return merged_real(people.real, *(join.real for join in people.join))
        return merged_real(people.real, self.features[features].declared_real)

    def conflicts(self, estimators: Iterable[str] = ()) -> Iterator[str]:
        """Settings that are valid alone but not together. `estimators` are passed from Python."""
        yield from self._unmet_needs()
        yield from self._unknown_references(estimators)
        analysis = self.analysis
        yield from _bad_names("features", [*self.features, *analysis.combine], (*BASELINES, "none"))
        yield from _bad_names("analysis.subsets", analysis.subsets, ("all",))
        controls = (name.casefold() + NEGATIVE_CONTROL for name in self.corrections)
        yield from _bad_names("corrections", self.corrections, ("none", *controls))
        yield from self._unsound_corrections()
        yield from self._unsound_targets()
        yield from self._unsound_labels()
        for name in _DIMENSIONS.intersection(self.features):
            if not self.features[name].is_measures:
                yield f"features: the name '{name}' is reserved. Choose another."
        if "all" in analysis.targets:
            yield "analysis.targets: the name 'all' is reserved. Rename the column."
        for key in ("targets", "models", "baseline"):
            values = getattr(analysis, key) or ()
            if len(set(values)) < len(values):
                yield f"analysis.{key} lists a name twice. List each once."
        if analysis.train_on == "controls" and analysis.subsets:
            yield "analysis.train_on and analysis.subsets both say who is trained on. Remove one."
        if analysis.fold_column and analysis.cv != "kfold":
            yield f'analysis.fold_column and cv = "{analysis.cv}" both set the folds. Remove one.'

    def _unsound_targets(self) -> Iterator[str]:
        given = [*self.covariates, *self.participants.roles.values(), *self.grouping_columns]
        known_at_scan = set(map(column_key, given))
        for name, target in self.derived_targets.items():
            yield from (f"targets.{name} {conflict}" for conflict in target.conflicts())
            if (target.score or target.end) and not self.conversion:
                yield f"targets.{name} is made of the visits. Name them under [conversion]."
            others = [*given, *(c for own in self.derived_targets.values() for c in own.columns)]
            if column_key(name) in map(column_key, [CONVERSION, *others]):
                yield (
                    f"targets.{name} has the name of a column that the study uses. Choose another."
                )
            for column in target.columns:
                if column_key(column) in known_at_scan:
                    yield (
                        f"{column} is part of the target {name}, and was not known at the scan. "
                        "It can be neither a covariate nor a group."
                    )
        for name in self.targets.keys() - set(self.analysis.targets):
            if close := suggest(name, set(self.analysis.targets) - self.targets.keys()):
                yield f"[targets.{name}] is not among analysis.targets.{close}"

    def _unsound_labels(self) -> Iterator[str]:
        """A name that is like none of the study's may be that of a feature."""
        known = self.names
        keys = set(map(column_key, known))
        for section in ("units", "value_labels"):
            names = [name for name in getattr(self, section) if column_key(name) not in keys]
            yield from _unknown(f"[{section}]", names, known)
        for name in self.labels:
            if column_key(name) not in keys and (close := suggest(name, known, likeness=0.85)):
                yield f"[labels] names '{name}', which the study does not use.{close}"
        sections = {f"value_labels.{name}": own for name, own in self.value_labels.items()}
        for section, given in (sections | {"labels": self.labels}).items():
            for text, count in Counter(given.values()).items():
                if count > 1:
                    yield f"[{section}] gives '{text}' to several names. Let each have its own."

    def _unsound_corrections(self) -> Iterator[str]:
        for name, correction in self.corrections.items():
            section, preserved = f"corrections.{name}", correction.preserve
            if not (correction.confounds or correction.harmonise):
                yield f"{section} corrects nothing. Give `confounds` or `harmonise`."
            if correction.harmonise in self.analysis.targets:
                yield f"{section}.harmonise is a target. Harmonise by site or scanner."
            if correction.variant == "paper" and not correction.confounds:
                yield f'{section}.variant = "paper" concerns `confounds`. Add them, or remove it.'
            if preserved and not correction.harmonise:
                yield f"{section}.preserve concerns `harmonise`. Add the sites, or remove it."
            if correction.harmonise in preserved:
                yield f"{section} both harmonises and preserves {correction.harmonise}. Choose one."
            if self.participants.diagnosis in preserved:
                yield (
                    f"{section}.preserve names the diagnosis. Remove it, and set fit_on = "
                    '"controls" to keep the difference between controls and patients.'
                )

    def _unmet_needs(self) -> Iterator[str]:
        people, analysis = self.participants, self.analysis
        linked = [*people.join, *self.features.values()]
        needs = [
            ("analysis.subsets", bool(analysis.subsets), "diagnosis"),
            ('analysis.train_on = "controls"', analysis.train_on == "controls", "controls"),
            ("participants.controls", people.controls is not None, "diagnosis"),
            ("participants.person_pattern", people.person_pattern is not None, "person"),
            ('analysis.cv = "site"', analysis.cv == "site", "site"),
            ("Matching a table by date", any(getattr(t, "date", None) for t in linked), "date"),
        ]
        for name, correction in self.corrections.items():
            on_controls = correction.fit_on == "controls"
            needs.append((f'corrections.{name}.fit_on = "controls"', on_controls, "controls"))
        for setting, used, key in needs:
            if used and getattr(people, key) is None:
                yield f"{setting} needs `{key}` under [participants]. Add it."
        for name, features in self.features.items():
            yield from (f"features.{name} {conflict}" for conflict in features.conflicts())
        history = self.conversion
        if (
            history
            and sum(map(bool, (history.months, history.days, history.years, history.date))) > 1
        ):
            yield "[conversion] takes only one of `months`, `days`, `years` and `date`."

    def _unknown_references(self, estimators: Iterable[str]) -> Iterator[str]:
        people, analysis = self.participants, self.analysis
        sets = [*self.features, "demographics"]
        for name, members in analysis.combine.items():
            yield from _unknown(f"analysis.combine.{name}", members, sets)
            if len(set(members)) < max(2, len(members)):
                yield f"analysis.combine.{name} needs two or more feature sets, each once."
            if "demographics" in members and not (people.age or people.sex or people.education):
                yield f"analysis.combine.{name} needs `age`, `sex` or `education` for demographics."
        for name, labels in analysis.subsets.items():
            if not labels:
                yield f"analysis.subsets.{name} is empty. List the diagnoses that it holds."
        models = [*analysis.models, *estimators, *BASELINES, "baseline", "site"]
        yield from _unknown("analysis.inference", analysis.inference or (), models)
        choices = {
            "target": [*analysis.targets],
            "features": [*self.features, *analysis.combine],
            "correction": ["none", *self.corrections],
            "model": [*analysis.models, *estimators],
        }
        for key, name in analysis.primary:
            yield from _unknown(f"analysis.primary.{key}", filter(None, [name]), choices[key])


def _unknown(setting: str, names: Iterable[str], known: list[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            yield f"{setting} names '{name}'; expected {', '.join(known)}.{suggest(name, known)}"


def _bad_names(section: str, names: Iterable[str], reserved: tuple[str, ...]) -> Iterator[str]:
    seen = set()
    for name in names:
        folded = name.casefold()  # they become file names, and some disks ignore case
        if not _SAFE_NAME.fullmatch(name):
            yield (
                f"{section}: {name!r} cannot be part of a file name. Use at most 64 letters, "
                "digits, _, + and -, starting with a letter or digit."
            )
        elif folded in reserved or folded in seen:
            taken = "reserved" if folded in reserved else "used twice"
            yield f"{section}: the name '{name}' is {taken}. Choose another."
        seen.add(folded)
