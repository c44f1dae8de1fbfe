"""The process in which Dask's nannies start this machine's workers, and replace those that die.

`LocalCluster` would run them in the user's process. Its workers would then run the user's script
again unless it has a `__main__` guard, write to the terminal, and print tracebacks at Ctrl-C.
"""

import asyncio
import gc
import sys
from contextlib import suppress
from typing import Any

from cogvox.tasks.cluster.child import follow_parent
from cogvox.tasks.cluster.tls import isolate_tls_failures

# Each worker runs these two lines as well.
gc.set_threshold(30_000)  # frequent collections slow the imports
isolate_tls_failures()


async def keep_workers(orders: dict[str, Any]) -> None:
    import dask
    from distributed import Nanny, Security

    sys.path[:] = orders["path"]  # so that the user's own estimators can be imported
    _allow_open_files(64 * orders["workers"])
    dask.config.set(orders["config"])
    dask.config.set(
        {
            "distributed.worker.daemon": False,  # an estimator may start processes
            # By default, freed memory is handed back so soon that each fit's arrays fault anew.
            "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
            "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**24,
        }
    )

    async def keep_one() -> None:
        async with Nanny(
            orders["scheduler"],
            security=Security(require_encryption=True, **orders["keys"]),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=orders["scratch"],
            nthreads=1,
            memory_limit=0,  # results are small, so pausing to spill them would only stall the run
        ) as nanny:
            await nanny.finished()

    await asyncio.gather(*(keep_one() for _ in range(orders["workers"])))


def _allow_open_files(count: int) -> None:
    """macOS allows 256 at first, and each nanny holds many pipes, locks and sockets."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


if __name__ == "__main__":
    try:
        asyncio.run(keep_workers(follow_parent()))
    except RuntimeError as error:  # Dask's own words are only that a nanny failed
        sys.exit(str(error.__cause__ or error))
