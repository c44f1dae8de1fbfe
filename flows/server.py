"""The Prefect server: the user's if PREFECT_API_URL is set, else one that cogvox starts."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cogvox.errors import CogvoxError
from cogvox.tasks.child import Child

START_SECONDS = 300


@dataclass(frozen=True)
class OwnServer:
    child: Child
    login: str
    """As Prefect wants it: `name:password`."""

    def wait(self) -> str:
        """Return the server's address once it answers."""
        start = time.monotonic()
        while not (ready := next(self.child.scratch.glob("port-*"), None)):
            if self.child.process.poll() is not None or time.monotonic() - start > START_SECONDS:
                raise CogvoxError(f"The Prefect server did not start: {self.child.last_words()}")
            time.sleep(0.02)
        return f"http://127.0.0.1:{ready.name.removeprefix('port-')}"


@contextmanager
def starting_server(*, home: Path | None = None, port: int = 0) -> Iterator[OwnServer | None]:
    """Start a server on loopback without waiting for it, unless the user has named their own.

    With a `home` it has a UI and a scheduler, and keeps its history and password there. Without,
    it serves one run and leaves nothing behind.
    """
    if os.environ.get("PREFECT_API_URL"):
        yield None
        return
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    if home:
        login = os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or _stored_login(home)
        environment["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(home / "ui")
        environment |= {k: v for k, v in os.environ.items() if k.startswith("PREFECT_SERVER_")}
    else:
        login = _new_login()
        environment["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"
        environment["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
    environment |= {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    orders = {"home": home and str(home), "port": port}
    child = Child("cogvox.flows.server_process", orders, environment=environment)
    try:
        yield OwnServer(child, login)
    finally:
        child.stop(grace=10 if home else 0)


def _new_login() -> str:
    return f"cogvox:{secrets.token_urlsafe(18)}"


def _stored_login(home: Path) -> str:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = home / "login"
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(_new_login())
    return file.read_text().strip()
