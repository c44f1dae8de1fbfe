"""From a study's files to its `Cohort`, with every problem reported at once."""

import pandas as pd

from cogvox.errors import InputError
from cogvox.storage.cohort.baseline_scores import absences, baseline_targets
from cogvox.storage.cohort.covariates import covariate_notes, is_genotype
from cogvox.storage.cohort.derived_targets import with_derived_targets
from cogvox.storage.cohort.later_visits import without_later_features
from cogvox.storage.cohort.leaks import target_leaks
from cogvox.storage.cohort.likeness import check_likeness
from cogvox.storage.cohort.origins import mixed_origins
from cogvox.storage.cohort.participants import as_spelled, read_participants, with_covariates
from cogvox.storage.cohort.repeats import copied_rows, refuse_unnamed_repeats
from cogvox.storage.cohort.table_quality import far_cell_notes, far_cells, without_failed_rows
from cogvox.storage.cohort.targets import (
    class_codes,
    note_recoded_groups,
    read_classes,
    read_measure,
    read_target,
)
from cogvox.storage.cohort.visits import read_conversion
from cogvox.storage.features.kind import Participation
from cogvox.storage.features.sets import FeatureData, read_feature_sets
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.cells import is_numeric, labels
from cogvox.storage.tables.clinical import require_labels
from cogvox.storage.tables.codes import (
    clinical_problems,
    feature_code_problems,
    label_problems,
    third_class_problems,
)
from cogvox.study.cohort import UNUSED, Cohort, rows_left_out
from cogvox.study.inputs import ImageFeatures, TableFeatures
from cogvox.study.labels import SITE_NAMES, canonical, column_key
from cogvox.study.settings import Study


def read_cohort(study: Study) -> Cohort:
    log = InputLog()
    people, targets = study.participants, list(study.analysis.targets)
    parts = [column for own in study.derived_targets.values() for column in own.columns]
    table = read_participants(people, log, expect=study.columns, targets=[*targets, *parts])
    derived = study.made_columns
    for name in table.columns.intersection(derived):
        log.notes.append(f"The table's `{name}` is replaced by the one that the study makes.")
        table = table.drop(columns=name)
    listed = as_spelled(table, [name for name in study.columns if name not in derived], log)
    data = read_feature_sets(study.features, Participation(listed, people, study.columns), log)
    return checked_cohort(study, listed, data, log)


def checked_cohort(study: Study, listed: pd.DataFrame, data: FeatureData, log: InputLog) -> Cohort:
    """From the participants' rows, as text, and their features, however those were read."""
    people, targets = study.participants, list(study.analysis.targets)
    measured = without_failed_rows(study, data.tables, data.ids, log)
    table = with_covariates(listed.loc[measured], people, log)
    table = _with_targets(table, targets, log)
    history = None
    if study.conversion and (not people.person or people.person in table):
        with log.collecting():
            history = read_conversion(study, study.conversion, table, listed, log)
            table["conversion"] = history.label
    table, follow_ups = with_derived_targets(table, study, history, log)
    with_features = _with_design_columns(table, study, log)
    table = _usable_rows(with_features, study, log)
    tables = {name: values.loc[table.index] for name, values in data.tables.items()}
    scan_months = history.scan_months[table.index] if history else None
    classes = {}
    if len(table):
        tables = without_later_features(tables, table, scan_months, study, log)
        _check_values(table, tables, study, log)
        classes = _check_design(table, listed, study, log)
    log.raise_problems()
    if table.empty:
        reasons = rows_left_out(log.excluded_table(table.index))["reason"].value_counts().index
        raise InputError(f"Every row is excluded, most often for {some(reasons, shown=3)}.")
    for target, own in classes.items():
        table[target] = class_codes(table[target], own)
    _check_repeats(table, tables, study, log)
    log.problems += mixed_origins(study, data.scans, table.index)
    log.problems += target_leaks(table, tables, study, classes)
    log.raise_problems()
    cells = far_cells(study, tables)
    log.notes += far_cell_notes(cells)
    log.notes += covariate_notes(study, table, classes)
    scores = [name for name in targets if name not in classes and name not in study.made_columns]
    known: tuple[str, ...] = ()
    if history and history.visits["diagnosis"].notna().any():
        known = baseline_targets(history, with_features, scores, people, log)
    excluded = log.excluded_table(table.index)
    if len(unused := excluded.loc[excluded["target"] == UNUSED, "id"]):
        log.notes.append(
            f"Files or IDs that belong to no participant are unused ({len(unused)}): "
            f"{some(list(unused))}."
        )
    if "id" not in study.columns:
        table = table.drop(columns="id", errors="ignore")  # the index has that name
    return Cohort(
        table=table,
        excluded=excluded,
        classes=classes,
        follow_ups=follow_ups,
        scans={name: [found[id_] for id_ in table.index] for name, found in data.scans.items()},
        tables=tables,
        word_lists={n: [found[id_] for id_ in table.index] for n, found in data.word_lists.items()},
        visits=history.visits if history else None,
        scan_months=scan_months,
        baseline_targets=known,
        absences={t: absences(history, with_features[t], table.index) for t in known if history},
        far_cells=cells,
        notes=tuple(dict.fromkeys(log.notes)),
    )


def read_scans(study: Study) -> Cohort:
    """The images alone, as far as they can be found, for when the tables have problems."""
    log, people = InputLog(), study.participants
    rows = read_participants(people, log, expect=study.columns)
    rows = as_spelled(rows, study.columns, log)
    images = {name: s for name, s in study.features.items() if isinstance(s, ImageFeatures)}
    data = read_feature_sets(images, Participation(rows, people), log)
    table = rows.loc[data.ids].sort_index()
    if people.person and people.person not in table:
        table[people.person] = table.index
    scans = {name: [found[id_] for id_ in table.index] for name, found in data.scans.items()}
    return Cohort(table, log.excluded_table(table.index), scans=scans if len(table) else {})


