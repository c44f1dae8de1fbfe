"""What every worker needs, wherever it runs."""

from collections.abc import Mapping
from typing import Any

import dask
from dask.utils import parse_timedelta

from cogvox.errors import CogvoxError
from cogvox.tasks.cluster.tls import isolate_tls_failures

isolate_tls_failures()  # here, since the driver, the scheduler and every worker import this module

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
    # Watching themselves takes time from the workers when every core has one.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


def patience() -> float:
    """How many seconds to wait on a cluster that has no worker."""
    return parse_timedelta(dask.config.get("cogvox.patience", "5 minutes"))


def require_version(expected: str, found: Mapping[str, str | None]) -> None:
    """Another version could store different numbers under the same hash."""
    wrong = [
        f"{who} has {version or 'none'}" for who, version in found.items() if version != expected
    ]
    if wrong:
        raise CogvoxError(
            f"This is cogvox {expected}, but {', '.join(wrong[:3])}. "
            "Install the same version on the scheduler and on every worker."
        )
