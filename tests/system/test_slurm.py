"""The SLURM path, with stand-ins for its commands that run the real job script."""

import os
import signal
import time
from pathlib import Path

import dask
import pytest

from cogvox.errors import CogvoxError
from cogvox.tasks.cluster import job_watch
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.cluster.fan_out import fan_out
from tests.system.rig import DEPLOY, assert_same_numbers, stored_units, until

pytestmark = pytest.mark.system

# A job's ID is its process group's. If `held` exists, the next job leaves the queue unstarted.
STAND_INS = {
    "sbatch": """
        script=$(mktemp job-XXXXXX.sh)
        cp "$1" "$script"
        if rm held 2> /dev/null; then echo "sleep 3" > "$script"; fi
        setsid bash "$script" > "$script.log" 2>&1 &
        echo $! >> submitted
        echo "Submitted batch job $!"
    """,
    "scancel": 'kill -TERM -- "-$1"',
    "squeue": "for job in $(cat submitted); do kill -0 $job 2> /dev/null && echo $job; done; true",
}


class Queue:
    def __init__(self, machine):
        self.machine = machine
        for name, script in STAND_INS.items():
            (machine.home / name).write_text(f"#!/bin/bash\n{script}\n")
            (machine.home / name).chmod(0o755)
        (machine.folder / "submitted").touch()
        machine.environment["PATH"] = f"{machine.home}:{machine.environment['PATH']}"

    def describe(self, *, cores, jobs, more=""):
        example = (DEPLOY / "slurm/cluster.toml").read_text()
        small = example.replace("cores = 8", f"cores = {cores}")
        small = small.replace("maximum_jobs = 20", f"maximum_jobs = {jobs}")
        (self.machine.folder / "cluster.toml").write_text(f'{small}interface = "lo"\n{more}')

    @property
    def jobs(self):
        return [int(job) for job in (self.machine.folder / "submitted").read_text().split()]


@pytest.fixture
def queue(machine):
    return Queue(machine)


@pytest.fixture
def in_this_process(queue, machine, monkeypatch):
    """Lets `dask_client` use the stand-ins, and be quick to miss a job."""
    monkeypatch.chdir(machine.folder)
    for name, value in machine.environment.items():
        monkeypatch.setenv(name, value)
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "4s"}):
        yield


def test_jobs_of_several_cores_that_end_early_give_the_same_numbers(
    machine, queue, study, reference
):
    queue.describe(cores=2, jobs=1)
    out = machine.folder / "out"
    run = machine.start("bash", DEPLOY / "slurm/driver.sbatch", study, out, "cluster.toml")
    run.until(lambda: stored_units(out), "a unit was stored")
    os.killpg(queue.jobs[0], signal.SIGTERM)  # as SLURM does at the walltime
    assert len(stored_units(out)) < len(stored_units(reference))
    run.finish()

    assert_same_numbers(out, reference)
    scripts = [script.read_text() for script in machine.folder.glob("job-*.sh")]
    assert len(scripts) == 2
    assert all("#SBATCH -t 04:00:00" in script and "--tls-key" in script for script in scripts)
    machine.assert_nothing_left()
    assert not list(machine.home.glob(".cogvox-*"))


@pytest.mark.usefixtures("in_this_process")
def test_only_a_block_that_crashes_its_workers_is_blamed(queue, monkeypatch):
    def meet_walltimes(block):
        with open("attempts", "a") as attempts:
            print(file=attempts, flush=True)
            if attempts.tell() <= 4:
                os.killpg(0, signal.SIGKILL if attempts.tell() % 2 else signal.SIGTERM)
                signal.pause()
        return "finished"

    monkeypatch.setattr(job_watch, "MAX_CRASHES", 1)
    queue.describe(cores=1, jobs=1)
    with dask_client(cluster="cluster.toml") as client:
        assert list(fan_out(client, meet_walltimes, [0])) == [(0, "finished")]
        assert len(queue.jobs) == 5
        with pytest.raises(CogvoxError, match="killed every worker"):
            list(fan_out(client, os._exit, [1]))


@pytest.mark.usefixtures("in_this_process")
def test_a_job_that_loses_one_worker_for_good_is_replaced(queue):
    queue.describe(cores=2, jobs=1)
    with dask_client(cluster="cluster.toml") as client:
        client.wait_for_workers(2, timeout=300)
        first = set(client.nthreads())
        # A worker that closes takes its nanny with it, so nothing starts it again.
        client.retire_workers([min(first)])
        until(lambda: len(set(client.nthreads()) - first) == 2, "two new workers had joined")
        assert len(queue.jobs) == 2
        until(lambda: first.isdisjoint(client.nthreads()), "the first job had ended")


@pytest.mark.usefixtures("in_this_process")
def test_jobs_that_end_before_any_worker_joins_are_replaced_but_not_for_ever(
    machine, queue, monkeypatch
):
    monkeypatch.setattr(job_watch, "MAX_FRUITLESS", 3)
    monkeypatch.setattr(job_watch, "SQUEUE_SECONDS", 1)
    (machine.folder / "held").touch()
    queue.describe(cores=2, jobs=1, more='job_script_prologue = ["sleep 1; exit 1"]')
    with (
        pytest.raises(CogvoxError, match="3 times in a row") as caught,
        dask_client(cluster="cluster.toml"),
    ):
        pass
    assert f"job {queue.jobs[2]} " in str(caught.value)


@pytest.mark.usefixtures("in_this_process")
def test_more_jobs_are_submitted_while_there_is_work(queue):
    def work_until_there_are_two(block):
        time.sleep(0 if len(Path("submitted").read_text().split()) > 1 else 1)

    queue.describe(cores=1, jobs=2)
    with dask_client(cluster="cluster.toml") as client:
        assert len(list(fan_out(client, work_until_there_are_two, range(200)))) == 200
    assert len(queue.jobs) == 2
