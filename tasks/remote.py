"""Workers on other machines: behind a running scheduler, or from a job queue such as SLURM."""

import inspect
import os
import socket
import tempfile
import time
import tomllib
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Security
from distributed.versions import VersionMismatchWarning
from upath import UPath

from cogvox import __version__
from cogvox.errors import CogvoxError, InputError, suggest
from cogvox.storage.files import locate, write_atomic
from cogvox.tasks.worker_settings import CONFIG, ONE_THREAD, patience, require_version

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


@contextmanager
def queued_client(file: str) -> Iterator[Client]:
    """Submit jobs while there is work for them, and cancel them afterwards."""
    kind, settings = read_queue(file)
    limits = {key: settings.pop(key) for key in ("minimum_jobs", "maximum_jobs")}
    with ExitStack() as running:
        waiting = dask.config.get("cogvox.patience", "2 days")  # a queue can be long
        running.enter_context(dask.config.set({"cogvox.patience": waiting}))
        if settings["security"] is True:
            settings["security"] = running.enter_context(_key(settings["shared_temp_directory"]))
        try:
            cluster = kind(**settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"{file}: {str(error).partition('. Very likely')[0]}") from None

        @running.callback
        def cancel_jobs() -> None:
            with suppress(AssertionError, RuntimeError):  # raised for jobs that were refused
                cluster.close()

        async def submit_first() -> None:
            cluster.scale(jobs=1)
            await cluster

        try:
            cluster.sync(submit_first)
        except (OSError, RuntimeError, ValueError) as error:
            raise CogvoxError(f"Could not submit the job in {file}: {error}") from None
        # A job that has waited in the queue is kept through the short gaps between stages.
        cluster.adapt(**limits, interval="1s", wait_count=60)
        yield running.enter_context(Client(cluster, timeout=CONNECT_SECONDS))


@contextmanager
def _key(folder: str) -> Iterator[Security]:
    """A new TLS key, in a private file for the jobs. dask-jobqueue would leave its own behind."""
    new = Security.temporary()
    folder = os.path.abspath(os.path.expanduser(os.path.expandvars(folder)))
    with tempfile.NamedTemporaryFile("w", prefix=".cogvox-key-", dir=folder) as file:
        print(new.tls_worker_key, new.tls_worker_cert, sep="", file=file, flush=True)
        roles = product(("client", "scheduler", "worker"), ("cert", "key"))
        files = {f"tls_{role}_{part}": file.name for role, part in roles}
        yield Security(require_encryption=True, tls_ca_file=file.name, **files)


def read_queue(file: str) -> tuple[Any, dict[str, Any]]:
    """A dask-jobqueue cluster class, and its arguments with safe defaults."""
    import dask_jobqueue

    try:
        settings = tomllib.loads(locate(file).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not read the cluster file {file}: {error}. "
            "--cluster takes a TOML file, or an address such as tls://scheduler:8786."
        ) from None
    kinds = {
        name.removesuffix("Cluster").lower(): kind
        for name, kind in vars(dask_jobqueue).items()
        if name.endswith("Cluster") and kind.__dict__.get("job_cls")
    }
    system = str(settings.pop("system", "")).lower()
    if system not in kinds:
        raise InputError(f"{file}: 'system' must be one of {', '.join(sorted(kinds))}.")
    _check_queue(file, kinds[system], settings)

    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    if "interface" not in settings | settings.get("scheduler_options", {}):
        scheduler["host"] = socket.gethostname()
    environment = ONE_THREAD | {
        f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": f"'{value}'"
        for key, value in CONFIG.items()
    }
    defaults = {
        "minimum_jobs": 1,
        "processes": settings["cores"],
        "security": True,
        "shared_temp_directory": "~",
        "job_name": "cogvox",
        "silence_logs": False,
    }
    return kinds[system], defaults | settings | {
        "scheduler_options": scheduler | settings.get("scheduler_options", {}),
        "job_script_prologue": [
            *settings.get("job_script_prologue", []),
            *(f"export {name}={value}" for name, value in environment.items()),
        ],
        "worker_extra_args": [
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *settings.get("worker_extra_args", []),
        ],
    }


def _check_queue(file: str, kind: Any, settings: dict[str, Any]) -> None:
    known = {"minimum_jobs", "maximum_jobs"}.union(
        *(inspect.signature(base.__init__).parameters for base in (kind, *kind.job_cls.__mro__))
    )
    problems = [
        f"{file}: unknown key '{key}'.{suggest(key, known)}" for key in settings if key not in known
    ]
    for key, least in {"cores": 1, "maximum_jobs": 1, "minimum_jobs": 0}.items():
        value = settings.get(key, 1 if key == "minimum_jobs" else None)
        if not isinstance(value, int) or value < least:
            problems.append(f"{file}: '{key}' must be a whole number, {least} or more.")
    if not isinstance(settings.get("memory"), str):
        problems.append(f"{file}: 'memory' must give each job's memory, such as \"16GB\".")
    problems += [
        f"{file}: '{key}' must be a list, such as [\"{settings[key]}\"]."
        for key in ("job_script_prologue", "job_extra_directives", "worker_extra_args")
        if not isinstance(settings.get(key, []), list)
    ]
    if problems:
        raise InputError(*problems)


def check_workers(client: Client, store: UPath | None) -> None:
    """Wait for a first worker; refuse workers with another cogvox or no access to `store`."""
    start = time.monotonic()
    while not client.nthreads():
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
