import json
import os
import shutil
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path
from uuid import uuid4

import pytest

from cogvox.errors import CogvoxError, InputError
from cogvox.storage.files import write_atomic
from cogvox.storage.folders import files_under, remove
from cogvox.storage.own_files import refuse_others_files, write_own_files
from cogvox.storage.run import lock, publication
from cogvox.storage.run.manifest import write_manifest
from cogvox.storage.run.output import Output

FILES = ("report.html", "metrics.csv", "results.zarr/zarr.json", "cube.zarr/zarr.json")


@pytest.fixture(params=["disk", "object store"])
def output(request, tmp_path):
    return Output(f"memory://{uuid4().hex}" if request.param == "object store" else tmp_path / "o")


def publish(output, text, *, maps=("a",), keep=2, during=lambda: None):
    cube = output.store / "cubes" / f"{text}.zarr"
    with output.turn(print), output.prepared():
        for name in ("zarr.json", f"set/{text}/c"):
            write_atomic(cube / name, text.encode())
        output.reserve({"unit_folders": [text]})
        with output.new_run(cube) as run:
            for name in (*FILES[:3], f"results.zarr/{text}/c", *(f"maps/{m}" for m in maps)):
                write_atomic(run / name, text.encode())
            write_manifest(run, digest=text, cube=cube.name, unit_folders=[text])
            during()
        return output.prune(keep)


def shows(output, text):
    """What a run with nothing to compute does."""
    with output.turn(print), output.prepared():
        return output.show(digest=text)


def visible(output):
    names = (name for name in files_under(output.folder) if not name.startswith(".cogvox/"))
    return {name: (output.folder / name).read_bytes() for name in names}


def assert_shows(output, text):
    for name in (*FILES, f"results.zarr/{text}/c", f"cube.zarr/set/{text}/c"):
        assert (output.folder / name).read_text() == text
    assert [path.name for path in (output.folder / "cube.zarr/set").iterdir()] == [text]
    assert (output.result_folders()[0] / "report.html").read_text() == text
    assert output.is_whole()


def fail(*_):
    raise CogvoxError("failed")


def test_the_folder_shows_the_last_run_and_holds_its_cube_once(output):
    publish(output, "first", maps=["a", "b"])
    publish(output, "second", maps=["b", "c"])
    assert_shows(output, "second")
    assert shows(output, "second") and not shows(output, "first")
    assert files_under(output.folder / "maps") == ["b", "c"]
    assert [n for n in files_under(output.folder) if "/set/" in n] == ["cube.zarr/set/second/c"]


def test_a_failed_run_leaves_the_last_results_and_no_part_of_its_own(output):
    with pytest.raises(CogvoxError, match="failed"):
        publish(output, "bad", during=fail)
    assert not visible(output)
    with pytest.raises(InputError, match="holds no results"):
        output.result_folders()[0]
    publish(output, "good")
    with pytest.raises(CogvoxError, match="failed"):
        publish(output, "bad", during=fail)
    assert_shows(output, "good")
    assert len(list((output.store / "runs").iterdir())) == 1


def test_pruning_spares_the_last_runs_and_unfinished_ones(output):
    publish(output, "1")
    for _ in range(3):
        with pytest.raises(CogvoxError):
            publish(output, "unfinished", during=fail)
    publish(output, "2")
    kept = publish(output, "3")
    assert [run["unit_folders"] for run in kept] == [["2"], ["3"], ["unfinished"]]
    assert len(list((output.store / "runs").iterdir())) == 2


def test_the_users_own_files_are_neither_replaced_nor_pruned(output):
    mine = ["maps/mine", "README.txt", "permutations.json", "results.zarr/1/x", "cube.zarr/notes"]
    for name in mine[:3]:
        write_atomic(output.folder / name, b"mine")
    publish(output, "1", keep=1)
    for name in mine[3:]:
        write_atomic(output.folder / name, b"mine")
    with pytest.raises(InputError, match="already holds 'maps/mine'"):
        publish(output, "2", maps=["mine"])
    publish(output, "3", keep=1)
    assert {name for name, content in visible(output).items() if content == b"mine"} == set(mine)
    assert "To purge a person" in (output.folder / "README-cogvox.txt").read_text()


@pytest.mark.parametrize("name", ["metrics.csv", "manifest.json"])
def test_a_folder_with_someone_elses_report_is_refused_before_any_work(output, name):
    write_atomic(output.folder / name, b'{"mine": 1}')
    with pytest.raises(InputError, match=f"already holds '{name}'"):
        output.check()


@pytest.mark.parametrize("store_deleted", [False, True])
def test_edited_results_are_set_aside_and_that_is_said(output, store_deleted, capsys):
    publish(output, "1", maps=["dropped"])
    manifest = json.loads((output.folder / "manifest.json").read_bytes()) | {"my note": 1}
    edits = dict.fromkeys(["metrics.csv", "maps/dropped"], b"edit")
    edits["manifest.json"] = json.dumps(manifest, indent=1).encode()
    for name, content in edits.items():
        (output.folder / name).write_bytes(content)
    if store_deleted:
        remove(output.store)
    output.check()
    publish(output, "2")
    assert "edited: 'manifest.json', 'maps/dropped', 'metrics.csv'" in capsys.readouterr().out
    (output.folder / "metrics.csv").write_bytes(b"again")
    assert shows(output, "2")
    assert_shows(output, "2")
    kept = {name: content for name, content in visible(output).items() if "edited" in name}
    assert kept == {f"edited/{n}": c for n, c in edits.items()} | {"edited-2/metrics.csv": b"again"}


