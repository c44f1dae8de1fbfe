"""The Dask cluster that does the work."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from dask.system import cpu_count
from distributed import Client, LocalCluster, Security
from distributed.comm import CommClosedError
from distributed.system import memory_limit
from upath import UPath

from cogvox.errors import CogvoxError, InputError
from cogvox.tasks.cluster.child import Child
from cogvox.tasks.cluster.fan_out import SCHEDULER_LOST
from cogvox.tasks.cluster.job_queue import queued_client
from cogvox.tasks.cluster.logs import silenced
from cogvox.tasks.cluster.remote import check_workers, scheduler_client
from cogvox.tasks.cluster.worker_settings import CONFIG, ONE_THREAD, patience

WORKER_MEMORY = 2 * 2**30
_ADDRESS = re.compile(r"(tcp|tls)://.*|[^/\\]+:\d+")


@contextmanager
def dask_client(
    *, workers: int | None = None, cluster: str | None = None, store: UPath | None = None
) -> Iterator[Client]:
    """A client of single-threaded workers, which are stopped afterwards if it started them.

    By default these are `workers` processes on this machine, one per usable core. `cluster` is
    instead the address of a running scheduler, or a file that describes a job queue; its workers
    must have this version of cogvox, and be able to read and write `store`.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    if workers and cluster:
        raise InputError("Give --workers for this machine or --cluster for others, not both.")
    with ExitStack() as running:
        # Dask logs the faults that it recovers from. The rest reach the caller as errors.
        running.enter_context(silenced("distributed", "dask_jobqueue", "tornado", "asyncio"))
        running.enter_context(dask.config.set(CONFIG))
        try:
            if cluster:
                connect = scheduler_client if _ADDRESS.fullmatch(cluster) else queued_client
                client = running.enter_context(connect(cluster))
                check_workers(client, store)
            else:
                client = running.enter_context(_local_client(workers or usable_cores()))
            yield client
        except CommClosedError:  # any call in flight may notice the loss before the client does
            raise CogvoxError(SCHEDULER_LOST) from None


def usable_cores() -> int:
    """The cores that this process may use, as far as there is memory for a worker on each."""
    return max(1, min(cpu_count(), memory_limit() // WORKER_MEMORY))


@contextmanager
def _local_client(workers: int) -> Iterator[Client]:
    security = Security.temporary()
    with (
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            security=security,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=False,
        ) as local,
        Client(local, timeout=30) as client,
    ):
        keys = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
        orders = {
            "workers": workers,
            "scheduler": local.scheduler_address,
            "keys": {key: getattr(security, key) for key in keys},
            "config": CONFIG,
            "path": [os.path.abspath(folder) for folder in sys.path],
        }
        nannies = Child(
            "cogvox.tasks.cluster.local_workers", orders, environment=os.environ | ONE_THREAD
        )
        try:
            _wait_for_workers(client, workers, nannies)
            yield client
        finally:
            nannies.stop()


def _wait_for_workers(client: Client, workers: int, nannies: Child) -> None:
    start = time.monotonic()
    while (joined := len(client.nthreads())) < workers:
        if nannies.process.poll() is not None:
            raise CogvoxError(f"A worker process cannot start: {nannies.last_words()}")
        if time.monotonic() - start > patience():
            raise CogvoxError(
                f"Only {joined} of {workers} worker processes started in {patience():g} s. Try "
                "fewer with --workers, and check that no firewall blocks 127.0.0.1."
            )
        time.sleep(0.05)
