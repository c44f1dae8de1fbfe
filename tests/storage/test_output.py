import json
import os
import shutil
import subprocess
import sys
import threading
from uuid import uuid4

import pytest

from cogvox.errors import CogvoxError, InputError
from cogvox.storage import lock as turns
from cogvox.storage import output as output_module
from cogvox.storage.files import write_atomic
from cogvox.storage.output import Output, current_run


@pytest.fixture(params=["disk", "disk without links", "object store"])
def output(request, tmp_path, monkeypatch):
    def refuse(*args):
        raise PermissionError

    if request.param == "disk without links":
        monkeypatch.setattr(os, "symlink", refuse)
    return Output(f"memory://{uuid4().hex}" if request.param == "object store" else tmp_path / "o")


def needs(text):
    return {"unit_folders": [f"units/{text}"], "cube": f"cubes/{text}.zarr"}


def publish(output, text, *, maps=("a",), keep=2, during=lambda: None):
    cube = output.store / needs(text)["cube"]
    with output.turn(print):
        write_atomic(cube / "set" / text, text.encode())
        output.reserve(needs(text))
        with output.new_run(cube) as run:
            for name in ("report.html", f"results.zarr/{text}/c", *(f"maps/{m}" for m in maps)):
                write_atomic(run / name, text.encode())
            manifest = {"digest": text} | needs(text)
            write_atomic(run / "manifest.json", json.dumps(manifest).encode())
            during()
        return output.prune(keep)


def assert_shows(output, text):
    for name in ("report.html", f"results.zarr/{text}/c", f"cube.zarr/set/{text}"):
        assert (output.folder / name).read_text() == text
    assert [path.name for path in (output.folder / "results.zarr").iterdir()] == [text]
    assert (current_run(output.folder) / "report.html").read_text() == text
    assert output.shows(digest=text)


def fail():
    raise CogvoxError("failed")


def test_the_folder_shows_the_last_run_and_nothing_of_the_one_before(output):
    publish(output, "first", maps=["a", "b"])
    publish(output, "second", maps=["b", "c"])
    assert_shows(output, "second")
    assert not output.shows(digest="first")
    assert sorted(path.name for path in (output.folder / "maps").iterdir()) == ["b", "c"]


def test_a_failed_run_leaves_the_last_results_and_no_part_of_its_own(output):
    publish(output, "good")
    with pytest.raises(CogvoxError, match="failed"):
        publish(output, "bad", during=fail)
    assert_shows(output, "good")
    assert len(list((output.store / "runs").iterdir())) == 1


def test_a_failed_first_run_shows_nothing(output):
    with pytest.raises(CogvoxError, match="failed"):
        publish(output, "bad", during=fail)
    assert [path.name for path in output.folder.iterdir()] == [".cogvox"]
    with pytest.raises(InputError, match="holds no results"):
        current_run(output.folder)


def test_pruning_spares_the_last_runs_and_unfinished_ones(output):
    publish(output, "1")
    for _ in range(3):
        with pytest.raises(CogvoxError):
            publish(output, "unfinished", during=fail)
    publish(output, "2")
    kept = publish(output, "3")
    assert [run["cube"] for run in kept] == [needs(n)["cube"] for n in ("2", "3", "unfinished")]
    assert len(list((output.store / "runs").iterdir())) == 2


def test_the_users_own_files_are_neither_replaced_nor_pruned(output):
    write_atomic(output.folder / "maps" / "mine", b"mine")
    publish(output, "1", keep=1)
    write_atomic(output.folder / "maps" / "added later", b"mine")
    with pytest.raises(InputError, match="already holds maps/mine"):
        publish(output, "2", maps=["mine"])
    publish(output, "3", keep=1)
    for name in ("mine", "added later"):
        assert (output.folder / "maps" / name).read_bytes() == b"mine"


def test_a_folder_with_someone_elses_report_is_refused_before_any_work(output):
    write_atomic(output.folder / "metrics.csv", b"mine")
    with pytest.raises(InputError, match=r"already holds metrics\.csv"):
        output.check()


def test_a_publication_that_was_cut_short_is_finished_by_the_next_run(output, monkeypatch):
    publish(output, "1", maps=["old"])
    with monkeypatch.context() as patch, pytest.raises(CogvoxError):
        patch.setattr(Output, "settle", lambda self: fail())
        publish(output, "2")
    output.check()
    output.settle()
    assert_shows(output, "2")
    assert [path.name for path in (output.folder / "maps").iterdir()] == ["a"]


def test_deleted_results_come_back(output):
    publish(output, "1")
    (output.folder / "report.html").unlink()
    output.settle()
    assert_shows(output, "1")
    (output.current / "report.html").unlink()
    assert not output.shows(digest="1")


@pytest.mark.parametrize("symlinks", [True, False])
def test_a_copied_folder_still_works(tmp_path, symlinks):
    publish(Output(tmp_path / "here"), "1")
    shutil.copytree(tmp_path / "here", tmp_path / "there", symlinks=symlinks)
    shutil.rmtree(tmp_path / "here")
    copy = Output(tmp_path / "there")
    assert_shows(copy, "1")
    publish(copy, "2")
    assert_shows(copy, "2")


def test_a_folder_whose_working_data_were_deleted_can_be_used_again(tmp_path):
    output = Output(tmp_path)
    publish(output, "1")
    shutil.rmtree(tmp_path / output_module.STORE)
    output.check()
    publish(output, "2")
    assert_shows(output, "2")


def test_a_second_run_waits_for_the_first(output):
    waiting = threading.Event()
    seen = []

    def second():
        with Output(output.folder).turn(lambda who: waiting.set()) as turn:
            seen.append((turn.waited, output.shows(digest="first")))

    thread = threading.Thread(target=second)
    publish(output, "first", during=lambda: (thread.start(), waiting.wait(30)))
    thread.join()
    assert seen == [(True, True)]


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
    script = "import os, sys; from cogvox.storage.output import Output\n"
    script += "with Output(sys.argv[1]).turn(print): os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert list(tmp_path.glob(".cogvox/turns/*"))
    with Output(tmp_path).turn(pytest.fail) as turn:
        assert not turn.waited


def test_a_run_that_fell_silent_elsewhere_loses_its_turn_and_cannot_publish(output, monkeypatch):
    def take_over():
        with monkeypatch.context() as patch:
            patch.setattr(turns.socket, "gethostname", lambda: "another machine")
            patch.setattr(turns, "SILENT_RENEWALS", 0.01)
            publish(Output(output.folder), "newer")

    with pytest.raises(CogvoxError, match="took over"):
        publish(output, "older", during=take_over)
    assert_shows(output, "newer")


def test_an_unknown_kind_of_store_is_a_plain_error():
    with pytest.raises(InputError, match="Cannot use s4://bucket"):
        Output("s4://bucket/out")
