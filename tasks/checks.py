"""All that can be known about a study without fitting anything."""

import time
from dataclasses import dataclass

import xarray as xr
from upath import UPath

from cogvox.crossval.analyses import Analysis, list_analyses
from cogvox.progress import Progress, unwatched
from cogvox.storage.cohort.reading import read_cohort, read_scans
from cogvox.storage.images.atlas import read_atlas
from cogvox.storage.input_log import InputLog
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.tasks.ad_hoc import check_study_strata
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.compiling import start_compiling_for
from cogvox.tasks.forecast import Forecast, timed_forecast
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.quality import assess_images
from cogvox.tasks.schedule import schedule_study


@dataclass(frozen=True)
class Checked:
    cohort: Cohort
    analyses: list[Analysis]
    forecast: Forecast | None
    """None for a study of T1 scans, whose features exist only after segmentation."""
    quality: dict[str, xr.Dataset]
    preparing: float = 0
    """The seconds that it took to start the workers and read the features."""


def check_study(
    study: Study, store: UPath, *, workers: int | None = None, progress: Progress = unwatched
) -> Checked:
    """Raises one `InputError` for the tables, the design, the atlas and the images together."""
    log = InputLog()
    with log.collecting():
        if study.analysis.atlas:
            read_atlas(study.analysis.atlas)
    cohort = None
    with log.collecting():
        cohort = read_cohort(study)
        analyses = list_analyses(study, cohort)
        check_study_strata(analyses)
    if not cohort:
        with log.collecting():
            cohort = read_scans(study)
    if not cohort or study.needs_segmentation or (log.problems and not cohort.scans):
        log.raise_problems()
        assert cohort
        return Checked(cohort, analyses, None, {})

    start_compiling_for(study)
    start = time.monotonic()
    with dask_client(workers=workers) as client:
        with log.collecting():
            cube = build_cube(client, study, cohort, store, progress=progress)
        log.raise_problems()
        quality = {name: assess_images(client, cube.sets[name]) for name in cohort.scans}
        schedule, preparing = schedule_study(study, cohort, cube, store), time.monotonic() - start
        forecast = timed_forecast(client, schedule, progress=progress)
    return Checked(cohort, analyses, forecast, quality, preparing)
