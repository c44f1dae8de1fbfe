"""Real processes for end-to-end tests, each marked so that strays can be found."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pandas as pd
import psutil
import pytest
from upath import UPath

from cogvox.storage.synthetic import write_synthetic_study
from cogvox.tasks.cluster.worker_settings import ONE_THREAD

DEPLOY = Path(__file__).parents[2] / "deploy"
PATIENCE = 420
FOREIGN = ("PREFECT_", "DASK_", "AWS_", "XDG_", "FORCE_COLOR", "DO_NOT_TRACK")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def tool(name):
    return shutil.which(name) or unavailable(f"{name} is not on the PATH")


def as_root(*command):
    if subprocess.run([tool(command[0]), *map(str, command[1:])], capture_output=True).returncode:
        unavailable(f"'{' '.join(map(str, command))}' failed; it needs root")


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def tiny_study(folder, **settings):
    defaults = {"folds": 3, "repeats": 2, "permutations": 19, "bootstraps": 10, "conversion": False}
    return Path(write_synthetic_study(folder, people=60, voxel_size=12, **defaults | settings).path)


def stored_units(out):
    """Each finished block's file, with what would change if it were written again."""
    folder = UPath(out) / ".cogvox" / "units"
    folder.fs.invalidate_cache()
    with suppress(FileNotFoundError):
        return {
            path: (found.get("ino"), found.get("mtime"), found.get("LastModified"))
            for path, found in folder.fs.find(folder.path, detail=True).items()
            if not Path(path).name.startswith(".")
        }
    return {}


def assert_same_numbers(out, reference):
    for name in ("metrics.csv", "predictions.csv"):
        assert (UPath(out) / name).read_text() == (reference / name).read_text(), name


def metrics(out):
    return pd.read_csv(Path(out) / "metrics.csv")


def _heed_ctrl_c():
    """A shell's background jobs, and their children, ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Process(subprocess.Popen):
    @property
    def printed(self):
        return self.log.read_text()

    def finish(self, code=0):
        """Wait for the end, which must be as expected and free of noise; return the output."""
        assert self.wait(PATIENCE) == code, self.printed
        for noise in ("Traceback", "Warning", "WARNING", "ERROR", " | INFO"):
            assert noise not in self.printed, self.printed
        return self.printed

    def until(self, condition, what):
        def reached():
            ended = self.poll() is not None
            value = condition()
            assert value or not ended, f"ended before {what}:\n{self.printed}"
            return value

        return until(reached, what)

    def press_ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def workers(self):
        workers = []
        for child in psutil.Process(self.pid).children(recursive=True):
            with suppress(psutil.Error):
                if "cogvox.tasks.cluster.local_workers" in child.cmdline():
                    workers += [p for p in child.children() if "spawn_main" in str(p.cmdline())]
        return workers


class Machine:
    """Starts commands as a new user would: with an empty home, and no settings."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.scratch = folder / "tmp"
        self.home.mkdir()
        self.scratch.mkdir()
        self._mark = uuid4().hex
        self._started = []
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN)}
        self.environment = {
            **inherited,
            **ONE_THREAD,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch),
            "MPLCONFIGDIR": os.environ.get("MPLCONFIGDIR", str(Path.home() / ".cache/matplotlib")),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "COGVOX_TEST_MARK": self._mark,
        }

    def start(self, *command, env=(), **options):
        log = self.folder / f"{len(self._started)}-{Path(command[0]).name}.log"
        with open(log, "wb") as file:
            process = Process(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=self.environment | {name: str(value) for name, value in dict(env).items()},
                start_new_session=True,
                preexec_fn=_heed_ctrl_c,
                **{"cwd": self.folder} | options,
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, study, out, *options, **keywords):
        return self.start("cogvox", "run", study, "--out", out, *options, **keywords)

    def processes(self):
        found = psutil.process_iter(["environ"])
        return [p for p in found if (p.info["environ"] or {}).get("COGVOX_TEST_MARK") == self._mark]

    def listeners(self):
        addresses = set()
        for process in self.processes():
            with suppress(psutil.Error):
                sockets = process.net_connections()
                addresses |= {s.laddr for s in sockets if s.status == psutil.CONN_LISTEN}
        return addresses

    def assert_nothing_left(self):
        until(lambda: not self.processes(), "every process has ended")
        assert not list(self.scratch.glob("cogvox-*"))

    def close(self):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
        for process in self._started:
            process.wait()
