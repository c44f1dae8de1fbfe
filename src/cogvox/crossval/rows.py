"""The people of one target and subset, with all that the participants table says about them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cogvox.crossval.resampling import Resampler
from cogvox.errors import InputError, suggest
from cogvox.models.folds import person_numbers
from cogvox.outcomes import Outcome, outcome_of
from cogvox.outcomes.classes import FEWEST_OF_A_CLASS
from cogvox.preprocessing.coding import Coding
from cogvox.preprocessing.terms import Column
from cogvox.study.cohort import Cohort
from cogvox.study.labels import SITE_NAMES, by_severity, canonical, column_key
from cogvox.study.settings import Study
from cogvox.study.targets import status_column

MIN_PEOPLE = 10
MIN_PER_GROUP = 3
_BY_CHANCE = 0.05


@dataclass(frozen=True)
class AnalysisRows:
    study: Study
    cohort: Cohort
    target: str
    subset: str
    has_everyone: bool = False
    """Even if the study trains on its controls."""

    @property
    def only_controls(self) -> bool:
        return self.study.analysis.train_on == "controls" and not self.has_everyone

    @cached_property
    def everyone(self) -> "AnalysisRows":
        """All who are predicted."""
        return replace(self, has_everyone=True) if self.only_controls else self

    @property
    def name(self) -> str:
        if self.only_controls:
            return f"{self.target} in the controls"
        return self.target + ("" if self.subset == "all" else f" in the subset {self.subset}")

    @cached_property
    def positions(self) -> np.ndarray:
        """Positions in the cohort, and so in the cube."""
        included = self.cohort.table[self.target].notna()
        if self.subset != "all":
            wanted = map(canonical, self.study.analysis.subsets[self.subset])
            included &= self.cohort.labels(self.study.participants.diagnosis or "").isin(wanted)
        if self.only_controls:
            roles = self.study.participants
            included &= self.cohort.labels(roles.diagnosis or "") == canonical(roles.controls)
        return np.flatnonzero(included)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Another target of classes may be a covariate here, and so has its labels back."""
        others = [name for name in self.cohort.classes if name != self.target]
        labelled = {name: shown_labels(self.cohort, name) for name in others}
        return self.cohort.table.assign(**labelled).iloc[self.positions]

    @property
    def persons(self) -> np.ndarray:
        column = self.study.participants.person
        return (self.table[column] if column else self.table.index).to_numpy(str)

    @cached_property
    def outcome(self) -> Outcome:
        """A subset is classified among the classes that it has."""
        labels = self.cohort.classes.get(self.target, ())
        if labels and self.subset != "all":
            labels = tuple(labels[int(code)] for code in np.unique(self.table[self.target]))
        follow_up = self.cohort.follow_ups.get(self.target)
        return outcome_of(self.target, labels, self.study.analysis.cut, follow_up)

    @property
    def y(self) -> np.ndarray:
        if self.target in self.cohort.follow_ups:
            return self.table[[self.target, status_column(self.target)]].to_numpy(float)
        values = self.table[self.target].to_numpy(float)
        if self.outcome.classes and self.subset != "all":
            return np.unique(values, return_inverse=True)[1].astype(float)
        return values

    @cached_property
    def resampler(self) -> Resampler:
        settings, person = self.study.analysis, person_numbers(self.persons, len(self.positions))
        roles, family = self.study.participants, None
        if roles.family:
            labels = roles.families(self.cohort.table).iloc[self.positions].to_numpy(str)
            family = person_numbers(labels, len(self.positions))
        left_out = person if family is None else family
        return Resampler(
            y=self.y,
            person=person,
            outcome=self.outcome,
            folds=settings.folds,
            fixed_folds=left_out if settings.cv == "loo" else self.numbered(self.fold_column),
            seed=settings.seed,
            is_control=self._is_control(),
            family=family,
            shares=settings.learning_curve if self.subset == "all" else (),
        )

    @property
    def repeats(self) -> int:
        return self.study.analysis.repeats if self.resampler.fixed_folds is None else 1

    def usable(self, columns: Iterable[str | None]) -> tuple[str, ...]:
        """Those that can be covariates here: they vary, and are not the target."""
        return tuple(c for c in self._without_target(columns) if self.table[c].nunique() > 1)

    def unusable(self, columns: Iterable[str | None]) -> list[str]:
        """The others, each with its reason."""
        return [
            f"{name}, which {'is the target' if name == self.target else 'does not vary'}"
            for name in columns
            if name and not self.usable([name])
        ]

    def incomplete(self, columns: tuple[str, ...]) -> int:
        """How many rows lack a value in any of these columns."""
        return int(self.table[list(columns)].isna().any(axis=1).sum())

    def clinical(self, columns: Iterable[str]) -> dict[str, Column]:
        coding = Coding.of(self.table, columns)
        return {
            name: Column(coding.places(self.table, name), is_label=bool(levels))
            for name, levels in coding.levels.items()
        }

    def term_problems(self, columns: tuple[str, ...], setting: str) -> Iterator[str]:
        """Why these columns cannot be fitted beside the features."""
        about, people = f"{setting}: for {self.name},", self.resampler.people
        if (lacking := self.incomplete(columns)) > len(self.positions) / 2:
            emptiest = max(columns, key=lambda name: self.incomplete((name,)))
            yield (
                f"{about} {lacking} of {len(self.positions)} rows lack a value, most often "
                f"{emptiest}. Leave that column out, or keep the rows that have it with `where`."
            )
        coding = Coding.of(self.table, columns)
        if len(coding.names) > people / 2:
            most = max(coding.levels, key=lambda name: len(coding.levels[name]))
            labels = len(coding.levels[most])
            hint = f" {most} has {labels} labels: merge some, or leave it out." * bool(labels)
            yield (
                f"{about} {len(coding.names)} terms are too many to fit on {people} people."
                + (hint or " Name fewer columns.")
            )

    def numbered(self, *columns: str | None) -> np.ndarray | None:
        """The groups that columns form, as numbers from 0. Having no value is one more label."""
        for column in filter(None, columns):
            if column not in self.table:
                near = suggest(column, self.table.columns)
                raise InputError(f"The participants table has no column '{column}'.{near}")
        if not (labels := [self.labels(column) for column in columns if column]):
            return None
        return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        """The rows that results are broken down by: `all`, then such as `DX=MCI`."""
        roles = self.study.participants
        groups = {"all": np.ones(len(self.positions), bool)}
        for column in self._without_target((roles.diagnosis, roles.sex, roles.site)):
            groups |= self.groups_of(column)
        return groups

    def groups_of(self, column: str) -> dict[str, np.ndarray]:
        labels, groups = shown_labels(self.cohort, column).iloc[self.positions], {}
        for label in by_severity(labels.dropna().unique()):
            inside = (labels == label).to_numpy()
            if len(set(self.resampler.person[inside])) >= MIN_PER_GROUP and not inside.all():
                groups[f"{column}={label}"] = inside
        return groups

    @property
    def nothing_to_predict(self) -> str | None:
        """Why this subset, which may suit other targets, is skipped for this one."""
        if self.subset == "all" or (values := self.table[self.target]).nunique() > 1:
            return None
        if values.empty:
            return f"nobody in it has a value of {self.target}"
        return (
            f"everyone in it has '{shown_labels(self.cohort, self.target).iloc[self.positions[0]]}'"
        )

    def problems(self) -> Iterator[str]:
        """Why these people cannot be cross-validated."""
        name = self.name
        if self.only_controls and not self.outcome.is_quantity:
            yield (
                f'train_on = "controls" needs a score, such as age, to take a gap from, and '
                f"{self.target} is not one. Analyse it in a study without train_on."
            )
            return
        if (people := len(set(self.persons))) < MIN_PEOPLE:
            yield f"Too few people for {name}: {people}, where cross-validation needs {MIN_PEOPLE}."
            return
        resampler = self.resampler
        if resampler.clusters < MIN_PEOPLE:
            yield (
                f"Too few families for {name}: {resampler.clusters}, where cross-validation needs "
                f"{MIN_PEOPLE}. If they are sites, name them as `site`."
            )
            return
        column = self.fold_column
        folds = pd.Series(self.labels(column), name=column) if column else None
        yield from self.outcome.problems(name, resampler.y, resampler.person, folds)
        if resampler.fixed_folds is not None and not resampler.can_train(resampler.fixed_folds):
            yield f"For {name}, nearly everyone has the same {self.fold_column}, so no folds."
        yield from self._learning_curve_problems()

    def _learning_curve_problems(self) -> Iterator[str]:
        if not (shares := self.resampler.shares):
            return
        sizes = np.bincount(self.resampler.class_of_cluster)
        least = max(MIN_PEOPLE / sizes.sum(), FEWEST_OF_A_CLASS / sizes[sizes > 0].min())
        if shares[0] < least:
            yield (
                f"analysis.learning_curve: a share of {shares[0]:g} leaves too few people to learn "
                f"{self.name} from. Start at {np.ceil(100 * least) / 100:g} or more."
            )

    @property
    def fold_column(self) -> str | None:
        settings = self.study.analysis
        return self.study.participants.site if settings.cv == "site" else settings.fold_column

    def labels(self, column: str) -> np.ndarray:
        """In canonical spelling, and empty where there is none."""
        return self.cohort.labels(column).iloc[self.positions].fillna("").to_numpy(str)

    @cached_property
    def unnamed_site(self) -> str | None:
        """A column that is named like a site, has no role, and whose groups differ in the target.

        Where they do not differ, to recognise the site predicts nothing.
        """
        if self.study.participants.site:
            return None
        named = [name for name in self.table.columns.tolist() if column_key(name) in SITE_NAMES]
        unused = self.usable(name for name in named if name not in self.study.columns)
        return next((name for name in unused if self._p_of_equal_sites(name) < _BY_CHANCE), None)

    def _p_of_equal_sites(self, column: str) -> float:
        from scipy.stats import chi2_contingency, kruskal  # slow to import, and seldom needed

        rows = pd.DataFrame({"site": self.labels(column), "y": self.outcome.ordering(self.y)})
        rows = rows[rows["site"] != ""]
        if rows.nunique().min() < 2:
            return 1
        if self.outcome.classes:
            return chi2_contingency(pd.crosstab(rows["site"], rows["y"]), correction=False).pvalue
        return kruskal(*(y for _, y in rows.groupby("site")["y"])).pvalue

    def _is_control(self) -> np.ndarray | None:
        roles = self.study.participants
        if not (roles.diagnosis and roles.controls):
            return None
        diagnosis = self.labels(roles.diagnosis)
        return np.where(diagnosis == "", np.nan, diagnosis == canonical(roles.controls))

    def _without_target(self, columns: Iterable[str | None]) -> list[str]:
        return [column for column in dict.fromkeys(columns) if column and column != self.target]


def shown_labels(cohort: Cohort, column: str) -> pd.Series:
    """A column's groups as the user spelt them, even where it is a number or a target."""
    values = cohort.table[column]
    if column in cohort.classes:
        return values.map(dict(enumerate(cohort.classes[column])))
    return values.map(canonical, na_action="ignore") if values.dtype == float else values
