"""The process of one worker on this machine."""

import asyncio
import gc
import shutil
import sys
from typing import Any

from cogvox.tasks.child import follow_parent


async def work(orders: dict[str, Any]) -> None:
    import dask
    from distributed import Security, Worker

    sys.path[:] = orders["path"]  # so that the user's own estimators can be imported
    dask.config.set(orders["config"])
    async with Worker(
        orders["scheduler"],
        security=Security(require_encryption=True, **orders["keys"]),
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=orders["scratch"],
        nthreads=1,
        memory_limit=0,  # results are small, so pausing to spill them would only stall the run
    ) as worker:
        await worker.finished()


if __name__ == "__main__":
    gc.set_threshold(30_000)  # frequent collections slow the imports
    orders = follow_parent()
    asyncio.run(work(orders))
    shutil.rmtree(orders["scratch"], ignore_errors=True)  # its scheduler may be gone for good
