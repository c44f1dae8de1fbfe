"""A saved model on another cohort: train on one, test on the other (Stonnington et al. 2010)."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from upath import UPath

from cogvox.crossval.rows import AnalysisRows, shown_labels
from cogvox.errors import InputError
from cogvox.prediction.external import external_metrics
from cogvox.prediction.model import SavedModel
from cogvox.prediction.schema import Card
from cogvox.progress import Progress, unwatched
from cogvox.report.validation import validation_report
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.cohort.table_quality import far_cell_notes
from cogvox.storage.files import Location, csv_bytes, locate
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.models import load_model
from cogvox.storage.own_files import refuse_others_files, write_own_files
from cogvox.storage.prediction.new_people import new_people, study_features, training_settings
from cogvox.storage.run.output import STORE, Output
from cogvox.storage.study.file import read_study
from cogvox.storage.study.shareable import shareable_cohort
from cogvox.study.analysis import AnalysisSettings
from cogvox.study.cohort import Cohort
from cogvox.study.inputs import merged_real
from cogvox.study.labels import canonical, column_key
from cogvox.study.scores import known_score
from cogvox.study.section import FeatureSettings
from cogvox.study.settings import Study
from cogvox.study.targets import CONVERSION
from cogvox.tasks.prediction import apply_model

FEWEST_PEOPLE = 3
FILES = ("metrics.csv", "predictions.csv", "excluded.csv", "report.html")


def validate(
    model: SavedModel | Location,
    study: Location,
    out: Location,
    *,
    workers: int | None = None,
    progress: Progress = unwatched,
) -> pd.DataFrame:
    """Test a saved model, unchanged, on another cohort, as `cogvox validate` does.

    Parameters
    ----------
    model : Model or path
    study : path or URL
        The other cohort's study file.
    out : path or URL
        The folder for report.html, metrics.csv, predictions.csv and excluded.csv.
    workers : int, optional
        Processes that segment the scans of a study that starts from T1.
    progress : callable
        Told the stage, and how many of how many people are done.

    Returns
    -------
    DataFrame
        The rows of metrics.csv.

    Examples
    --------
    >>> from cogvox.tasks.external_validation import validate
    >>> model = "out/models/MMSE__all__regions__none__gaussian_process.npz"
    >>> metrics = validate(model, "clinic/study.toml", "validation")
    >>> "coverage" in set(metrics["metric"])
    True
    """
    model = model if isinstance(model, SavedModel) else load_model(model)
    card, folder = model.card, locate(out)
    if folder.is_file() or Output(folder).manifest():
        raise InputError(f"{folder} is a file, or holds a run's results. Choose another --out.")
    refuse_others_files(folder, FILES)
    with training_settings(model) as trained:
        settings = _for_model(model, read_study(study, estimators=None), trained)
        cohort = read_cohort(settings)
    # The model's limits judge these cells, not the limits that this cohort would give.
    untrue = set(far_cell_notes(cohort.far_cells))
    cohort = replace(cohort, notes=tuple(note for note in cohort.notes if note not in untrue))
    cohort = _segmented(settings, cohort, folder / STORE, workers, progress)
    cohort = _with_same_follow_up(card, cohort, settings.analysis.targets[0])
    cohort = _coded_as_in_training(card, cohort, settings.analysis.targets[0])
    everyone = AnalysisRows(settings, cohort, settings.analysis.targets[0], "all")
    if (count := everyone.resampler.people) < FEWEST_PEOPLE:
        raise InputError(f"The study has {count} people; validation needs {FEWEST_PEOPLE}.")

    log = InputLog(notes=list(cohort.notes))
    features = {**cohort.scans, **cohort.word_lists, **cohort.tables}
    people = new_people(model, cohort.table, features, settings.participants.roles, log)
    predictions, seen = apply_model(model, people, progress=progress)
    if seen:
        raise InputError(
            f"{len(seen)} of {len(predictions)} rows have images or measures that the model was "
            f"trained on, whatever their names now: {some(seen, shown=20)}. A model cannot be "
            "validated on its training data. Leave those rows out."
        )

    sites = everyone.usable([settings.participants.site])
    within = {f"within {name}": pd.factorize(everyone.table[name])[0] for name in sites}
    metrics = external_metrics(card, everyone.resampler, predictions, everyone.groups, within)
    for place, column in enumerate(card.outcome.observed(everyone.y).items(), start=1):
        predictions.insert(place, *column)
    predictions = predictions.assign(**card.outcome.labelled(predictions))
    diagnosis = settings.participants.diagnosis
    groups = shown_labels(cohort, diagnosis).fillna("unknown").to_numpy(str) if diagnosis else None
    shown = shareable_cohort(settings, cohort)
    page = validation_report(card, settings, shown, predictions, metrics, groups)
    contents = (*map(csv_bytes, (metrics, predictions, shown.excluded)), page.encode())
    write_own_files(folder, dict(zip(FILES, contents, strict=True)))
    metrics.attrs |= {"flagged": int((predictions["flags"] != "").sum())}
    metrics.attrs |= {"excluded": len(cohort.left_out)}
    return metrics


def _for_model(model: SavedModel, study: Study, trained: Mapping[str, FeatureSettings]) -> Study:
    """The study cut down to the model's features and target."""
    ours = model.card.labels["target"]
    theirs = [
        target
        for target in study.analysis.targets
        if column_key(target) == column_key(ours)
        or (known_score(ours) and known_score(target) == known_score(ours))
    ]
    target = ours if ours in theirs else next(iter(theirs), ours)
    classes = model.card.outcome.classes
    positive = classes[1] if len(classes) == 2 else None
    analysis = {"targets": [target], "positive": positive, "seed": study.analysis.seed}
    vouched = {target if name == ours else name: own for name, own in model.card.real.items()}
    real = merged_real(study.participants.real, vouched)
    study = study.model_copy(update={"analysis": AnalysisSettings.model_validate(analysis)})
    made, horizons = study.derived_targets.get(target), model.card.outcome.horizons
    return study.model_copy(
        update={
            "participants": study.participants.model_copy(update={"real": real}),
            "features": study_features(model, study, trained),
            "corrections": {},
            "conversion": study.conversion
            if target == CONVERSION or (made and not made.time)
            else None,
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
    ours, theirs = getattr(card.outcome, "follow_up", None), cohort.follow_ups.get(target)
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
    codes = {canonical(label): float(code) for code, label in enumerate(ours)}
    if bool(ours) != bool(theirs) or not set(map(canonical, theirs)) <= set(codes):
        found, expected = (some(labels, shown=12) or "a score" for labels in (theirs, ours))
        raise InputError(
            f"{target} is {found} in the study, but {expected} for the model. Recode it."
        )
    if not ours:
        return cohort
    table = cohort.table.assign(**{target: cohort.labels(target).map(codes)})
    return replace(cohort, table=table, classes=cohort.classes | {target: ours})
