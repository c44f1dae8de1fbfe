"""Every fault ends in the same results after a re-run, or in a clear error."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from cogvox.storage import open_results
from cogvox.storage.run.output import Output
from tests.system.rig import (
    as_root,
    assert_same_numbers,
    free_port,
    listening,
    stored_units,
)

pytestmark = pytest.mark.system

BROKEN_ESTIMATOR = """
import sys
from sklearn.linear_model import Ridge
from cogvox.errors import CogvoxError
from cogvox.flows import run_study

class Broken(Ridge):
    def fit(self, X, y, sample_weight=None):
        raise ArithmeticError("always")

try:
    run_study(sys.argv[1], sys.argv[2], workers=1, estimators={"broken": Broken()})
except CogvoxError as error:
    sys.exit(str(error))
"""

KILLED_WHILE_PUBLISHING = """
import os, signal, sys
from cogvox.flows import run_study

def replace(source, target, replace=os.replace):
    if target == os.path.join(sys.argv[2], "report.html"):
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)

os.replace = replace
run_study(sys.argv[1], sys.argv[2], workers=1)
"""


def under_way(run, out):
    """Wait until a run has stored one more block of units; return all that are stored."""
    before = len(stored_units(out))
    return run.until(lambda: len(u := stored_units(out)) > before and u, "a unit was stored")


@pytest.fixture
def finished(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "out", symlinks=True)


def test_an_interrupted_and_then_killed_run_resumes(machine, study, reference):
    out = machine.folder / "out"
    run = machine.run(study, out, "--workers", 1)
    under_way(run, out)
    run.press_ctrl_c()
    assert "the same command resumes" in run.finish(130)
    assert not machine.processes()

    run = machine.run(study, out, "--workers", 1)
    under_way(run, out)
    run.kill()
    machine.assert_nothing_left()
    assert [path.name for path in out.iterdir()] == [".cogvox"]
    done = stored_units(out)
    assert len(done) < len(stored_units(reference))

    machine.run(study, out, "--workers", 2).finish()
    assert_same_numbers(out, reference)
    assert done.items() <= stored_units(out).items()


def test_killed_workers_are_replaced(machine, study, reference):
    out = machine.folder / "out"
    run = machine.run(study, out, "--workers", 2)
    under_way(run, out)
    run.workers()[0].kill()
    done = under_way(run, out)
    for worker in run.workers():
        worker.kill()
    assert len(done) < len(stored_units(reference))
    run.finish()
    assert_same_numbers(out, reference)
    machine.assert_nothing_left()


def test_a_cluster_that_loses_its_workers_and_then_its_scheduler(machine, study, reference):
    out, port = machine.folder / "out", free_port()
    address = f"tcp://127.0.0.1:{port}"
    hidden = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = machine.start("dask", "scheduler", "--host", address, *hidden)
    scheduler.until(lambda: listening(port), "it listened")
    work = (
        "dask",
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        1,
        "--no-nanny",
        *hidden,
    )

    worker = machine.start(*work)
    worker.until(lambda: "Registered to" in worker.printed, "it joined")
    run = machine.run(study, out, "--cluster", address, env={"DASK_COGVOX__PATIENCE": "2s"})
    under_way(run, out)
    worker.kill()
    assert "no worker for 2 s" in run.finish(1)

    worker = machine.start(*work)
    run = machine.run(study, out, "--cluster", address)
    done = under_way(run, out)
    scheduler.kill()
    assert "scheduler was lost" in run.finish(1)
    worker.kill()
    machine.assert_nothing_left()

    machine.run(study, out).finish()
    assert_same_numbers(out, reference)
    assert done.items() <= stored_units(out).items()


def test_a_full_disk(machine, study, reference):
    disk = machine.folder / "disk"
    disk.mkdir()
    working = [*(reference / ".cogvox").rglob("*"), *(reference / "cube.zarr").rglob("*")]
    working = [path for path in working if path.is_file() and "runs" not in path.parts]
    pages = sum(-(-path.stat().st_size // 4096) for path in working)
    as_root("mount", "-t", "tmpfs", "-o", f"size={(pages + 20) * 4}k", "tmpfs", disk)
    try:
        assert "No space left" in machine.run(study, disk).finish(1)
        assert [path.name for path in disk.iterdir()] == [".cogvox"]
        assert (done := stored_units(disk))
        machine.assert_nothing_left()
        as_root("mount", "-o", "remount,size=100m", disk)
        machine.run(study, disk).finish()
        assert_same_numbers(disk, reference)
        assert done.items() <= stored_units(disk).items()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_damaged_unit_and_then_a_kill_while_publishing(machine, study, reference, finished):
    *intact, damaged = sorted(stored_units(finished))
    os.truncate(damaged, 100)
    before = stored_units(finished)
    shutil.rmtree(finished / ".cogvox/runs")
    (finished / "report.html").unlink()
    (machine.folder / "script.py").write_text(KILLED_WHILE_PUBLISHING)
    machine.start(sys.executable, "script.py", study, finished).finish(-signal.SIGKILL)
    after = stored_units(finished)
    assert [path for path in sorted(after) if after[path] == before[path]] == intact
    assert not Output(finished).is_whole()
    assert open_results(finished)["value"].equals(open_results(reference)["value"])

    assert "Nothing has changed" in machine.run(study, finished).finish()
    assert Output(finished).is_whole()
    assert_same_numbers(finished, reference)
    assert not [*finished.rglob("*.draft"), *finished.glob("edited*")]
    machine.assert_nothing_left()


def test_a_unit_that_always_raises_leaves_the_last_results(machine, study, reference, finished):
    done = stored_units(finished)
    (machine.folder / "script.py").write_text(BROKEN_ESTIMATOR)
    printed = machine.start(sys.executable, "script.py", study, finished).finish(1)
    assert "always" in printed
    assert_same_numbers(finished, reference)
    assert done.items() <= stored_units(finished).items()
    machine.assert_nothing_left()


def test_two_runs_on_one_folder_take_turns(machine, study, reference):
    out = machine.folder / "out"
    first = machine.run(study, out, "--quick")
    first.until(lambda: "in the study" in first.printed, "it had its turn")
    first.send_signal(signal.SIGSTOP)
    second = machine.run(study, out)
    second.until(lambda: f"process {first.pid}" in second.printed, "it waited")
    first.send_signal(signal.SIGCONT)
    first.finish()
    second.finish()
    assert_same_numbers(out, reference)
    assert len(list(out.glob(".cogvox/runs/*"))) == 2
