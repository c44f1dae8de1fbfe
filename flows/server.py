"""The Prefect server: the user's if PREFECT_API_URL is set, else one that cogvox starts."""

import atexit
import os
import secrets
import socket
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cogvox.errors import CogvoxError
from cogvox.flows.database import save_to_cache
from cogvox.tasks.cluster.child import Child

HOST = "127.0.0.1"
START_SECONDS = 300


@dataclass(frozen=True)
class OwnServer:
    child: Child
    port: int
    login: str
    """As Prefect wants it: `name:password`."""
    keeps_history: bool

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"

    def wait(self) -> None:
        """Return once the server answers."""
        import httpx  # slow to import

        start = time.monotonic()
        secret = {"Authorization": f"Basic {b64encode(self.login.encode()).decode()}"}
        with httpx.Client(headers=secret, trust_env=False) as client:
            while self.child.process.poll() is None and time.monotonic() - start < START_SECONDS:
                with suppress(httpx.HTTPError):
                    client.get(f"{self.address}/api/admin/version").raise_for_status()
                    if not self.keeps_history:
                        save_to_cache(self.child.scratch)
                    return
                time.sleep(0.1)
        raise CogvoxError(f"The Prefect server did not start: {self.child.last_words()}")


def users_server() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def private_server() -> OwnServer | None:
    """This process's server, which has no UI and leaves nothing behind. It may still be starting.

    It lasts as long as the process: Prefect sends all of a process's events to the first server
    that it met, and the last of them only at exit.
    """
    if users_server():
        return None
    return _private_server()


@cache
def _private_server() -> OwnServer:
    settings = {
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        # Or the cached database would tell later servers that it has the blocks.
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    }
    server = _start(None, _free_port(0), _new_login(), settings, ["--no-services", "--no-ui"])
    atexit.register(server.child.stop)
    return server


@contextmanager
def lasting_server(home: Path, port: int) -> Iterator[OwnServer | None]:
    """A server with a UI and a scheduler, which keeps its history and password in `home`."""
    if users_server():
        yield None
        return
    port = _free_port(port)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    login = os.environ.get("PREFECT_SERVER_API_AUTH_STRING") or _stored_login(home)
    settings = {
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_UI_URL": f"http://{HOST}:{port}",  # for the links in notifications
        **{name: value for name, value in os.environ.items() if name.startswith("PREFECT_SERVER_")},
    }
    server = _start(home, port, login, settings, [])
    try:
        yield server
    finally:
        server.child.stop(grace=10)


def keep_prefect_to_itself(server: OwnServer | None) -> None:
    """For a command, before it imports Prefect: print no log, and leave ~/.prefect alone."""
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
    os.environ["PREFECT_INTERNAL_LOGGING_LEVEL"] = "CRITICAL"
    if server:
        os.environ["PREFECT_HOME"] = str(server.child.scratch)


def _start(
    home: Path | None, port: int, login: str, settings: dict[str, str], options: list[str]
) -> OwnServer:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    environment |= settings | {
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    options = ["--host", HOST, "--port", str(port), "--analytics-off", *options]
    orders = {"home": home and str(home), "options": options}
    child = Child("cogvox.flows.server_process", orders, environment=environment)
    return OwnServer(child, port, login, keeps_history=home is not None)


def _free_port(wanted: int) -> int:
    """`wanted`, or any if that is 0."""
    try:
        with socket.create_server((HOST, wanted)) as listener:
            return listener.getsockname()[1]
    except OSError:
        raise CogvoxError(f"Port {wanted} is not free. Choose another with --port.") from None


def _new_login() -> str:
    return f"cogvox:{secrets.token_urlsafe(18)}"


def _stored_login(home: Path) -> str:
    file = home / "login"
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(_new_login())
    return file.read_text().strip()
