"""Adapting a saved model to another clinic, from its people or from its controls alone."""

import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.crossval.resampling import Resampler
from cogvox.errors import InputError
from cogvox.models.folds import person_numbers
from cogvox.prediction.adaptation import FEWEST_PEOPLE, Clinic
from cogvox.prediction.model import SavedModel
from cogvox.prediction.novelty import signatures
from cogvox.progress import Progress, unwatched
from cogvox.storage.cohort.participants import read_participants
from cogvox.storage.files import Location, csv_bytes, locate
from cogvox.storage.input_log import InputLog
from cogvox.storage.models import SUFFIX, load_model, model_bytes
from cogvox.storage.own_files import refuse_others_files, write_own_files
from cogvox.storage.prediction.new_people import NewPeople, people_of_study
from cogvox.storage.study.file import read_study
from cogvox.storage.tables.reading import find_column
from cogvox.study.inputs import Participants
from cogvox.study.labels import canonical
from cogvox.study.settings import Study
from cogvox.study.targets import CONVERSION
from cogvox.tasks.other_cohort import read_other_cohort, refuse_training_rows, their_target
from cogvox.tasks.prediction import Applied, apply_model, refuse_failed_rows

GAINS = "_gains.csv"


def adapt(
    model: SavedModel | Location,
    study: Location,
    out: Location,
    *,
    workers: int | None = None,
    progress: Progress = unwatched,
) -> pd.DataFrame:
    """Adapt a saved model to another clinic, as `cogvox adapt` does.

    Parameters
    ----------
    model : Model or path
        From `load_model`, or its file.
    study : path or URL
        The clinic's study file: 20 or more people with the model's target, or as many controls.
    out : path or URL
        The new model's file, which ends in `.npz`. The gains are written beside it.
    workers : int, optional
        Processes that segment the scans of a study that starts from T1.
    progress : callable
        Told the stage, and how many of how many people are done.

    Returns
    -------
    DataFrame
        Each `metric` in that clinic `before` and `after`, cross-validated, and an interval for its
        `change`. `attrs["notes"]` says what was changed.

    Examples
    --------
    >>> from cogvox.tasks.adaptation import adapt
    >>> model = "out/models/MMSE__all__regions__none__gaussian_process.npz"
    >>> gains = adapt(model, "clinic/study.toml", "clinic.npz")  # doctest: +SKIP
    """
    model = model if isinstance(model, SavedModel) else load_model(model)
    file = locate(out)
    if file.suffix != SUFFIX or file.is_dir():
        raise InputError(f"--out {out} must name a new model file, which ends in {SUFFIX}.")
    if model.card.adaptation:
        raise InputError("That model is adapted to a clinic already. Adapt the original one.")
    names = file.name, file.name.removesuffix(SUFFIX) + GAINS
    refuse_others_files(file.parent, names)
    with tempfile.TemporaryDirectory() as scratch:
        settings = read_study(study, estimators=None)
        people, resampler, has_target = _local_people(
            model, settings, UPath(scratch), workers, progress
        )
        # A row that seems to have failed may only be shifted, and is judged once that is undone.
        applied = apply_model(model, people, progress=progress, keeps=True, refuses_failed=False)
    refuse_training_rows(model.card, applied.seen, len(applied.table), "adapted")

    clinic = Clinic(model, people.covariates, applied.measures, resampler, has_target)
    adapted = clinic.adapted(resampler.weights)
    refuse_failed_rows(adapted, people.covariates.index, applied.measures)
    gains = clinic.gains()
    adapted = _with_record(adapted, applied, gains)
    contents = model_bytes(adapted)[0], csv_bytes(gains)
    write_own_files(file.parent, dict(zip(names, contents, strict=True)))
    gains.attrs["notes"] = [*clinic.notes(adapted), *people.notes]
    return gains


def _local_people(
    model: SavedModel, study: Study, scratch: UPath, workers: int | None, progress: Progress
) -> tuple[NewPeople, Resampler, bool]:
    """Those with the target; or else the controls, whose `y` means nothing."""
    card, roles, target = model.card, study.participants, their_target(model.card, study)
    rows = read_participants(roles, InputLog())
    is_control = _is_control(rows, roles)
    if card.knows_only_controls and is_control.any():  # or it would learn the patients' gap away
        study, rows, is_control = _controls_of(study), rows[is_control], is_control[is_control]
    elif card.knows_only_controls and roles.diagnosis and not roles.controls:
        raise InputError(
            "This model knows only controls, and patients would teach it their gap. Say which "
            f"{roles.diagnosis} they have, with `controls` under [participants]."
        )
    column = find_column(rows, target)
    has_values = target in (*study.derived_targets, CONVERSION) or (
        column is not None and rows[column].count() >= min(FEWEST_PEOPLE, is_control.sum() or 1)
    )
    if has_values and not (card.outcome.classes and is_control.all()):
        everyone, people = read_other_cohort(model, study, scratch, workers, progress)
        who = "controls" if is_control.all() else "people"
        _refuse_few(everyone.resampler.people, f"{who} with {target}")
        return people, everyone.resampler, True
    if not is_control.any():
        raise InputError(
            f"The study has neither {target} nor controls. Add that column, or name `diagnosis` "
            "and `controls` under [participants]."
        )
    if not (card.references and card.references.norms_are_of_controls and model.sets):
        raise InputError(
            f"This model has no norms of controls to set yours against, so adapting it needs "
            f"{target}. Add that column, or train it again with `controls` under [participants]."
        )
    people = people_of_study(model, _controls_of(study))
    person = person_numbers(people.persons, len(people.persons))
    _refuse_few(person.max() + 1, "controls")
    return people, Resampler(np.zeros(len(person)), person, seed=study.analysis.seed), False


def _controls_of(study: Study) -> Study:
    roles = study.participants
    where = {**roles.where, str(roles.diagnosis): (roles.controls,)}
    return study.model_copy(update={"participants": roles.model_copy(update={"where": where})})


def _is_control(rows: pd.DataFrame, roles: Participants) -> np.ndarray:
    column = find_column(rows, roles.diagnosis) if roles.diagnosis and roles.controls else None
    if column is None:
        return np.zeros(len(rows), bool)
    return (rows[column].map(canonical, na_action="ignore") == canonical(roles.controls)).to_numpy()


def _refuse_few(count: int, who: str) -> None:
    if count < FEWEST_PEOPLE:
        raise InputError(
            f"Too few to adapt a model: the study has {count} {who}, and {FEWEST_PEOPLE} are "
            "needed. With fewer, it would learn more of their noise than of the clinic."
        )


def _with_record(model: SavedModel, applied: Applied, gains: pd.DataFrame) -> SavedModel:
    """With its cross-validated metrics, and the means to recognise the local people's data."""
    arrays, record = dict(model.arrays), model.card.adaptation
    assert record
    for number, (name, saved) in enumerate(model.sets.items()):
        seen = np.array([*saved.seen, *applied.contents[name]], str)
        arrays[f"sets/{number}/seen"] = np.unique(seen)
        if saved.space:
            own = signatures([applied.measures[name]], saved.card.width)
            known = np.vstack([saved.arrays["signatures"], own])
            arrays[f"sets/{number}/signatures"] = np.unique(known, axis=0)
    record = record.model_copy(update={"expected": gains.set_index("metric")["after"].to_dict()})
    return replace(model, arrays=arrays, card=model.card.model_copy(update={"adaptation": record}))
