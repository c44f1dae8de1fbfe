"""The people of one target and subset, with all that the participants table says about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogvox.errors import InputError, suggest
from cogvox.study.cohort import Cohort
from cogvox.study.labels import by_severity, canonical
from cogvox.study.settings import Study
from cogvox.validation.coding import Coding
from cogvox.validation.corrections import Covariates
from cogvox.validation.folds import person_numbers
from cogvox.validation.plans import Sample

MIN_PEOPLE = 10
MIN_PER_CLASS = 4
MIN_PER_GROUP = 3


@dataclass(frozen=True)
class Population:
    study: Study
    cohort: Cohort
    target: str
    subset: str

    @cached_property
    def rows(self) -> np.ndarray:
        """Positions in the cohort, and so in the cube."""
        included = self.cohort.table[self.target].notna()
        if self.subset != "all":
            wanted = map(canonical, self.study.analysis.subsets[self.subset])
            included &= self.cohort.labels(self.study.participants.diagnosis or "").isin(wanted)
        return np.flatnonzero(included)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Another two-valued target may be a covariate here, and so has its labels back."""
        others = [name for name in self.cohort.classes if name != self.target]
        labelled = {name: shown_labels(self.cohort, name) for name in others}
        return self.cohort.table.assign(**labelled).iloc[self.rows]

    @property
    def persons(self) -> np.ndarray:
        column = self.study.participants.person
        return (self.table[column] if column else self.table.index).to_numpy(str)

    @cached_property
    def sample(self) -> Sample:
        settings, person = self.study.analysis, person_numbers(self.persons, len(self.rows))
        return Sample(
            y=self.table[self.target].to_numpy(float),
            person=person,
            two_valued=self.target in self.cohort.classes,
            folds=settings.folds,
            fixed_folds=person if settings.cv == "loo" else self.numbered(self._fold_column),
            seed=settings.seed,
        )

    @property
    def repeats(self) -> int:
        return self.study.analysis.repeats if self.sample.fixed_folds is None else 1

    @cached_property
    def demographics(self) -> Coding:
        roles = self.study.participants
        return self._coding((roles.age, roles.sex, roles.education))

    def confounds(self, correction: str) -> Coding:
        return self._coding(self.study.corrections[correction].confounds)

    def covariates(self, correction: str) -> Covariates | None:
        if correction == "none":
            return None
        settings, roles = self.study.corrections[correction], self.study.participants
        reference = np.ones(len(self.rows), bool)
        if settings.fit_on == "controls":
            reference = self._labels(roles.diagnosis or "") == canonical(roles.controls)
        site = self._labels(settings.harmonise) if settings.harmonise else None
        return Covariates(self.confounds(correction).encode(self.table), reference, site)

    def numbered(self, column: str | None) -> np.ndarray | None:
        """A column's groups as numbers from 0; rows without a value form one more group."""
        if column is None:
            return None
        if column not in self.table:
            near = suggest(column, self.table.columns)
            raise InputError(f"The participants table has no column '{column}'.{near}")
        return np.unique(self._labels(column), return_inverse=True)[1]

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        """The rows that results are broken down by: `all`, then such as `DX=MCI`."""
        roles = self.study.participants
        groups = {"all": np.ones(len(self.rows), bool)}
        for column in self._without_target((roles.diagnosis, roles.sex, roles.site)):
            labels = shown_labels(self.cohort, column).iloc[self.rows]
            for label in by_severity(labels.dropna().unique()):
                inside = (labels == label).to_numpy()
                if len(set(self.sample.person[inside])) >= MIN_PER_GROUP and not inside.all():
                    groups[f"{column}={label}"] = inside
        return groups

    def problems(self) -> Iterator[str]:
        """Why these people cannot be cross-validated."""
        name = self.target + ("" if self.subset == "all" else f" in the subset {self.subset}")
        if (people := len(set(self.persons))) < MIN_PEOPLE:
            yield f"Too few people for {name}: {people}, where cross-validation needs {MIN_PEOPLE}."
            return
        sample = self.sample
        if sample.two_valued:
            for value, label in enumerate(self.cohort.classes[self.target]):
                if (count := len(set(sample.person[sample.y == value]))) < MIN_PER_CLASS:
                    yield (
                        f"Too few people for {name}: {count} are '{label}', where each class "
                        f"needs {MIN_PER_CLASS}."
                    )
        elif np.ptp(sample.y) == 0:
            yield f"{name} is {sample.y[0]:g} for everyone, so there is nothing to predict."
        if sample.fixed_folds is not None and not sample.can_train(sample.fixed_folds):
            yield f"For {name}, nearly everyone has the same {self._fold_column}, so no folds."

    @property
    def _fold_column(self) -> str | None:
        settings = self.study.analysis
        return self.study.participants.site if settings.cv == "site" else settings.fold_column

    def _labels(self, column: str) -> np.ndarray:
        return self.cohort.labels(column).iloc[self.rows].fillna("").to_numpy(str)

    def _coding(self, columns: tuple[str | None, ...]) -> Coding:
        return Coding.of(self.table, self._without_target(columns))

    def _without_target(self, columns: tuple[str | None, ...]) -> list[str]:
        return [column for column in columns if column and column != self.target]


def shown_labels(cohort: Cohort, column: str) -> pd.Series:
    """A column's groups as the user spelt them, even where it is a number or a target."""
    values = cohort.table[column]
    if column in cohort.classes:
        return values.map(dict(enumerate(cohort.classes[column])))
    return values.map(canonical, na_action="ignore") if values.dtype == float else values
