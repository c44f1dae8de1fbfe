from types import SimpleNamespace

import pytest

from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.files import locate
from cogvox.storage.run.results import NAME, read_results, write_results
from cogvox.storage.study.file import read_study
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.gather import gather_results
from cogvox.tasks.illustrations import illustrations
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.schedule import schedule_study
from cogvox.tasks.units import compute_units
from tests.flows.in_process import run, without_prefect
from tests.report.studies import converter_study, image_study, private_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """Both studies, run once. Their results have been stored with their illustrations."""
    with dask_client(workers=1) as client:
        return SimpleNamespace(
            images=_run(client, image_study, tmp_path_factory.mktemp("images")),
            converters=_run(client, converter_study, tmp_path_factory.mktemp("converters")),
        )


@pytest.fixture(scope="session")
def private(tmp_path_factory):
    """The output folder of `private_study`."""
    folder = tmp_path_factory.mktemp("private")
    with without_prefect():
        run(folder, private_study(folder))
    return folder / "out"


def _run(client, write_study, folder):
    study = read_study(write_study(folder / "study"))
    cohort, store, out = read_cohort(study), locate(folder / "store"), locate(folder / "run")
    schedule = schedule_study(study, cohort, build_cube(client, study, cohort, store), store)
    compute_units(client, schedule)
    gather_results(client, schedule, out, quick=True)
    results = read_results(out / NAME)
    for name, child in illustrations(schedule).items():
        results[name] = child
    write_results(locate(folder / NAME), results)
    spaces = {name: space for name, s in schedule.cube.sets.items() if (space := s.space())}
    return SimpleNamespace(
        folder=out, results=read_results(folder / NAME), spaces=spaces, schedule=schedule
    )