def _with_targets(table: pd.DataFrame, targets: list[str], log: InputLog) -> pd.DataFrame:
    """A target that cannot be read is dropped, so that later checks do not blame it again."""
    read = {}
    for name in table.columns.intersection(targets):
        with log.collecting():
            read[name] = read_target(table[name], log)
    return table.assign(**read).drop(columns=list(set(targets) - set(read)), errors="ignore")


def _with_design_columns(table: pd.DataFrame, study: Study, log: InputLog) -> pd.DataFrame:
    """Type the confounds, and the columns that group rows, unless a role or target did."""
    done = {*study.participants.roles.values(), *study.analysis.targets}
    done.update(column for own in study.derived_targets.values() for column in own.columns)
    for name in study.columns:
        if name in table and name not in done:
            with log.collecting():
                column = table[name]
                is_group = name in study.grouping_columns or column_key(name) in SITE_NAMES
                is_measure = not is_group and is_numeric(column) and not is_genotype(column)
                table[name] = read_measure(column, log) if is_measure else labels(column)
    return table


def _usable_rows(table: pd.DataFrame, study: Study, log: InputLog) -> pd.DataFrame:
    """The rows that have a target and can be placed in a fold."""
    people, targets = study.participants, [t for t in study.analysis.targets if t in table]
    usable = table[targets].notna().any(axis=1) | (not targets)
    site = people.site if study.analysis.cv == "site" else None
    for name in dict.fromkeys([people.person, site, *study.grouping_columns]):
        if name in table:
            log.exclude(table.index[table[name].isna()], f"no {name}")
            usable &= table[name].notna()
    return table[usable]


def _check_values(
    table: pd.DataFrame, tables: dict[str, pd.DataFrame], study: Study, log: InputLog
) -> None:
    """Look for undeclared codes everywhere, and for mistyped targets and covariates."""
    numeric = [name for name in study.columns if name in table and table[name].dtype == float]
    numeric = [name for name in numeric if name not in study.derived_targets]  # checked when made
    section = "[participants]"
    if study.participants.join:
        section += ", or the join that brings the column"
    people, real = study.participants, study.real()
    problems = list(clinical_problems(table[numeric], real, section))
    for name in study.analysis.targets:
        if name in numeric and not problems:
            problems += third_class_problems(table[name], real)
    log.problems += problems
    numbered = {*numeric, people.site, *study.grouping_columns}  # sites may have any numbers
    for name in filter(None, [people.sex, people.diagnosis, *study.covariates]):
        if name in table and name not in numbered and column_key(name) not in SITE_NAMES:
            log.problems += label_problems(table[name], real, is_sex=name == people.sex)
    for name, values in tables.items():
        if isinstance(study.features[name], TableFeatures):
            log.problems += feature_code_problems(name, values, study.real(name))


def _check_repeats(
    table: pd.DataFrame, tables: dict[str, pd.DataFrame], study: Study, log: InputLog
) -> None:
    """Look for rows that are one person."""
    for name, values in tables.items():
        if copies := copied_rows(name, values, table, study.participants):
            log.problems += copies
        else:
            with log.collecting():
                # In one sheet for everything, the features are among the participants' columns.
                others = ~table.columns.isin(values.columns) | table.columns.isin(study.columns)
                rows = table.loc[:, others]
                log.notes += check_likeness(name, values.to_numpy(), rows, study)


def _check_design(
    table: pd.DataFrame, listed: pd.DataFrame, study: Study, log: InputLog
) -> dict[str, tuple[str, ...]]:
    """Check the study's labels and folds against the rows. Returns the targets' classes.

    A label need only be among all who are `listed`: controls have no conversion, for example.
    """
    people, analysis = study.participants, study.analysis
    with log.collecting():
        refuse_unnamed_repeats(table, people)
    for name in table.columns.intersection(study.columns).difference(analysis.targets):
        if table[name].isna().all():
            log.problems.append(f"'{name}' has no value for anyone in the study. Remove it.")
    if people.diagnosis in table:
        wanted = {f"subsets.{name}": groups for name, groups in analysis.subsets.items()}
        for setting, groups in {**wanted, "controls": (people.controls,)}.items():
            with log.collecting():
                require_labels(
                    listed[people.diagnosis], list(filter(None, groups)), setting=setting
                )
    split_by = people.site if analysis.cv == "site" else analysis.fold_column
    if split_by in table:
        with log.collecting():
            _check_folds(table[split_by], table.get(people.person), table.get(people.family))
    if people.family in table and people.person in table:
        n_families = table[people.family].groupby(table[people.person].to_numpy()).nunique()
        if len(torn := n_families.index[n_families > 1]):
            log.problems.append(
                f"{some(torn)} have rows with different '{people.family}'. Give each person one."
            )
    classes = {}
    for target in analysis.targets:
        if target in table and target not in study.derived_targets:
            with log.collecting():
                if own := read_classes(table[target], study, log):
                    classes[target] = own
                else:
                    note_recoded_groups(table, target, people, log)
    known = [label for own in classes.values() if len(own) == 2 for label in own]
    if analysis.positive and canonical(analysis.positive) not in map(canonical, known):
        found = f"the labels are {some(known)}" if known else "no target has two classes"
        log.problems.append(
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
