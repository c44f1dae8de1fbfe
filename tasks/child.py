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
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        assert self.process.stdin
        with suppress(BrokenPipeError):
            message = json.dumps({**orders, "scratch": str(self.scratch)})
            self.process.stdin.write(f"{message}\n".encode())

    def last_words(self) -> str:
        with suppress(OSError):
            return (self.scratch / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        return ""

    def stop(self, *, grace: float = 0) -> None:
        """End the process, after `grace` seconds in which it may tidy up."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self.process.kill()
        self.process.communicate()
        shutil.rmtree(self.scratch, ignore_errors=True)


def follow_parent() -> dict[str, Any]:
    """Return the parent's orders, and exit as soon as the parent is gone, however it ends."""
    orders = json.loads(sys.stdin.readline())

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(orders["scratch"], ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return orders
