"""A saved model on another cohort: train on one, test on the other (Stonnington et al. 2010)."""

import numpy as np
import pandas as pd

from cogvox.crossval.rows import shown_labels
from cogvox.errors import InputError
from cogvox.prediction.external import external_metrics
from cogvox.prediction.model import SavedModel
from cogvox.progress import Progress, unwatched
from cogvox.report.validation import validation_report
from cogvox.report.verdicts import validation_verdict
from cogvox.storage.files import Location, csv_bytes, locate
from cogvox.storage.models import load_model
from cogvox.storage.own_files import refuse_others_files, write_own_files
from cogvox.storage.run.output import STORE, Output
from cogvox.storage.study.file import read_study
from cogvox.storage.study.shareable import shareable_cohort
from cogvox.tasks.other_cohort import read_other_cohort, refuse_training_rows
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
        The rows of metrics.csv. `attrs["verdict"]` is the report's opening, and `attrs["shift"]`
        is as from `Model.predict`.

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
    given = read_study(study, estimators=None)
    everyone, people = read_other_cohort(model, given, folder / STORE, workers, progress)
    settings, cohort = everyone.study, everyone.cohort
    if (count := everyone.resampler.people) < FEWEST_PEOPLE:
        raise InputError(f"The study has {count} people; validation needs {FEWEST_PEOPLE}.")
    applied = apply_model(model, people, progress=progress)
    predictions = applied.table
    refuse_training_rows(card, applied.seen, len(predictions), "validated")

    sites = everyone.usable([settings.participants.site])
    within = {f"within {name}": pd.factorize(everyone.table[name])[0] for name in sites}
    metrics = external_metrics(card, everyone.resampler, predictions, everyone.groups, within)
    for place, column in enumerate(card.outcome.observed(everyone.y).items(), start=1):
        predictions.insert(place, *column)
    predictions = predictions.assign(**card.outcome.labelled(predictions))
    diagnosis = settings.participants.diagnosis
    groups = shown_labels(cohort, diagnosis).fillna("unknown").to_numpy(str) if diagnosis else None
    shown = shareable_cohort(settings, cohort)
    is_control = everyone.resampler.is_control == 1
    controls = next(
        (
            name
            for name, own in everyone.groups.items()
            if name != "all" and np.array_equal(own, is_control)
        ),
        None,
    )
    verdict = validation_verdict(card, metrics, is_shifted=bool(applied.shifts), controls=controls)
    page = validation_report(
        card, settings, shown, predictions, metrics, groups, verdict, applied.warnings
    )
    contents = (*map(csv_bytes, (metrics, predictions, shown.excluded)), page.encode())
    write_own_files(folder, dict(zip(FILES, contents, strict=True)))
    metrics.attrs |= {"flagged": int((predictions["flags"] != "").sum())}
    metrics.attrs |= {"excluded": len(cohort.left_out), "judged": verdict.judged}
    metrics.attrs |= {"verdict": str(verdict), "shift": applied.shifts, "notes": applied.warnings}
    return metrics
