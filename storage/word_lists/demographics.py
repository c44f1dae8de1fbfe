"""The norms of word lists, from a table of age, sex, education and who is a control."""

from collections.abc import Iterable

import pandas as pd

from cogvox.errors import InputError
from cogvox.fluency.tasks import visit_of
from cogvox.storage.cohort.participants import as_spelled, read_participants, with_covariates
from cogvox.storage.files import Location
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.study.file import read_study
from cogvox.storage.tables.clinical import require_labels
from cogvox.storage.tables.reading import find_column, read_table
from cogvox.storage.word_lists import WordLists
from cogvox.storage.word_lists.headings import IDS
from cogvox.storage.word_lists.norms import Normed, normed_scores
from cogvox.study.inputs import Participants
from cogvox.study.labels import canonical, identifier

_USUAL = {
    "age": ["age", "ageyears"],
    "sex": ["sex", "gender", "ptgender", "mf", "female"],
    "education": ["education", "educ", "edu", "pteducat", "educationyears", "yearsofeducation"],
}
_FEMALE = {"f", "female", "woman", "w"}
_MALE = {"m", "male", "man"}


def read_norms(
    lists: WordLists,
    participants: Location | None,
    *,
    female: str | int | None = None,
    controls: str | None = None,
    **columns: str | None,
) -> Normed:
    """Compare the lists with the norms for the people in a table or a study file.

    `columns` name those of `age`, `sex` and `education`. `controls` is such as `group=CN`.
    """
    if not participants:
        if any((female, controls, *columns.values())):
            raise InputError("Norms need `participants` (--participants), with a row a person.")
        return Normed()
    people = _participants(str(participants), lists.settings.id, controls, columns)
    visits = {visit_of(task) for own in lists.labelled.values() for task in own} - {""}
    log, code = InputLog(), None if female is None else str(female)
    normed = normed_scores(lists, _demographics(people, code, sorted(visits), log))
    normed.notes[:0] = log.notes
    return normed


def _participants(
    path: str, id: str | None, controls: str | None, named: dict[str, str | None]
) -> Participants:
    """Those of a study file, or a table with the usual or the `named` columns."""
    roles = {role: column for role, column in named.items() if column}
    if controls:
        column, _, label = controls.partition("=")
        if not (column and label):
            raise InputError(f"--controls is '{controls}'; expected COLUMN=LABEL, as in group=CN.")
        roles |= {"diagnosis": column, "controls": label}
    if path.lower().endswith(".toml"):
        return read_study(path).participants.model_copy(update=roles)
    usual = _USUAL | {"id": [*([id] if id else []), *IDS]}
    table = read_table(path, expect=[name for names in usual.values() for name in names])
    found = {
        role: heading
        for role, names in usual.items()
        if (heading := next(filter(None, (find_column(table, name) for name in names)), None))
    }
    if "id" not in found:
        raise InputError(f"{path} has no column of IDs. Head it `id`, or name it with --id.")
    return Participants.model_validate({"table": path, **found, **roles})


def _demographics(
    people: Participants, female: str | None, visits: Iterable[str], log: InputLog
) -> pd.DataFrame:
    """By identifier, those that are known of `age`, `age_2`, `female`, `education`, `control`."""
    roles = {role: people.roles.get(role) for role in ("age", "sex", "education", "diagnosis")}
    named = [column for column in roles.values() if column]
    table = as_spelled(read_participants(people, log, expect=named), named, log)
    log.raise_problems()
    table = with_covariates(table, people, log)
    log.raise_problems()
    found = pd.DataFrame(index=table.index)
    if people.age:
        found["age"] = table[people.age]
        for visit in visits:
            if column := find_column(table, people.age + visit):
                later = Participants(table=people.table, id=people.id, age=column)
                found[f"age{visit}"] = with_covariates(table, later, log)[column]
        log.raise_problems()
    if people.sex:
        found["female"] = _is_female(table[people.sex], female)
    if people.education:
        if table[people.education].dtype != float and table[people.education].count():
            raise InputError(f"Norms need years of education, but '{people.education}' holds text.")
        found["education"] = table[people.education].astype(float)
    if people.diagnosis and people.controls:
        require_labels(table[people.diagnosis], [people.controls], setting="controls")
        found["control"] = table[people.diagnosis].map(canonical) == canonical(people.controls)
    return found.rename(index=identifier)


def _is_female(column: pd.Series, label: str | None) -> pd.Series:
    """Tables code the sexes both ways round, so numbers are never guessed."""
    sexes = column.map(canonical, na_action="ignore")
    found = set(sexes.dropna())
    if not label and canonical(column.name) == "female" and found <= {"0", "1"}:
        label = "1"
    if label:
        if len(found | {canonical(label)}) > 2:
            raise InputError(
                f"--female is '{label}', but column '{column.name}' holds {some(sorted(found))}. "
                "Expected that label and one other; leave unknown sexes blank."
            )
        return (sexes == canonical(label)).astype(float).where(sexes.notna())
    if found and found.isdisjoint(_FEMALE | _MALE):
        raise InputError(
            f"Column '{column.name}' holds {some(sorted(found))}. Say which is female (--female)."
        )
    return sexes.map(dict.fromkeys(_FEMALE, 1.0) | dict.fromkeys(_MALE, 0.0)).astype(float)
