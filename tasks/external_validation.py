"""A saved model on another cohort: train on one, test on the other (Stonnington et al. 2010)."""

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.external import external_metrics
from cogvox.prediction.model import SavedModel
from cogvox.progress import Progress, unwatched
from cogvox.report.validation import Validation
from cogvox.report.verdicts import validation_verdict
from cogvox.storage.files import Location, csv_bytes, locate
from cogvox.storage.models import load_model
from cogvox.storage.own_files import is_own, refuse_others_files, write_own_files
from cogvox.storage.run.output import STORE, Output
from cogvox.storage.study.file import read_study
from cogvox.storage.study.shareable import shareable_cohort
from cogvox.tasks.other_cohort import read_other_cohort, refuse_training_rows
from cogvox.tasks.prediction import apply_model

FEWEST_PEOPLE = 3
FILES = (
    "metrics.csv",
    "predictions.csv",
    "excluded.csv",
    "flow.csv",
    "calibration.csv",
    "report.html",
)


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
        From `load_model`, or its file.
    study : path or URL
        The other cohort's study file.
    out : path or URL
        The folder for report.html, its figures, and tables such as metrics.csv and predictions.csv.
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
    resampler = everyone.resampler
    warnings = [
        *applied.warnings,
        *card.outcome.shortage(everyone.name, resampler.y, resampler.person),
    ]
    shown, name = shareable_cohort(settings, cohort), locate(study).name
    _write(Validation(card, everyone, shown, predictions, metrics, verdict, warnings, name), folder)
    metrics.attrs |= {"flagged": int((predictions["flags"] != "").sum())}
    metrics.attrs |= {"excluded": len(cohort.left_out), "judged": verdict.judged}
    metrics.attrs |= {"verdict": str(verdict), "shift": applied.shifts, "notes": warnings}
    return metrics


def _write(validation: Validation, folder: UPath) -> None:
    """Also removes what an earlier validation wrote there, of another kind of target."""
    page, figures = validation.report()
    contents = {f"{name}.csv": csv_bytes(table) for name, table in validation.tables.items()}
    contents |= {f"figures/{figure.name}.svg": figure.svg.encode() for figure in figures}
    write_own_files(folder, contents | {"report.html": page.encode()})
    earlier = ["net_benefit.csv", *(f"figures/{own.name}" for own in folder.glob("figures/*.svg"))]
    for name in set(earlier) - contents.keys():
        if is_own(folder / name):
            (folder / name).unlink(missing_ok=True)
