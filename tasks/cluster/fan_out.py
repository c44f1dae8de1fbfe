"""Running one function over many jobs on a cluster."""

import asyncio
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, KilledWorker, get_worker
from distributed.utils import sync

from cogvox import __version__
from cogvox.errors import CogvoxError
from cogvox.tasks.cluster.worker_settings import patience, require_version

Job = TypeVar("Job")
Result = TypeVar("Result")

WINDOW = 512
"""Jobs in flight at least: enough for an adaptive cluster to see that it should grow."""
_BATCH = 16
RESUME = "Finished work is kept: run the same command again to resume."
SCHEDULER_LOST = f"The connection to the Dask scheduler was lost. {RESUME}"
GAVE_UP = "cogvox-gave-up"
"""The scheduler's metadata has this key once waiting is of no use. Its value says why."""


def fan_out(
    client: Client, function: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its result, as they finish. Jobs start in the order given.

    `function` travels once to each worker, with whatever `functools.partial` has bound to it.
    A job runs again if its worker dies. The first failure cancels the rest.
    """
    name = f"cogvox-{uuid4().hex}"
    waiting = enumerate(jobs)
    running: dict[Future, Job] = {}
    finished: SimpleQueue[Future] = SimpleQueue()
    shared = cloudpickle.dumps(function)
    try:
        client.set_metadata(name, [__version__, shared])
        window = WINDOW
        while True:
            if len(running) <= window // 2 and (more := list(islice(waiting, window // 2))):
                window = max(WINDOW, 8 * sum(client.nthreads().values()))
                for index, job in more:
                    future = client.submit(
                        _call, name, cloudpickle.dumps(job), key=(name, index), priority=-index
                    )
                    running[future] = job
                    future.add_done_callback(finished.put)
                continue
            if not running:
                return
            batch = _wait(client, lambda: _take(finished))
            for future, (result, error) in zip(batch, _fetch(client, batch), strict=True):
                if error:
                    raise error
                future.release()
                yield running.pop(future), result
    except KilledWorker:
        raise CogvoxError(
            "One block of work killed every worker that tried it, most likely by running out of "
            f"memory. Use fewer workers, or give each more memory. {RESUME}"
        ) from None
    except (Exception, CancelledError) as error:
        if client.status != "running" or isinstance(error, CancelledError | ConnectionError):
            raise CogvoxError(SCHEDULER_LOST) from None
        raise
    finally:
        for future in running:
            future.release()
        if client.status == "running":
            with suppress(OSError):
                client.set_metadata(name, None)


def raise_if_given_up(client: Client) -> None:
    if reason := client.get_metadata(GAVE_UP, None):
        raise CogvoxError(reason)


def _fetch(client: Client, batch: list[Future]) -> list[tuple[Any, CogvoxError | None]]:
    """A result that is lost with its worker is computed again, so this too may have to wait."""

    async def gather() -> Any:
        return await client.gather(batch, asynchronous=True)

    loop: Any = client.loop
    fetching = asyncio.run_coroutine_threadsafe(gather(), loop.asyncio_loop)
    try:
        _wait(client, lambda: wait([fetching], timeout=1).done)
        return fetching.result()
    finally:
        fetching.cancel()


def _take(finished: SimpleQueue[Future]) -> list[Future]:
    try:
        first = finished.get(timeout=1)
    except Empty:
        return []
    return [first, *(finished.get() for _ in range(min(finished.qsize(), _BATCH - 1)))]


def _wait(client: Client, poll: Callable[[], Result]) -> Result:
    """Wait until `poll` gives something, but not for ever on a cluster without workers."""
    staffed = time.monotonic()
    while not (found := poll()):
        if client.status != "running":
            raise ConnectionError
        raise_if_given_up(client)
        if client.nthreads():
            staffed = time.monotonic()
        elif time.monotonic() - staffed > patience():
            raise CogvoxError(f"The cluster has had no worker for {patience():g} s. {RESUME}")
    return found


def _call(name: str, job: bytes) -> tuple[Any, CogvoxError | None]:
    """Jobs come pickled, or Dask would search them for tasks and rebuild their tuples."""
    try:
        return _shared_function(name)(cloudpickle.loads(job)), None
    except CogvoxError as error:
        return None, error
    except Exception as error:
        failure = CogvoxError(f"A worker failed with {type(error).__name__}: {error}\n{RESUME}")
        failure.add_note(traceback.format_exc())  # for Python and the UI; the command line omits it
        return None, failure


@lru_cache(maxsize=2)
def _shared_function(name: str) -> Callable[[Any], Any]:
    """Fetched from the scheduler, which outlives any worker."""
    worker = get_worker()
    version, function = sync(worker.loop, worker.scheduler.get_metadata, keys=[name])
    require_version(version, {worker.address: __version__})  # it may have joined late
    return cloudpickle.loads(function)