def test_a_publication_cut_short_at_any_file_is_finished_by_the_next_run(output, monkeypatch):
    replace = publication.Publication._replace
    for last in range(8):  # as many as differ between two runs
        publish(output, f"old{last}", maps=["old"])
        calls = count()

        def cut_short(*arguments, last=last, calls=calls):
            return replace(*arguments) if next(calls) < last else fail()

        with monkeypatch.context() as patch, pytest.raises(CogvoxError):
            patch.setattr(publication.Publication, "_replace", cut_short)
            publish(output, "new")
        assert (output.result_folders()[0] / "report.html").read_text() == "new"
        output.check()
        with output.turn(print), output.prepared():
            assert_shows(output, "new")
        assert not [name for name in visible(output) if "old" in name or "edited" in name]


def test_a_disk_that_fills_while_publishing_changes_no_result(tmp_path, monkeypatch):
    publish(output := Output(tmp_path), "1")
    before, copy = visible(output), publication.copy_file
    with monkeypatch.context() as patch, pytest.raises(CogvoxError):
        patch.setattr(
            publication, "copy_file", lambda a, b: fail() if "rep" in a.name else copy(a, b)
        )
        publish(output, "2")
    assert visible(output) == before and not list(tmp_path.rglob("*.draft"))


def test_a_file_that_excel_holds_open_is_a_plain_error_and_nothing_is_lost(tmp_path, monkeypatch):
    def as_on_windows(source, target, replace=os.replace):
        if Path(target) in (tmp_path / "metrics.csv", tmp_path / "new.csv"):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    publish(output := Output(tmp_path), "1")
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        with pytest.raises(CogvoxError, match=r"'metrics\.csv' in .* such as Excel"):
            publish(output, "2")
        with pytest.raises(CogvoxError, match=r"'new\.csv' in .* such as Excel"):
            write_own_files(output.folder, {"new.csv": b"new"})
    assert (tmp_path / "metrics.csv").read_text() == "1"
    assert shows(output, "2")
    assert_shows(output, "2")


def test_deleted_results_come_back_but_never_from_a_damaged_copy(output):
    publish(output, "1")
    for name in ("report.html", "results.zarr"):
        remove(output.folder / name)
    assert shows(output, "1")
    assert_shows(output, "1")
    (output.current / "report.html").write_bytes(b"damaged")
    assert not shows(output, "1")
    assert (output.folder / "report.html").read_text() == "1"


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    publish(output := Output(tmp_path / "out"), "1")
    (tmp_path / "precious").write_text("1")
    manifest = json.loads((output.folder / "manifest.json").read_bytes())
    for name in ("../precious", str(tmp_path / "precious")):
        manifest["files"][name] = manifest["files"]["report.html"]
    (output.folder / "manifest.json").write_text(json.dumps(manifest))
    publish(output, "2")
    assert (tmp_path / "precious").exists()


def test_results_copied_over_older_ones_are_the_ones_that_count(tmp_path):
    publish(here := Output(tmp_path / "here"), "older")
    publish(Output(tmp_path / "there"), "newer")
    hidden = shutil.ignore_patterns(".*")
    shutil.copytree(tmp_path / "there", tmp_path / "here", ignore=hidden, dirs_exist_ok=True)
    assert (here.result_folders()[0] / "report.html").read_text() == "newer"


def test_other_commands_replace_only_their_own_unchanged_files(output):
    folder = output.folder
    for content in (b"first", b"second"):
        write_own_files(folder, {"ours.csv": content})
    assert (folder / "ours.csv").read_bytes() == b"second"
    (folder / "copy.csv").write_bytes(b"second")
    (folder / "ours.csv").write_bytes(b"edited")
    (folder / "empty.csv").write_bytes(b"")
    with pytest.raises(InputError, match=r"holds 'copy\.csv', 'ours\.csv', which"):
        refuse_others_files(folder, ["absent.csv", "copy.csv", "empty.csv", "ours.csv"])
    with pytest.raises(InputError):
        write_own_files(folder, {"new.csv": b"new", "ours.csv": b"third"})
    assert (folder / "ours.csv").read_bytes() == b"edited" and not (folder / "new.csv").exists()


def test_a_second_run_waits_for_the_first(output):
    waiting = threading.Event()
    seen = []

    def second():
        with Output(output.folder).turn(lambda who: waiting.set()) as turn:
            seen.append((turn.waited, output.manifest().entries["digest"]))

    thread = threading.Thread(target=second)
    publish(output, "first", during=lambda: (thread.start(), waiting.wait(30)))
    thread.join()
    assert seen == [(True, "first")]


def test_many_runs_at_once_are_never_inside_together(tmp_path):
    inside, crowds = [], []

    def visit():
        with Output(tmp_path).turn(lambda who: None):
            inside.append(1)
            threading.Event().wait(0.02)
            crowds.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=visit) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert crowds == [1] * 6


def test_a_killed_run_on_this_machine_is_not_waited_for(tmp_path):
    script = "import os, sys; from cogvox.storage.run.output import Output\n"
    script += "with Output(sys.argv[1]).turn(print): os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert list(tmp_path.glob(".cogvox/turns/*"))
    with Output(tmp_path).turn(pytest.fail) as turn:
        assert not turn.waited


def test_a_run_that_fell_silent_elsewhere_loses_its_turn_and_cannot_publish(output, monkeypatch):
    def take_over():
        with monkeypatch.context() as patch:
            patch.setattr(lock.socket, "gethostname", lambda: "another machine")
            patch.setattr(lock, "SILENT_RENEWALS", 0.01)
            publish(Output(output.folder), "newer")

    with pytest.raises(CogvoxError, match="took over"):
        publish(output, "older", during=take_over)
    assert_shows(output, "newer")


def test_an_unknown_kind_of_store_is_a_plain_error():
    with pytest.raises(InputError, match="Cannot use s4://bucket"):
        Output("s4://bucket/out")
