"""How the clinical columns were understood, for the user to check before anything is fitted."""

from collections.abc import Iterator, Mapping

import pandas as pd

from cogvox.study.labels import by_severity, canonical
from cogvox.study.settings import Study

_APOE_GENOTYPES = {first + second for first in "234" for second in "234"}


def is_genotype(column: pd.Series) -> bool:
    """APOE's two alleles as digits. Any cohort has 33 or 34, which a score of 22 to 24 has not."""
    codes = set(map(canonical, column.dropna().unique()))
    return codes <= _APOE_GENOTYPES and not codes.isdisjoint({"33", "34"})


def covariate_notes(
    study: Study, table: pd.DataFrame, classes: Mapping[str, tuple[str, ...]]
) -> Iterator[str]:
    """A code that is read as a quantity, or a second spelling of the controls, shows here."""
    corrections = study.corrections.values()
    if study.covariates:
        read = (
            f"{name} as a quantity"
            if table[name].dtype == float and name not in classes
            else f"{name} as {table[name].nunique()} groups"
            for name in study.covariates
        )
        yield f"Covariates: {', '.join(read)}. To make codes groups, write them as text."
    column = study.participants.diagnosis
    if column and any(own.fit_on == "controls" for own in corrections):
        labels = table[column]
        if column in classes:
            labels = labels.map(dict(enumerate(classes[column])))
        counts = labels.dropna().astype(str).value_counts()
        control = canonical(study.participants.controls)
        controls = sum(n for label, n in counts.items() if canonical(label) == control)
        patients = [label for label in counts.index if canonical(label) != control]
        listed = ", ".join(f"{counts[label]} '{label}'" for label in by_severity(patients))
        unknown = f" {labels.isna().sum()} have no {column}." if labels.isna().any() else ""
        groups = f"{controls} rows are controls; the patients are {listed or 'none'}"
        yield f"By {column}, {groups}.{unknown}"
