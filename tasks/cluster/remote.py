"""Reaching workers on other machines, and checking that they can do the work."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from distributed import Client
from distributed.versions import VersionMismatchWarning
from upath import UPath

from cogvox import __version__
from cogvox.errors import CogvoxError
from cogvox.storage.files import write_atomic
from cogvox.tasks.cluster.fan_out import raise_if_given_up
from cogvox.tasks.cluster.worker_settings import patience, require_version

CONNECT_SECONDS = 10


@contextmanager
def scheduler_client(address: str) -> Iterator[Client]:
    """TLS keys come from Dask's own configuration, as for any Dask client."""
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise CogvoxError(
            f"Could not connect to the Dask scheduler at {address}: {error.__cause__ or error}\n"
            "Check that it is running. A tls:// address also needs DASK_DISTRIBUTED__COMM__TLS__"
            "CA_FILE, ..._CLIENT__CERT and ..._CLIENT__KEY."
        ) from None
    try:
        yield client
    finally:
        with suppress(OSError):  # the scheduler is gone
            client.close(timeout=2)


def check_workers(client: Client, store: UPath | None) -> None:
    """Wait for a first worker; refuse workers with another cogvox or no access to `store`."""
    start = time.monotonic()
    while not client.nthreads():
        raise_if_given_up(client)
        if time.monotonic() - start > patience():
            raise CogvoxError(
                f"No worker joined {client.scheduler.address} in {patience():g} s. "
                "Start some, or see in their logs why they cannot connect."
            )
        time.sleep(0.2)
    versions: Any = client.get_versions(packages=["cogvox"])
    members = {"the scheduler": versions["scheduler"], **versions["workers"]}
    require_version(
        __version__,
        {
            who: found["packages"].get("cogvox")
            for who, found in members.items()
            if "packages" in found
        },
    )
    if store is None:
        return
    probe = store / f"probe-{uuid4().hex}"
    write_atomic(probe, b"")
    try:
        answers = client.run(_try_store, probe, on_error="ignore")
    finally:
        probe.unlink()
    if failed := {worker: answer for worker, answer in answers.items() if answer}:
        worker, answer = next(iter(failed.items()))
        raise CogvoxError(
            f"{len(failed)} of {len(answers)} workers cannot use {store}; {worker} says: {answer}\n"
            "Put --out on a disk that they share, or on an object store that they have keys for."
        )


def _try_store(probe: UPath) -> str | None:
    reply = probe.with_name(f"{probe.name}-{uuid4().hex}")
    try:
        probe.read_bytes()
        write_atomic(reply, b"")
        reply.unlink()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None
