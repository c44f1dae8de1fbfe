"""The Dask cluster that does the work."""

import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import cpu_count
from distributed import Client, LocalCluster, Security
from distributed.system import memory_limit
from upath import UPath

from cogvox.errors import CogvoxError, InputError
from cogvox.tasks.child import Child

WORKER_MEMORY = 2 * 2**30
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
CONFIG: dict[str, Any] = {
    # A worker deep in compiled code answers nobody for a while. A dead one closes its socket.
    "distributed.scheduler.worker-ttl": None,
    "distributed.comm.timeouts.connect": "1h",
    "distributed.comm.timeouts.tcp": "30m",
    # Dask's HTTP ports cannot be closed or given a password, so they serve nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


@contextmanager
def dask_client(
    *, workers: int | None = None, cluster: str | None = None, store: UPath | None = None
) -> Iterator[Client]:
    """A client of `workers` single-threaded processes on this machine."""
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    with _quiet(), dask.config.set(CONFIG), _local_client(workers or usable_cores()) as client:
        yield client


def usable_cores() -> int:
    """The cores that this process may use, as far as there is memory for a worker on each."""
    return max(1, min(cpu_count(), memory_limit() // WORKER_MEMORY))


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs the faults that it recovers from. The rest reach the caller as errors."""
    with ExitStack() as restore:
        for name in ("distributed", "dask_jobqueue", "tornado", "asyncio"):
            logger = logging.getLogger(name)
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


@contextmanager
def _local_client(workers: int) -> Iterator[Client]:
    security = Security.temporary()
    with (
        tempfile.TemporaryDirectory(prefix="cogvox-", ignore_cleanup_errors=True) as scratch,
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            security=security,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=False,
        ) as local,
        Client(local, timeout=30) as client,
        ExitStack() as running,
    ):
        keys = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
        orders = {
            "scheduler": local.scheduler_address,
            "keys": {key: getattr(security, key) for key in keys},
            "config": CONFIG,
            "path": [os.path.abspath(folder) for folder in sys.path],
            "scratch": scratch,
        }
        keepers = []
        for _ in range(workers):
            keepers.append(_Keeper(orders))
            running.callback(keepers[-1].stop)
        while len(client.nthreads()) < workers:
            for keeper in keepers:
                if keeper.deaths > 2:
                    raise CogvoxError(f"A worker process cannot start: {keeper.last_words}")
            time.sleep(0.05)
        yield client


class _Keeper:
    """Keeps one worker process alive, replacing it if it crashes or runs out of memory."""

    def __init__(self, orders: dict[str, Any]) -> None:
        self.deaths = 0
        self.last_words = ""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep, args=[orders], daemon=True)
        self._thread.start()

    def _keep(self, orders: dict[str, Any]) -> None:
        while not self._stopping.is_set():
            child = Child("cogvox.tasks.local_worker", orders, environment=os.environ | ONE_THREAD)
            while not self._stopping.wait(0.2) and child.process.poll() is None:
                pass
            self.last_words = child.stop()
            self.deaths += 1

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
