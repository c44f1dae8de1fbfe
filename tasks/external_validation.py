"""A frozen model on another cohort: train on one, test on the other (Stonnington et al. 2010)."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from upath import UPath

from cogvox.clinical.scores import known_score
from cogvox.errors import InputError
from cogvox.prediction.external import external_metrics
from cogvox.prediction.model import SavedModel
from cogvox.prediction.schema import Card
from cogvox.progress import Progress, unwatched
from cogvox.report.validation import validation_report
from cogvox.storage.cohort import read_cohort
from cogvox.storage.files import Location, csv_bytes, locate
from cogvox.storage.findings import Findings, some
from cogvox.storage.models import load_model
from cogvox.storage.new_covariates import read_covariates
from cogvox.storage.new_people import NewPeople, study_features, table_rows, training_settings
from cogvox.storage.output import STORE, Output
from cogvox.storage.own_files import refuse_others_files, write_own_files
from cogvox.storage.shareable import without_folders
from cogvox.storage.study_file import read_study
from cogvox.storage.table_quality import far_cell_notes
from cogvox.study.analysis import AnalysisSettings
from cogvox.study.cohort import Cohort
from cogvox.study.inputs import Features, T1Features, merged_real
from cogvox.study.labels import canonical, column_key
from cogvox.study.settings import Study
from cogvox.tasks.prediction import apply_model
from cogvox.validation.population import Population, shown_labels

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
    """Write report.html, metrics.csv, predictions.csv and excluded.csv, and return the metrics.

    `workers` segment the scans of a study that starts from T1.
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
    everyone = Population(settings, cohort, settings.analysis.targets[0], "all")
    _check_target(card, everyone)

    findings = Findings(notes=list(cohort.notes))
    covariates = read_covariates(model, cohort.table, settings.participants.roles, findings)
    findings.raise_problems()
    tables = {name: table_rows(model.sets[name], table) for name, table in cohort.tables.items()}
    people = NewPeople(covariates, {**cohort.scans, **cohort.word_lists, **tables}, findings.notes)
    predictions, seen = apply_model(model, people, progress=progress)
    if seen:
        raise InputError(
            f"{len(seen)} of {len(predictions)} rows have images or measures that the model was "
            f"trained on, whatever their names now: {some(seen, shown=20)}. A model cannot be "
            "validated on its training data. Leave those rows out."
        )

    metrics = external_metrics(card, everyone.sample, predictions, everyone.groups)
    predictions.insert(1, "observed", everyone.sample.y)
    diagnosis = settings.participants.diagnosis
    groups = shown_labels(cohort, diagnosis).fillna("unknown").to_numpy(str) if diagnosis else None
    shareable = without_folders(settings)
    excluded = cohort.excluded.assign(reason=cohort.excluded["reason"].map(shareable))
    shown = replace(cohort, excluded=excluded, notes=tuple(map(shareable, cohort.notes)))
    page = validation_report(card, settings, shown, predictions, metrics, groups)
    contents = (*map(csv_bytes, (metrics, predictions, excluded)), page.encode())
    write_own_files(folder, dict(zip(FILES, contents, strict=True)))
    metrics.attrs |= {"flagged": int((predictions["flags"] != "").sum())}
    metrics.attrs |= {"excluded": len(cohort.left_out)}
    return metrics


def _for_model(model: SavedModel, study: Study, trained: Mapping[str, Features]) -> Study:
    """The study cut down to the model's features and target."""
    ours = model.card.labels["target"]
    theirs = [
        target
        for target in study.analysis.targets
        if column_key(target) == column_key(ours)
        or (known_score(ours) and known_score(target) == known_score(ours))
    ]
    target = ours if ours in theirs else next(iter(theirs), ours)
    positive = model.card.classes[1] if model.card.classes else None
    analysis = {"targets": [target], "positive": positive, "seed": study.analysis.seed}
    vouched = {target if name == ours else name: own for name, own in model.card.real.items()}
    real = merged_real(study.participants.real, vouched)
    return study.model_copy(
        update={
            "participants": study.participants.model_copy(update={"real": real}),
            "features": study_features(model, study, trained),
            "analysis": AnalysisSettings.model_validate(analysis),
            "corrections": {},
            "conversion": study.conversion if target == "conversion" else None,
        }
    )


def _segmented(
    study: Study, cohort: Cohort, store: UPath, workers: int | None, progress: Progress
) -> Cohort:
    if not any(isinstance(settings, T1Features) for settings in study.features.values()):
        return cohort
    from cogvox.tasks.cluster import dask_client  # slow to import
    from cogvox.tasks.segment import segment_cohort

    with dask_client(workers=workers) as client:
        return segment_cohort(client, study, cohort, store, progress=progress)


def _check_target(card: Card, everyone: Population) -> None:
    if (count := everyone.sample.people) < FEWEST_PEOPLE:
        raise InputError(f"The study has {count} people; validation needs {FEWEST_PEOPLE}.")
    theirs = everyone.cohort.classes.get(everyone.target, ())
    if list(map(canonical, theirs)) != list(map(canonical, card.classes or ())):
        found, expected = (some(labels) or "a score" for labels in (theirs, card.classes or ()))
        raise InputError(
            f"{everyone.target} is {found} in the study, but {expected} for the model. Recode it."
        )
