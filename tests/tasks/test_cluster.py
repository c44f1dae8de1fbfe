import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import dask
import psutil
import pytest
from distributed.comm import CommClosedError

from cogvox.errors import CogvoxError, InputError
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.cluster.job_queue import read_queue
from tests.system.rig import until

SCRIPT_WITHOUT_GUARD = """
import signal
from neighbour import double, linger
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.cluster.fan_out import fan_out

signal.signal(signal.SIGINT, signal.default_int_handler)  # even if pytest is in the background
try:
    with dask_client(workers=1) as client:
        print(list(fan_out(client, double, [21])), flush=True)
        list(fan_out(client, linger, [__file__ + ".started"]))
except KeyboardInterrupt:
    pass
"""
QUEUE = 'system = "slurm"\ncores = 4\nmemory = "8GB"\nmaximum_jobs = 3\n'


def test_a_call_cut_off_by_the_schedulers_death_says_so():
    with pytest.raises(CogvoxError, match="scheduler was lost"), dask_client(workers=1):
        raise CommClosedError("Stream is closed")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_users_script_leaves_nothing_behind_however_it_ends(tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT_WITHOUT_GUARD)
    (tmp_path / "neighbour.py").write_text(
        "import pathlib, time\ndef double(n): return 2 * n\n"
        "def linger(file): pathlib.Path(file).touch(); time.sleep(600)"
    )
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    ) as script:
        first = script.stdout.readline()
        descendants = psutil.Process(script.pid).children(recursive=True)
        # Interrupted while it hands a job over, Dask itself may raise.
        while not (tmp_path / "script.py.started").exists() and script.poll() is None:
            time.sleep(0.05)
        os.killpg(script.pid, ending)
        assert first + script.stdout.read() == b"[(21, 42)]\n"
    assert descendants
    until(lambda: all(map(has_ended, descendants)), "every process has ended")
    assert not list(tmp_path.glob("cogvox-*"))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("fault", "patience", "message"),
    [
        ("raise OSError('no room')", "5m", "A worker process cannot start: .*no room"),
        ("import time; time.sleep(600)", "1s", "Only 0 of 1 worker processes started in 1 s"),
    ],
)
def test_a_worker_that_fails_or_hangs_as_it_starts_is_an_error(
    tmp_path, monkeypatch, fault, patience, message
):
    (tmp_path / "preload.py").write_text(fault)
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PRELOAD", repr([str(tmp_path / "preload.py")]))
    with (
        dask.config.set({"cogvox.patience": patience}),
        pytest.raises(CogvoxError, match=message),
        dask_client(workers=1),
    ):
        pass


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"workers": 0}, "1 or more"),
        ({"workers": 2, "cluster": "slurm.toml"}, "not both"),
        ({"cluster": "absent.toml"}, "Could not read the cluster file absent.toml"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message), dask_client(**arguments):
        pass


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QUEUE.replace("slurm", "torque"), "one of htcondor, lsf, moab, oar, pbs, sge, slurm"),
        (QUEUE + 'waltime = "1:00:00"', "Did you mean 'walltime'"),
        (QUEUE + 'job_script_prologue = "module load python"', "must be a list"),
        ('system = "pbs"', "3 problems"),
    ],
)
def test_bad_cluster_files(tmp_path, text, message):
    (tmp_path / "queue.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_queue(str(tmp_path / "queue.toml"))


def test_a_job_that_the_queue_refuses_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2\nexit 1")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "queue.toml").write_text(QUEUE + 'interface = "lo"')
    with (
        pytest.raises(CogvoxError, match="invalid partition"),
        dask_client(cluster=str(tmp_path / "queue.toml")),
    ):
        pass


def test_the_example_cluster_file_gives_single_threaded_workers():
    kind, settings = read_queue(str(Path(__file__).parents[2] / "deploy/slurm/cluster.toml"))
    assert kind.__name__ == "SLURMCluster"
    assert settings["processes"] == settings["cores"]
    assert settings["security"] is True
