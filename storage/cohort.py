"""From a study's files to its `Cohort`, with every problem reported at once."""

import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.baseline_scores import absences, baseline_targets
from cogvox.storage.cells import is_numeric, labels
from cogvox.storage.clinical_tables import require_labels
from cogvox.storage.codes import (
    clinical_problems,
    feature_code_problems,
    label_problems,
    third_class_problems,
)
from cogvox.storage.covariates import covariate_notes
from cogvox.storage.feature_sets import FeatureData, read_feature_sets
from cogvox.storage.features.kind import Participation
from cogvox.storage.findings import Findings, some
from cogvox.storage.leaks import leaks
from cogvox.storage.likeness import check_likeness
from cogvox.storage.participants import (
    as_spelled,
    read_participants,
    with_covariates,
)
from cogvox.storage.repeats import copied_rows, refuse_unnamed_repeats
from cogvox.storage.table_quality import far_cell_notes, far_cells, without_failed_rows
from cogvox.storage.targets import (
    note_recoded_groups,
    read_classes,
    read_measure,
    read_target,
)
from cogvox.storage.visits import read_conversion
from cogvox.study.cohort import UNUSED, Cohort, rows_left_out
from cogvox.study.inputs import (
    ImageFeatures,
    TableFeatures,
)
from cogvox.study.labels import SITE_NAMES, canonical, column_key
from cogvox.study.settings import Study


def read_cohort(study: Study) -> Cohort:
    findings = Findings()
    people, targets = study.participants, list(study.analysis.targets)
    table = read_participants(people, findings, expect=study.columns, targets=targets)
    derived = ["conversion"] if study.conversion else []
    if table.columns.isin(derived).any():
        findings.notes.append("The table's `conversion` is replaced by that of the visit history.")
        table = table.drop(columns=derived)
    listed = as_spelled(table, [name for name in study.columns if name not in derived], findings)
    data = read_feature_sets(study.features, Participation(listed, people, study.columns), findings)
    return checked_cohort(study, listed, data, findings)


def checked_cohort(
    study: Study, listed: pd.DataFrame, data: FeatureData, findings: Findings
) -> Cohort:
    """From the participants' rows, as text, and their features, however those were read."""
    people, targets = study.participants, list(study.analysis.targets)
    measured = without_failed_rows(study, data.tables, data.ids, findings)
    table = with_covariates(listed.loc[measured], people, findings)
    table = _with_targets(table, targets, findings)
    history = None
    if study.conversion and (not people.person or people.person in table):
        with findings.collecting():
            history = read_conversion(study, study.conversion, table, listed, findings)
            table["conversion"] = history.label
    with_features = _with_design_columns(table, study, findings)
    table = _usable_rows(with_features, study, findings)
    tables = {name: values.loc[table.index] for name, values in data.tables.items()}
    classes = {}
    if len(table):
        _check_values(table, tables, study, findings)
        classes = _check_design(table, listed, study, findings)
    findings.raise_problems()
    if table.empty:
        reasons = rows_left_out(findings.excluded_table(table.index))["reason"].value_counts().index
        raise InputError(f"Every row is excluded, most often for {some(reasons, shown=3)}.")
    for target, own in classes.items():
        codes = {canonical(label): float(code) for code, label in enumerate(own)}
        table[target] = table[target].map(canonical, na_action="ignore").map(codes).astype(float)
    _check_leakage(table, tables, study, findings)
    findings.raise_problems()
    cells = far_cells(study, tables)
    findings.notes += far_cell_notes(cells)
    findings.notes += covariate_notes(study, table, classes)
    scores = [target for target in targets if target not in classes]
    known = baseline_targets(history, with_features, scores, people, findings) if history else ()
    excluded = findings.excluded_table(table.index)
    if len(unused := excluded.loc[excluded["target"] == UNUSED, "id"]):
        findings.notes.append(
            f"Files or IDs that belong to no participant are unused ({len(unused)}): "
            f"{some(list(unused))}."
        )
    if "id" not in study.columns:
        table = table.drop(columns="id", errors="ignore")  # the index has that name
    return Cohort(
        table=table,
        excluded=excluded,
        classes=classes,
        scans={name: [found[id_] for id_ in table.index] for name, found in data.scans.items()},
        tables=tables,
        word_lists={n: [found[id_] for id_ in table.index] for n, found in data.word_lists.items()},
        visits=history.visits if history else None,
        scan_months=history.scan_months[table.index] if history else None,
        baseline_targets=known,
        absences={t: absences(history, with_features[t], table.index) for t in known if history},
        far_cells=cells,
        notes=tuple(dict.fromkeys(findings.notes)),
    )


def read_scans(study: Study) -> Cohort:
    """The images alone, as far as they can be found, for when the tables have problems."""
    findings, people = Findings(), study.participants
    rows = read_participants(people, findings, expect=study.columns)
    rows = as_spelled(rows, study.columns, findings)
    images = {name: s for name, s in study.features.items() if isinstance(s, ImageFeatures)}
    data = read_feature_sets(images, Participation(rows, people), findings)
    table = rows.loc[data.ids].sort_index()
    if people.person and people.person not in table:
        table[people.person] = table.index
    scans = {name: [found[id_] for id_ in table.index] for name, found in data.scans.items()}
    return Cohort(table, findings.excluded_table(table.index), scans=scans if len(table) else {})


def _with_targets(table: pd.DataFrame, targets: list[str], findings: Findings) -> pd.DataFrame:
    """A target that cannot be read is dropped, so that later checks do not blame it again."""
    read = {}
    for name in table.columns.intersection(targets):
        with findings.collecting():
            read[name] = read_target(table[name], findings)
    return table.assign(**read).drop(columns=list(set(targets) - set(read)), errors="ignore")


