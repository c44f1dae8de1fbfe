"""Child processes that never outlive their parent, and never write to its terminal."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

# Ctrl-C is for the parent to handle, so a child gets its own hidden console, or session.
if sys.platform == "win32":
    _APART: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
else:
    _APART: dict[str, Any] = {"start_new_session": True}

_REMOVE_LATER = """
import os, shutil, sys, time
for _ in range(50):
    if os.path.exists(sys.argv[1]):
        time.sleep(0.2)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class Child:
    """Runs a module, which calls `follow_parent` to receive `orders` and a `scratch` folder.

    Unlike `multiprocessing`, this does not import the user's script again, so that needs no
    `__main__` guard. Orders travel by pipe, where other users cannot read their secrets.
    """

    def __init__(
        self, module: str, orders: Mapping[str, Any], *, environment: Mapping[str, str]
    ) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="cogvox-"))
        with open(self.scratch / "log", "wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                env={**environment, "PYTHONIOENCODING": "utf-8"},
                **_APART,
            )
        assert self.process.stdin
        with suppress(OSError):  # it has died already, and its log says why
            message = json.dumps({**orders, "scratch": str(self.scratch)})
            self.process.stdin.write(f"{message}\n".encode())

    def last_words(self) -> str:
        with suppress(OSError):
            log = (self.scratch / "log").read_text("utf-8", errors="replace")
            return log.strip().rpartition("\n")[2]
        return ""

    def stop(self, *, grace: float = 0) -> None:
        """End the process and its descendants, after `grace` seconds in which it may tidy up.

        Windows has no signal that asks a process to end, so there it ends at once.
        """
        # On Windows, a virtual environment's python.exe only launches the real one.
        descendants = []
        if self.process.poll() is None:
            with suppress(psutil.Error):
                descendants = psutil.Process(self.process.pid).children(recursive=True)
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self.process.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.terminate()  # not killed: multiprocessing's tracker has yet to tidy up
        self.process.communicate()
        _remove(str(self.scratch))


def follow_parent() -> dict[str, Any]:
    """Return the parent's orders, and exit as soon as the parent is gone, however it ends."""
    orders = json.loads(sys.stdin.readline())
    # On Windows, a DLL that looks at standard input as it loads waits for any read of it to end.
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def watch() -> None:
        try:
            os.read(pipe, 1)
            _remove(orders["scratch"])
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return orders


def _remove(folder: str) -> None:
    """Windows keeps a file while a process has it open, so one more process waits for that end."""
    shutil.rmtree(folder, ignore_errors=True)
    if sys.platform == "win32" and os.path.exists(folder):
        subprocess.Popen(
            [sys.executable, "-I", "-c", _REMOVE_LATER, folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=os.path.dirname(folder),
            **_APART,
        )
