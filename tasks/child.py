"""Child processes that never outlive their parent, and never write to its terminal."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any


class Child:
    """Runs a module, which calls `follow_parent` to receive `orders`.

    Unlike `multiprocessing`, this does not import the user's script again, so that needs no
    `__main__` guard. Orders travel by pipe, where other users cannot read their secrets.
    """

    def __init__(self, module: str, orders: Any, *, environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            bufsize=0,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(orders).encode() + b"\n")

    def stop(self) -> str:
        """End the process at once, and return the last line that it printed."""
        self.process.kill()
        self.process.communicate()
        with self._log:
            self._log.seek(0)
            return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]


def follow_parent() -> Any:
    """Return the parent's orders, and exit as soon as the parent is gone, however it ends."""
    orders = json.loads(sys.stdin.readline())

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return orders