def _with_design_columns(table: pd.DataFrame, study: Study, findings: Findings) -> pd.DataFrame:
    """Type the confounds, and the columns that group rows, unless a role or target did."""
    done = {*study.participants.roles.values(), *study.analysis.targets}
    for name in study.columns:
        if name in table and name not in done:
            with findings.collecting():
                column = table[name]
                is_group = name in study.grouping_columns or column_key(name) in SITE_NAMES
                is_measure = not is_group and is_numeric(column)
                table[name] = read_measure(column, findings) if is_measure else labels(column)
    return table


def _usable_rows(table: pd.DataFrame, study: Study, findings: Findings) -> pd.DataFrame:
    """The rows that have a target and can be placed in a fold."""
    people, targets = study.participants, [t for t in study.analysis.targets if t in table]
    usable = table[targets].notna().any(axis=1) | (not targets)
    site = people.site if study.analysis.cv == "site" else None
    for name in dict.fromkeys([people.person, site, *study.grouping_columns]):
        if name in table:
            findings.exclude(table.index[table[name].isna()], f"no {name}")
            usable &= table[name].notna()
    return table[usable]


def _check_values(
    table: pd.DataFrame, tables: dict[str, pd.DataFrame], study: Study, findings: Findings
) -> None:
    """Look for undeclared codes everywhere, and for mistyped targets and covariates."""
    numeric = [name for name in study.columns if name in table and table[name].dtype == float]
    section = "[participants]"
    if study.participants.join:
        section += ", or the join that brings the column"
    people, real = study.participants, study.real()
    problems = list(clinical_problems(table[numeric], real, section))
    for name in study.analysis.targets:
        if name in numeric and not problems:
            problems += third_class_problems(table[name], real)
    findings.problems += problems
    numbered = {*numeric, people.site, *study.grouping_columns}  # sites may have any numbers
    for name in filter(None, [people.sex, people.diagnosis, *study.covariates]):
        if name in table and name not in numbered and column_key(name) not in SITE_NAMES:
            findings.problems += label_problems(table[name], real, is_sex=name == people.sex)
    for name, values in tables.items():
        if isinstance(study.features[name], TableFeatures):
            findings.problems += feature_code_problems(name, values, study.real(name))


def _check_leakage(
    table: pd.DataFrame, tables: dict[str, pd.DataFrame], study: Study, findings: Findings
) -> None:
    """Look for rows that are one person, and for columns that are a target."""
    for name, values in tables.items():
        findings.problems += (copies := copied_rows(name, values, table, study.participants))
        if not copies:
            with findings.collecting():
                # In one sheet for everything, the features are among the participants' columns.
                others = ~table.columns.isin(values.columns) | table.columns.isin(study.columns)
                rows = table.loc[:, others]
                findings.notes += check_likeness(name, values.to_numpy(), rows, study)
        if isinstance(settings := study.features[name], TableFeatures):
            for target in study.analysis.targets:
                findings.problems += leaks(name, values, table[target], listed=settings.columns)


def _check_design(
    table: pd.DataFrame, listed: pd.DataFrame, study: Study, findings: Findings
) -> dict[str, tuple[str, ...]]:
    """Check the study's labels and folds against the rows. Returns the targets' classes.

    A label need only be among all who are `listed`: controls have no conversion, for example.
    """
    people, analysis = study.participants, study.analysis
    with findings.collecting():
        refuse_unnamed_repeats(table, people)
    for name in table.columns.intersection(study.columns).difference(analysis.targets):
        if table[name].isna().all():
            findings.problems.append(f"'{name}' has no value for anyone in the study. Remove it.")
    if people.diagnosis in table:
        wanted = {f"subsets.{name}": groups for name, groups in analysis.subsets.items()}
        for setting, groups in {**wanted, "controls": (people.controls,)}.items():
            with findings.collecting():
                require_labels(
                    listed[people.diagnosis], list(filter(None, groups)), setting=setting
                )
    split_by = people.site if analysis.cv == "site" else analysis.fold_column
    if split_by in table:
        with findings.collecting():
            _check_folds(table[split_by], table.get(people.person), table.get(people.family))
    if people.family in table and people.person in table:
        n_families = table[people.family].groupby(table[people.person].to_numpy()).nunique()
        if len(torn := n_families.index[n_families > 1]):
            findings.problems.append(
                f"{some(torn)} have rows with different '{people.family}'. Give each person one."
            )
    classes = {}
    for target in analysis.targets:
        if target in table:
            with findings.collecting():
                if own := read_classes(table[target], study, findings):
                    classes[target] = own
                else:
                    note_recoded_groups(table, target, people, findings)
    known = [label for own in classes.values() if len(own) == 2 for label in own]
    if analysis.positive and canonical(analysis.positive) not in map(canonical, known):
        found = f"the labels are {some(known)}" if known else "no target has two classes"
        findings.problems.append(
            f"The positive class (`positive`, or a saved model's) is '{analysis.positive}', but "
            f"{found}. Spell them alike."
        )
    return classes


def _check_folds(folds: pd.Series, persons: pd.Series | None, families: pd.Series | None) -> None:
    if folds.nunique() < 2:
        raise InputError(f"'{folds.name}' has one value, so it cannot split the rows into folds.")
    for kind, groups in (("person", persons), ("family", families)):
        if groups is None:
            continue
        n_folds = folds.groupby(groups).nunique()
        if (n_folds > 1).any():
            raise InputError(
                f"{some(n_folds.index[n_folds > 1])} have rows with different '{folds.name}', so "
                f"they would be trained on and tested. Give each {kind} one value."
            )
