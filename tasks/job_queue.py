"""Workers from a job queue such as SLURM, described by a cluster file."""

import inspect
import os
import socket
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import Any

import dask
from distributed import Client, Security

from cogvox.errors import CogvoxError, InputError, suggest
from cogvox.storage.files import locate
from cogvox.tasks.remote import CONNECT_SECONDS
from cogvox.tasks.worker_settings import CONFIG, ONE_THREAD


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
