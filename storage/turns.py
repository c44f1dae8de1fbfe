"""Runs take turns at an output folder, on any store, and a killed run loses its turn.

Each run that wants a turn writes a claim and then lists the claims. It goes ahead if its own is
the only live one, and otherwise withdraws and tries again. Two runs cannot both find themselves
alone, so this needs neither file locks nor conditional writes, which many stores lack.
"""

import json
import os
import random
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

import psutil
from upath import UPath

from cogvox.errors import CogvoxError
from cogvox.storage.files import write_atomic

RENEWAL_SECONDS = 5.0
SILENT_RENEWALS = 24
"""A claim from another machine is dead once it has missed this many renewals."""


class Turn:
    def __init__(self, folder: UPath, on_wait: Callable[[str], None]) -> None:
        """`on_wait` is told, once, who is being waited for."""
        self.waited = False
        self._claim = folder / f"{uuid4().hex}.json"
        self._on_wait = on_wait
        self._first_seen: dict[bytes, float] = {}
        self._over = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> "Turn":
        try:
            while holder := self._other_holder() or self._try():
                if not self.waited:
                    self._on_wait(holder)
                self.waited = True
                time.sleep(random.uniform(0.1, 1))
        except BaseException:
            self._withdraw()
            raise
        self._renewer.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()
        self._renewer.join(RENEWAL_SECONDS)
        self._withdraw()

    def confirm(self) -> None:
        if not self._is_held():
            raise CogvoxError(
                "Another run took over the output folder while this one was out of touch with it. "
                "Finished work is kept: run the same command again."
            )

    def _is_held(self) -> bool:
        self._claim.fs.invalidate_cache()
        return self._claim.exists()

    def _try(self) -> str | None:
        self._write()
        if holder := self._other_holder():
            self._claim.unlink(missing_ok=True)
        return holder

    def _write(self) -> None:
        claim = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "renewal": uuid4().hex,
        }
        write_atomic(self._claim, json.dumps(claim).encode())

    def _renew(self) -> None:
        while not self._over.wait(RENEWAL_SECONDS):
            with suppress(Exception):  # the store may be away for a while
                if self._is_held() and not self._over.is_set():
                    self._write()

    def _withdraw(self) -> None:
        with suppress(Exception):  # a claim that is left behind dies by itself
            self._claim.unlink(missing_ok=True)

    def _other_holder(self) -> str | None:
        self._claim.fs.invalidate_cache()
        for path in self._claim.parent.glob("*.json"):
            with suppress(FileNotFoundError):
                if path.name != self._claim.name:
                    if holder := self._holder(path.read_bytes()):
                        return holder
                    path.unlink()
        return None

    def _holder(self, content: bytes) -> str | None:
        """Who made a claim, if they still live. Machines' clocks are never compared."""
        try:
            claim = json.loads(content)
        except ValueError:  # cut short by a power failure
            return None
        if claim["host"] == socket.gethostname():
            alive = _is_running(claim["pid"], claim["started"])
        else:
            silence = time.monotonic() - self._first_seen.setdefault(content, time.monotonic())
            alive = silence < RENEWAL_SECONDS * SILENT_RENEWALS
        return f"process {claim['pid']} on {claim['host']}" if alive else None


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - started) < 2
    except psutil.Error:
        return False
