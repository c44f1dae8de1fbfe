import os
import signal
from functools import partial
from itertools import count, islice

import psutil
import pytest

from cogvox.errors import CogvoxError, InputError
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.cluster.fan_out import WINDOW, fan_out


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=2) as client:
        yield client


class Counted:
    """Writes a line each time that it reaches a process."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        def arrive(file):
            with open(file, "a") as log:
                print(os.getpid(), file=log)

        return arrive, (self.file,)


def test_each_job_comes_back_with_its_own_result(client):
    jobs = [(len, "looks like a Dask task"), {"a": [1]}, "x", "x", None]
    assert sorted(map(repr, fan_out(client, lambda job: job, jobs))) == sorted(
        repr((job, job)) for job in jobs
    )
    assert list(fan_out(client, str, [])) == []


def test_shared_arguments_reach_each_worker_once(client, tmp_path):
    function = partial(lambda shared, job: os.getpid(), Counted(tmp_path / "arrivals"))
    workers = {pid for _, pid in fan_out(client, function, range(50))}
    assert sorted(map(int, (tmp_path / "arrivals").read_text().split())) == sorted(workers)


def test_jobs_are_drawn_through_a_window_and_released(client):
    jobs = count()
    results = fan_out(client, lambda job: job, jobs)
    assert len(list(islice(results, 5))) == 5
    assert next(jobs) <= WINDOW
    results.close()
    client.submit(int).result()
    assert len(client.futures) <= 1


def test_an_input_error_is_passed_on_as_it_is(client):
    def refuse(job):
        raise InputError("one", "two")

    with pytest.raises(InputError) as caught:
        list(fan_out(client, refuse, [0]))
    assert caught.value.problems == ("one", "two")


def test_any_other_failure_is_plain(client):
    with pytest.raises(CogvoxError, match="ZeroDivisionError: division by zero"):
        list(fan_out(client, lambda job: 1 / job, range(3)))


def test_workers_are_single_threaded_and_listen_on_loopback_with_tls(client):
    [(_, threads)] = fan_out(client, lambda job: os.environ["OPENBLAS_NUM_THREADS"], [0])
    assert threads == "1"
    assert all(address.startswith("tls://127.0.0.1:") for address in client.nthreads())
    for pid in client.run(os.getpid).values():
        sockets = psutil.Process(pid).net_connections()
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


def test_a_killed_worker_is_replaced_and_gets_the_shared_arguments(client, tmp_path):
    def die_once(shared, job):
        if job == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job + shared

    assert dict(fan_out(client, partial(die_once, 10), range(9))) == {n: n + 10 for n in range(9)}
    client.wait_for_workers(2, timeout=60)


def test_a_job_that_kills_every_worker_is_an_error(client):
    with pytest.raises(CogvoxError, match="killed every worker"):
        list(fan_out(client, os._exit, [1]))
