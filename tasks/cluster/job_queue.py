"""Workers from a job queue such as SLURM, described by a cluster file."""

import inspect
import os
import socket
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, product
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Adaptive, Client, Security
from distributed.scheduler import WorkerState

from cogvox.errors import CogvoxError, InputError, suggest
from cogvox.storage.files import locate
from cogvox.tasks.cluster.job_watch import JobWatch, heartbeat_command, job_of
from cogvox.tasks.cluster.remote import CONNECT_SECONDS
from cogvox.tasks.cluster.worker_settings import CONFIG, ONE_THREAD

_LOST_TIMEOUT = "distributed.deploy.lost-worker-timeout"


@contextmanager
def queued_client(file: str) -> Iterator[Client]:
    """Submit jobs while there is work for them, replace those that end, and cancel the rest."""
    kind, settings = read_queue(file)
    limits = {key: settings.pop(key) for key in ("minimum_jobs", "maximum_jobs")}
    silence = parse_timedelta(dask.config.get(_LOST_TIMEOUT))
    waiting = dask.config.get("cogvox.patience", "2 days")  # a queue can be long
    with ExitStack() as running:
        # Dask would replace a job of one core, and so come between it and `JobWatch`.
        running.enter_context(dask.config.set({"cogvox.patience": waiting, _LOST_TIMEOUT: "1000d"}))
        shared = running.enter_context(_shared_folder(file, settings["shared_temp_directory"]))
        if settings["security"] is True:
            settings["security"] = _new_key(shared / "key")
        try:
            cluster = _with_heartbeats(kind, shared, silence)(**settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"{file}: {str(error).partition('. Very likely')[0]}") from None

        @running.callback
        def cancel_jobs() -> None:
            with suppress(AssertionError, RuntimeError):  # raised for jobs that were refused
                cluster.close()

        async def submit_first() -> None:
            cluster.scale(jobs=1)
            await cluster

        watch = JobWatch(cluster, shared, workers_per_job=settings["processes"], silence=silence)
        try:
            cluster.sync(submit_first)
        except (OSError, RuntimeError, ValueError) as error:
            raise CogvoxError(f"Could not submit the job in {file}: {error}") from None
        # A job that has waited in the queue is kept through the short gaps between stages.
        cluster.adapt(_WholeJobs, **limits, interval="1s", wait_count=60, worker_key=_job_name)
        running.enter_context(watch.running())
        yield running.enter_context(Client(cluster, timeout=CONNECT_SECONDS))


def _with_heartbeats(kind: Any, folder: Path, silence: float) -> Any:
    """The cluster class, with a name for each job that is never used again, and a heartbeat."""
    names = (f"job{number}" for number in count(1))

    class Cluster(kind):
        def new_worker_spec(self) -> dict[str, Any]:
            name, options = next(names), self.new_spec["options"]
            heartbeat = heartbeat_command(folder / name, silence=silence)
            prologue = {"job_script_prologue": [heartbeat, *options["job_script_prologue"]]}
            return {name: self.new_spec | {"options": options | prologue}}

    return Cluster


class _WholeJobs(Adaptive):
    """Asked for part of a job, Dask would cancel it for its spare workers and submit it again."""

    async def target(self) -> int:
        cluster: Any = self.cluster
        workers_per_job = cluster.new_spec["options"]["processes"]
        return ceil(await super().target() / workers_per_job) * workers_per_job


def _job_name(worker: WorkerState) -> str:
    return job_of(str(worker.name))


@contextmanager
def _shared_folder(file: str, parent: str) -> Iterator[Path]:
    """A private folder that the jobs can see."""
    parent = os.path.abspath(os.path.expanduser(os.path.expandvars(parent)))
    try:
        folder = TemporaryDirectory(prefix=".cogvox-jobs-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(
            f"Could not write in {parent}: {error.strerror}. "
            f"In {file}, set 'shared_temp_directory' to a folder that the jobs can see."
        ) from None
    with folder as path:
        yield Path(path)


def _new_key(file: Path) -> Security:
    """A TLS key for this run alone. dask-jobqueue would leave its own behind."""
    new = Security.temporary()
    file.touch(mode=0o600)
    file.write_text(f"{new.tls_worker_key}{new.tls_worker_cert}\n")
    roles = product(("client", "scheduler", "worker"), ("cert", "key"))
    files = {f"tls_{role}_{part}": str(file) for role, part in roles}
    return Security(require_encryption=True, tls_ca_file=str(file), **files)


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
