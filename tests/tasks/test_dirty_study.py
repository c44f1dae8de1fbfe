"""Faults in the tables or the design, through the cube and into the report."""

import html

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.gather import gather_results
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.schedule import schedule_study
from cogvox.tasks.units import compute_units
from simulations.dirty_tables import clean_study, write_study
from tests.imaging.maps import grey_matter, save


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=1) as client:
        yield client


def test_the_report_says_what_was_found_and_done(client, tmp_path):
    people, features = clean_study(0, rows=48)
    people["Memory"] = np.where(people["Memory"] > 45, "CN", "AD")
    people = people.assign(id=people.index, Kin=np.arange(48) // 2)
    features.loc["P007", "roi3"], features.loc["P010"] = 2688, 0
    roles = 'person = "id"\nfamily = "Kin"\ndiagnosis = "Memory"'
    more = 'folds = 3\nsubsets = { healthy = ["CN"] }'
    study = read_study(write_study(tmp_path, people, features, participants=roles, analysis=more))
    cohort, store = read_cohort(study), UPath(tmp_path / "store")
    schedule = schedule_study(study, cohort, build_cube(client, study, cohort, store), store)
    compute_units(client, schedule)
    gather_results(client, schedule, UPath(tmp_path / "run"))
    page = html.unescape((tmp_path / "run/report.html").read_text())
    skipped = "The analysis of Memory in the subset healthy was skipped: everyone in it has 'CN'."
    assert skipped in schedule.notes and skipped in page and "repeated within" not in page
    for part in ("Far cells of regions", "2688", "Failed rows of regions", "Relatives (Kin)"):
        assert part in page
    assert "We left out 1 row" in page and "replace 1 cell" in page


def test_repeat_scans_are_found_among_maps(client, tmp_path):
    rows = pd.DataFrame({"ID": [f"I{n * 37 % 101}" for n in range(24)], "PATNO": [*range(12)] * 2})
    for number, (id_, person) in enumerate(rows.to_numpy()):
        save(tmp_path / f"{id_}.nii", 0.8 * grey_matter(person) + 0.2 * grey_matter(50 + number))
    rows.assign(Memory=range(24)).to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'participants = { table = "people.csv", id = "ID" }\n'
        'features.gm.images = "{id}.nii"\nanalysis.targets = ["Memory"]'
    )
    study = read_study(tmp_path / "study.toml")
    with pytest.raises(InputError, match='person = "PATNO"'):
        build_cube(client, study, read_cohort(study), UPath(tmp_path / "store"))
