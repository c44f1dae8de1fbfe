"""Runs take turns at an output folder, on any store, and a killed run loses its turn.

Each run that wants a turn writes a claim and then lists the claims. It goes ahead if its own is
the only live one, and otherwise withdraws and tries again. Two runs cannot both find themselves
alone, so this needs neither file locks nor conditional writes, which many stores lack.

A claim lives as long as it is renewed. Only proof that its process has ended cuts that short.
"""

import json
import os
import random
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Self
from uuid import uuid4

import psutil
from upath import UPath

from cogvox.errors import CogvoxError
from cogvox.storage.files import patiently, write_atomic

RENEWAL_SECONDS = 5.0
SILENT_RENEWALS = 24
"""A claim is dead once it has missed this many renewals."""
_UNNAMED = "whose lock file cannot be read"


class OutputLock:
    """Entering waits until no other run holds `folder`."""

    def __init__(self, folder: UPath, on_wait: Callable[[str], None]) -> None:
        """`on_wait` is told, once, who is being waited for."""
        self.waited = False
        self._claim = folder / f"{uuid4().hex}.json"
        self._on_wait = on_wait
        self._silences: dict[str, _Silence] = {}
        self._over = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        try:
            while holder := self._other_holder() or self._try():
                if not self.waited:
                    self._on_wait(holder)
                self.waited = True
                time.sleep(random.uniform(0.02, 0.2) * RENEWAL_SECONDS)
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
        """Raise if the lock was lost. Call it before a change that cannot be undone."""
        if not self._is_held():
            raise CogvoxError(
                "Another run took over the output folder while this one was out of touch with it. "
                "Finished work is kept: run the same command again."
            )

    def _is_held(self) -> bool:
        self._claim.fs.invalidate_cache()
        return patiently(self._claim.exists)

    def _try(self) -> str | None:
        self._write()
        if holder := self._other_holder():
            _delete(self._claim)
        return holder

    def _write(self) -> None:
        content = json.dumps(asdict(_Claim.new())).encode()
        write_atomic(self._claim, content)

    def _renew(self) -> None:
        while not self._over.wait(RENEWAL_SECONDS):
            with suppress(Exception):  # the store may be away for a while
                if self._is_held() and not self._over.is_set():
                    self._write()

    def _withdraw(self) -> None:
        with suppress(Exception):  # a claim that is left behind dies by itself
            _delete(self._claim)

    def _other_holder(self) -> str | None:
        self._claim.fs.invalidate_cache()
        for path in self._claim.parent.glob("*.json"):
            # macOS writes a hidden `._` twin beside each file on a share or a USB drive.
            if path.name != self._claim.name and not path.name.startswith("."):
                with suppress(FileNotFoundError):
                    if holder := self._holder(path):
                        return holder
                    _delete(path)
        return None

    def _holder(self, path: UPath) -> str | None:
        """Who made a claim, if they still live."""
        silence = self._silences.setdefault(path.name, _Silence())
        try:
            # In one request: S3 refuses to read an opened file that has been renewed meanwhile.
            content = path.fs.cat_file(path.path)
        except FileNotFoundError:
            raise
        except OSError:  # it is being replaced, on Windows or NFS
            if silence.is_too_long(None):
                raise
            return _UNNAMED
        claim = _Claim.read(content)
        status = claim.process_status() if claim else None
        if status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
            return None
        if status != psutil.STATUS_STOPPED and silence.is_too_long(content):  # Ctrl-Z is no death
            return None
        return f"process {claim.pid} on {claim.host}" if claim else _UNNAMED


@dataclass
class _Silence:
    """How long a claim was seen to stay the same. Machines' clocks are never compared."""

    content: bytes | None = None
    seconds: float = 0
    seen_at: float = field(default_factory=time.monotonic)

    def is_too_long(self, content: bytes | None) -> bool:
        now = time.monotonic()
        # A long gap means that this machine slept, and the claim's owner may have slept with it.
        gap = min(now - self.seen_at, RENEWAL_SECONDS)
        self.seconds = self.seconds + gap if content == self.content else 0
        self.content, self.seen_at = content, now
        return self.seconds > RENEWAL_SECONDS * SILENT_RENEWALS


@dataclass(frozen=True)
class _Claim:
    host: str
    pid: int
    booted: float
    pid_namespace: str | None
    renewal: str

    @classmethod
    def new(cls) -> Self:
        booted = psutil.boot_time()
        return cls(socket.gethostname(), os.getpid(), booted, _pid_namespace(), uuid4().hex)

    @classmethod
    def read(cls, content: bytes) -> Self | None:
        """None for a claim that is cut short. Those of 0.2.0 name no namespace."""
        try:
            found = json.loads(content)
            booted, namespace = found.get("booted", 0), found.get("pid_namespace")
            return cls(found["host"], found["pid"], booted, namespace, found["renewal"])
        except (AttributeError, KeyError, ValueError):
            return None

    def process_status(self) -> str | None:
        """As psutil names it, or None where this process cannot know."""
        own = self.new()
        same_machine = self.host == own.host and abs(self.booted - own.booted) < 2
        if not (same_machine and own.pid_namespace and self.pid_namespace == own.pid_namespace):
            return None
        if not _exists(self.pid):
            return psutil.STATUS_DEAD
        with suppress(psutil.Error):
            return psutil.Process(self.pid).status()
        return None


def _pid_namespace() -> str | None:
    """Containers can share a host name and yet number their processes apart."""
    if sys.platform != "linux":
        return sys.platform
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        if os.readlink("/proc/self") == str(os.getpid()):  # else /proc shows another namespace
            return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return None


def _exists(pid: int) -> bool:
    if sys.platform == "win32":
        return psutil.pid_exists(pid)
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)  # sends nothing; unlike psutil, it finds what `hidepid` hides
    except ProcessLookupError:
        return False
    return True


def _delete(path: UPath) -> None:
    patiently(lambda: path.unlink(missing_ok=True))
