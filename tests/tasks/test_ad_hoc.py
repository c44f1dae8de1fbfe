"""What becomes of a request for permutations. Nothing is fitted here."""

import json

import pytest
import xarray as xr
from upath import UPath

from cogvox.crossval.analyses import list_analyses
from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.run.zarr_stores import write_dataset
from cogvox.storage.study.file import read_study
from cogvox.tasks.ad_hoc import MorePermutations, check_permutations, plan_ad_hoc
from tests.flows.tables import table_study


def more(number=100, strata=None, run=None):
    return MorePermutations("Score", "gaussian_process", number, strata, run)


def check(folder, request=None, settings=""):
    study = read_study(UPath(table_study(folder, settings=settings)))
    check_permutations(study, read_cohort(study), UPath(folder), more=request)


@pytest.fixture
def run(tmp_path):
    """Gives the model's added permutations by strata, and the notes. `data` names the cohort."""
    study = read_study(UPath(table_study(tmp_path)))
    analyses = list_analyses(study, read_cohort(study))

    def run(request=None, data="first"):
        folders = [f"{data}-{analysis.model}" for analysis in analyses]
        planned = plan_ad_hoc(analyses, folders, UPath(tmp_path), request)
        planned.save()
        return planned.numbers(analyses[0], folders[0]), planned.notes

    return run


@pytest.mark.parametrize("column", ["ID", "Weight", "Score"])
def test_strata_that_leave_nobody_to_shuffle_are_refused(tmp_path, column):
    with pytest.raises(InputError, match=f"within {column} leaves almost nobody"):
        check(tmp_path, more(strata=column))


@pytest.mark.parametrize("column", ["ID", "Weight"])
def test_and_so_they_are_in_the_study_file(tmp_path, column):
    with pytest.raises(InputError, match=r"`permute_within`.* only 0 of 40 people"):
        check(tmp_path, settings=f'permute_within = "{column}"')


def test_requests_add_up_in_any_spelling_and_a_retry_adds_nothing(run):
    assert run(more(100, "site", run="a")) == ({"SITE": 100}, [])
    assert run(more(100, "site", run="a")) == ({"SITE": 100}, [])
    assert run(more(50, "SITE", run="b")) == ({"SITE": 150}, [])
    assert run(more(10, "pair")) == run() == ({"SITE": 150, "Pair": 10}, [])


def test_other_data_say_what_they_lack_and_the_first_data_have_it_again(run):
    run(more(600, "SITE"))
    run(more(400, "SITE"))
    for data in ("second", "third"):
        numbers, [note] = run(data=data)
        assert not numbers and "1,000 more permutations of Score within SITE" in note
    assert run(more(5, "SITE"), data="second") == run(data="second") == ({"SITE": 5}, [])
    numbers, [note] = run()
    assert numbers == {"SITE": 1000}
    assert "5 more permutations" in note


def test_those_of_the_first_release_are_named(run, tmp_path):
    names = ["Score__all__volumes__none__gaussian_process", "Score__all__none__none__mean"]
    results = xr.Dataset(
        {"permutations": (("analysis", "strata"), [[519, 200], [19, 0]])},
        {
            "analysis": names,
            "strata": ["none", "SITE"],
            "target": ("analysis", ["Score"] * 2),
            "model": ("analysis", ["gaussian_process", "mean"]),
        },
        {"study": json.dumps({"analysis": {"permutations": 19, "permute_within": None}})},
    )
    text = {name: values.astype(object) for name, values in results.coords.items()}
    write_dataset(UPath(tmp_path / "results.zarr"), results.assign_coords(text))
    numbers, [free, stratified] = run()
    assert not numbers
    assert "500 more permutations of Score (gaussian_process)" in free
    assert "200 more permutations of Score within SITE" in stratified
    assert run()[1] == [free, stratified]


def test_another_file_of_that_name_is_left_alone_and_a_damaged_one_is_named(run, tmp_path):
    file = tmp_path / "permutations.json"
    file.write_text("[1, 2]")
    assert run() == ({}, [])
    with pytest.raises(InputError, match="not written by cogvox"):
        check(tmp_path, more())
    assert file.read_text() == "[1, 2]"

    file.unlink()
    run(more())
    file.write_text(file.read_text()[:80])
    with pytest.raises(InputError, match=r"permutations\.json cannot be read"):
        run()
