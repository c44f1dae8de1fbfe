"""What users do with an output folder, through the real stages, though without Prefect."""

import json
import shutil
import zipfile

import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

from cogvox.cli.app import app
from cogvox.errors import InputError
from cogvox.flows.request import Request
from cogvox.report import contents
from cogvox.storage import open_results
from tests.flows.in_process import run, without_prefect
from tests.prediction.clinic import write_clinic

STUDY = """
[participants]
table = "people.csv"
id = "ID"
where = { Serology = "!= reactive" }
[features.gm]
images = "{Map}"
voxel_size = 8
[analysis]
targets = ["MMSE"]
models = ["gaussian_process"]
folds = 2
repeats = 6
permutations = 0
bootstraps = 0
"""
PEOPLE = 24
APPLE_DOUBLE = b"\x00\x05\x16\x07\xff Mac OS X"


@pytest.fixture(scope="module", autouse=True)
def one_worker():
    with without_prefect():
        yield


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def everything_in(folder):
    """Each file's bytes, with models unzipped and Zarr's text decoded."""
    for path in folder.rglob("*"):
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                yield path, b"".join(map(archive.read, archive.namelist()))
        elif path.is_file():
            yield path, path.read_bytes()
        elif path.suffix == ".zarr":
            tree = xr.open_datatree(path, engine="zarr", consolidated=False)
            arrays = (array for node in tree.subtree for array in node.variables.values())
            yield path, repr([a.values.tolist() for a in arrays if a.dtype.kind in "OUT"]).encode()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret folder")
    table = write_clinic(folder, PEOPLE)
    table["Serology"] = ["reactive", *["clear"] * (PEOPLE - 1)]
    table["Map"] = "gm/mwp1" + table["ID"] + ".nii"
    table.loc[1, "Map"] = str(folder.parent / "secret folder, too" / "lost.nii")
    table.to_csv(folder / "people.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    run(folder)
    return folder


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    """A copy of the project, in which runs spend no time on the report."""
    monkeypatch.setattr(contents, "compose_report", lambda *_, **__: ("", []))
    return shutil.copytree(finished, tmp_path / "project")


def test_results_are_ordinary_files_that_open_however_they_were_copied(finished, tmp_path):
    out = finished / "out"
    assert not any(
        p.is_symlink() or (p.is_file() and p.stat().st_nlink > 1) for p in out.rglob("*")
    )
    for kind in ("zip", "tar"):
        shutil.unpack_archive(shutil.make_archive(tmp_path / "a", kind, out), tmp_path / kind)
    shutil.copytree(out, tmp_path / "cp", symlinks=True, ignore=shutil.ignore_patterns(".*"))
    for copy in (tmp_path / name for name in ("zip", "tar", "cp")):
        xr.testing.assert_identical(open_results(copy), open_results(out))
        assert (copy / "report.html").rename(tmp_path / "moved.html").stat().st_size > 10_000
    (copy / "results.zarr/value/c/0/0/0").write_bytes(b"of another run")
    with pytest.raises(InputError, match="not as its run wrote it"):
        open_results(copy)


def test_results_hold_no_folder_and_no_where_value_beside_an_id(finished):
    for path, content in everything_in(finished / "out"):
        assert b"secret" not in content and b"pytest-of" not in content, path
        if path.name not in ("manifest.json", "zarr.json"):  # which hold the settings
            assert b"reactive" not in content, path
    reasons = set(pd.read_csv(finished / "out/excluded.csv")["reason"])
    assert reasons == {"does not meet `where`", "no file lost.nii"}
    manifest = json.loads((finished / "out/manifest.json").read_text())
    assert manifest["study"]["participants"]["table"] == "people.csv"


@pytest.mark.filterwarnings("error::zarr.errors.ZarrUserWarning")
def test_litter_edits_and_a_lost_chunk_cost_no_fit_and_lose_nothing(project):
    out = project / "out"
    assert "All units are stored" in run(project)  # the manifest notes the project's new place
    expected = open_results(out)
    for path in list(out.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(APPLE_DOUBLE)
        for name in (".DS_Store", "Thumbs.db"):
            path.with_name(name).write_bytes(APPLE_DOUBLE)
    metrics = (out / "metrics.csv").read_text()
    (out / "metrics.csv").write_text("my edit")
    (out / "cube.zarr/gm/features/c/0/0").unlink()
    said = run(project)
    assert "Nothing has changed" in said and "edited: 'metrics.csv'" in said
    assert (out / "edited/metrics.csv").read_text() == "my edit"
    assert (out / "metrics.csv").read_text() == metrics
    assert (out / "cube.zarr/gm/features/c/0/0").exists()
    xr.testing.assert_identical(open_results(out), expected)
    xr.testing.assert_identical(open_results(out / "results.zarr"), expected)
    edit(project / "study.toml", "repeats = 6", "repeats = 7")
    assert "damaged" not in run(project, keep=1)


def test_a_quick_run_never_replaces_a_fuller_one(project):
    study, manifest = project / "study.toml", project / "out/manifest.json"
    before = manifest.read_text()
    shutil.rmtree(project / "out/.cogvox")
    assert "full results of this study are here" in run(project, quick=True)
    edit(study, "folds = 2", "folds = 3")
    with pytest.raises(InputError, match="leave out --quick"):
        run(project, quick=True)
    assert manifest.read_text() == before

    for quick, folds, repeats in ((True, 3, 5), (True, 2, 5), (False, 2, 6)):
        study.write_text(STUDY.replace("folds = 2", f"folds = {folds}"))
        run(project, out="fresh", quick=quick)
        assert open_results(project / "fresh").sizes["repeat"] == repeats


def test_another_study_is_refused_before_any_work_and_the_same_one_is_not(project, tmp_path):
    def is_taken(study, out=project / "out"):
        try:
            Request(study, out).read_inputs()
        except InputError as error:
            assert "another study" in str(error) and "Choose another --out" in str(error)
            return False
        return True

    def copy(name):
        return shutil.copytree(project, tmp_path / name, ignore=shutil.ignore_patterns("out"))

    shutil.rmtree(project / "out/.cogvox")
    assert not is_taken(shutil.copy(project / "study.toml", project / "study2.toml"))
    command = ["check", str(project / "study2.toml"), "--out", str(project / "out")]
    assert "another study" in str(CliRunner().invoke(app, command).exception)

    elsewhere = copy("another machine")
    table = pd.read_csv(elsewhere / "people.csv")
    table[:-2].to_csv(elsewhere / "people.csv", index=False)
    edit(elsewhere / "study.toml", "repeats = 6", "repeats = 60")
    assert is_taken((elsewhere / "study.toml").rename(elsewhere / "renamed.toml"))
    edit(elsewhere / "renamed.toml", '["MMSE"]', '["Age"]')
    assert not is_taken(elsewhere / "renamed.toml")

    scores = copy("other scores")
    table.assign(MMSE=table["MMSE"].to_numpy()[::-1]).to_csv(scores / "people.csv", index=False)
    assert not is_taken(scores / "study.toml")
    assert not is_taken(scores / "study.toml", shutil.copytree(project / "out", scores / "out"))
    maps = copy("other maps")
    table.assign(Map=table["Map"].to_numpy()[::-1]).to_csv(maps / "people.csv", index=False)
    assert not is_taken(maps / "study.toml")

    edit(project / "study.toml", '["MMSE"]', '["Age"]')
    assert is_taken(project / "study.toml")  # moved with its results, and edited
    (project / "out").rename(project / "first results")
    assert is_taken(project / "study2.toml")


def test_a_changing_cohort_is_held_twice_and_the_readme_purges_a_person(project):
    out, table = project / "out", pd.read_csv(project / "people.csv")
    table[:-1].to_csv(project / "people.csv", index=False)
    (out / "predictions.csv").write_text((out / "predictions.csv").read_text() + "my note")
    run(project)
    assert len(list(out.glob(".cogvox/runs/*"))) == 2
    assert list(out.rglob("gm/features")) == [out / "cube.zarr/gm/features"]
    indexes = out.glob(".cogvox/resampled/*/*.json")
    assert sum(len(json.loads(index.read_text())) for index in indexes) == PEOPLE - 3

    person = table["ID"][5]
    traces = [person, json.loads((out / "manifest.json").read_text())["inputs"]["gm"][person]]
    voxels = xr.open_zarr(out / "cube.zarr", group="gm", consolidated=False)["features"]
    traces = [*map(str.encode, traces), voxels.sel(subject=person).values[:50].tobytes()]
    assert all(any(trace in content for _, content in everything_in(out)) for trace in traces)
    table[:-1].drop(5).to_csv(project / "people.csv", index=False)
    (project / table["Map"][5]).unlink()
    shutil.rmtree(out / ".cogvox")
    assert "Changed since" not in run(project)
    shutil.rmtree(out / "edited")
    assert not [path for path, content in everything_in(out) for t in traces if t in content]


def test_predict_and_validate_replace_only_what_they_wrote(finished, tmp_path, monkeypatch):
    def refusal(*command):
        error = CliRunner().invoke(app, list(map(str, command))).exception
        assert error is None or isinstance(error, InputError), error
        return str(error or "")

    monkeypatch.chdir(tmp_path)
    table = write_clinic(tmp_path, 6, seed=1, prefix="New")
    table.assign(Map="gm/mwp1" + table["ID"] + ".nii").to_csv("people.csv", index=False)
    (tmp_path / "study.toml").write_text(STUDY.replace("where", "# where"))
    (model,) = finished.glob("out/models/*gaussian_process.npz")
    predict, validate = ([name, model, "study.toml", "--out"] for name in ("predict", "validate"))
    assert "holds 'people.csv'" in refusal(*predict, "people.csv")
    assert "holds 'predictions.csv'" in refusal(*predict, finished / "out/predictions.csv")
    assert not refusal(*predict, "new.csv") and not refusal(*predict, "new.csv")
    assert not refusal(*validate, ".") and not refusal(*validate, ".")
    (tmp_path / "metrics.csv").write_text("my edit")
    (tmp_path / "study.toml").unlink()  # so a refusal after any work would be another
    assert "holds 'metrics.csv'" in refusal(*validate, ".")
    assert (tmp_path / "metrics.csv").read_text() == "my edit"


def test_a_damaged_unit_is_computed_again_in_the_same_run(project):
    expected = open_results(project / "out")["predicted"]
    next((project / "out/.cogvox/units").rglob("*.npz")).write_bytes(b"cut short")
    assert "is being computed again" in run(project)
    xr.testing.assert_identical(open_results(project / "out")["predicted"], expected)
