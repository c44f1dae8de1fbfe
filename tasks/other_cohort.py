"""Another cohort's study file, read for a saved model: its features, and its target as trained."""

from collections.abc import Mapping
from dataclasses import replace

from upath import UPath

from cogvox.crossval.rows import AnalysisRows, shown_labels
from cogvox.errors import InputError
from cogvox.outcomes import TimeToEvent
from cogvox.prediction.model import SavedModel
from cogvox.prediction.schema import Card
from cogvox.progress import Progress
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.cohort.table_quality import far_cell_notes
from cogvox.storage.cohort.targets import class_codes
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.prediction.new_people import (
    NewPeople,
    new_people,
    study_features,
    training_settings,
)
from cogvox.study.analysis import AnalysisSettings
from cogvox.study.cohort import Cohort
from cogvox.study.inputs import merged_real
from cogvox.study.labels import canonical, column_key
from cogvox.study.scores import known_score
from cogvox.study.section import FeatureSettings
from cogvox.study.settings import Study
from cogvox.study.targets import CONVERSION


def read_other_cohort(
    model: SavedModel, study: Study, store: UPath, workers: int | None, progress: Progress
) -> tuple[AnalysisRows, NewPeople]:
    """Those who have the target. T1 scans are segmented into `store`."""
    with training_settings(model) as trained:
        settings = _for_model(model, study, trained)
        cohort = read_cohort(settings)
    target = settings.analysis.targets[0]
    # The model's limits judge these cells, not the limits that this cohort would give.
    untrue = set(far_cell_notes(cohort.far_cells))
    cohort = replace(cohort, notes=tuple(note for note in cohort.notes if note not in untrue))
    cohort = _segmented(settings, cohort, store, workers, progress)
    cohort = _with_same_follow_up(model.card, cohort, target)
    cohort = _coded_as_in_training(model.card, cohort, target)
    table = cohort.table.assign(**{name: shown_labels(cohort, name) for name in cohort.classes})
    features = {**cohort.scans, **cohort.word_lists, **cohort.tables}
    log = InputLog(notes=list(cohort.notes))
    people = new_people(model, table, features, settings.participants, log)
    return AnalysisRows(settings, cohort, target, "all"), people


def refuse_training_rows(card: Card, seen: list[str], rows: int, verb: str) -> None:
    if seen:
        raise InputError(
            f"{len(seen)} of {rows} rows have images or measures that the model was "
            f"{card.learned} on, whatever their names now: {some(seen, shown=20)}. A model cannot "
            f"be {verb} on its training data. Leave those rows out."
        )


def their_target(card: Card, study: Study) -> str:
    """The study's name for the model's target."""
    ours = card.labels["target"]
    theirs = [
        target
        for target in study.analysis.targets
        if column_key(target) == column_key(ours)
        or (known_score(ours) and known_score(target) == known_score(ours))
    ]
    return ours if ours in theirs else next(iter(theirs), ours)


def _for_model(model: SavedModel, study: Study, trained: Mapping[str, FeatureSettings]) -> Study:
    """The study cut down to the model's features and target."""
    ours, target = model.card.labels["target"], their_target(model.card, study)
    classes = model.card.outcome.classes
    positive = classes[1] if len(classes) == 2 else None
    analysis = {"targets": [target], "positive": positive, "seed": study.analysis.seed}
    vouched = {target if name == ours else name: own for name, own in model.card.real.items()}
    real = merged_real(study.participants.real, vouched)
    study = study.model_copy(update={"analysis": AnalysisSettings.model_validate(analysis)})
    made, horizons = study.derived_targets.get(target), model.card.outcome.horizons
    needs_visits = target == CONVERSION or (made and not made.time)
    return study.model_copy(
        update={
            "participants": study.participants.model_copy(update={"real": real}),
            "features": study_features(model, study, trained),
            "corrections": {},
            "conversion": study.conversion if needs_visits else None,
            "targets": {target: made.model_copy(update={"horizons": horizons})} if made else {},
        }
    )


def _segmented(
    study: Study, cohort: Cohort, store: UPath, workers: int | None, progress: Progress
) -> Cohort:
    if not study.needs_segmentation:
        return cohort
    from cogvox.tasks.cluster.client import dask_client  # slow to import
    from cogvox.tasks.segment import segment_cohort

    with dask_client(workers=workers) as client:
        return segment_cohort(client, study, cohort, store, progress=progress)


def _with_same_follow_up(card: Card, cohort: Cohort, target: str) -> Cohort:
    ours = card.outcome.follow_up if isinstance(card.outcome, TimeToEvent) else None
    theirs = cohort.follow_ups.get(target)
    if bool(ours) != bool(theirs):
        has, lacks = ("model", "study") if ours else ("study", "model")
        raise InputError(
            f"{target} is a time to an event for the {has}, but not for the {lacks}. Define "
            f"[targets.{target}] as in training."
        )
    if not (ours and theirs):
        return cohort
    if ours.unit and theirs.unit and ours.unit[0].casefold() != theirs.unit[0].casefold():
        raise InputError(
            f"The times of {target} are in {theirs.unit}, but the model's are in {ours.unit}. "
            "Convert them."
        )
    note = f"The event here is {theirs.meaning}. In training it was {ours.meaning}."
    return replace(cohort, notes=(note, *cohort.notes))


def _coded_as_in_training(card: Card, cohort: Cohort, target: str) -> Cohort:
    ours, theirs = card.outcome.classes, cohort.classes.get(target, ())
    if bool(ours) != bool(theirs) or not set(map(canonical, theirs)) <= set(map(canonical, ours)):
        found, expected = (some(labels, shown=12) or "a score" for labels in (theirs, ours))
        raise InputError(
            f"{target} is {found} in the study, but {expected} for the model. Recode it."
        )
    if not ours:
        return cohort
    table = cohort.table.assign(**{target: class_codes(cohort.labels(target), ours)})
    return replace(cohort, table=table, classes=cohort.classes | {target: ours})
